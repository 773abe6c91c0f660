//! Loading code.

use std::ffi::{c_char, c_void};

use hsa::Module;

use crate::boundary::{self, Failure, answer, create, destroy, required};
use crate::gpu::hsadrv_gpu_t;
use crate::status::hsadrv_status_t;

/// Code that is loaded on one GPU. Any number of threads may use it.
pub struct hsadrv_module_t(pub(crate) Module);

/// Loads a code object, an offload bundle, or a HIP program or library, and runs its constructors.
/// The bytes are not needed afterwards. The machine code in them cannot be checked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_load(
    gpu: Option<&hsadrv_gpu_t>,
    data: *const c_void,
    size: usize,
    module: Option<&mut *mut hsadrv_module_t>,
) -> hsadrv_status_t {
    create(module, || {
        required!(gpu);
        // SAFETY: the caller has these bytes, and vouches for the code.
        Ok(hsadrv_module_t(unsafe { gpu.0.load(boundary::slice(data.cast(), size, "data")?) }?))
    })
}

/// The same from a file, which nothing may write to while the code is loaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_load_file(
    gpu: Option<&hsadrv_gpu_t>,
    path: *const c_char,
    module: Option<&mut *mut hsadrv_module_t>,
) -> hsadrv_status_t {
    create(module, || {
        required!(gpu);
        // SAFETY: the caller passes null or a string, and vouches for the file.
        Ok(hsadrv_module_t(unsafe { gpu.0.load_file(boundary::path(path, "path")?) }?))
    })
}

/// Gives up the handle. The code stays until its kernels, variables and work are gone.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_module_destroy(module: Option<Box<hsadrv_module_t>>) {
    destroy(module)
}

/// The handle of an `hsa_executable_t`. There is one for each translation unit, counted from 0.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_module_raw(
    module: Option<&hsadrv_module_t>,
    index: usize,
    raw: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(raw, || {
        required!(module);
        let past_end = || Failure::past_end("executable", index, module.0.code().len());
        Ok(module.0.raw().nth(index).ok_or_else(past_end)?.handle)
    })
}
