//! Finds the project's compiled kernels. The examples, the tests and the benchmark include this
//! file.

use std::path::{Path, PathBuf};

use hsa::{Gpu, Module, Result};

/// The object that was built for this processor, such as `gfx942`.
pub fn object_for(processor: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("kernels/objects/{processor}.hsaco"))
}

/// The object for `gpu`: its own if there is one, or else its family's.
pub fn object(gpu: &Gpu) -> Result<PathBuf> {
    let own = object_for(&gpu.name()?);
    let generic = gpu.target()?.and_then(|target| target.generic_processor());
    Ok(generic.filter(|_| !own.exists()).map_or(own, object_for))
}

/// Loads every kernel in `kernels/` on `gpu`.
pub fn load(gpu: &Gpu) -> Result<Module> {
    // SAFETY: the objects are clang's output, and `cargo xtask kernels` replaces them whole.
    unsafe { gpu.load_file(object(gpu)?) }
}
