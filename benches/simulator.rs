//! What the simulator itself costs. Run it with `cargo xtask bench-sim`.

#[path = "../kernels/load.rs"]
mod kernels;

use std::error::Error;
use std::hint::black_box;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use hsa::{Gpu, Grid, Runtime, Wait};

const ELEMENTS: usize = 1_000_000;
const ROUNDS: usize = 11;
const MATRIX_SIZE: usize = 512;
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

/// The code object of `matmul.cl`, or `None` if the GPU has no matrix unit.
fn compile_matmul(processor: &str) -> Result<Option<Vec<u8>>, Box<dyn Error>> {
    if processor.starts_with("gfx10") {
        return Ok(None);
    }
    let folder = tempfile::tempdir()?;
    let object = folder.path().join("matmul.hsaco");
    let status = Command::new("clang-22")
        .args(["-x", "cl", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O2"])
        .args(["-mcode-object-version=5", &format!("-mcpu={processor}")])
        .args([concat!(env!("CARGO_MANIFEST_DIR"), "/benches/matmul.cl"), "-o"])
        .arg(&object)
        // It may lead to a ROCr that brings its own LLVM.
        .env_remove("LD_LIBRARY_PATH")
        .status()
        .map_err(|error| format!("the matmul needs clang-22 and lld-22: {error}"))?;
    if !status.success() {
        return Err("matmul.cl does not compile".into());
    }
    Ok(Some(std::fs::read(object)?))
}

/// The median seconds that a product of two `f16` matrices takes on `gpu`, with its copies.
fn matmul(gpu: &Gpu, object: &[u8]) -> Result<f64, Box<dyn Error>> {
    /// Some numbers whose sums are exact, with their bits as `f16`.
    const VALUES: [(f32, u16); 4] = [(0.5, 0x3800), (-1.0, 0xbc00), (2.0, 0x4000), (-3.0, 0xc200)];
    let [(a, a_bits), (b, b_bits)] = [0x9e37_79b9, 0x85eb_ca6b_u32].map(|step| {
        let choice = |at: usize| step.wrapping_mul((at * at) as u32) >> 30;
        let values = (0..MATRIX_SIZE.pow(2)).map(|at| VALUES[choice(at) as usize]);
        values.unzip::<_, _, Vec<f32>, Vec<u16>>()
    });
    let dot = |row: &[f32], column: &[f32]| row.iter().zip(column).map(|(a, b)| a * b).sum();
    let expected: Vec<f32> = (a.chunks(MATRIX_SIZE))
        .flat_map(|row| b.chunks(MATRIX_SIZE).map(move |column| dot(row, column)))
        .collect();

    // SAFETY: the object is clang's output.
    let (kernel, mut queue) = (unsafe { gpu.load(object)? }.kernel("matmul")?, gpu.queue()?);
    let lanes: usize = if gpu.name()?.starts_with("gfx9") { 64 } else { 32 };
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let (a, b) = (gpu.upload(&a_bits)?, gpu.upload(&b_bits)?);
        let mut c = gpu.upload(&vec![0.0f32; expected.len()])?;
        let grid = Grid::groups([MATRIX_SIZE / 32; 2], lanes);
        // SAFETY: the three matrices have that size.
        unsafe { queue.launch(&kernel, grid, (&mut c, &a, &b, MATRIX_SIZE as u32))? };
        if c.to_vec()? != expected {
            return Err("the simulated matmul is wrong".into());
        }
        rounds.push(start.elapsed().as_secs_f64());
    }
    Ok(median(rounds))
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

    match compile_matmul(&gpus[0].name()?)? {
        Some(object) => {
            let milliseconds = matmul(&gpus[0], &object)? * 1e3;
            println!("matmul of {MATRIX_SIZE} cubed in f16 with its copies, ms  {milliseconds:.0}");
        }
        None => println!("SKIPPED: the matmul, since {} has no matrix unit", gpus[0]),
    }

    let each_gpu = gpus.iter().flat_map(|gpu| (0..QUEUES_PER_GPU).map(|_| gpu.queue()));
    let mut queues: Vec<hsa::Queue> = each_gpu.collect::<Result<_, _>>()?;
    queues.iter_mut().try_for_each(|queue| queue.wait(Wait::sleeping()))?;
    let (start, used) = (Instant::now(), processor_seconds());
    thread::sleep(IDLE_TIME);
    let share = (processor_seconds() - used) / start.elapsed().as_secs_f64();
    println!("{} idle queues, % of a core  {:.2}", queues.len(), share * 100.0);
    Ok(())
}
