//! Ranges of addresses.

use std::ops::Range;

#[inline]
pub(crate) fn intersection<T: Ord + Copy>(one: &Range<T>, other: &Range<T>) -> Range<T> {
    one.start.max(other.start)..one.end.min(other.end)
}

/// Whether the two have an address in common.
#[inline]
pub(crate) fn meet<T: Ord + Copy>(one: &Range<T>, other: &Range<T>) -> bool {
    !intersection(one, other).is_empty()
}
