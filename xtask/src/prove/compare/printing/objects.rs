//! Builds `kernels/printing.c` with AMD's device libraries.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::process::Command;

use anyhow::Result;

use super::Peers;
use crate::shell::{Run, root};

/// Inlining the libraries into every call takes clang five times as long.
const COMMON: &str = "-O2 -mllvm -inline-threshold=0 -mcode-object-version=5 -Wno-format";
const HIP: &str = "-x hip --cuda-device-only --no-gpu-bundle-output -nogpuinc";
/// Calls of `__printf_alloc` appear only after the libraries are usually linked.
const OPENCL: &str =
    "-x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -Xclang -mlink-builtin-bitcode-postopt";

/// The objects that print by host calls, into HIP's buffer, and into OpenCL's.
pub fn obtain(peers: &Peers<'_>, processor: &str) -> Result<[Vec<u8>; 3]> {
    let source = root().join("kernels/printing.c");
    let compile = |options: String| {
        let mut clang = Command::new("clang-19");
        clang.args(options.split(' ').chain(COMMON.split(' '))).env_remove("LD_LIBRARY_PATH");
        clang.arg("-isystem").arg(peers.headers);
        let identity = (fs::read(&source)?, format!("{clang:?}"));
        let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(identity);
        // Several machines share it.
        let object = peers.folder.join(format!("printing-{key:x}.hsaco"));
        if !object.exists() {
            clang.arg(&source).arg("-o").arg(&object).run()?;
        }
        anyhow::Ok(fs::read(object)?)
    };
    Ok([
        compile(format!("{HIP} --offload-arch={processor} -mprintf-kind=hostcall"))?,
        compile(format!("{HIP} --offload-arch={processor} -mprintf-kind=buffered"))?,
        compile(format!("{OPENCL} -mcpu={processor}"))?,
    ])
}
