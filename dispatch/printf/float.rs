//! The digits of `%f`, `%e`, `%g` and `%a`. Rust's are exact and round ties to even, as glibc's do.

use std::fmt::Write;
use std::iter::repeat_n;

/// No `f64` has more decimal places than this, and Rust refuses some larger precisions.
const EXACT_DIGITS: usize = 1074;

const USUAL_WHOLE_DIGITS: usize = 16;
const FRACTION_BITS: usize = 52;

/// A finite value that is not negative, in lower case and without the `0x` of `%a`. With `point`,
/// the `#` flag, it keeps its point and its trailing zeros.
pub(super) fn digits(value: f64, letter: u8, precision: Option<usize>, point: bool) -> String {
    let places = precision.unwrap_or(6);
    let (mut digits, exponent) = match letter.to_ascii_lowercase() {
        b'f' => (fixed(value, places), String::new()),
        b'e' => with_exponent(scientific(value, places)),
        b'g' => general(value, places.max(1), point),
        _ => hexadecimal(value, precision),
    };
    if point && !digits.contains('.') {
        digits.push('.');
    }
    digits + &exponent
}

fn fixed(value: f64, places: usize) -> String {
    let exact = places.min(EXACT_DIGITS);
    let mut text = String::with_capacity(places + USUAL_WHOLE_DIGITS);
    write!(text, "{value:.exact$}").expect("a string takes any text");
    text.extend(repeat_n('0', places - exact));
    text
}

fn scientific(value: f64, places: usize) -> (String, isize) {
    let exact = places.min(EXACT_DIGITS);
    let text = format!("{value:.exact$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    (digits.to_owned() + &"0".repeat(places - exact), exponent.parse().unwrap_or_default())
}

fn with_exponent((digits, exponent): (String, isize)) -> (String, String) {
    (digits, format!("e{exponent:+03}"))
}

fn general(value: f64, significant: usize, keep_zeros: bool) -> (String, String) {
    let places = if keep_zeros { significant } else { significant.min(EXACT_DIGITS) } - 1;
    let (digits, exponent) = scientific(value, places);
    let (mut digits, exponent) = match places.checked_add_signed(-exponent) {
        Some(places) if exponent >= -4 => (fixed(value, places), String::new()),
        _ => with_exponent((digits, exponent)),
    };
    if !keep_zeros {
        trim_fraction(&mut digits);
    }
    (digits, exponent)
}

/// As in glibc, a subnormal value starts with 0, and one that rounds up may start with 2.
fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    let (biased, fraction) =
        (value.to_bits() >> FRACTION_BITS, value.to_bits() % (1 << FRACTION_BITS));
    let exponent = if value == 0.0 { 0 } else { biased.max(1) as i64 - 1023 };
    let significand = biased.min(1) << FRACTION_BITS | fraction;

    let places = precision.unwrap_or(usize::MAX).min(FRACTION_BITS / 4);
    let unit = 1 << (FRACTION_BITS - 4 * places);
    let (kept, lost) = (significand / unit, significand % unit);
    let rounds_up = 2 * lost + kept % 2 > unit;
    let mut digits = format!("{:01$x}", kept + u64::from(rounds_up), places + 1);
    if places > 0 {
        digits.insert(1, '.');
    }
    match precision {
        Some(precision) => digits += &"0".repeat(precision - places),
        None => trim_fraction(&mut digits),
    }
    (digits, format!("p{exponent:+}"))
}

fn trim_fraction(digits: &mut String) {
    if digits.contains('.') {
        digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
    }
}

/// The value of a 16-bit float, without its sign.
pub(super) fn magnitude_of_half(bits: u16) -> f64 {
    let (exponent, fraction) = (bits >> 10 & 0x1f, bits & 0x3ff);
    let in_smallest_units = match (exponent, fraction) {
        (0, _) => fraction.into(),
        (0x1f, 0) => return f64::INFINITY,
        (0x1f, _) => return f64::NAN,
        _ => u64::from(0x400 | fraction) << (exponent - 1),
    };
    in_smallest_units as f64 / f64::from(1 << 24)
}
