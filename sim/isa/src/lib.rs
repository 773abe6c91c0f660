//! An interpreter for the machine code of CDNA 2 to 4 and RDNA 2 to 4.
//!
//! An instruction goes through four modules. `tables` maps each family's opcodes to one shared set
//! of `semantics`. `decode` joins those with the operands and modifiers of the encoding, once for
//! each address, and `execute` applies the result to a wave. An instruction, operand or modifier
//! that is not modelled is a [`Stop`]; nothing is ever skipped.
#![forbid(unsafe_code)]

mod aperture;
mod buffer;
mod decode;
mod descriptor;
mod execute;
mod grid;
mod instruction;
mod mode;
mod platform;
mod private;
mod processor;
mod registers;
mod run;
mod semantics;
mod tables;
mod wave;
mod wave_sync;
mod workgroup;

pub use descriptor::Descriptor;
pub use platform::{Fault, Platform, Scope};
pub use processor::Processor;
pub use registers::{Register, Registers};
pub use run::{Dispatch, Progress, Run};
pub use wave_sync::WaveSync;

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
        /// The words there. Most instructions are only the first one or two.
        encoding: [u32; 4],
    },
}
