//! The host's side of the kernels in `kernels/kernels.cl`.

use hsa::{Gpu, Grid, Module, Target};

/// An error of hsa-driver's, or a message of ours.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Each target that `build.rs` chose, with its code object.
const OBJECTS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/objects.rs"));

/// Loads the kernels that were compiled for `gpu`.
pub fn load(gpu: &Gpu) -> Result<Module> {
    let target = gpu.target()?.ok_or("the GPU does not name its target")?;
    let Some((_, code)) = OBJECTS.iter().find(|(name, _)| target.runs(&Target::parse(name))) else {
        let processor = target.processor();
        return Err(format!("no kernels for {target}: build with GPU_TARGETS={processor}").into());
    };
    // SAFETY: the code is what clang made of our own source.
    Ok(unsafe { gpu.load(code)? })
}

/// Computes `a * x + y` on `gpu`.
pub fn saxpy(gpu: &Gpu, a: f32, x: &[f32], y: &[f32]) -> Result<Vec<f32>> {
    if x.len() != y.len() {
        return Err("x and y differ in length".into());
    }
    let n = u32::try_from(x.len())?;
    // A program that launches often keeps its kernel and its queue.
    let kernel = load(gpu)?.kernel("saxpy")?;
    let mut queue = gpu.queue()?;
    let (x, mut y) = (gpu.upload(x)?, gpu.upload(y)?);
    // SAFETY: the kernel reads `n` elements of `x` and writes `n` of `y`, and both have that many.
    unsafe { queue.launch(&kernel, Grid::items(x.len()), (&mut y, &x, a, n))? };
    Ok(y.to_vec()?) // This waits for the launch.
}
