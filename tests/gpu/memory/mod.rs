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

use hsa::{Agent, Allocator, Elements, Gpu, Placement, PointerInfo};

use crate::harness::Test;
use crate::rig::{noise, runtime};

pub const MODULES: [&[Test]; 15] = [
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
