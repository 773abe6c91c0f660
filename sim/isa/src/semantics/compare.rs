//! Vector comparisons.
//!
//! Every family numbers its predicates alike, with a bit for each outcome that counts as true:
//! less, equal, greater, unordered. So one function for each type serves them all.

use std::cmp::Ordering;

use super::Vector;
use super::value::{F16, Immediate, Input, Output, Raw};

vector! {
    v_cmp_i16(a: i16, b: i16, predicate: Immediate) -> bool = holds(predicate, a, b);
    v_cmp_u16(a: u16, b: u16, predicate: Immediate) -> bool = holds(predicate, a, b);
    v_cmp_i32(a: i32, b: i32, predicate: Immediate) -> bool = holds(predicate, a, b);
    v_cmp_u32(a: u32, b: u32, predicate: Immediate) -> bool = holds(predicate, a, b);
    v_cmp_i64(a: i64, b: i64, predicate: Immediate) -> bool = holds(predicate, a, b);
    v_cmp_u64(a: u64, b: u64, predicate: Immediate) -> bool = holds(predicate, a, b);
    v_cmp_f16(a: F16, b: F16, predicate: Immediate) -> bool = holds(predicate, a, b);
    v_cmp_f32(a: f32, b: f32, predicate: Immediate) -> bool = holds(predicate, a, b);
    v_cmp_f64(a: f64, b: f64, predicate: Immediate) -> bool = holds(predicate, a, b);

    v_cmp_class_f16(a: Raw<u16>, classes: u16) -> bool =
        classes >> class(a.into(), 16, 10) & 1 != 0;
    v_cmp_class_f32(a: Raw<u32>, classes: u32) -> bool =
        classes >> class(a.into(), 32, 23) & 1 != 0;
    v_cmp_class_f64(a: Raw<u64>, classes: u32) -> bool = classes >> class(a, 64, 52) & 1 != 0;
}

pub(super) fn holds<T: PartialOrd>(predicate: u32, a: T, b: T) -> bool {
    let outcome = match a.partial_cmp(&b) {
        Some(Ordering::Less) => 1,
        Some(Ordering::Equal) => 2,
        Some(Ordering::Greater) => 4,
        None => 8,
    };
    predicate & outcome != 0
}

/// Signalling and quiet NaN are classes 0 and 1. The others run from -∞ at 2 to +∞ at 9.
fn class(bits: u64, width: u32, fraction_bits: u32) -> u32 {
    let sign = 1 << (width - 1);
    let (magnitude, least_normal) = (bits & !sign, 1 << fraction_bits);
    let infinity = sign - least_normal;
    if magnitude > infinity {
        return u32::from(magnitude & least_normal >> 1 != 0);
    }
    let rank = [1, least_normal, infinity].iter().filter(|&&bound| magnitude >= bound).count();
    if bits & sign == 0 { 6 + rank as u32 } else { 5 - rank as u32 }
}
