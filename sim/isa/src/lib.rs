//! An interpreter for gfx90a and gfx942 machine code.
//!
//! A table for each family maps opcodes to one shared set of semantics. An instruction, operand or
//! modifier that is not modelled is a [`Stop`]; nothing is ever skipped.
#![forbid(unsafe_code)]

mod decode;
mod descriptor;
mod execute;
mod gfx9;
mod instruction;
mod platform;
mod run;
mod semantics;
mod wave;

pub use descriptor::Descriptor;
pub use platform::{Fault, Platform, Scope};
pub use run::{Dispatch, Progress, Run};

/// A processor whose code can be run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Processor {
    /// MI200.
    Gfx90a,
    /// MI300.
    Gfx942,
}

impl Processor {
    /// The processor with this `gfx_target_version`, as the kernel driver numbers them.
    pub fn from_target_version(version: u32) -> Option<Self> {
        match version {
            90010 => Some(Self::Gfx90a),
            90402 => Some(Self::Gfx942),
            _ => None,
        }
    }

    /// The mnemonic and the length in bytes of the instruction that starts with `words`, if it is
    /// known.
    pub fn identify(self, words: [u32; 2]) -> Option<(String, u64)> {
        decode::decode(self, words)
            .map(|instruction| (instruction.name.to_string(), instruction.length))
    }
}

/// Why a dispatch cannot go on.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// The kernel touched memory that it must not.
    #[error(transparent)]
    Fault(#[from] Fault),

    /// The kernel ran `s_trap`.
    #[error("trap at {address:#x}")]
    Trap {
        /// The instruction's address.
        address: u64,
    },

    /// Hardware would refuse this instruction.
    #[error("illegal instruction at {address:#x}")]
    Illegal {
        /// The instruction's address.
        address: u64,
    },

    /// The kernel used an address that is in no aperture, or beyond its private memory.
    #[error("aperture violation at {address:#x}")]
    ApertureViolation {
        /// The instruction's address.
        address: u64,
    },

    /// The interpreter does not model this instruction, or this form of it.
    #[error(
        "unknown instruction at {address:#x}, encoded as {:08X} {:08X}",
        .encoding[0], .encoding[1]
    )]
    Unknown {
        /// The instruction's address.
        address: u64,
        /// The two words there. A short instruction is the first alone.
        encoding: [u32; 2],
    },
}
