//! Builds code for the tests of code objects, which include this file.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::clang::clang_for;
use crate::harness::skip;

/// HIP with no ROCm.
pub const HIP: [&str; 4] = ["-x", "hip", "-nogpuinc", "-nogpulib"];

/// Runs one of LLVM's programs in `folder`, or skips the test if it is not installed.
pub fn run(folder: &Path, program: &str, arguments: &[&str]) {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).env_remove("LD_LIBRARY_PATH");
    let output = command.output().unwrap_or_else(|_| skip(format!("it needs {program}")));
    let complaint = String::from_utf8_lossy(&output.stderr);
    if complaint.contains("doesn't exist!") {
        skip(format!("it needs the lld and the clang-tools of {program}"));
    }
    assert!(output.status.success(), "{command:?}: {complaint}");
}

/// What clang makes of `source`.
pub fn clang(source: &str, arguments: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("source"), source).unwrap();
    run(
        folder.path(),
        clang_for(&arguments.concat()),
        &[arguments, &["-O2", "source", "-o", "out"]].concat(),
    );
    fs::read(folder.path().join("out")).unwrap()
}

/// A code object of `lifetime.c`.
pub fn lifetime(processor: &str) -> Vec<u8> {
    let (cpu, undefined) = (format!("-mcpu={processor}"), "-Wl,--unresolved-symbols=ignore-all");
    let arguments = ["-x", "c", "-target", "amdgcn-amd-amdhsa", "-nogpulib", &cpu, undefined];
    clang(include_str!("lifetime.c"), &arguments)
}

/// An offload bundle of these targets and contents, with no padding.
pub fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let id = |target| format!("hipv4-amdgcn-amd-amdhsa--{target}");
    let count = (entries.len() as u64).to_le_bytes();
    let mut bytes = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &count].concat();
    let rows: usize = entries.iter().map(|(target, _)| 24 + id(target).len()).sum();
    let mut start = bytes.len() + rows;
    for (target, contents) in entries {
        let numbers = [start, contents.len(), id(target).len()];
        bytes.extend(numbers.iter().flat_map(|&number| (number as u64).to_le_bytes()));
        bytes.extend(id(target).bytes());
        start += contents.len();
    }
    bytes.extend(entries.iter().flat_map(|entry| entry.1));
    bytes
}
