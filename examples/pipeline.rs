//! Sends data through a GPU in chunks, on two queues: one copies while the other computes.
//!
//! The host submits everything without waiting. With a file's name as its argument, the program
//! also writes a trace that Perfetto opens.

#[path = "../kernels/load.rs"]
mod kernels;

use std::error::Error;
use std::fs::File;
use std::process::ExitCode;

use hsa::{Buffer, Gpu, Grid, Placement, Queue, Result, Runtime, Submit, Wait};

const CHUNK: usize = 4096;
const CHUNKS: usize = 8;

/// A queue, and the device memory for one chunk.
struct Lane {
    queue: Queue,
    x: Buffer<f32>,
    y: Buffer<f32>,
}

impl Lane {
    fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { queue: gpu.queue()?, x: gpu.zeros(CHUNK)?, y: gpu.zeros(CHUNK)? })
    }
}

fn pipeline() -> Result<bool, Box<dyn Error>> {
    let gpu = Runtime::open()?.best_gpu()?;
    let (saxpy, host) = (kernels::load(&gpu)?.kernel("saxpy")?, gpu.memory(Placement::host())?);
    let data: Vec<f32> = (0..CHUNK * CHUNKS).map(|index| index as f32).collect();
    let input = host.upload(&data)?;
    // Work is tracked by the buffer, so chunks that are written at once each have their own.
    let mut outputs = (0..CHUNKS).map(|_| host.zeros::<f32>(CHUNK)).collect::<Result<Vec<_>>>()?;
    let mut lanes = [Lane::new(&gpu)?, Lane::new(&gpu)?];
    let trace = std::env::args_os().nth(1).map(|path| (path, gpu.start_trace()));

    // A copy engine works in order, so a chunk's way in is submitted before the last one's way out.
    for chunk in 0..=CHUNKS {
        if chunk < CHUNKS {
            let Lane { queue, x, y } = &mut lanes[chunk % 2];
            let part = input.slice(chunk * CHUNK..(chunk + 1) * CHUNK)?;
            queue.copy(x, &part)?;
            queue.copy(y, &part)?;
            // SAFETY: saxpy reads `CHUNK` elements of `x` and writes as many of `y`.
            unsafe { queue.launch(&saxpy, Grid::items(CHUNK), (y, &*x, 2.0f32, CHUNK as u32))? };
        }
        if let Some(earlier) = chunk.checked_sub(1) {
            let Lane { queue, y, .. } = &mut lanes[earlier % 2];
            queue.copy(&mut outputs[earlier], y)?;
        }
    }

    let mut is_right = true;
    for (output, x) in outputs.iter().zip(data.chunks(CHUNK)) {
        is_right &= output.host_slice()?.iter().zip(x).all(|(&y, &x)| y == 3.0 * x);
    }
    if let Some((path, trace)) = trace {
        trace?.finish(Wait::sleeping())?.write_json(File::create(path)?)?;
    }
    let verdict = if is_right { "match the CPU" } else { "ARE WRONG" };
    println!("{CHUNKS} chunks through two queues on {gpu}: the results {verdict}");
    Ok(is_right)
}

fn main() -> ExitCode {
    match pipeline().inspect_err(|error| eprintln!("error: {error}")) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
