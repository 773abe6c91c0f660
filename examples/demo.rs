//! Runs saxpy and a reduction through group memory on every GPU, and checks both against the CPU.

#[path = "../kernels/load.rs"]
mod kernels;

use std::process::ExitCode;

use hsa::{Gpu, Grid, Module, Queue, Result, Runtime};

/// Not a multiple of any workgroup size.
const N: usize = 100_003;

/// Whether the GPU's `y = a * x + y` is the CPU's, bit for bit.
fn saxpy(gpu: &Gpu, module: &Module, queue: &mut Queue) -> Result<bool> {
    let a = 2.5f32;
    let host_x: Vec<f32> = (0..N).map(|i| i as f32 / 7.0).collect();
    let host_y: Vec<f32> = (0..N).map(|i| (i % 100) as f32).collect();
    let (x, mut y) = (gpu.upload(&host_x)?, gpu.upload(&host_y)?);
    // SAFETY: saxpy reads `N` elements of `x` and writes `N` of `y`.
    unsafe { queue.launch(&module.kernel("saxpy")?, Grid::items(N), (&mut y, &x, a, N as u32))? };
    // The compiler fuses the multiplication and the addition, so the CPU does too.
    let expected = host_x.iter().zip(&host_y).map(|(x, &y)| x.mul_add(a, y));
    Ok(expected.eq(y.to_vec()?))
}

/// The GPU's sum of some numbers, and the CPU's.
fn sum(gpu: &Gpu, module: &Module, queue: &mut Queue) -> Result<(u32, u32)> {
    let host_values: Vec<u32> = (0..N as u32).map(|i| i % 1009).collect();
    let (values, mut total) = (gpu.upload(&host_values)?, gpu.zeros::<u32>(1)?);
    let grid = Grid::groups(N.div_ceil(256), 256);
    // SAFETY: sum reads `N` elements of `values` and writes one of `total`.
    unsafe { queue.launch(&module.kernel("sum")?, grid, (&mut total, &values, N as u32))? };
    Ok((total.to_vec()?[0], host_values.iter().sum()))
}

fn check_every_gpu() -> Result<bool> {
    let verdict = |right| if right { "matches the CPU" } else { "IS WRONG" };
    let mut all_right = true;
    for (index, gpu) in Runtime::open()?.gpus()?.iter().enumerate() {
        let (module, mut queue) = (kernels::load(gpu)?, gpu.queue()?);
        let saxpy_is_right = saxpy(gpu, &module, &mut queue)?;
        let (total, expected) = sum(gpu, &module, &mut queue)?;
        println!("GPU {index}: {}, {gpu}", gpu.product_name()?.escape_debug());
        println!("  saxpy of {N} floats {}", verdict(saxpy_is_right));
        println!("  sum of {N} integers, {total}, {}", verdict(total == expected));
        all_right &= saxpy_is_right && total == expected;
    }
    Ok(all_right)
}

fn main() -> ExitCode {
    match check_every_gpu().inspect_err(|error| eprintln!("error: {error}")) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
