//! What instructions do, whichever family encodes them.
//!
//! Each constant bears the mnemonic of its instruction, in the spelling of the oldest family that
//! has it.
#![allow(non_upper_case_globals)]

/// Defines vector instructions by what they compute in one lane.
macro_rules! vector {
    ($($name:ident($($source:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        pub(crate) const $name: Vector = Vector::new(
            &[$(<$type as Input>::TYPE),*],
            <$result as Output>::SHAPE,
            |batch| batch.map::<$result>(|[$($source,)* ..]| {
                $(let $source = <$type as Input>::decode($source);)*
                $body
            }),
        );
    )*};
}

/// Names instructions that are other instructions in another form.
macro_rules! derived {
    ($type:ty; $($name:ident = $value:expr;)*) => {$(pub(crate) const $name: $type = $value;)*};
}

mod bits;
pub(crate) mod compare;
pub(crate) mod control;
pub(crate) mod convert;
pub(crate) mod divide;
pub(crate) mod float;
pub(crate) mod integer;
pub(crate) mod matrix;
pub(crate) mod memory;
pub(crate) mod minifloat;
pub(crate) mod moves;
pub(crate) mod packed;
mod real;
pub(crate) mod scalar;
pub(crate) mod scalar_float;
mod value;

use std::ops::Range;

use self::value::Output;
pub(crate) use self::value::{Kind, Shape, Type};
use crate::wave::MAX_LANES;

/// The most sources that a vector instruction has, counting those that no field encodes.
pub(crate) const MAX_SOURCES: usize = 4;

/// An instruction of the vector unit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Vector {
    pub(crate) sources: &'static [Type],
    pub(crate) shape: Shape,
    pub(crate) compute: fn(&mut Batch),
    pub(crate) form: Form,
    /// The value of a source of [`Kind::Immediate`].
    pub(crate) immediate: u32,
}

impl Vector {
    const fn new(sources: &'static [Type], shape: Shape, compute: fn(&mut Batch)) -> Self {
        Self { sources, shape, compute, form: Form::Plain, immediate: 0 }
    }

    pub(crate) const fn with(self, form: Form) -> Self {
        Self { form, ..self }
    }
}

/// How the fields of a vector instruction lead to its sources and its destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Plain,
    /// It has no effect.
    Nothing,
    /// The destination is the third source too.
    Accumulate,
    /// A literal is the second of three sources.
    LiteralFactor,
    /// A literal is the third source.
    LiteralAddend,
    /// A result in the low half clears the high half.
    ClearHigh,
    /// The mask goes to EXEC.
    ToExec,
    /// It works on both halves of a register, or on both registers of a pair.
    Packed,
    /// Both [`Form::Packed`] and [`Form::Accumulate`].
    PackedAccumulate,
    /// It takes one register from each of two pairs.
    PackedMove,
    /// Each source is an `f32` or an `f16`. A 16-bit result goes to the half that is named.
    Mixed {
        high: bool,
    },
    /// The first two sources each hold two 16-bit elements.
    DotOfHalves,
    /// The fields for negation say which sources are signed.
    DotOfEitherSign,
    /// M0 is added to the numbers of the registers.
    Relative(Relative),
    /// It moves from or to accumulator registers.
    Accumulators {
        source: bool,
        destination: bool,
    },
    /// The source and the destination trade values.
    Swap,
    ReadFirstLane,
    ReadLane,
    WriteLane,
    /// Lanes read from their own row of 16, or from the neighbouring one.
    PermuteRows {
        crossed: bool,
    },
    /// Like [`Form::PermuteRows`], but each lane names its own origin in the second source.
    GatherInRows {
        crossed: bool,
    },
    /// The odd rows of the destination trade values with the even rows of the source.
    SwapRows {
        lanes: u32,
    },
    /// The fields that select halves choose a byte of the first source.
    OfByte,
    /// The fields that select halves choose a byte of the destination, and the others are kept.
    ToByte,
    /// The two halves of the wave trade values.
    SwapHalves,
    /// The fields for modifiers hold the result for each of the eight combinations of three bits.
    TruthTable,
    /// Its source and its destination are scalar.
    Uniform,
}

/// Which registers of a move are counted from M0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Relative {
    pub(crate) source: bool,
    pub(crate) destination: bool,
}

impl Relative {
    const SOURCE: Self = Self { source: true, destination: false };
    const DESTINATION: Self = Self { source: false, destination: true };
    const BOTH: Self = Self { source: true, destination: true };
}

/// The sources and results of one vector instruction, in all lanes.
#[derive(Debug)]
pub(crate) struct Batch {
    pub(crate) sources: [[u64; MAX_LANES]; MAX_SOURCES],
    pub(crate) results: [u64; MAX_LANES],
    pub(crate) flags: u64,
    /// From the first active lane to the last. Those in between are computed whether active or
    /// not, so an operation must accept any bits.
    pub(crate) lanes: Range<usize>,
    pub(crate) clamp: bool,
}

impl Batch {
    pub(crate) const EMPTY: Self = Self {
        sources: [[0; MAX_LANES]; MAX_SOURCES],
        results: [0; MAX_LANES],
        flags: 0,
        lanes: 0..0,
        clamp: false,
    };

    #[inline]
    fn map<R: Output>(&mut self, compute: impl Fn([u64; MAX_SOURCES]) -> R::Host) {
        let [a, b, c, d] = &self.sources;
        let mut flags = 0;
        for lane in self.lanes.start..self.lanes.end.min(MAX_LANES) {
            let (bits, flag) = R::encode(compute([a[lane], b[lane], c[lane], d[lane]]), self.clamp);
            self.results[lane] = bits;
            flags |= u64::from(R::SHAPE.flag && flag) << lane;
        }
        self.flags = flags;
    }
}
