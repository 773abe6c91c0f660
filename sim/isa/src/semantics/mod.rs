//! What instructions do. Each is named after its mnemonic, and is shared by every family.
#![allow(non_upper_case_globals)]

pub(crate) mod scalar;
pub(crate) mod vector;

/// The type of an operand. It decides the width, and how constants are widened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    B32,
    B64,
    I64,
    F32,
    F64,
}

impl Type {
    pub(crate) fn is_wide(self) -> bool {
        matches!(self, Self::B64 | Self::I64 | Self::F64)
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

/// An operation of the scalar unit.
#[derive(Debug)]
pub(crate) struct Scalar {
    pub(crate) result: Option<Type>,
    pub(crate) sources: &'static [Type],
    /// The second source is EXEC, which gets the result; the destination gets the old EXEC.
    pub(crate) saves_exec: bool,
    /// From the sources and SCC to the result and the new SCC.
    pub(crate) apply: fn(u64, u64, bool) -> (u64, bool),
}

/// What one lane of a vector operation is given.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Lane {
    pub(crate) a: u64,
    pub(crate) b: u64,
    pub(crate) c: u64,
    /// The lane's bit of the incoming mask.
    pub(crate) bit: bool,
    pub(crate) index: u32,
}

/// An operation of the vector unit.
#[derive(Debug)]
pub(crate) struct Vector {
    pub(crate) result: Option<Type>,
    pub(crate) sources: &'static [Type],
    pub(crate) reads_mask: bool,
    pub(crate) writes_mask: bool,
    /// The last source is the destination.
    pub(crate) accumulates: bool,
    /// Gives the lane's result and its bit of the outgoing mask.
    pub(crate) apply: fn(Lane) -> (u64, bool),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Control {
    /// Waits and cache maintenance. Every access here is in order and coherent, so they are
    /// satisfied.
    Nothing,
    Sleep,
    Barrier,
    End,
    Trap,
    Branch,
    BranchIfScc(bool),
    BranchIfVccZero(bool),
    BranchIfExecZero(bool),
}

/// A load or a store of so many bytes. A narrow load fills its register with zeros, or with the
/// sign.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transfer {
    Load(usize),
    LoadSigned(usize),
    Store(usize),
}

impl Transfer {
    pub(crate) fn size(self) -> usize {
        let (Self::Load(size) | Self::LoadSigned(size) | Self::Store(size)) = self;
        size
    }
}

/// An atomic operation on so many bytes, from the old value and the operand to the new value.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Atomic {
    pub(crate) size: usize,
    pub(crate) apply: fn(u64, u64) -> u64,
}
