//! Bit tricks that the scalar and the vector unit share.

use num_traits::PrimInt;

/// What a search for a bit gives when there is none.
const NOT_FOUND: u32 = u32::MAX;

/// The lowest `count` bits.
pub(super) fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// The `width` bits from `offset` up. Beyond the top there are zeros.
pub(super) fn field(value: u64, offset: u32, width: u32) -> u64 {
    value >> offset & ones(width)
}

/// The `width` bits from `offset` up, extended with their sign.
pub(super) fn signed_field(value: i64, offset: u32, width: u32) -> i64 {
    let spare = 64_u32.saturating_sub(width);
    if width == 0 { 0 } else { value >> offset << spare >> spare }
}

/// The place of the lowest set bit.
pub(super) fn lowest_one(value: impl PrimInt) -> u32 {
    if value.is_zero() { NOT_FOUND } else { value.trailing_zeros() }
}

/// The place of the highest set bit, counted from the top.
pub(super) fn highest_one(value: impl PrimInt) -> u32 {
    if value.is_zero() { NOT_FOUND } else { value.leading_zeros() }
}

/// The place of the highest bit that differs from the sign, counted from the top.
pub(super) fn highest_unlike_sign<T: PrimInt>(value: T) -> u32 {
    highest_one(if value < T::zero() { !value } else { value })
}

/// Two halves in a word.
pub(super) fn pack(low: u16, high: u16) -> u32 {
    u32::from(low) | u32::from(high) << 16
}
