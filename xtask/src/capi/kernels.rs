//! Builds the code objects that the C tests load.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::clang::clang_for;
use crate::shell::{Run, root};

/// Compiles the kernels of `capi/tests` into a folder of `output`, and returns that folder. With no
/// `device_libraries`, the kernels that link them are left out.
pub fn compile(processor: &str, device_libraries: Option<&Path>, output: &Path) -> Result<PathBuf> {
    let folder = output.join(processor);
    fs::create_dir_all(&folder)?;
    let clang = |name: &str| {
        let (mut clang, source) =
            (Command::new(clang_for(processor)), root().join("capi/tests").join(name));
        // Every ROCr that we support loads version 5.
        clang.args(["-O2", "-mcode-object-version=5"]).arg(source);
        clang.arg("-o").arg(folder.join(name).with_extension("hsaco"));
        clang
    };
    let hip = |name: &str| {
        let mut clang = clang(name);
        clang.args(["--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc"]);
        clang.args(["-fhip-kernel-arg-name", &format!("--offload-arch={processor}")]);
        clang
    };
    hip("kernels.hip").arg("-nogpulib").run()?;
    if let Some(libraries) = device_libraries {
        hip("linked.hip").arg(format!("--rocm-device-lib-path={}", libraries.display())).run()?;
    }
    clang("externals.c")
        .args(["-target", "amdgcn-amd-amdhsa", "-nogpulib", &format!("-mcpu={processor}")])
        .arg("-Wl,--unresolved-symbols=ignore-all")
        .run()?;
    Ok(folder)
}
