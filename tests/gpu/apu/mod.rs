//! What an APU is for: one memory, which the CPU and the GPU use in place and at once.

mod atomics;
mod xnack;
mod zero_copy;

use hsa::Gpu;

use crate::harness::{Test, skip};
use crate::rig::{LONG, Rig, gpus};

pub const MODULES: [&[Test]; 3] = [atomics::TESTS, xnack::TESTS, zero_copy::TESTS];

fn apus() -> impl Iterator<Item = Gpu> {
    gpus().into_iter().filter(|gpu| gpu.is_integrated())
}

fn apu() -> Gpu {
    apus().next().unwrap_or_else(|| skip("it needs an APU"))
}

fn rig() -> Rig {
    Rig::on(apu(), LONG)
}
