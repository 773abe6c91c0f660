//! Builds kernels that link AMD's device libraries, whose objects are not in the repository.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::clang::clang_for;
use crate::harness::skip;
use crate::kept;

/// Compiles a file of `kernels/`, which is OpenCL or HIP by its extension.
pub fn compile(processor: &str, file: &str, flags: &[&str]) -> Vec<u8> {
    let Some(folder) = env::var_os("HIP_DEVICE_LIB_PATH").map(PathBuf::from) else {
        skip("it needs the folder of ROCm's ockl.bc in HIP_DEVICE_LIB_PATH");
    };
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels").join(file);
    let isa = format!("oclc_isa_version_{}", processor.trim_start_matches("gfx"));
    let wave = if processor.starts_with("gfx9") { "on" } else { "off" };
    let name = clang_for(processor);
    let mut clang = Command::new(name);
    if file.ends_with(".cl") {
        clang.args([
            "-cl-std=CL2.0",
            "-target",
            "amdgcn-amd-amdhsa",
            &format!("-mcpu={processor}"),
        ]);
    } else {
        clang.args(["--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc"]);
        clang.arg(format!("--offload-arch={processor}"));
    }
    // Every ROCr that we support loads version 5.
    clang.args(["-nogpulib", "-O2", "-mcode-object-version=5"]).args(flags).arg(&source);
    for module in ["ockl", "oclc_abi_version_500", &isa, &format!("oclc_wavefrontsize64_{wave}")] {
        clang.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]);
        clang.arg(folder.join(module).with_extension("bc"));
    }

    let sources = (fs::read(source).unwrap(), include_str!("../../kernels/phased.h"));
    kept::object(file, (sources, format!("{clang:?}")), |object| {
        let status = clang.arg("-o").arg(object).env_remove("LD_LIBRARY_PATH").status();
        let status = status.unwrap_or_else(|_| skip(format!("it needs {name}")));
        assert!(status.success(), "{name} failed: it needs its lld too");
    })
}
