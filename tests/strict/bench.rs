//! A GPU that is driven by hand-written packets, with nothing to prevent a mistake.

use std::cell::Cell;
use std::process::Command;
use std::time::Instant;
use std::{fs, thread};

use hsa::aql::{BarrierAnd, KernelDispatch, Packet};
use hsa::{Condition, Gpu, Grain, Module, Pool, RawQueue, Signal};

use crate::clang::clang_for;
use crate::harness::skip;
use crate::kernels;
use crate::memory::{Address, allocate, host_page};
use crate::rig::{LONG, SHORT, gpu, runtime};

/// Holds any kernel's arguments with the hidden ones, and shares no cache line with its neighbours.
const BLOCK: usize = 512;
const BLOCKS: usize = 16384;

pub struct Bench {
    pub gpu: Gpu,
    pub queue: RawQueue,
    module: Module,
    /// Zeroed kernarg memory, which is fine-grained, and how much of it has been handed out.
    blocks: Address,
    used: Cell<usize>,
}

impl Bench {
    pub fn new() -> Self {
        Self::on(gpu())
    }

    pub fn on(gpu: Gpu) -> Self {
        Self::with(kernels::load(&gpu).unwrap(), gpu)
    }

    /// With the kernels of `kernels/strict.cl` instead.
    pub fn with_strict_kernels() -> Self {
        let gpu = gpu();
        // SAFETY: the bytes are clang's output.
        Self::with(unsafe { gpu.load(&compile_strict_kernels(&gpu)) }.unwrap(), gpu)
    }

    fn with(module: Module, gpu: Gpu) -> Self {
        let blocks = allocate(&Pool::for_kernargs(&gpu).unwrap(), BLOCK * BLOCKS).granted_to(&gpu);
        Self { queue: queue(&gpu), gpu, module, blocks, used: Cell::new(0) }
    }

    /// Zeros that nothing has used, and on which the host and the GPU always agree.
    pub fn fine(&self) -> Address {
        let index = self.used.replace(self.used.get() + 1);
        assert!(index < BLOCKS, "the bench is out of memory");
        self.blocks.plus(index * BLOCK)
    }

    /// Zeros in host memory that the GPU may cache.
    pub fn coarse(&self) -> Address {
        let page = host_page(&self.gpu, Grain::Coarse);
        page.write(0);
        page
    }

    /// One work-item of a kernel that takes these pointers and then these numbers.
    pub fn dispatch(&self, name: &str, pointers: &[Address], numbers: &[u32]) -> KernelDispatch {
        let (kernel, kernargs) = (self.module.kernel(name).unwrap(), self.fine());
        let halves =
            pointers.iter().flat_map(|pointer| [pointer.0 as u32, (pointer.0 >> 32) as u32]);
        for (index, word) in halves.chain(numbers.iter().copied()).enumerate() {
            kernargs.plus(4 * index).write(word);
        }
        KernelDispatch {
            dimensions: 1,
            workgroup: [1; 3],
            grid: [1; 3],
            private_segment_size: kernel.info().private_segment_size,
            group_segment_size: kernel.info().group_segment_size,
            kernel_object: kernel.raw(),
            kernarg_address: kernargs.0,
        }
    }

    /// Like every packet, it has the barrier bit and system fences until told otherwise.
    pub fn store_packet(&self, to: Address, value: u32) -> Packet {
        self.dispatch("store", &[to], &[0, value]).into()
    }

    pub fn copy_packet(&self, to: Address, from: Address) -> Packet {
        self.dispatch("copy", &[to, from], &[]).into()
    }

    /// Submits the packets, and waits for the last.
    pub fn run(&mut self, packets: &[Packet]) {
        wait(&submit(&mut self.queue, packets));
    }

    /// Writes a word with a kernel, for all to see.
    pub fn store(&mut self, to: Address, value: u32) {
        self.run(&[self.store_packet(to, value)]);
    }

    /// Reads a word with a kernel, as it is in memory.
    pub fn load(&mut self, from: Address) -> u32 {
        let to = self.fine();
        self.run(&[self.copy_packet(to, from)]);
        to.read()
    }

    /// Shows that the GPU reaches this word.
    #[track_caller]
    pub fn assert_reaches(&mut self, word: Address) {
        let other = !self.load(word);
        self.store(word, other);
        assert_eq!(self.load(word), other);
    }
}

pub fn queue(gpu: &Gpu) -> RawQueue {
    RawQueue::new(gpu, 64).unwrap()
}

pub fn signal() -> Signal {
    Signal::new(&runtime(), 1).unwrap()
}

/// Waits for all the packets before it, and does nothing else.
pub fn barrier() -> Packet {
    BarrierAnd::default().into()
}

/// Publishes the packets behind one doorbell, and returns the last one's completion signal.
pub fn submit(queue: &mut RawQueue, packets: &[Packet]) -> Signal {
    let (done, (last, others)) = (signal(), packets.split_last().unwrap());
    publish(queue, &[others, &[last.completion(done.raw().handle)]].concat());
    done
}

pub fn publish(queue: &mut RawQueue, packets: &[Packet]) {
    for &packet in packets {
        // SAFETY: the packets write only at an `Address`, which no reference covers. The GPU is
        // simulated, and refuses the wrong ones.
        unsafe { queue.push(packet) }.unwrap();
    }
    queue.ring_doorbell();
}

#[track_caller]
pub fn wait(signal: &Signal) {
    assert_eq!(signal.wait(Condition::Less(1), LONG).unwrap(), 0);
}

#[track_caller]
pub fn assert_pending(signal: &Signal) {
    assert!(signal.wait(Condition::Less(1), SHORT).is_err(), "it should not have completed");
}

/// Returns the first answer as soon as there is one.
#[track_caller]
pub fn poll<T>(mut answer: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = answer() {
            return answer;
        }
        assert!(start.elapsed() < LONG, "it never happened");
        thread::yield_now();
    }
}

fn compile_strict_kernels(gpu: &Gpu) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("strict.hsaco");
    let processor = gpu.name().unwrap();
    let name = clang_for(&processor);
    let status = Command::new(name)
        .args(["-x", "cl", "-cl-std=CL2.0", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O2"])
        .arg(format!("-mcpu={processor}"))
        .args([concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/strict.cl"), "-o"])
        .arg(&object)
        .env_remove("LD_LIBRARY_PATH")
        .status()
        .unwrap_or_else(|_| skip(format!("it needs {name}")));
    assert!(status.success(), "{name} failed: it needs its lld too");
    fs::read(object).unwrap()
}
