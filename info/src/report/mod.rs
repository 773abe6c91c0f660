//! What is known of one machine. Every source fills a [`Report`], and every view reads one.
//!
//! These types are also the JSON, and their docs are its schema. Users store that JSON, so a field
//! is never renamed or removed, and each one has a default.

mod agent;
mod bandwidth;
mod check;
mod derive;
mod machine;

use serde::{Deserialize, Serialize};

pub use self::agent::{
    Agent, Cache, Grain, Isa, Kind, Link, Pcie, PcieRate, Pool, is_old_processor,
};
pub use self::bandwidth::{Bandwidth, GpuBandwidth, PeerBandwidth};
pub use self::check::{Check, Finding, GpuCheck, Severity};
pub use self::machine::{DriverGpu, Machine, OVERRIDE, PciGpu, TtmLimit};

pub const SCHEMA_VERSION: u64 = 1;

/// Declares the parts of the JSON.
macro_rules! records {
    ($($(#[$meta:meta])* pub struct $name:ident $body:tt)*) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(default)]
        pub struct $name $body
    )*};
}
use records;

records! {
    /// The output of `hsa-info --json`. Null stands for what the source does not say.
    pub struct Report {
        /// The version of this format: 1.
        pub schema_version: u64,
        /// The machine's name.
        pub host_name: Option<String>,
        /// Where the agents' facts come from.
        pub source: Source,
        /// Whether the report was read from a paste that lacked a part.
        pub cut_off: bool,
        /// Why the runtime did not start. Any agents are then the driver's.
        pub failure: Option<Failure>,
        /// The state of the kernel driver.
        pub driver: Option<Driver>,
        /// Its version, which only AMD's out-of-tree builds have.
        pub driver_version: Option<String>,
        /// The attributes of the runtime as a whole.
        pub system: System,
        /// The CPU nodes, GPUs and NPUs, in the source's order.
        pub agents: Vec<Agent>,
        /// The driver's nodes that could not be read.
        pub unreadable_nodes: Vec<UnreadableNode>,
        /// What is around the runtime.
        pub machine: Option<Machine>,
        /// The outcome of `--check`.
        pub check: Option<Check>,
        /// The outcome of `--bandwidth`.
        pub bandwidth: Option<Bandwidth>,
        /// The listed GPUs that `--gpu` has kept out of agents.
        pub other_gpus: Vec<Agent>,
    }

    /// A runtime that did not start.
    pub struct Failure {
        /// The cause.
        pub finding: Finding,
        /// What rocminfo prints for it.
        pub rocminfo_lines: Vec<String>,
    }

    /// The attributes of the runtime as a whole.
    pub struct System {
        /// The version that ROCr reports, such as 1.18. Some packagers' builds all say 1.1.
        pub runtime_version: Option<String>,
        /// The version of AMD's extensions.
        pub extension_version: Option<String>,
        /// Ticks of the system clock in a second.
        pub timestamp_frequency_hz: Option<u64>,
        /// The longest wait on a signal.
        pub signal_max_wait_ticks: Option<u64>,
        /// The width of addresses: small or large.
        pub machine_model: Option<String>,
        /// The byte order: little or big.
        pub endianness: Option<String>,
        /// Whether spinning waits use the mwaitx instruction.
        pub mwaitx: Option<bool>,
        /// Whether GPUs retry after a page fault.
        pub xnack: Option<bool>,
        /// Whether memory can be exported as a dma-buf.
        pub dmabuf: Option<bool>,
        /// Whether addresses can be reserved and mapped by hand.
        pub vmm: Option<bool>,
        /// Whether every GPU supports shared virtual memory.
        pub svm: Option<bool>,
        /// Whether every GPU reaches ordinary host memory without a grant.
        pub svm_accessible_by_default: Option<bool>,
        /// Pasted lines before the first agent that were not understood.
        pub unknown_lines: Vec<UnknownLine>,
    }

    /// A line of pasted rocminfo text that was not understood.
    pub struct UnknownLine {
        /// The field whose line came before it. Null if it came first.
        pub after: Option<String>,
        /// The line, without indentation.
        pub text: String,
    }

    /// A node of the driver's whose properties could not be read.
    pub struct UnreadableNode {
        /// The driver's number for it.
        pub kfd_node: u64,
        /// The system's answer.
        pub error: String,
        /// Whether that is a denial, which is how a cgroup hides a GPU.
        pub hidden: bool,
    }
}

/// Where a report's facts come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// ROCr, completed from sysfs.
    #[default]
    Runtime,
    /// The text that rocminfo prints.
    Rocminfo,
    /// The kernel driver's topology alone.
    Sysfs,
}

/// The state of the amdgpu kernel driver.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Driver {
    /// A module that is loaded.
    Loaded,
    /// Part of the kernel.
    BuiltIn,
    /// A module that is being loaded or unloaded.
    NotLive,
    /// sysfs shows nothing of it.
    Absent,
    /// WSL2, where Windows' driver stands in.
    Wsl,
}

impl Report {
    pub fn new(source: Source) -> Self {
        Self { schema_version: SCHEMA_VERSION, source, ..Self::default() }
    }

    /// The report's failure as an error, if it has one.
    pub fn require_start(&self) -> anyhow::Result<()> {
        match self.failure.as_ref().map(|failure| &failure.finding) {
            Some(Finding { evidence, remedy, .. }) => anyhow::bail!("{evidence}. {remedy}"),
            None => Ok(()),
        }
    }

    pub fn gpus(&self) -> impl Iterator<Item = &Agent> + Clone {
        self.agents.iter().filter(|agent| agent.is(Kind::Gpu))
    }

    /// The report with the GPUs that `--gpu` has left out back in their places.
    pub fn whole(&self) -> Self {
        let mut whole = self.clone();
        if !whole.other_gpus.is_empty() {
            whole.agents.append(&mut whole.other_gpus);
            whole.agents.sort_by_key(|agent| agent.number);
        }
        whole
    }

    pub fn cpus(&self) -> impl Iterator<Item = &Agent> + Clone {
        self.agents.iter().filter(|agent| agent.is(Kind::Cpu))
    }

    pub fn agent(&self, number: u64) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.number == number)
    }

    /// The bytes of all CPU nodes.
    pub fn host_memory(&self) -> u64 {
        total_memory(self.cpus())
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.machine.as_ref()?.variables.get(name).map(String::as_str)
    }
}

pub fn total_memory<'a>(agents: impl IntoIterator<Item = &'a Agent>) -> u64 {
    agents.into_iter().filter_map(|agent| agent.memory_bytes).fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_schema_in_the_docs_is_current() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/hsa-info.schema.json");
        let mut schema = serde_json::to_value(schemars::schema_for!(super::Report)).unwrap();
        remove_defaults(&mut schema);
        let schema = format!("{schema:#}\n");
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(file, &schema).unwrap();
        }
        assert!(std::fs::read_to_string(file).unwrap() == schema, "run with UPDATE_SCHEMA=1");
    }

    /// Every field may be absent, and to say so for each would double the file.
    fn remove_defaults(value: &mut serde_json::Value) {
        if let Some(object) = value.as_object_mut() {
            object.remove("default");
            object.values_mut().for_each(remove_defaults);
        }
    }
}
