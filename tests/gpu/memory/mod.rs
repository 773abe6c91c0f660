//! Placement, buffers, copies and the cache.

mod asynchronous;
mod bounds;
mod boxes;
mod buffers;
mod cache;
mod crowd;
mod first_calls;
mod model;
mod owners;
mod parts;
mod peers;
mod pinning;
mod placement;
pub mod shortage;
mod untracked;
mod ways;

use hsa::{Agent, Allocator, Condition, Elements, Gpu, Order, Placement, PointerInfo, Signal};

use crate::harness::Test;
use crate::rig::{LONG, noise, runtime};

pub const MODULES: [&[Test]; 16] = [
    asynchronous::TESTS,
    bounds::TESTS,
    boxes::TESTS,
    buffers::TESTS,
    cache::TESTS,
    crowd::TESTS,
    first_calls::TESTS,
    model::TESTS,
    owners::TESTS,
    parts::TESTS,
    peers::TESTS,
    pinning::TESTS,
    placement::TESTS,
    shortage::TESTS,
    untracked::TESTS,
    ways::TESTS,
];

const MIB: usize = 1 << 20;

fn host(gpu: &Gpu) -> Allocator {
    gpu.memory(Placement::host()).unwrap()
}

/// Bytes with a period that no chunk or pitch shares. They are quick to make in a debug build.
fn noise_bytes(len: usize) -> Vec<u8> {
    let period: Vec<u8> = (0..len.min(4099)).map(|n| noise(n) as u8).collect();
    let mut bytes = period.repeat(len.div_ceil(4099));
    bytes.truncate(len);
    bytes
}

/// The GPUs that the driver has mapped the memory for, whatever the library believes.
fn mapped_for<T>(elements: &Elements<T>) -> Vec<Agent> {
    let mut gpus = PointerInfo::of(&runtime(), elements.as_ptr()).unwrap().unwrap().gpus;
    gpus.sort_by_key(|gpu| gpu.node().unwrap());
    gpus
}

/// A copy of another runtime's, which waits on its engine until this is dropped.
pub struct HeldEngine([Signal; 2]);

impl HeldEngine {
    /// Holds the engine that copies between two buffers. It moves their first byte in the end.
    pub fn between<T>(to: &Elements<T>, from: &Elements<T>) -> Self {
        let signals = [(); 2].map(|()| Signal::new(&runtime(), 1).unwrap());
        let [start, done] = signals.each_ref().map(Signal::raw);
        let [(to, to_agent), (from, from_agent)] =
            [to, from].map(|end| (end.as_ptr().cast(), end.pool().unwrap().owner().raw()));
        let api = runtime().api();
        // SAFETY: the caller keeps the buffers, and the drop waits for the copy.
        let status = unsafe {
            api.hsa_amd_memory_async_copy(to, to_agent, from, from_agent, 1, 1, &start, done)
        };
        assert_eq!(status, hsa::sys::HSA_STATUS_SUCCESS);
        Self(signals)
    }
}

impl Drop for HeldEngine {
    fn drop(&mut self) {
        self.0[0].store(0, Order::Release);
        self.0[1].wait(Condition::Less(1), LONG).unwrap();
    }
}
