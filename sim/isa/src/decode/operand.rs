//! The numbers by which instructions name registers and constants.

use half::f16;

use super::{Decoder, require};
use crate::aperture::{APERTURE_SIZE, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::instruction::Operand;
use crate::processor::Family::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::semantics::{Kind, Type};
use crate::wave::{DISCARD, FLAT_SCRATCH, M0};

pub(super) const ZERO: u32 = 128;
pub(super) const LITERAL: u32 = 255;
pub(super) const FIRST_VECTOR: u32 = 256;

pub(super) const WORD: Type = Type { kind: Kind::Unsigned, bits: 32 };
pub(super) const PAIR: Type = Type { kind: Kind::Unsigned, bits: 64 };

/// The last is 1/2π, which hardware truncates where Rust would round.
const FLOATS: [f64; 9] =
    [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];

impl Decoder<'_> {
    /// Whether `code` is the register that reads as zero and forgets what it is given.
    pub(super) fn is_null(&self, code: u32) -> bool {
        matches!((code, self.family), (125, Gfx10) | (124, Gfx11 | Gfx12))
    }

    /// The first of `count` scalar registers.
    pub(super) fn scalars(&self, code: u32, count: usize) -> Option<usize> {
        if self.is_null(code) {
            return (count <= 2).then_some(DISCARD);
        }
        let first = code as usize;
        let (register, room) = match (first, self.family) {
            (0..102, Gfx9) => (first, 102 - first),
            (102..104, Gfx9) => (first - 102 + FLAT_SCRATCH, 104 - first),
            (0..106, Gfx10 | Gfx11 | Gfx12) => (first, 106 - first),
            (106..108, _) => (first, 108 - first),
            (108..124, _) => (first, 124 - first),
            (124, _) | (125, Gfx11 | Gfx12) => return (count == 1).then_some(M0),
            (126..128, _) => (first, 128 - first),
            _ => return None,
        };
        (count <= room && first.is_multiple_of(count.next_power_of_two().min(4)))
            .then_some(register)
    }

    /// The scalar registers that hold a bit for each lane.
    pub(super) fn mask(&self, code: u32) -> Option<usize> {
        self.scalars(code, self.target.wave_size as usize / 32)
    }

    /// The first of `count` vector registers.
    pub(super) fn vectors(&self, number: u32, count: usize) -> Option<usize> {
        self.vectors_in(false, number, count)
    }

    /// The first of `count` vector or accumulator registers.
    pub(super) fn vectors_in(
        &self,
        accumulators: bool,
        number: u32,
        count: usize,
    ) -> Option<usize> {
        let number = number as usize;
        require(self.family != Gfx9 || count == 1 || number.is_multiple_of(2))?;
        let first = number + if accumulators { self.target.first_accumulator } else { 0 };
        (number + count <= 256 && first + count <= self.target.vector_registers).then_some(first)
    }

    pub(super) fn operand(&mut self, code: u32, ty: Type) -> Option<Operand> {
        let constant = match code {
            _ if self.is_null(code) => 0,
            0..ZERO if ty.kind == Kind::Flag => return self.mask(code).map(Operand::Scalar),
            0..ZERO => return self.scalars(code, ty.words()).map(Operand::Scalar),
            ZERO..=192 => (code - ZERO).into(),
            193..=208 => (192 - i64::from(code)) as u64,
            235 => SHARED_APERTURE,
            236 => SHARED_APERTURE + APERTURE_SIZE - 1,
            237 => PRIVATE_APERTURE,
            238 => PRIVATE_APERTURE + APERTURE_SIZE - 1,
            240..=248 => float_constant(FLOATS[code as usize - 240], ty),
            253 => return Some(Operand::Scc),
            LITERAL => extend_literal(self.literal()?, ty),
            FIRST_VECTOR.. if ty.kind != Kind::Flag => {
                return self.vectors(code - FIRST_VECTOR, ty.words()).map(Operand::Vector);
            }
            _ => return None,
        };
        Some(Operand::Constant(constant))
    }

    /// An operand that is the same in every lane.
    pub(super) fn uniform(&mut self, code: u32, ty: Type) -> Option<Operand> {
        require(code < FIRST_VECTOR)?;
        self.operand(code, ty)
    }
}

fn float_constant(value: f64, ty: Type) -> u64 {
    if ty.is_wide() {
        value.to_bits()
    } else if ty.kind == Kind::HalfPair || ty.is_float() && ty.bits == 16 {
        f16::from_f64(value).to_bits().into()
    } else {
        (value as f32).to_bits().into()
    }
}

fn extend_literal(literal: u32, ty: Type) -> u64 {
    match ty.kind {
        Kind::Float | Kind::FloatBits if ty.is_wide() => u64::from(literal) << 32,
        Kind::Signed => literal as i32 as u64,
        _ => literal.into(),
    }
}
