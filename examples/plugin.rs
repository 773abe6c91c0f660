//! A plug-in that uses a GPU, for a host that loads and unloads it at will.
//!
//! It needs no set-up and no clean-up. The library joins whatever ROCr the host has, and what is
//! kept in a static stays valid across `dlclose`.

#[path = "../kernels/load.rs"]
mod kernels;

use std::sync::OnceLock;
use std::{panic, slice};

use hsa::{Gpu, Grid, Kernel, Result, Runtime};

static SAXPY: OnceLock<(Gpu, Kernel)> = OnceLock::new();

fn prepare() -> Result<(Gpu, Kernel)> {
    let gpu = Runtime::open()?.best_gpu()?;
    let kernel = kernels::load(&gpu)?.kernel("saxpy")?;
    Ok((gpu, kernel))
}

fn saxpy(y: &mut [f32], x: &[f32], a: f32) -> Result<()> {
    let (gpu, kernel) = match SAXPY.get() {
        Some(prepared) => prepared,
        None => prepare().map(|prepared| SAXPY.get_or_init(|| prepared))?,
    };
    let (mut sum, x, n) = (gpu.upload(y)?, gpu.upload(x)?, y.len() as u32);
    // SAFETY: both buffers have `n` elements.
    unsafe { gpu.stream()?.launch(kernel, Grid::items(y.len()), (&mut sum, &x, a, n))? };
    sum.copy_to(y)
}

/// Adds `a` times `x` to `y` on a GPU, and says whether it could.
///
/// # Safety
///
/// Each array has `n` elements, and they do not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugin_saxpy(y: *mut f32, x: *const f32, a: f32, n: u32) -> bool {
    let run = || {
        // SAFETY: the caller's promise.
        let (y, x) =
            unsafe { (slice::from_raw_parts_mut(y, n as _), slice::from_raw_parts(x, n as _)) };
        saxpy(y, x, a).is_ok()
    };
    panic::catch_unwind(run).unwrap_or(false)
}
