//! Records a step of a simulation once, and replays it with another coefficient each time.

#[path = "../kernels/load.rs"]
mod kernels;

use std::process::ExitCode;

use hsa::{Buffer, Gpu, Grid, Kernel, Result, Runtime, Submit};

const LEN: usize = 256;
const ROUNDS: usize = 20;
/// The number of the launch below, and the position of saxpy's `a`.
const COEFFICIENT: (usize, usize) = (1, 2);

/// Adds `a` to every element of `total`, and copies that to `report`.
///
/// It takes any `Submit`, so the same code can run at once or be recorded.
fn step(
    target: &mut impl Submit,
    (gpu, saxpy): (&Gpu, &Kernel),
    [total, report]: [&mut Buffer<f32>; 2],
    a: f32,
) -> Result<()> {
    // A recording keeps this buffer after it is dropped.
    let mut ones = gpu.zeros::<f32>(LEN)?;
    target.fill(&mut ones, 1.0)?;
    // SAFETY: saxpy reads `LEN` elements of `ones` and writes as many of `total`.
    unsafe { target.launch(saxpy, Grid::items(LEN), (&mut *total, &ones, a, LEN as u32))? };
    target.copy(report, total)
}

fn replay() -> Result<bool> {
    let gpu = Runtime::open()?.best_gpu()?;
    let (saxpy, mut queue) = (kernels::load(&gpu)?.kernel("saxpy")?, gpu.queue()?);
    let mut total = gpu.zeros::<f32>(LEN)?;
    let mut report = gpu.memory(hsa::Placement::host())?.zeros::<f32>(LEN)?;

    step(&mut queue, (&gpu, &saxpy), [&mut total, &mut report], 0.5)?;
    let mut recording = gpu.recording()?;
    step(&mut recording, (&gpu, &saxpy), [&mut total, &mut report], 0.0)?;
    for round in 1..=ROUNDS {
        // Earlier replays may still be running. They keep the value that they had.
        recording.set_argument(COEFFICIENT.0, COEFFICIENT.1, round as f32)?;
        // SAFETY: the launch is the one above, and nothing borrows the buffers.
        unsafe { queue.replay(&mut recording)? };
    }

    let expected = 0.5 + (1..=ROUNDS).sum::<usize>() as f32;
    let is_right = report.host_slice()?.iter().all(|&value| value == expected);
    let verdict = if is_right { "matches the CPU" } else { "IS WRONG" };
    println!("{ROUNDS} replays of {} steps on {gpu}: the sum {verdict}", recording.len());
    Ok(is_right)
}

fn main() -> ExitCode {
    match replay().inspect_err(|error| eprintln!("error: {error}")) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
