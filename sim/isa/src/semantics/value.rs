//! How the bits of a register become a number of the host, and back.

use std::marker::PhantomData;

use half::f16;

use super::real::{self, Real};

/// What the bits of an operand mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Unsigned,
    Signed,
    /// A float that obeys the wave's float mode.
    Float,
    /// A float that takes sign modifiers, and is otherwise passed on as it is.
    FloatBits,
    /// Two `f16` in a word.
    HalfPair,
    /// Floats of 8 bits, which saturate if the wave's mode says that `f16` does.
    Minifloats,
    /// The lane's bit of a mask, or SCC for a scalar instruction.
    Flag,
    /// The lane's number, which no field encodes.
    LaneIndex,
    /// A constant that belongs to the opcode.
    Immediate,
}

/// The meaning and width of an operand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Type {
    pub(crate) kind: Kind,
    pub(crate) bits: u32,
}

impl Type {
    pub(crate) const fn is_wide(self) -> bool {
        self.bits == 64
    }

    pub(crate) const fn words(self) -> usize {
        self.bits.div_ceil(32) as usize
    }

    pub(crate) const fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::FloatBits)
    }

    pub(crate) const fn sign_bit(self) -> u64 {
        1 << (self.bits - 1)
    }
}

/// What an operation yields.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) value: Option<Type>,
    /// Whether it also yields a bit for a mask, or for SCC.
    pub(crate) flag: bool,
    /// Whether the clamp modifier means something for it.
    pub(crate) clamps: bool,
}

impl Shape {
    pub(super) const fn of(value: Type, clamps: bool) -> Self {
        Self { value: Some(value), flag: false, clamps }
    }
}

/// The type of a source in the signature of an operation.
pub(crate) trait Input {
    const TYPE: Type;
    type Host;
    /// Ignores the bits beyond the type's width.
    fn decode(bits: u64) -> Self::Host;
}

/// The type of the result in the signature of an operation.
pub(crate) trait Output {
    const SHAPE: Shape;
    type Host;
    /// The bits, extended with zeros, and the flag.
    fn encode(value: Self::Host, clamp: bool) -> (u64, bool);
}

macro_rules! plain_values {
    ($($type:ty as $host:ty: $kind:ident $bits:literal, $decode:expr, $encode:expr;)*) => {$(
        impl Input for $type {
            const TYPE: Type = Type { kind: Kind::$kind, bits: $bits };
            type Host = $host;
            #[inline]
            fn decode(bits: u64) -> $host {
                const DECODE: fn(u64) -> $host = $decode;
                DECODE(bits)
            }
        }

        impl Output for $type {
            const SHAPE: Shape = Shape::of(Self::TYPE, matches!(Kind::$kind, Kind::Float));
            type Host = $host;
            #[inline]
            fn encode(value: $host, _: bool) -> (u64, bool) {
                const ENCODE: fn($host) -> u64 = $encode;
                (ENCODE(value), false)
            }
        }
    )*};
}

/// An `f16`, worked on as an `f64`, in which rounding twice does no harm.
pub(crate) enum F16 {}
/// An `f32` in a unit that has no denormals, whatever the float mode.
pub(crate) enum Flushed {}
/// The bits of a float, out of the float mode's reach.
pub(crate) struct Raw<T>(PhantomData<T>);
/// The number of the lane.
pub(crate) enum Lane {}
/// The constant that belongs to the opcode.
pub(crate) enum Immediate {}

plain_values! {
    u16 as u16: Unsigned 16, |bits| bits as u16, u64::from;
    i16 as i16: Signed 16, |bits| bits as i16, |value| (value as u16).into();
    u32 as u32: Unsigned 32, |bits| bits as u32, u64::from;
    i32 as i32: Signed 32, |bits| bits as i32, |value| (value as u32).into();
    u64 as u64: Unsigned 64, |bits| bits, |value| value;
    i64 as i64: Signed 64, |bits| bits as i64, |value| value as u64;
    f32 as f32: Float 32, |bits| f32::from_bits(bits as u32), f32::quiet_bits;
    f64 as f64: Float 64, f64::from_bits, f64::quiet_bits;
    F16 as f64: Float 16,
        |bits| f16::from_bits(bits as u16).to_f64(),
        |value| real::nearest_half(value).to_bits().into();
    Flushed as f32: Float 32,
        |bits| real::flush(f32::from_bits(bits as u32)),
        |value| real::flush(value).quiet_bits();
    Raw<u16> as u16: FloatBits 16, |bits| bits as u16, u64::from;
    Raw<u32> as u32: FloatBits 32, |bits| bits as u32, u64::from;
    Raw<u64> as u64: FloatBits 64, |bits| bits, |value| value;
    Lane as u32: LaneIndex 32, |bits| bits as u32, u64::from;
    Immediate as u32: Immediate 32, |bits| bits as u32, u64::from;
}

impl Input for bool {
    const TYPE: Type = Type { kind: Kind::Flag, bits: 1 };
    type Host = bool;
    #[inline]
    fn decode(bits: u64) -> bool {
        bits != 0
    }
}

impl Output for bool {
    const SHAPE: Shape = Shape { value: None, flag: true, clamps: false };
    type Host = bool;
    #[inline]
    fn encode(flag: bool, _: bool) -> (u64, bool) {
        (0, flag)
    }
}

impl Input for [f16; 2] {
    const TYPE: Type = Type { kind: Kind::HalfPair, bits: 32 };
    type Host = Self;
    #[inline]
    fn decode(bits: u64) -> Self {
        [bits as u16, (bits >> 16) as u16].map(f16::from_bits)
    }
}

impl Output for [f16; 2] {
    const SHAPE: Shape = Shape::of(Self::TYPE, true);
    type Host = Self;
    #[inline]
    fn encode(halves: Self, clamp: bool) -> (u64, bool) {
        let limited = |half: f16| if half > f16::ZERO { half.min(f16::ONE) } else { f16::ZERO };
        let [low, high] = if clamp { halves.map(limited) } else { halves };
        (u64::from(low.to_bits()) | u64::from(high.to_bits()) << 16, false)
    }
}

/// An integer, worked on as an `i64` so that nothing overflows. As a result it wraps, or saturates
/// under the clamp modifier.
pub(crate) enum Exact<const BITS: u32, const SIGNED: bool> {}

pub(crate) type U16 = Exact<16, false>;
pub(crate) type I16 = Exact<16, true>;
pub(crate) type U24 = Exact<24, false>;
pub(crate) type I24 = Exact<24, true>;
pub(crate) type U32 = Exact<32, false>;
pub(crate) type I32 = Exact<32, true>;

impl<const BITS: u32, const SIGNED: bool> Exact<BITS, SIGNED> {
    const MASK: u64 = (1 << BITS) - 1;
    const MIN: i64 = if SIGNED { -1 << (BITS - 1) } else { 0 };
    const MAX: i64 = Self::MIN + Self::MASK as i64;
}

impl<const BITS: u32, const SIGNED: bool> Input for Exact<BITS, SIGNED> {
    const TYPE: Type = Type {
        kind: if SIGNED { Kind::Signed } else { Kind::Unsigned },
        bits: BITS.next_power_of_two(),
    };
    type Host = i64;
    #[inline]
    fn decode(bits: u64) -> i64 {
        if SIGNED {
            (bits as i64) << (64 - BITS) >> (64 - BITS)
        } else {
            (bits & Self::MASK) as i64
        }
    }
}

impl<const BITS: u32, const SIGNED: bool> Output for Exact<BITS, SIGNED> {
    const SHAPE: Shape = Shape::of(Self::TYPE, true);
    type Host = i64;
    #[inline]
    fn encode(value: i64, clamp: bool) -> (u64, bool) {
        let limited = value.clamp(Self::MIN, Self::MAX);
        (if clamp { limited } else { value } as u64 & Self::MASK, limited != value)
    }
}

/// An [`Exact`] result, whose flag says that it did not fit.
pub(crate) struct Overflowing<T>(PhantomData<T>);

impl<T: Output<Host = i64>> Output for Overflowing<T> {
    const SHAPE: Shape = Shape { flag: true, ..T::SHAPE };
    type Host = i64;
    #[inline]
    fn encode(value: i64, clamp: bool) -> (u64, bool) {
        T::encode(value, clamp)
    }
}

/// A result whose flag says that it is not zero.
pub(crate) struct Tested<T>(PhantomData<T>);

impl<T: Output> Output for Tested<T> {
    const SHAPE: Shape = Shape { flag: true, ..T::SHAPE };
    type Host = T::Host;
    #[inline]
    fn encode(value: T::Host, clamp: bool) -> (u64, bool) {
        let (bits, _) = T::encode(value, clamp);
        (bits, bits != 0)
    }
}

impl<T: Output> Output for (T, bool) {
    const SHAPE: Shape = Shape { flag: true, ..T::SHAPE };
    type Host = (T::Host, bool);
    #[inline]
    fn encode((value, flag): Self::Host, clamp: bool) -> (u64, bool) {
        (T::encode(value, clamp).0, flag)
    }
}
