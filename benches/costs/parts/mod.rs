//! The measurements. `docs/internals/performance.md` has the method of each.

mod allocations;
mod device;
mod device_workloads;
mod launches;
mod modules;
mod printing;
pub mod start;
mod sweep;
mod threads;
mod waits;
mod workloads;

use anyhow::Result;

use crate::report::Report;
use crate::rig::Rig;

type Part = fn(&Rig, &mut Report) -> Result<()>;

/// It takes minutes, so only a brief run has it unless it is named.
pub const SWEEP: &str = "sweep";
/// It needs a simulator that runs kernels, so it has a process to itself.
pub const PRINTF: &str = "printf";

pub const PARTS: [(&str, Part); 15] = [
    ("workloads", workloads::measure),
    ("launch", launches::sustained),
    ("replay", launches::replayed),
    ("memory", launches::memory),
    ("wait", waits::round_trips),
    ("dependency", waits::dependencies),
    ("threads", threads::measure),
    ("alloc", allocations::measure),
    ("modules", modules::measure),
    ("start", start::on_one_gpu),
    ("gpus", start::among_many),
    ("device", device::measure),
    ("device_workloads", device_workloads::measure),
    (SWEEP, sweep::measure),
    (PRINTF, printing::measure),
];
