//! The shapes of matrix products, and where a wave keeps their elements.
//!
//! Each instruction computes D = A x B + C. The layouts are those that AMD's matrix instruction
//! calculator prints.

use half::{bf16, f16};

use super::minifloat::{E4M3, E4M3_FNUZ, E5M2, E5M2_FNUZ, Minifloat};
use super::real::{Real, nearest_half};

/// A matrix instruction.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Matrix {
    pub(crate) layout: Layout,
    /// The rows of D, and its columns.
    pub(crate) size: usize,
    /// The columns of A, and the rows of B.
    pub(crate) depth: usize,
    /// How many separate products it computes.
    pub(crate) blocks: usize,
    /// The elements of A and B.
    pub(crate) factors: [Element; 2],
    /// The elements of C and D.
    pub(crate) sum: Element,
    /// Whether A has only two of every four adjacent elements, and indices that say which.
    pub(crate) is_sparse: bool,
}

/// How the elements are spread over lanes and registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    Mfma,
    /// Every 16 lanes hold a copy of A and B, and each element of D has a word to itself.
    Gfx11Wmma,
    Gfx12Wmma,
}

/// The type of a matrix's elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Element {
    Double,
    Single,
    /// An `f32` of which only 10 bits of the fraction count.
    ShortSingle,
    Half,
    Brain,
    Small(Minifloat),
    /// A [`Minifloat`] that a field of the instruction names.
    AnySmall,
    Integer {
        bits: u32,
        signed: bool,
    },
}

pub(crate) const FP8: Element = Element::Small(E4M3);
pub(crate) const BF8: Element = Element::Small(E5M2);
pub(crate) const FP8_FNUZ: Element = Element::Small(E4M3_FNUZ);
pub(crate) const BF8_FNUZ: Element = Element::Small(E5M2_FNUZ);
pub(crate) const INT4: Element = Element::Integer { bits: 4, signed: true };
pub(crate) const INT8: Element = Element::Integer { bits: 8, signed: true };
const INT32: Element = Element::Integer { bits: 32, signed: true };

impl Element {
    pub(crate) const fn bits(self) -> usize {
        match self {
            Self::Double => 64,
            Self::Single | Self::ShortSingle => 32,
            Self::Half | Self::Brain => 16,
            Self::Small(Minifloat { bits, .. }) | Self::Integer { bits, .. } => bits as usize,
            Self::AnySmall => panic!("decoding replaces it with the format that is named"),
        }
    }

    /// The value of the low bits. An `f64` holds every type exactly.
    #[inline]
    pub(crate) fn decode(self, code: u64) -> f64 {
        let spare = 64 - self.bits();
        match self {
            Self::Double => f64::from_bits(code),
            Self::Single => f32::from_bits(code as u32).into(),
            Self::ShortSingle => f32::from_bits(code as u32 & !0x1fff).into(),
            Self::Half => f16::from_bits(code as u16).to_f64_const(),
            Self::Brain => f32::from_bits((code as u32) << 16).into(),
            Self::Small(format) => format.decode(code as u32),
            Self::Integer { signed: true, .. } => ((code as i64) << spare >> spare) as f64,
            _ => (code << spare >> spare) as f64,
        }
    }

    /// The bits of an element of D. An integer wraps, unless `clamp` makes it saturate.
    #[inline]
    pub(crate) fn encode(self, value: f64, clamp: bool) -> u64 {
        match self {
            Self::Double => value.quiet_bits(),
            Self::Half => nearest_half(value).to_bits().into(),
            Self::Brain => bf16::from_f32(value as f32).to_bits().into(),
            Self::Integer { .. } if clamp => (value as i32 as u32).into(),
            Self::Integer { .. } => (value as i64 as u32).into(),
            _ => (value as f32).quiet_bits(),
        }
    }
}

const fn product(layout: Layout, [size, depth, blocks]: [usize; 3], factor: Element) -> Matrix {
    let sum = match factor {
        Element::Double => Element::Double,
        Element::Integer { .. } => INT32,
        _ => Element::Single,
    };
    Matrix { layout, size, depth, blocks, factors: [factor; 2], sum, is_sparse: false }
}

pub(crate) const fn mfma(size: usize, depth: usize, blocks: usize, factor: Element) -> Matrix {
    product(Layout::Mfma, [size, depth, blocks], factor)
}

pub(crate) const fn wmma(layout: Layout, depth: usize, factor: Element) -> Matrix {
    product(layout, [16, depth, 1], factor)
}

/// The part of A or B that one lane holds: some of a row of A, or of a column of B.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Strip {
    pub(crate) block: usize,
    /// The row of A, or the column of B.
    pub(crate) line: usize,
    /// Which of the lanes that share the line this is.
    pub(crate) share: usize,
}

/// How the lanes that share a line of A or B deal out its elements.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Deal {
    pub(crate) shares: usize,
    /// A lane takes this many adjacent elements at each turn.
    pub(crate) run: usize,
}

impl Matrix {
    /// The same with another type for B.
    pub(crate) const fn by(self, b: Element) -> Self {
        Self { factors: [self.factors[0], b], ..self }
    }

    /// The same with another type for C and D.
    pub(crate) const fn to(self, sum: Element) -> Self {
        Self { sum, ..self }
    }

    pub(crate) const fn sparse(self) -> Self {
        Self { is_sparse: true, ..self }
    }

    pub(crate) fn deal(&self, factor: Element, wave_size: usize) -> Deal {
        let shares = match self.layout {
            Layout::Gfx11Wmma => 1,
            Layout::Mfma => wave_size / (self.size * self.blocks),
            Layout::Gfx12Wmma => (wave_size / self.size).min(self.depth * factor.bits() / 32),
        };
        let longest = match (self.layout, factor.bits()) {
            (Layout::Mfma, 8) => 16,
            (Layout::Gfx12Wmma, 16) => 4 << usize::from(self.is_sparse),
            _ => self.depth,
        };
        Deal { shares, run: longest.min(self.depth / shares) }
    }

    #[inline]
    pub(crate) fn strip(&self, factor: Element, deal: Deal, lane: usize) -> Strip {
        let group = lane >> self.size.ilog2();
        let share = match self.layout {
            Layout::Gfx12Wmma if deal.shares == 4 && factor.bits() < 16 => swap_bits(group),
            _ => group >> self.blocks.ilog2(),
        };
        Strip { block: group & (self.blocks - 1), line: lane & (self.size - 1), share }
    }

    /// How many elements a lane holds of A, which is side 0, or of B.
    pub(crate) fn factors_per_lane(&self, side: usize, wave_size: usize) -> usize {
        let dense = self.depth / self.deal(self.factors[side], wave_size).shares;
        if self.is_sparse && side == 0 { dense / 2 } else { dense }
    }

    /// The registers of A or B.
    pub(crate) fn factor_words(&self, side: usize, wave_size: usize) -> usize {
        self.factors_per_lane(side, wave_size) * self.factors[side].bits() / 32
    }

    /// How many elements of D a lane holds.
    pub(crate) fn sums_per_lane(&self, wave_size: usize) -> usize {
        self.blocks * self.size * self.size / wave_size
    }

    /// The bits from one of a lane's elements of D to the next.
    pub(crate) fn sum_pitch(&self) -> usize {
        if self.layout == Layout::Gfx11Wmma { 32 } else { self.sum.bits() }
    }

    /// The registers of C or D.
    pub(crate) fn sum_words(&self, wave_size: usize) -> usize {
        self.sums_per_lane(wave_size) * self.sum_pitch() / 32
    }

    /// Each `size` adjacent lanes are a group, and their elements of one `index` are a row of D.
    /// This is that row's block and number.
    pub(crate) fn sum_row(&self, wave_size: usize, group: usize, index: usize) -> (usize, usize) {
        let groups = wave_size / self.size;
        let row = match (self.layout, self.sum) {
            (Layout::Mfma, Element::Double) if self.blocks > 1 => {
                return (group % self.blocks, group / self.blocks);
            }
            (Layout::Mfma, Element::Double) | (Layout::Gfx11Wmma, _) => index * groups + group,
            (Layout::Mfma, _) => (index / 4 * groups + group) * 4 + index % 4,
            (Layout::Gfx12Wmma, _) => swap_bits(group) * 4 + index,
        };
        (row / self.size, row % self.size)
    }
}

/// In a wave of 64 on gfx12, the upper lanes take the second half of what the lower 32 would hold.
fn swap_bits(group: usize) -> usize {
    group % 2 * 2 + group / 2
}
