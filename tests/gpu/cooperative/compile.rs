//! Builds `kernels/cooperative.cl`, which links AMD's code and so is not in the repository.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use hsa::{Gpu, Module};

use crate::harness::skip;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/cooperative.cl");

/// The object is kept for later runs, since each machine and each child needs it.
pub fn load(gpu: &Gpu) -> Module {
    static COMPILING: Mutex<()> = Mutex::new(());
    if !gpu.cooperative_queues().unwrap() {
        skip("this GPU has no cooperative queue");
    }
    let Some(folder) = env::var_os("HIP_DEVICE_LIB_PATH").map(PathBuf::from) else {
        skip("it needs the folder of ROCm's ockl.bc in HIP_DEVICE_LIB_PATH");
    };
    let processor = gpu.name().unwrap();
    let isa = format!("oclc_isa_version_{}", processor.trim_start_matches("gfx"));
    let wave = if gpu.wavefront_size().unwrap() == 64 { "on" } else { "off" };
    let mut clang = Command::new("clang-19");
    clang.args(["-x", "cl", "-cl-std=CL2.0", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O2"]);
    // Every ROCr that we support loads version 5.
    clang.args([SOURCE, "-mcode-object-version=5", &format!("-mcpu={processor}")]);
    for module in ["ockl", "oclc_abi_version_500", &isa, &format!("oclc_wavefrontsize64_{wave}")] {
        clang.args(["-Xclang", "-mlink-builtin-bitcode", "-Xclang"]);
        clang.arg(folder.join(module).with_extension("bc"));
    }

    let mut hasher = DefaultHasher::new();
    (fs::read(SOURCE).unwrap(), Vec::from_iter(clang.get_args())).hash(&mut hasher);
    let name = format!("cooperative-{:x}.hsaco", hasher.finish());
    let object = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let turn = COMPILING.lock();
    // The linker renames its output into place, so another process sees all of it or nothing.
    if !object.exists() {
        let status = clang.arg("-o").arg(&object).env_remove("LD_LIBRARY_PATH").status();
        let status = status.unwrap_or_else(|_| skip("it needs clang-19"));
        assert!(status.success(), "clang-19 failed: it needs lld-19 too");
    }
    drop(turn);
    // SAFETY: it is clang's output.
    unsafe { gpu.load(&fs::read(object).unwrap()) }.unwrap()
}
