//! What the simulator itself costs. Run it with `cargo xtask bench-sim`.

#[path = "../kernels/load.rs"]
mod kernels;

use std::error::Error;
use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use hsa::{Gpu, Grid, Runtime, Wait};

const ELEMENTS: usize = 1_000_000;
const ROUNDS: usize = 11;
const QUEUES_PER_GPU: usize = 4;
const IDLE_TIME: Duration = Duration::from_secs(5);

/// The seconds that a saxpy takes on `gpu` with its copies, and on the CPU.
fn saxpy(gpu: &Gpu) -> Result<(f64, f64), Box<dyn Error>> {
    let (kernel, mut queue) = (kernels::load(gpu)?.kernel("saxpy")?, gpu.queue()?);
    let (a, host_x): (f32, Vec<f32>) = (2.0, (0..ELEMENTS).map(|i| i as f32).collect());
    let mut host_y = vec![1.0f32; ELEMENTS];

    let start = Instant::now();
    let (x, mut y) = (gpu.upload(&host_x)?, gpu.upload(&host_y)?);
    // SAFETY: both buffers have that many elements.
    unsafe { queue.launch(&kernel, Grid::items(ELEMENTS), (&mut y, &x, a, ELEMENTS as u32))? };
    let (result, simulated) = (y.to_vec()?, start.elapsed());

    let start = Instant::now();
    black_box(&mut host_y).iter_mut().zip(&host_x).for_each(|(y, x)| *y += a * x);
    let native = start.elapsed();
    if result != host_y {
        return Err("the simulated saxpy is wrong".into());
    }
    Ok((simulated.as_secs_f64(), native.as_secs_f64()))
}

fn processor_seconds() -> f64 {
    let mut used = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `used` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut used) };
    used.tv_sec as f64 + used.tv_nsec as f64 / 1e9
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn main() -> Result<(), Box<dyn Error>> {
    let gpus = Runtime::open()?.gpus()?;
    let rounds: Vec<(f64, f64)> = (0..ROUNDS).map(|_| saxpy(&gpus[0])).collect::<Result<_, _>>()?;
    let (simulated, native): (Vec<f64>, Vec<f64>) = rounds.into_iter().unzip();
    let [simulated, native] = [simulated, native].map(|seconds| median(seconds) * 1e3);
    println!("saxpy of {ELEMENTS} floats, median of {ROUNDS} rounds");
    println!("  on {} with its copies, ms  {simulated:.1}", gpus[0]);
    println!("  on the CPU, ms  {native:.2}");

    let each_gpu = gpus.iter().flat_map(|gpu| (0..QUEUES_PER_GPU).map(|_| gpu.queue()));
    let mut queues: Vec<hsa::Queue> = each_gpu.collect::<Result<_, _>>()?;
    queues.iter_mut().try_for_each(|queue| queue.wait(Wait::sleeping()))?;
    let (start, used) = (Instant::now(), processor_seconds());
    thread::sleep(IDLE_TIME);
    let share = (processor_seconds() - used) / start.elapsed().as_secs_f64();
    println!("{} idle queues, % of a core  {:.2}", queues.len(), share * 100.0);
    Ok(())
}
