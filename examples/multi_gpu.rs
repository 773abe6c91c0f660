//! Passes a buffer round all GPUs, each of which adds its own number to some elements.
//!
//! The copies take a link where there is one, and go through the host where there is none.

#[path = "../kernels/load.rs"]
mod kernels;

use std::process::ExitCode;

use hsa::{Buffer, Gpu, Grid, Result, Runtime};

/// Over 2 MiB, the size from which a copy maps a buffer for the other GPU by itself.
const LEN: usize = 600_000;
/// The simulated GPU is slow, so the kernels work on the end of the buffer.
const TAIL: usize = 1000;

/// Copies `values` to `gpu`, and starts a kernel that adds `number` there.
fn hop(gpu: &Gpu, values: &Buffer<f32>, number: f32) -> Result<Buffer<f32>> {
    let (saxpy, mut queue) = (kernels::load(gpu)?.kernel("saxpy")?, gpu.queue()?);
    // The copy comes after the last GPU's kernel, because that writes `values`.
    let (mut next, ones) = (gpu.copy_of(values)?, gpu.filled(TAIL, 1.0f32)?);
    let tail = next.slice_mut(LEN - TAIL..)?;
    // SAFETY: saxpy reads `TAIL` elements of `ones` and writes as many of `tail`.
    unsafe { queue.launch(&saxpy, Grid::items(TAIL), (tail, &ones, number, TAIL as u32))? };
    // The kernel keeps its queue, its code and `ones` for as long as it needs them.
    Ok(next)
}

fn go_round() -> Result<bool> {
    let gpus = Runtime::open()?.gpus()?;
    let mut expected: Vec<f32> = (0..LEN).map(|index| index as f32).collect();
    let mut values = gpus[0].upload(&expected)?;
    // From the second GPU on, and back to the first.
    for (index, gpu) in gpus.iter().enumerate().cycle().skip(1).take(gpus.len()) {
        let number = (index + 1) as f32;
        println!("{} to GPU {index}, {gpu}, which adds {number}", values.allocator().agent());
        values = hop(gpu, &values, number)?;
        expected[LEN - TAIL..].iter_mut().for_each(|value| *value += number);
    }
    let is_right = values.inspect(|values| values == expected)?;
    println!("the buffer {}", if is_right { "matches the CPU" } else { "IS WRONG" });
    Ok(is_right)
}

fn main() -> ExitCode {
    match go_round().inspect_err(|error| eprintln!("error: {error}")) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
