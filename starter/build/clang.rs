//! Finds a clang that can make code objects, and runs it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use crate::variable;

pub struct Clang(PathBuf);

impl Clang {
    /// `CLANG`, or else the first installed one that knows every target and has its linker.
    pub fn find(targets: &[String]) -> Result<Self, String> {
        let mut complaint = format!("found no clang that can compile for {}", targets.join(", "));
        for clang in variable("CLANG").map_or_else(installed, |name| vec![name.into()]) {
            let clang = Self(clang);
            match clang.check(targets) {
                Ok(()) => return Ok(clang),
                Err(reason) => complaint += &format!("\n  {}: {reason}", clang.0.display()),
            }
        }
        Err(complaint
            + "\nInstall clang and lld of one version, as with `apt install clang-19 lld-19`.\
               \nCLANG names the compiler, and GPU_TARGETS the targets.")
    }

    pub fn compile(&self, source: &Path, target: &str, object: &Path) -> Result<(), String> {
        let mut command = self.command(target);
        // The arguments' names then show in the error of a launch that is refused.
        command.args(["-O2", "-Wall", "-cl-kernel-arg-info"]).arg(source).arg("-o").arg(object);
        let output = run(&mut command)?;
        for line in String::from_utf8_lossy(&output.stderr).lines() {
            println!("cargo::warning={line}");
        }
        Ok(())
    }

    fn check(&self, targets: &[String]) -> Result<(), String> {
        for target in targets {
            run(self.command(target).args(["-fsyntax-only", "/dev/null"]))
                .map_err(|complaint| complaint.lines().next().unwrap_or_default().to_owned())?;
        }
        // It answers with the bare name if it finds none.
        let answer = run(Command::new(&self.0).arg("--print-prog-name=ld.lld"))?.stdout;
        match Path::new(String::from_utf8_lossy(&answer).trim()).is_file() {
            true => Ok(()),
            false => Err("it finds no ld.lld to link with".into()),
        }
    }

    fn command(&self, target: &str) -> Command {
        // Older ROCrs cannot load version 6, which only generic targets need.
        let version = if target.contains("-generic") { 6 } else { 5 };
        let mut command = Command::new(&self.0);
        command.args(["-x", "cl", "-cl-std=CL2.0", "-target", "amdgcn-amd-amdhsa", "-nogpulib"]);
        command.args([format!("-mcpu={target}"), format!("-mcode-object-version={version}")]);
        command
    }
}

/// Fails with what the command said.
fn run(command: &mut Command) -> Result<Output, String> {
    let output = command.output().map_err(|error| format!("cannot run it: {error}"))?;
    match String::from_utf8_lossy(&output.stderr).trim() {
        _ if output.status.success() => Ok(output),
        "" => Err(format!("the compiler failed with {}", output.status)),
        complaint => Err(complaint.to_owned()),
    }
}

/// `clang` on `PATH`, then ROCm's, then each `clang-VERSION` on `PATH` from the newest down.
fn installed() -> Vec<PathBuf> {
    let folders = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let plain = folders.iter().map(|folder| folder.join("clang")).find(|file| file.is_file());
    let rocm = variable("ROCM_PATH").into_iter().chain(["/opt/rocm".into()]);
    let of_rocm = rocm.map(|prefix| Path::new(&prefix).join("llvm/bin/clang"));
    let mut versions: Vec<u32> = (folders.iter().flat_map(fs::read_dir).flatten().flatten())
        .filter_map(|entry| entry.file_name().to_str()?.strip_prefix("clang-")?.parse().ok())
        .collect();
    versions.sort();
    versions.dedup();
    let numbered = versions.iter().rev().map(|version| format!("clang-{version}").into());
    plain.into_iter().chain(of_rocm.filter(|file| file.is_file())).chain(numbered).collect()
}
