//! The agents of `hsa-driver`: CPUs, GPUs and NPUs, with their caches and instruction sets.
//!
//! Depend on `hsa-driver`, which re-exports what is public here.

mod agent;
mod attributes;
mod cache;
mod isa;
mod kinds;
mod target;

pub use agent::Agent;
pub use attributes::{ClockCounters, HdpFlush};
pub use cache::Cache;
pub use isa::Isa;
pub use kinds::{AgentKind, Features, IommuVersion, Profile, QueueKind, RoundingMode};
pub use target::Target;
