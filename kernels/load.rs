//! Finds the project's compiled kernels. The examples, the tests and the benchmark include this
//! file.

use std::env;
use std::path::{Path, PathBuf};

use hsa::{Gpu, Module, Result};

/// The checkout's `kernels`, or the copy in the archive for compute nodes.
fn folder() -> PathBuf {
    let own = || Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels");
    env::var_os("HSA_TEST_KERNELS").map_or_else(own, PathBuf::from)
}

/// The object that was built for this processor, such as `gfx942`.
pub fn object_for(processor: &str) -> PathBuf {
    folder().join(format!("objects/{processor}.hsaco"))
}

/// The object for `gpu`: its own if there is one, or else its family's.
pub fn object(gpu: &Gpu) -> Result<PathBuf> {
    let own = object_for(&gpu.name()?);
    let generic = gpu.target()?.and_then(|target| target.generic_processor());
    Ok(generic.filter(|_| !own.exists()).map_or(own, object_for))
}

/// Loads the kernels of `examples.cl` and `tests.cl` on `gpu`.
pub fn load(gpu: &Gpu) -> Result<Module> {
    // SAFETY: the objects are clang's output, and `cargo xtask kernels` replaces them whole.
    unsafe { gpu.load_file(object(gpu)?) }
}

/// Loads those of `printf.cl`, which have objects of their own.
#[allow(dead_code, reason = "few of the programs print")]
pub fn load_printf(gpu: &Gpu) -> Result<Module> {
    load_set(gpu, "printf-objects")
}

/// Loads the object for `gpu` from another folder of them.
pub fn load_set(gpu: &Gpu, set: &str) -> Result<Module> {
    let usual = object(gpu)?;
    // SAFETY: as above.
    unsafe { gpu.load_file(folder().join(set).join(usual.file_name().unwrap_or_default())) }
}
