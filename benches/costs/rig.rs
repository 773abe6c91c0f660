//! What every part works with: a GPU, saxpy and the peers.

use std::env;
use std::hint::black_box;
use std::path::PathBuf;

use anyhow::{Context, Result};
use hsa::{Buffer, Gpu, Grid, Kernel, Runtime, Submit};

use crate::kernels;
use crate::peers::{Hip, Raw};

/// Those of the queues of C on raw HSA, in the contests of launches.
pub const SLOTS: u32 = 1024;
pub const BYTES: usize = 4096;

pub struct Rig {
    pub runtime: Runtime,
    pub gpu: Gpu,
    /// Where `benches/peers` has been built.
    pub folder: PathBuf,
    pub raw: Raw,
    pub hip: Result<Hip>,
    pub saxpy: Kernel,
}

impl Rig {
    pub fn new() -> Result<Self> {
        let folder = env::var_os("HSA_BENCH_PEERS").context("run this as `cargo xtask bench`")?;
        let (folder, runtime) = (PathBuf::from(folder), Runtime::open()?);
        let gpu = runtime.best_gpu()?;
        let saxpy = kernels::load(&gpu)?.kernel("saxpy")?;
        Ok(Self { raw: Raw::load(&folder)?, hip: Hip::beside(&gpu), runtime, gpu, folder, saxpy })
    }

    pub fn saxpy(&self) -> Result<Saxpy> {
        Saxpy::new(&self.gpu, self.saxpy.clone())
    }
}

/// The kernel, with buffers to itself.
pub struct Saxpy {
    pub kernel: Kernel,
    pub x: Buffer<f32>,
    pub y: Buffer<f32>,
}

impl Saxpy {
    pub fn new(gpu: &Gpu, kernel: Kernel) -> Result<Self> {
        // SAFETY: any bits are a float, and nothing looks at the result.
        let buffer = || gpu.uninit::<f32>(BYTES / 4).map(|it| unsafe { it.assume_init() });
        Ok(Self { kernel, x: buffer()?, y: buffer()? })
    }

    #[inline(always)]
    pub fn launch(&mut self, on: &mut impl Submit, a: f32, n: u32) -> hsa::Result<()> {
        // SAFETY: `n` is at most `elements()`, which both buffers have.
        unsafe { on.launch(&self.kernel, Grid::items(n as usize), (&mut self.y, &self.x, a, n)) }
    }
}

/// Saxpy's `n`, which the compiler does not know. It leaves a partial workgroup.
pub fn elements() -> u32 {
    black_box(sized(1000, 1))
}

pub fn is_simulated() -> bool {
    env::var_os("HSA_SIM_ROOT").is_some()
}

/// Whether the run is only to show that the benchmark works.
pub fn is_brief() -> bool {
    env::var_os("HSA_BENCH_BRIEF").is_some()
}

/// Whether the contender of this name takes its turns. `--only` leaves the others out.
pub fn is_chosen(contender: &str) -> bool {
    env::var("HSA_BENCH_ONLY").ok().is_none_or(|only| only.split(',').any(|it| it == contender))
}

/// The value of `--rounds`.
pub fn chosen_rounds() -> Option<usize> {
    env::var("HSA_BENCH_ROUNDS").ok()?.parse().ok()
}

pub fn sized<T>(usual: T, brief: T) -> T {
    if is_brief() { brief } else { usual }
}
