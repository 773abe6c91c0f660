//! The main job, on the best GPU: allocate, load a kernel, launch it and read the answer.

#[path = "../kernels/load.rs"]
mod kernels;

use std::process::ExitCode;

use hsa::{Grid, Runtime};

fn saxpy() -> hsa::Result<Vec<f32>> {
    let gpu = Runtime::open()?.best_gpu()?;
    let module = kernels::load(&gpu)?;
    let mut queue = gpu.queue()?;
    let x = gpu.upload(&[1.0f32, 2.0, 3.0, 4.0])?;
    let mut y = gpu.zeros::<f32>(x.len())?;
    let n = x.len();
    // SAFETY: saxpy reads `n` elements of `x` and writes `n` of `y`.
    unsafe {
        queue.launch(&module.kernel("saxpy")?, Grid::items(n), (&mut y, &x, 2.0f32, n as u32))?
    };
    y.to_vec()
}

fn main() -> ExitCode {
    match saxpy() {
        Ok(y) => {
            println!("2 * [1, 2, 3, 4] = {y:?}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
