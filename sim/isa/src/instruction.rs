//! A decoded instruction. Nothing here depends on the family that encoded it.

use crate::Scope;
use crate::semantics::control::Condition;
use crate::semantics::matrix::Matrix;
use crate::semantics::memory::{Access, Fence};
use crate::semantics::scalar::{Arithmetic, Routing};
use crate::semantics::{Batch, MAX_SOURCES, Relative, Type};
use crate::tables::Name;

#[derive(Debug)]
pub(crate) struct Instruction {
    pub(crate) name: Name,
    /// The second of two that are issued together.
    pub(crate) partner: Option<Name>,
    pub(crate) length: u64,
    pub(crate) operation: Operation,
}

/// Registers are indices into a wave's own, and are known to be in range.
#[derive(Debug)]
pub(crate) enum Operation {
    Nothing,
    Illegal,
    Trap,
    End,
    Barrier,
    Sleep,
    Interrupt,
    /// Sets a global barrier's count from a vector register, or `arrives` there.
    WaveSync {
        arrives: bool,
        count: usize,
        offset: u32,
    },
    /// `link` takes the address of the next instruction.
    Jump {
        condition: Condition,
        target: Operand,
        link: Option<usize>,
    },
    Clock {
        destination: usize,
        wide: bool,
    },
    ReadHardware {
        field: HardwareField,
        destination: usize,
    },
    WriteHardware {
        field: HardwareField,
        value: Operand,
    },
    /// From now on `index` is added to some operands of vector instructions.
    StartIndexing {
        index: Operand,
        operands: u32,
    },
    Scalar(ScalarOperation),
    Vector(VectorOperation),
    /// It is computed once, whichever lanes are active, and its result goes to a scalar register.
    Uniform {
        operation: VectorOperation,
        destination: usize,
    },
    /// Both read before either writes.
    Dual(Box<[VectorOperation; 2]>),
    Product(Box<Product>),
    /// Without a `lane`, it reads the first active one.
    ReadLane {
        destination: usize,
        source: usize,
        lane: Option<Operand>,
    },
    WriteLane {
        destination: usize,
        value: Operand,
        lane: Operand,
    },
    ScalarLoad(ScalarLoad),
    /// It has no effect, and cannot fault.
    Prefetch {
        base: usize,
        base_words: usize,
        length: Operand,
    },
    Transfer(Transfer),
    /// Both find their addresses before either moves data.
    TransferPair([Transfer; 2]),
    Fence(Fence),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operand {
    Constant(u64),
    Scalar(usize),
    Vector(usize),
    Scc,
    LaneIndex,
}

/// Some bits of a register that `s_getreg` and `s_setreg` reach.
#[derive(Debug, Clone, Copy)]
pub(crate) struct HardwareField {
    pub(crate) register: HardwareRegister,
    pub(crate) part: Part,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum HardwareRegister {
    /// One that the wave keeps among its scalars.
    Stored(usize),
    Constant(u32),
    /// Some bits of the count of cycles.
    Cycles {
        first: u32,
        bits: u32,
    },
}

#[derive(Debug)]
pub(crate) struct ScalarOperation {
    pub(crate) arithmetic: Arithmetic,
    pub(crate) routing: Routing,
    pub(crate) sources: [Operand; 3],
    pub(crate) destination: usize,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct VectorOperation {
    pub(crate) compute: fn(&mut Batch),
    pub(crate) sources: [Option<Source>; MAX_SOURCES],
    pub(crate) destination: Option<Destination>,
    /// The scalar registers that take the lanes' flags.
    pub(crate) masks: [Option<usize>; 2],
    pub(crate) clamp: bool,
    /// The power of two that scales a float result.
    pub(crate) scale: i32,
    /// Where each lane gets its first source.
    pub(crate) shuffle: Option<Shuffle>,
    pub(crate) relative: Option<Relative>,
}

/// D = A x B + C.
#[derive(Debug)]
pub(crate) struct Product {
    pub(crate) matrix: Matrix,
    pub(crate) factors: [Factor; 2],
    /// The first register of C, or a constant for all of its elements.
    pub(crate) addend: Operand,
    pub(crate) destination: usize,
    pub(crate) absolute_addend: bool,
    pub(crate) negates_addend: bool,
    /// Whether the 16-bit elements of C and D are in the high halves of their words.
    pub(crate) in_high_halves: bool,
    pub(crate) clamp: bool,
    /// Whether denormals count as zero, going in and coming out.
    pub(crate) flushes: bool,
}

/// A or B.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Factor {
    pub(crate) register: usize,
    /// A lane's values come from lane `(lane & lanes.0) + lanes.1`, which wraps around the wave.
    pub(crate) lanes: (u32, u32),
    /// For a lane's even elements, and for its odd ones.
    pub(crate) negates: [bool; 2],
    /// The operand, and the byte of it, with which each lane scales 32 elements.
    pub(crate) scale: Option<(Operand, u32)>,
    /// The register, and the first bit of it, with the place of each element among four.
    pub(crate) indices: Option<(usize, usize)>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Source {
    pub(crate) operand: Operand,
    pub(crate) ty: Type,
    pub(crate) select: Select,
    /// The sign bits to clear after selecting.
    pub(crate) absolute: u64,
    /// The sign bits to flip after that.
    pub(crate) negate: u64,
}

/// The part of a register that a source means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Select {
    Whole,
    Bits {
        part: Part,
        signed: bool,
    },
    /// Two halves, of which each may be the high one.
    Halves([bool; 2]),
    /// An `f16`, as an `f32`.
    Widened {
        high: bool,
    },
}

/// Some adjacent bits of a register.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Part {
    pub(crate) offset: u32,
    pub(crate) width: u32,
}

impl Part {
    pub(crate) const WHOLE: Self = Self { offset: 0, width: 32 };

    pub(crate) fn half(high: bool) -> Self {
        Self { offset: 16 * u32::from(high), width: 16 }
    }

    #[inline]
    pub(crate) fn mask(self) -> u32 {
        u32::MAX >> (32 - self.width) << self.offset
    }

    #[inline]
    pub(crate) fn extract(self, word: u32, signed: bool) -> u32 {
        let (top, spare) = (word << (32 - self.width - self.offset), 32 - self.width);
        if signed { (top as i32 >> spare) as u32 } else { top >> spare }
    }

    /// Puts the low bits of `value` into this part of `old`.
    #[inline]
    pub(crate) fn insert(self, value: u32, old: u32, rest: Rest) -> u32 {
        let bits = value << self.offset & self.mask();
        match rest {
            Rest::Zero => bits,
            Rest::Sign => self.extract(bits, true) << self.offset,
            Rest::Kept => bits | old & !self.mask(),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Destination {
    pub(crate) register: usize,
    pub(crate) ty: Type,
    pub(crate) part: Part,
    pub(crate) rest: Rest,
}

/// What becomes of the bits of a register that a result does not fill.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rest {
    Zero,
    /// Zeros below the result, and its sign above.
    Sign,
    Kept,
}

/// Lanes read a source from other lanes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Shuffle {
    pub(crate) pattern: Pattern,
    /// The lanes that take part.
    pub(crate) enabled: u64,
    /// Whether inactive lanes can be read.
    pub(crate) reads_inactive: bool,
    /// Whether a lane with nothing to read gets 0. Otherwise it sits the instruction out.
    pub(crate) zero_fill: bool,
}

/// Which lane a lane reads. A row is 16 lanes.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Pattern {
    /// Within groups of `1 << bits` lanes, as a list of numbers of that many bits says.
    Listed { bits: u32, list: u32 },
    /// The lane that is `by` further up, in groups of `group` lanes.
    Shift { group: u32, by: i32, wraps: bool },
    /// The lane whose number is `lane & and ^ xor`.
    Bitwise { and: u32, xor: u32 },
    /// The last lane of the previous group.
    Broadcast { group: u32 },
    /// Within a row, or its neighbour, as the nibbles of two scalars say.
    Rows { lists: [Operand; 2], crossed: bool },
    /// Within a row, or its neighbour, as each lane's own vector register says.
    InRows { origins: usize, crossed: bool },
    /// The lane that this lane's byte address names, in groups of `group` lanes.
    Gather { addresses: usize, offset: u32, group: u32 },
    /// The lane whose byte address names this lane.
    Scatter { addresses: usize, offset: u32, group: u32 },
}

#[derive(Debug)]
pub(crate) struct ScalarLoad {
    pub(crate) destination: usize,
    pub(crate) bytes: usize,
    /// Whether a value of less than a word is extended with its sign.
    pub(crate) signed: bool,
    /// An address, or a buffer's descriptor.
    pub(crate) base: usize,
    pub(crate) buffered: bool,
    pub(crate) offset: i64,
    pub(crate) variable_offset: Operand,
    pub(crate) scope: Scope,
}

/// A load, store or atomic of the vector unit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) access: Access,
    pub(crate) address: Address,
    pub(crate) offset: i32,
    /// The registers of what is stored, or of an atomic's operands.
    pub(crate) data: [Option<usize>; 2],
    pub(crate) result: Option<usize>,
    /// What a load into half of a register does with the other half.
    pub(crate) rest: Rest,
    pub(crate) scope: Scope,
}

/// How a lane finds its address, before the instruction's offset is added.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Address {
    /// A vector pair, which may point into an aperture.
    Flat(usize),
    /// A vector pair.
    Global(usize),
    /// A scalar pair, plus a vector register.
    Based {
        base: usize,
        vector: usize,
    },
    /// The sum of the two, in the lane's private memory.
    Scratch {
        scalar: Operand,
        vector: Option<usize>,
    },
    Buffer(BufferAddress),
    Group(usize),
}

/// A record of a buffer, and a scalar and a vector offset into it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BufferAddress {
    pub(crate) descriptor: usize,
    pub(crate) index: Option<usize>,
    pub(crate) scalar: Operand,
    pub(crate) vector: Option<usize>,
}
