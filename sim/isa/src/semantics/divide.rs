//! The three steps around the Newton-Raphson iteration with which compilers divide.
//!
//! AMD's manuals give pseudocode for them that cannot be right in three places, each noted below.
//! The measure is that the whole sequence rounds correctly.

use super::Vector;
use super::real::Real;
use super::value::{F16, Input, Output, Raw};

vector! {
    v_div_scale_f32(value: f32, divisor: f32, dividend: f32) -> (f32, bool) =
        scale(value, divisor, dividend, &SINGLE);
    v_div_scale_f64(value: f64, divisor: f64, dividend: f64) -> (f64, bool) =
        scale(value, divisor, dividend, &DOUBLE);
    v_div_fmas_f32(a: Raw<u32>, b: Raw<u32>, c: Raw<u32>, scaled: bool) -> f32 =
        last_step([a, b, c].map(f32::from_bits), scaled, &SINGLE);
    v_div_fmas_f64(a: Raw<u64>, b: Raw<u64>, c: Raw<u64>, scaled: bool) -> f64 =
        last_step([a, b, c].map(f64::from_bits), scaled, &DOUBLE);
    v_div_fixup_f16(quotient: F16, divisor: F16, dividend: F16) -> F16 =
        fix_up(quotient, divisor, dividend);
    v_div_fixup_f32(quotient: f32, divisor: f32, dividend: f32) -> f32 =
        fix_up(quotient, divisor, dividend);
    v_div_fixup_f64(quotient: f64, divisor: f64, dividend: f64) -> f64 =
        fix_up(quotient, divisor, dividend);
}

/// The exponents that steer scaling in one precision.
struct Scaling {
    /// The power of two by which operands are scaled.
    step: i32,
    /// From this difference of exponents on, the quotient may overflow.
    huge_quotient: i32,
    /// Up to this biased exponent, the dividend leaves a denormal remainder.
    tiny_dividend: i32,
}

const SINGLE: Scaling = Scaling { step: 64, huge_quotient: 96, tiny_dividend: 23 };
const DOUBLE: Scaling = Scaling { step: 128, huge_quotient: 768, tiny_dividend: 53 };

/// Scales `value`, which is one of the two operands, so that the iteration meets no denormals. The
/// flag says that only one operand is scaled, and so the quotient is too.
fn scale<T: Real>(value: T, divisor: T, dividend: T, scaling: &Scaling) -> (T, bool) {
    if divisor.is_zero() || dividend.is_zero() {
        return (T::nan(), true);
    }
    let step = scaling.step;
    let only = |operand: T, step| (if value == operand { value.scaled(step) } else { value }, true);
    let is_tiny = |value: T| value.abs() < T::min_positive_value();
    if dividend.exponent() - divisor.exponent() >= scaling.huge_quotient {
        return only(divisor, step);
    }
    if divisor.is_subnormal() {
        return (value.scaled(step), false);
    }
    match (is_tiny(divisor.recip()), is_tiny(dividend / divisor)) {
        // The manuals scale this divisor up, which would overflow.
        (true, true) => only(divisor, -step),
        (true, false) => (value.scaled(-step), false),
        (false, true) => only(dividend, step),
        _ if dividend.exponent() <= scaling.tiny_dividend => (value.scaled(step), false),
        _ => (value, false),
    }
}

/// Corrects the estimate by the product, and undoes the scaling, with a single rounding. The
/// manuals only ever scale up, but a tiny quotient has to come down.
fn last_step<T: Real>([a, b, estimate]: [T; 3], scaled: bool, scaling: &Scaling) -> T {
    let sum = a.mul_add(b, estimate);
    if !scaled {
        return sum;
    }
    if estimate.exponent() > T::BIAS {
        return sum.scaled(scaling.step);
    }
    // If the sum was rounded to halfway between two denormals, what it lost breaks the tie.
    let lost = a.mul_add(b, estimate - sum);
    let rounded = sum.scaled(-scaling.step);
    let halfway = T::min_positive_value().scaled(scaling.step - T::PRECISION);
    if (sum - rounded.scaled(scaling.step)).abs() == halfway && !lost.is_zero() {
        return sum.neighbour(lost > T::zero()).scaled(-scaling.step);
    }
    rounded
}

/// Gives the quotient its sign, and replaces it where the iteration cannot work.
fn fix_up<T: Real>(quotient: T, divisor: T, dividend: T) -> T {
    let is_special = |value: T| value.is_zero() || !value.is_finite();
    if is_special(divisor) || is_special(dividend) {
        return dividend / divisor;
    }
    let magnitude = if dividend.exponent() - divisor.exponent() < 1 - T::BIAS - T::PRECISION {
        T::zero()
    } else if quotient.is_finite() {
        quotient.abs()
    } else {
        // The manuals test the divisor here, which is known to be finite.
        T::infinity()
    };
    if divisor.is_sign_negative() == dividend.is_sign_negative() { magnitude } else { -magnitude }
}
