//! Compiles the kernels that only this benchmark has.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::clang::clang_for;

/// The file of a code object for `processor`, from OpenCL C.
pub fn compile(folder: &Path, processor: &str, source: &str) -> Result<PathBuf> {
    let options = format!("-x cl -target amdgcn-amd-amdhsa -nogpulib -O1 -mcpu={processor}");
    compile_with(folder, processor, source, &options)
}

/// The same from HIP, with `more` of clang's options.
pub fn compile_hip(folder: &Path, processor: &str, source: &str, more: &[&str]) -> Result<PathBuf> {
    const USUAL: &str =
        "-x hip --cuda-device-only --no-gpu-bundle-output -nogpuinc -O2 -mcode-object-version=5";
    let target = format!("--offload-arch={processor}");
    compile_with(folder, processor, source, &[&[USUAL, &target], more].concat().join(" "))
}

/// Like [`compile`], with all of clang's `options`. A large object is slow to make, and a compute
/// node has no compiler, so each is kept in `folder` under the hash of its source and options.
fn compile_with(folder: &Path, processor: &str, source: &str, options: &str) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (source, options).hash(&mut hasher);
    let kept = folder.join(format!("{:016x}-{processor}.hsaco", hasher.finish()));
    if kept.exists() {
        return Ok(kept);
    }
    let scratch = tempfile::tempdir_in(folder)?;
    fs::write(scratch.path().join("source"), source)?;
    let clang = clang_for(processor);
    let status = Command::new(clang)
        .args(options.split(' '))
        .args(["source", "-o", "object"])
        .current_dir(&scratch)
        // It may lead to a ROCr that brings its own LLVM.
        .env_remove("LD_LIBRARY_PATH")
        .status()
        .with_context(|| format!("it needs {clang}, to compile for {processor}"))?;
    ensure!(status.success(), "{clang} has failed");
    fs::rename(scratch.path().join("object"), &kept)?;
    Ok(kept)
}
