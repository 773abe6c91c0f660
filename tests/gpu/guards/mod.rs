//! Labels, the buffer that a fault is related to, and the guards of debug mode.

mod canaries;
mod debug_mode;
mod faults;
mod held_engine;
mod labels;
mod nearby;

use hsa::{Address, Allocator, Gpu, NearbyBuffer, Placement, Protection};

use crate::harness::{Test, skip};
use crate::rig::{LONG, Rig, gpu, one};

pub const MODULES: [&[Test]; 6] = [
    canaries::TESTS,
    debug_mode::TESTS,
    faults::TESTS,
    held_engine::TESTS,
    labels::TESTS,
    nearby::TESTS,
];

/// The same GPU with only the memory half of debug mode, so that the tests check the canaries.
fn guarded(gpu: Gpu) -> Gpu {
    gpu.memory_cache().set_debug_mode(true);
    gpu
}

fn guarded_rig() -> Rig {
    Rig::on(guarded(gpu()), LONG)
}

/// The GPU's own memory and the host's, which have different protection where there is VMM.
fn both_memories(gpu: &Gpu) -> [Allocator; 2] {
    [gpu.allocator().clone(), gpu.memory(Placement::host()).unwrap()]
}

fn needs_guard_pages(gpu: &Gpu) {
    if gpu.allocator().protection().unwrap() != Some(Protection::GuardPages) {
        skip("guard pages need VMM");
    }
}

/// What a fault at `address` would be related to.
fn nearby<T>(address: *const T) -> String {
    NearbyBuffer::locate(address.addr() as u64).map_or("nothing".into(), |it| it.to_string())
}

impl Rig {
    /// Has a kernel write at any address, and waits.
    fn poke(&mut self, word: *mut u32) -> hsa::Result<()> {
        self.try_launch("store", one(), (Address::from(word), 0u32, 1u32))?;
        self.queue.wait(LONG)
    }
}
