//! What most tests start from.

use std::fmt::Debug;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use hsa::{
    Agent, Buffer, Gpu, Grain, Grid, Kernel, Module, Pod, PointerInfo, Pool, PoolAccess, Queue,
    QueueOptions, Runtime,
};

use crate::harness::{skip, skip_unless_gpu_is_promised};
use crate::kernels;

/// Longer than anything should take. It turns a hang into a failure.
pub const LONG: Duration = Duration::from_secs(60);
/// For waits that must time out. No test depends on anything finishing within it.
pub const SHORT: Duration = Duration::from_millis(30);
/// So many words go to the host by a copy engine, even behind a launch.
pub const FOR_AN_ENGINE: usize = (1 << 18) + 1;

pub fn runtime() -> Runtime {
    match Runtime::open().and_then(|runtime| runtime.gpus().map(|_| runtime)) {
        Ok(runtime) => runtime,
        Err(error) => {
            skip_unless_gpu_is_promised();
            panic!("{error}")
        }
    }
}

pub fn gpus() -> Vec<Gpu> {
    runtime().gpus().unwrap().into_iter().map(|gpu| gpu.with_timeout(LONG)).collect()
}

pub fn gpu() -> Gpu {
    runtime().best_gpu().unwrap().with_timeout(LONG)
}

/// For a test that gives the simulator's second GPU a defect.
pub fn skip_with_one_gpu() {
    if !crate::child::is_child() {
        two_gpus();
    }
}

pub fn two_gpus() -> [Gpu; 2] {
    gpus().first_chunk().cloned().unwrap_or_else(|| skip("it needs two GPUs"))
}

/// Two GPUs, of which the first reaches the second's memory.
pub fn peers() -> [Gpu; 2] {
    let [first, second] = two_gpus();
    let memory = Pool::with_grain(&second, Grain::Coarse).unwrap();
    if memory.access(&first).unwrap() == PoolAccess::NEVER {
        skip("the GPUs cannot reach each other");
    }
    [first, second]
}

pub fn cpu() -> Agent {
    runtime().agents().unwrap().into_iter().find(Agent::is_cpu).unwrap()
}

/// Whether the CPU cannot map this GPU's memory.
pub fn has_small_bar(gpu: &Gpu) -> bool {
    let memory = Pool::with_grain(gpu, Grain::Coarse).unwrap();
    memory.access(&cpu()).unwrap() == PoolAccess::NEVER
}

/// Whether this is an APU's GPU with more memory than the host has, which the firmware has set aside.
pub fn has_large_carve_out(gpu: &Gpu) -> bool {
    let host = Pool::on_host(gpu, Grain::Fine).unwrap();
    gpu.is_integrated() && gpu.allocator().pool().size().unwrap() > host.size().unwrap()
}

/// Such a GPU has cache lines of 256 bytes, and caches fine-grained memory.
pub fn is_gfx12(gpu: &Gpu) -> bool {
    gpu.name().unwrap().starts_with("gfx120")
}

/// Compares packets with those that most GPUs get. On gfx12 each launch acquires at system scope.
#[track_caller]
pub fn assert_packets(packets: &[String], usual: &[impl AsRef<str>]) {
    let is_gfx12 = is_gfx12(&gpu());
    let expected = usual.iter().map(|packet| {
        let mut words = Vec::from_iter(packet.as_ref().split(' '));
        if is_gfx12 && ["launch", "overlap"].contains(&words[0]) {
            words[1] = "system";
        }
        words.join(" ")
    });
    assert_eq!(packets, Vec::from_iter(expected));
}

/// A GPU with the test kernels and a queue of 64 slots.
pub struct Rig {
    pub gpu: Gpu,
    pub module: Module,
    pub queue: Queue,
}

impl Rig {
    pub fn new() -> Self {
        Self::on(gpu(), LONG)
    }

    /// The timeout is the queue's alone.
    pub fn on(gpu: Gpu, timeout: Duration) -> Self {
        let queue = gpu.queue_with(&QueueOptions::new().slots(64).timeout(timeout)).unwrap();
        // A load waits for other tests' large copies.
        Self { module: kernels::load(&gpu.clone().with_timeout(LONG)).unwrap(), queue, gpu }
    }

    pub fn kernel(&self, name: &str) -> Kernel {
        self.module.kernel(name).unwrap()
    }

    pub fn zeros<T: Pod>(&self, len: usize) -> Buffer<T> {
        self.gpu.zeros(len).unwrap()
    }

    /// Zeros that the host reads with no help from the GPU.
    pub fn host_zeros(&self, len: usize) -> Buffer<u32> {
        self.gpu.memory(Pool::on_host(&self.gpu, Grain::Fine).unwrap()).unwrap().zeros(len).unwrap()
    }

    /// Launches a test kernel. Each test sizes its buffers for the kernel and the grid.
    pub fn try_launch(
        &mut self,
        name: &str,
        grid: Grid,
        arguments: impl hsa::Arguments,
    ) -> hsa::Result<()> {
        let kernel = self.kernel(name);
        // SAFETY: see above.
        unsafe { self.queue.launch(&kernel, grid, arguments) }
    }

    #[track_caller]
    pub fn launch(&mut self, name: &str, grid: Grid, arguments: impl hsa::Arguments) {
        self.try_launch(name, grid, arguments).unwrap();
    }

    /// Launches a kernel that holds the queue until the gate opens, and then stores `value` in
    /// `out`.
    pub fn gated_store(&mut self, out: &mut Buffer<u32>, value: u32) -> Gate {
        let mut gate = self.host_zeros(1);
        self.launch("gated_store", one(), (out, &mut gate, value));
        Gate(gate)
    }

    /// A closed gate, for a kernel of the test's own.
    pub fn gate(&self) -> Gate {
        Gate(self.host_zeros(1))
    }

    /// Holds the queue until the gate opens.
    pub fn hold(&mut self) -> Gate {
        let mut out = self.host_zeros(1);
        self.gated_store(&mut out, 0)
    }
}

/// Tries again for as long as a patient caller would have waited.
#[track_caller]
pub fn eventually<T, E: Debug>(mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let end = Instant::now() + LONG;
    loop {
        match attempt() {
            Err(_) if Instant::now() < end => thread::sleep(Duration::from_millis(1)),
            outcome => return outcome.unwrap(),
        }
    }
}

pub fn is_allocated<T>(address: *mut T) -> bool {
    PointerInfo::of(&runtime(), address).unwrap().is_some()
}

pub fn one() -> Grid {
    Grid::items(1)
}

/// Opens on drop, so that a failed test leaves no kernel spinning.
pub struct Gate(Buffer<u32>);

impl Gate {
    pub fn buffer(&mut self) -> &mut Buffer<u32> {
        &mut self.0
    }

    pub fn open(self) {}
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.0.atomics().unwrap()[0].store(1, Ordering::Release);
    }
}

/// The seeds of a random test. `HSA_TEST_SEEDS=100..200` chooses others.
pub fn seeds(usual: Range<usize>) -> Range<usize> {
    std::env::var("HSA_TEST_SEEDS").map_or(usual, |seeds| {
        let (start, end) = seeds.split_once("..").unwrap();
        start.parse().unwrap()..end.parse().unwrap()
    })
}

/// The same well-mixed number for the same `n`: SplitMix64's output function.
pub fn noise(n: usize) -> u64 {
    let mut z = (n as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

pub fn noise_words(len: usize) -> Vec<u32> {
    (0..len).map(|n| noise(n) as u32).collect()
}

/// Memory to pin, which runs some code when the library lets go of it.
pub struct OnRelease(pub Vec<u32>, pub Option<Box<dyn FnOnce() + Send>>);

impl AsMut<[u32]> for OnRelease {
    fn as_mut(&mut self) -> &mut [u32] {
        &mut self.0
    }
}

impl Drop for OnRelease {
    fn drop(&mut self) {
        self.1.take().unwrap()();
    }
}

/// Whether ROCr is 6.4 or newer, and so can give a few pages of a GPU's memory that share no chunk.
pub fn has_small_allocations() -> bool {
    runtime().api().hsa_amd_signal_wait_all.is_some()
}
