//! The ways in which a GPU can be broken, and how the command line spells them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A way in which a GPU is broken.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Defect {
    /// Its copy engines change the first byte of each copy.
    Corrupt,
    /// Its firmware reads half of each packet as soon as the write index covers the slot.
    TornFetch,
    /// Its firmware completes PM4 buffers without running them.
    IgnoredPm4,
    /// The driver makes so many queues on it for a process, and no more.
    NoQueue(u32),
    /// The driver allocates its memory so many times for a process, and no more.
    NoMemory(u32),
    /// The driver counts as much again as its memory as free, and still refuses to allocate it.
    OverstatedFree,
    /// Its PCIe link has trained to four lanes.
    NarrowLink,
    /// Its PCIe link has trained to the first generation's speed.
    SlowLink,
    /// Its memory has had errors that ECC could not correct.
    EccErrors,
    /// Something goes wrong once in each process.
    Once(Injection, Moment),
}

/// What goes wrong in place of one packet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Injection {
    /// The GPU stops, and nobody is told.
    Hang,
    /// A memory fault at address 0.
    Fault,
    /// A memory fault of a copy engine, where it was to write.
    CopyFault,
    /// Another process has a memory fault on the GPU. The packet runs.
    NeighbourFault,
    /// The driver resets the GPU.
    Reset,
    /// The driver resets one compute queue.
    QueueReset,
    /// A kernel traps.
    Trap,
    /// A kernel meets an illegal instruction.
    Illegal,
    /// A kernel's packet is found malformed.
    BadPacket,
}

/// Which packet an [`Injection`] strikes, of those that it can.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    /// Packets count from the first dispatch of this kernel on, or else from the start.
    pub kernel: Option<String>,
    /// So many pass unharmed.
    pub spared: u32,
}

const INJECTIONS: [(&str, Injection); 9] = [
    ("hang", Injection::Hang),
    ("fault", Injection::Fault),
    ("copy-fault", Injection::CopyFault),
    ("neighbour-fault", Injection::NeighbourFault),
    ("reset", Injection::Reset),
    ("queue-reset", Injection::QueueReset),
    ("trap", Injection::Trap),
    ("illegal", Injection::Illegal),
    ("bad-packet", Injection::BadPacket),
];

/// The lasting defects that take no count.
const PLAIN: [(&str, Defect); 7] = [
    ("corrupt", Defect::Corrupt),
    ("torn-fetch", Defect::TornFetch),
    ("ignored-pm4", Defect::IgnoredPm4),
    ("overstated-free", Defect::OverstatedFree),
    ("narrow-link", Defect::NarrowLink),
    ("slow-link", Defect::SlowLink),
    ("ecc-errors", Defect::EccErrors),
];

impl FromStr for Defect {
    type Err = String;

    /// Reads `NAME[:N][@KERNEL]`.
    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((_, defect)) = PLAIN.into_iter().find(|(name, _)| *name == text) {
            return Ok(defect);
        }
        let (text, kernel) = split_off(text, '@');
        let (name, count) = split_off(text, ':');
        let spared = count.map_or(Ok(0), str::parse).or(Err("expected a count after ':'"))?;
        let injection = INJECTIONS.iter().find(|(known, _)| *known == name);
        match (injection, name, kernel) {
            (_, _, Some("")) => Err("expected a kernel's name after '@'".into()),
            (Some(&(_, injection)), ..) => {
                Ok(Self::Once(injection, Moment { kernel: kernel.map(String::from), spared }))
            }
            (_, "no-queue", None) => Ok(Self::NoQueue(spared)),
            (_, "no-memory", None) => Ok(Self::NoMemory(spared)),
            _ => Err(format!(
                "the defect must be {}, no-queue[:N], no-memory[:N], or one of these with \
                 [:N][@KERNEL]: {}",
                PLAIN.map(|(name, _)| name).join(", "),
                INJECTIONS.map(|(name, _)| name).join(", ")
            )),
        }
    }
}

fn split_off(text: &str, mark: char) -> (&str, Option<&str>) {
    text.split_once(mark).map_or((text, None), |(head, tail)| (head, Some(tail)))
}
