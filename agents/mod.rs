//! The agents of `hsa-driver`: CPUs, GPUs and NPUs, with their caches and instruction sets.
//! [`list_gpus`] and [`Topology`] find them without the runtime.
//!
//! Depend on `hsa-driver`, which re-exports what is public here.

mod agent;
mod attributes;
mod cache;
mod chips;
mod choice;
mod isa;
mod kinds;
mod per_agent;
mod target;
mod topology;

pub use agent::Agent;
pub use attributes::{ClockCounters, HdpFlush};
pub use cache::Cache;
#[doc(hidden)]
pub use chips::is_apu_chip;
pub use choice::{GpuChoice, PciPattern};
pub use isa::Isa;
pub use kinds::{AgentKind, Features, IommuVersion, LinkKind, Profile, QueueKind, RoundingMode};
#[doc(hidden)]
pub use per_agent::PerAgent;
pub use target::Target;
pub use topology::{Node, NodeLink, Topology, list_gpus};
