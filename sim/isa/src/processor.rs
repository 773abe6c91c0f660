//! The processors, and the traits in which they differ.

use std::fmt;

use crate::Registers;
use crate::decode::{self, Target};
use crate::instruction::Operation;

/// A processor whose code can be run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Processor {
    /// MI200.
    Gfx90a,
    /// MI300.
    Gfx942,
    /// MI350.
    Gfx950,
    /// RDNA 2, as in the integrated GPU of a Ryzen 7000.
    Gfx1036,
    /// RDNA 3, as in the RX 7900.
    Gfx1100,
    /// RDNA 3.5, as in Strix Halo.
    Gfx1151,
    /// RDNA 4, as in the RX 9070.
    Gfx1201,
}

/// Processors that lay out their instructions alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

impl Processor {
    /// The processor that has the instruction set of this `gfx_target_version`, as the kernel
    /// driver numbers them.
    pub fn from_target_version(version: u32) -> Option<Self> {
        match version {
            90010 => Some(Self::Gfx90a),
            90400..=90402 => Some(Self::Gfx942),
            90500 => Some(Self::Gfx950),
            100300..=100306 => Some(Self::Gfx1036),
            110000..=110003 => Some(Self::Gfx1100),
            110500..=110503 => Some(Self::Gfx1151),
            120000..=120001 => Some(Self::Gfx1201),
            _ => None,
        }
    }

    /// The mnemonic and the length in bytes of the instruction that starts with `words`, if it is
    /// known and `words` holds all of it. Two that are issued together are joined by ` :: `.
    pub fn identify(self, words: &[u32]) -> Option<(String, u64)> {
        let instruction = decode::decode(Target::largest(self), 0, words)?;
        let name = match (&instruction.operation, instruction.partner) {
            (Operation::Illegal, _) => return None,
            (_, Some(partner)) => format!("{} :: {partner}", instruction.name),
            (_, None) => instruction.name.to_string(),
        };
        Some((name, instruction.length))
    }

    /// The registers of the instruction that starts with `words`, if it is known, in a wave of the
    /// processor's usual size.
    pub fn registers(self, words: &[u32]) -> Option<Registers> {
        let target = Target::largest(self);
        Some(Registers::of(target, &decode::decode(target, 0, words)?.operation))
    }

    /// The manuals' name for the format of the instruction that starts with `word`.
    pub fn format(self, word: u32) -> &'static str {
        decode::format_name(self.family(), word)
    }

    pub(crate) fn family(self) -> Family {
        match self {
            Self::Gfx90a | Self::Gfx942 | Self::Gfx950 => Family::Gfx9,
            Self::Gfx1036 => Family::Gfx10,
            Self::Gfx1100 | Self::Gfx1151 => Family::Gfx11,
            Self::Gfx1201 => Family::Gfx12,
        }
    }

    /// Whether it is gfx942 or its successor, which encodes and caches alike.
    pub(crate) fn is_like_gfx942(self) -> bool {
        matches!(self, Self::Gfx942 | Self::Gfx950)
    }

    /// The bytes of group memory in a compute unit.
    pub(crate) fn group_memory(self) -> u32 {
        if self == Self::Gfx950 { 160 << 10 } else { 64 << 10 }
    }

    /// Whether hardware sets a wave's scratch base, rather than the kernel's prologue.
    pub(crate) fn sets_scratch_base(self) -> bool {
        !matches!(self, Self::Gfx90a | Self::Gfx1036)
    }

    /// Whether a work-item's three coordinates arrive in one register.
    pub(crate) fn packs_item_ids(self) -> bool {
        self != Self::Gfx1036
    }

    /// The vector registers of one SIMD, and how many it hands out at a time.
    pub(crate) fn register_file(self, wave_size: u32) -> (u32, u32) {
        let (registers, granule) = match self {
            Self::Gfx90a | Self::Gfx942 | Self::Gfx950 | Self::Gfx1036 => (512, 8),
            Self::Gfx1100 | Self::Gfx1151 | Self::Gfx1201 => (768, 12),
        };
        (registers * 64 / wave_size, granule * 64 / wave_size)
    }
}

/// The name that LLVM knows it by.
impl fmt::Display for Processor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}
