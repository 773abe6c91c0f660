//! CPUs, GPUs and NPUs, with their caches and instruction sets. [`list_gpus`] and [`Topology`] find
//! them without the runtime.

mod agent;
mod attributes;
mod cache;
mod chips;
mod choice;
mod coherence;
mod isa;
mod kinds;
mod per_agent;
mod target;
mod topology;

pub use agent::Agent;
pub use attributes::{ClockCounters, HdpFlush};
pub use cache::Cache;
pub use chips::is_integrated_chip;
pub use choice::{ChoiceError, ListedGpu};
pub use choice::{GpuChoice, PciPattern};
pub use isa::Isa;
pub use kinds::{AgentKind, Features, IommuVersion, LinkKind, Profile, QueueKind, RoundingMode};
pub(crate) use per_agent::PerAgent;
pub use target::Target;
pub use topology::{Node, NodeLink, Topology, list_gpus};
