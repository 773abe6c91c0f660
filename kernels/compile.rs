//! Compiles `launches.hip`. The tests and the comparison with HIP include this file.

use std::process::Command;

use crate::clang::clang_for;

pub const SOURCE: &str = include_str!("launches.hip");

/// A command that lacks only its files.
pub fn compiler(processor: &str, version: u8) -> Command {
    let mut command = Command::new(clang_for(processor));
    command
        .args(["-x", "hip", "--cuda-device-only", "--no-gpu-bundle-output", "-O2", "-w"])
        .args(["-nogpuinc", "-nogpulib", "-fno-offload-uniform-block", "-fhip-kernel-arg-name"])
        .arg(format!("--offload-arch={processor}"))
        .args([format!("-mcode-object-version={version}"), format!("-DVERSION={version}")])
        // It may lead to a ROCr that brings its own LLVM.
        .env_remove("LD_LIBRARY_PATH");
    command
}
