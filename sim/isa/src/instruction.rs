//! A decoded instruction, which no longer depends on a family's encodings.

use std::fmt;

use crate::semantics::{Atomic, Control, Scalar, Transfer, Vector};

/// The scalar registers that have a role, by their operand numbers.
pub(crate) const VCC: usize = 106;
pub(crate) const M0: usize = 124;
pub(crate) const EXEC: usize = 126;

/// A register, which is the first of a pair or more where the value is wider; or a constant.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Operand {
    Scalar(usize),
    Vector(usize),
    Constant(u64),
}

pub(crate) const NONE: Operand = Operand::Constant(0);

/// An operand of a vector instruction, with its modifiers as masks on the sign bit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Source {
    pub(crate) operand: Operand,
    pub(crate) clear: u64,
    pub(crate) flip: u64,
}

impl From<Operand> for Source {
    fn from(operand: Operand) -> Self {
        Self { operand, clear: 0, flip: 0 }
    }
}

/// Where each lane finds its global memory.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Address {
    /// With a scalar base, the vector register holds a 32-bit offset and not a whole address.
    pub(crate) base: Option<usize>,
    pub(crate) vector: usize,
    pub(crate) offset: i64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Operation {
    Scalar {
        op: &'static Scalar,
        destination: usize,
        sources: [Operand; 2],
    },
    Control {
        op: Control,
        immediate: i16,
    },
    ScalarLoad {
        words: usize,
        destination: usize,
        base: usize,
        offset: i64,
        register_offset: Operand,
    },
    /// `mask_in` and `mask_out` are scalar pairs with a bit for each lane: a carry or a condition.
    Vector {
        op: &'static Vector,
        destination: usize,
        sources: [Source; 3],
        mask_in: usize,
        mask_out: usize,
    },
    ReadFirstLane {
        destination: usize,
        source: usize,
    },
    Global {
        transfer: Transfer,
        address: Address,
        data: usize,
    },
    GlobalAtomic {
        op: Atomic,
        address: Address,
        data: usize,
        result: Option<usize>,
    },
    /// Each of the one or two parts is a byte offset and a data register.
    Group {
        transfer: Transfer,
        address: usize,
        parts: [Option<(u32, usize)>; 2],
    },
}

/// A mnemonic in up to three pieces, so that regular families need no table of names.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Name(pub(crate) [&'static str; 3]);

impl From<&'static str> for Name {
    fn from(name: &'static str) -> Self {
        Self([name, "", ""])
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| f.write_str(piece))
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Instruction {
    pub(crate) name: Name,
    pub(crate) length: u64,
    pub(crate) operation: Operation,
}
