//! HIP hands each conversion to the C library, so that is the oracle for all of them.

use std::ffi::CString;

use proptest::prelude::*;

use super::{printf, seeded, string};

/// What `snprintf` makes of a format whose conversion takes these arguments.
macro_rules! libc {
    ($format:expr, $($argument:expr),*) => {{
        let (format, mut text) = (CString::new(&*$format).unwrap(), vec![0u8; 70_000]);
        // SAFETY: the buffer has that size, and each caller's arguments suit its format.
        let len = unsafe {
            libc::snprintf(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), $($argument),*)
        };
        text.truncate(len.try_into().unwrap());
        text.escape_ascii().to_string()
    }};
}

fn ours(format: &str, arguments: &[u64]) -> String {
    printf(format, arguments).unwrap().escape_ascii().to_string()
}

/// Flags, a width and a precision, before each of `endings`.
fn conversion(endings: &'static [&str]) -> impl Strategy<Value = String> {
    let count = || proptest::option::of(prop_oneof![0..4usize, 0..30usize]);
    (0..32usize, count(), count(), proptest::sample::select(endings)).prop_map(
        |(flags, width, precision, ending)| {
            let flags = "-+ #0".char_indices().filter(|(bit, _)| flags >> bit & 1 != 0);
            let flags: String = flags.map(|(_, flag)| flag).collect();
            let width = width.map(|it| it.to_string()).unwrap_or_default();
            let precision = precision.map(|it| format!(".{it}")).unwrap_or_default();
            format!("%{flags}{width}{precision}{ending}")
        },
    )
}

fn integer() -> impl Strategy<Value = u64> {
    prop_oneof![Just(0), (any::<i64>(), 0..64).prop_map(|(bits, shift)| (bits >> shift) as u64)]
}

fn float() -> impl Strategy<Value = f64> {
    prop_oneof![
        proptest::num::f64::ANY,
        // Ties, in both bases.
        (-5000..5000, 0..14).prop_map(|(top, shift)| f64::from(top) / f64::from(1 << shift)),
        // Where rounding adds a digit, and `%g` changes its style.
        (-7..9, 0..18).prop_map(|(power, nines)| 10f64.powi(power) * (1.0 - 0.1f64.powi(nines))),
    ]
}

const INTEGERS: &[&str] = &[
    "d", "i", "u", "o", "x", "X", "c", "p", "hhd", "hhu", "hhx", "hd", "hu", "ho", "ld", "lu",
    "lo", "lX", "lld", "llx", "jd", "ju", "zd", "zu", "td", "tx", "qd", "Lu", "Zu",
];
const FLOATS: &[&str] = &["f", "F", "e", "E", "g", "G", "a", "A", "lf", "lg"];

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn integers(format in conversion(INTEGERS), value in integer()) {
        prop_assert_eq!(ours(&format, &[value]), libc!(format, value));
    }

    #[test]
    fn floats(format in conversion(FLOATS), value in float()) {
        let expected = libc!(format, value);
        // glibc drops the zeros of `%#g` where rounding changes the style.
        prop_assume!(!(format.ends_with(['g', 'G']) && expected.to_lowercase().contains("1.e+")));
        prop_assert_eq!(ours(&format, &[value.to_bits()]), expected);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn strings(format in conversion(&["s"]), text in "[a-zé%]{0,20}") {
        let terminated = CString::new(&*text)?;
        prop_assert_eq!(ours(&format, &string(text)), libc!(format, terminated.as_ptr()));
    }

    #[test]
    fn stars(
        format in r"%0?\*\.\*l[dx]",
        (width, precision) in (-9..9i32, -9..9i32),
        value in integer(),
    ) {
        // The compiler does not extend the sign of an `int`.
        let arguments = [u64::from(width as u32), u64::from(precision as u32), value];
        prop_assert_eq!(ours(&format, &arguments), libc!(format, width, precision, value));
    }
}

#[test]
fn every_digit_of_extreme_floats() {
    for value in [f64::MAX, f64::MIN_POSITIVE.next_down(), f64::from_bits(1), 0.1, 0.0001, -0.0] {
        for format in ["%.f", "%.1074f", "%.65536f", "%.65536e", "%.65536g", "%#.2000g", "%.2000a"]
        {
            assert_eq!(
                ours(format, &[value.to_bits()]),
                libc!(format, value),
                "{format} {value:e}"
            );
        }
    }
}
