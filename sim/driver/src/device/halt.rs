//! What the driver does when a GPU cannot go on.
//!
//! It takes the process's queues off the GPU and never brings them back. Those that are made later
//! start out that way too. Every ioctl still succeeds.

use bytemuck::Zeroable;
use hsa_sim_isa::Fault;
use hsa_sim_machine::{Gpu, Injection};

use crate::driver::Driver;
use crate::kfd::abi;
use crate::memory::{Memory, PAGE};
use crate::{give_up, say};

/// Why a GPU cannot go on.
pub enum Halt {
    Hang,
    Fault(Fault),
    Reset,
    NotModelled(String),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl Halt {
    /// The result of an injection that stops the GPU, in a packet that was to write at `address`.
    pub fn injected(injection: Injection, address: u64) -> Self {
        match injection {
            Injection::Fault => Fault { address: 0, read_only: false }.into(),
            Injection::CopyFault => Fault { address, read_only: false }.into(),
            Injection::Reset => Self::Reset,
            _ => Self::Hang,
        }
    }

    /// Whether it also stops the process on every other GPU.
    pub fn stops_all(&self) -> bool {
        matches!(self, Self::Reset)
    }

    /// Tells the client what has become of the GPU of this index.
    pub fn report(self, driver: &Driver, memory: &Memory, index: usize) {
        let gpu = &driver.gpus()[index];
        let trace = |what| driver.setup.trace.then(|| say(format_args!("GPU {index}: {what}")));
        match self {
            Self::NotModelled(what) => {
                give_up(format_args!("GPU {index} ({}): {what}", gpu.model.name.escape_debug()))
            }
            Self::Hang => _ = trace("hang".to_owned()),
            Self::Fault(fault) => {
                trace(fault.to_string());
                driver.events.broadcast(abi::EVENT_MEMORY, memory_exception(gpu.id, fault));
                driver.streams.record_fault(index);
            }
            Self::Reset => {
                trace("reset".to_owned());
                // Linux sets the event before it touches the hardware. Here no time passes between.
                driver.streams.record_start_of_reset(index);
                driver.events.broadcast(abi::EVENT_HARDWARE, reset_exception(gpu.id));
                let is_lost = |other: &Gpu| !other.model.is_apu && is_reset_with(gpu, other);
                memory.objects.lose(|owner| driver.gpus().get(owner).is_some_and(is_lost));
                driver.streams.record_end_of_reset(index);
            }
        }
    }
}

fn is_reset_with(gpu: &Gpu, other: &Gpu) -> bool {
    gpu.shares_card_with(other) || gpu.hive != 0 && gpu.hive == other.hive
}

fn memory_exception(gpu_id: u32, fault: Fault) -> [u64; 4] {
    bytemuck::cast(abi::MemoryException {
        not_present: (!fault.read_only).into(),
        read_only: fault.read_only.into(),
        address: fault.address & !(PAGE - 1),
        gpu_id,
        ..Zeroable::zeroed()
    })
}

/// The zeros say that the whole GPU was reset, and for a hang. The driver says the same of a queue.
pub fn reset_exception(gpu_id: u32) -> [u64; 4] {
    bytemuck::cast(abi::HardwareException { memory_lost: 1, gpu_id, ..Zeroable::zeroed() })
}
