//! Printf buffers. The entries and layouts are those of clang 19 and 22.

use bytemuck::cast_slice;
use proptest::collection::vec;
use proptest::prelude::*;

use super::{Outcome, problem, seeded, string};
use crate::dispatch::printf::{Formats, StandardStream, float, limits};
use crate::dispatch::{ConversionError, PrintfError};

fn read(entries: &[&str], bytes: &[u8]) -> Vec<Outcome> {
    let (mut formats, mut outcomes) = (Formats::default(), Vec::new());
    entries.iter().for_each(|entry| formats.add(entry.as_bytes()));
    formats.read_records(bytes, |outcome| outcomes.push(outcome));
    outcomes
}

fn texts(entries: &[&str], bytes: &[u8]) -> Vec<Result<String, PrintfError>> {
    let text = |outcome: Outcome| Ok(String::from_utf8(outcome?.bytes).unwrap());
    read(entries, bytes).into_iter().map(text).collect()
}

/// The text of one record of OpenCL's. `entry` lacks its id.
fn opencl(entry: &str, arguments: &[&[u8]]) -> Result<String, PrintfError> {
    let record = [&1u32.to_le_bytes()[..], &arguments.concat()].concat();
    let [text] = texts(&[&format!("1:{entry}")], &record).try_into().unwrap();
    text
}

fn hip(flags: u32, words: &[u64]) -> Vec<u8> {
    let header = (4 + size_of_val(words) as u32) << 2 | flags;
    [&header.to_le_bytes(), cast_slice(words)].concat()
}

#[test]
fn opencl_scalars_have_their_stored_sizes() {
    let (int, long) = (&(-2i32).to_le_bytes(), &(-1i64 << 40).to_le_bytes());
    let text = opencl("5:4:4:4:8:4:%d %hhu %lx %ld %p", &[int, int, int, long, int]);
    assert_eq!(text.unwrap(), "-2 254 fffffffe -1099511627776 0xfffffffe");
    let text = opencl("2:4:8:%f %e", &[&0.5f32.to_le_bytes(), &0.1f64.to_le_bytes()]);
    assert_eq!(text.unwrap(), "0.500000 1.000000e-01");
    let text = opencl("2:8:4:%s|%s|", &[b"hello\0\0\0", b"\0\xff\xff\xff"]);
    assert_eq!(text.unwrap(), "hello||");
}

#[test]
fn opencl_vectors() {
    for (entry, bytes, text) in [
        ("1:4:%v4hhd", cast_slice(&[1i8, -2, 3, -4]), "1,-2,3,-4"),
        // The compiler widens the elements of a vector of two bytes.
        ("1:8:%#v2hhx", cast_slice(&[1i32, -1]), "0x1,0xff"),
        ("1:8:%3v3hu", cast_slice(&[1u16, 2, 3, 99]), "  1,  2,  3"),
        ("1:16:%.1v4hlf", cast_slice(&[1f32, -2.5, f32::INFINITY, -f32::NAN]), "1.0,-2.5,inf,-nan"),
        ("1:4:%v2hg", cast_slice(&[0x3c00u16, 0xc100]), "1,-2.5"),
        ("1:16:%v2ld", cast_slice(&[i64::MIN, 1]), "-9223372036854775808,1"),
        ("1:16:%v16hhu", &[7; 16], "7,7,7,7,7,7,7,7,7,7,7,7,7,7,7,7"),
    ] {
        assert_eq!(opencl(entry, &[bytes]).unwrap(), text);
    }
}

#[test]
fn halves() {
    let values = [0, 1, 0x3ff, 0x400, 0x7bff, 0x7c00].map(float::magnitude_of_half);
    let unit = 1.0 / 16_777_216.0;
    assert_eq!(values, [0.0, unit, 1023.0 * unit, 1024.0 * unit, 65504.0, f64::INFINITY]);
    assert!(float::magnitude_of_half(0x7c01).is_nan());
}

#[test]
fn only_opencl_entries_have_escapes() {
    assert_eq!(opencl(r"0:\a\b\f\n\r\v\72\7\t\", &[]).unwrap(), "\x07\x08\x0c\n\r\x0b:\\7\\t\\");
    assert_eq!(texts(&[r"0:0:a,\n:,\72"], &hip(2, &[0xa])), [Ok(r"\n:,\72".into())]);
}

#[test]
fn an_opencl_call_may_have_spare_arguments() {
    assert_eq!(opencl("2:4:%d", &[&[1, 0, 0, 0]]).unwrap(), "1");
}

#[test]
fn opencl_arguments_must_suit_their_conversions() {
    use ConversionError::*;
    for (entry, size, expected) in [
        ("2:4:%.*s", 4, MissingArgument),
        ("1:16:%d", 16, ArgumentSize { size: 16 }),
        ("1:0:%d", 0, ArgumentSize { size: 0 }),
        ("1:4:%v8hhd", 4, ArgumentSize { size: 4 }),
        ("1:4:%v4f", 4, ArgumentSize { size: 1 }),
        ("1:4:%v5d", 4, Unknown),
        ("1:4:%v4s", 4, Unknown),
        ("1:4:%s", 4, UnterminatedString),
    ] {
        assert_eq!(problem(opencl(entry, &[&vec![1; size]])), expected, "{entry}");
    }
}

#[test]
fn hip_records_name_their_format_or_hold_it() {
    let hashed = hip(2, &[&[0xfeed_0000_0000_beef], &string("a string")[..], &[3]].concat());
    let inline = hip(1, &[string("inline %g"), vec![2.5f64.to_bits()]].concat());
    // The compiler lists a format once for each call.
    let outcomes = read(&["0:0:feed00000000beef,%s %d"; 2], &[hashed, inline].concat());
    let printed = outcomes.into_iter().map(Result::unwrap).map(|it| (it.stream, it.bytes));
    let expected = [(StandardStream::Output, "a string 3"), (StandardStream::Error, "inline 2.5")];
    assert_eq!(Vec::from_iter(printed), expected.map(|(stream, text)| (stream, text.into())));
}

#[test]
fn reading_goes_on_while_records_can_be_found() {
    use PrintfError::*;
    let (entries, good) = (["0:0:a,ok"], hip(2, &[0xa]));
    let after = |bad: &[u8]| texts(&entries, &[bad, &good].concat());
    assert_eq!(after(&hip(2, &[0xb])), [Err(UnknownFormat { id: 0xb }), Ok("ok".into())]);
    assert_eq!(after(&hip(0, &[u64::MAX])), [Err(UnterminatedFormat), Ok("ok".into())]);
    assert_eq!(after(&[0; 4]), [Err(RecordSize { size: 0, left: 16 })]);
    assert_eq!(after(&hip(2, &[])), [Err(RecordSize { size: 4, left: 16 })]);
    assert_eq!(after(&[0xff; 4]), [Err(RecordSize { size: (1 << 30) - 1, left: 16 })]);
    assert_eq!(texts(&entries, &[1]), [Err(RecordSize { size: 4, left: 1 })]);

    let ids = cast_slice(&[1u32, 2, 1]);
    assert_eq!(texts(&["1:0:ok", "2:x:no"], ids), [Ok("ok".into()), Err(UnknownFormat { id: 2 })]);
    assert_eq!(texts(&["1:1:12:%s"], ids), [Err(RecordSize { size: 16, left: 12 })]);
}

#[test]
fn a_record_that_could_mean_two_things_is_an_error() {
    let ambiguous = |id| [Err(PrintfError::AmbiguousFormat { id })];
    assert_eq!(texts(&["1:0:a", "1:0:b", "1:0:b"], &[1, 0, 0, 0]), ambiguous(1));
    assert_eq!(texts(&["50:0:a", "0:0:a,b"], &hip(2, &[0xa])), ambiguous(50));
    let both = [&[1, 0, 0, 0], &hip(2, &[0xa])[..]].concat();
    assert_eq!(texts(&["1:0:a", "0:0:a,b"], &both), [Ok("a".into()), Ok("b".into())]);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_buffer_gives_at_most_an_outcome_for_each_header(
        entries in vec("([0-3]:1:(0:|4:|8:|16:){0,2}|0:0:[0-3],)(%(v[2-4])?h?[dfsp]){0,2}", 0..4),
        words in vec(prop_oneof![0..4u32, 48..90u32, any::<u32>()], 1..20),
    ) {
        let entries: Vec<_> = entries.iter().map(String::as_str).collect();
        prop_assert!((1..=words.len()).contains(&read(&entries, cast_slice(&words)).len()));
    }
}

#[test]
fn a_buffer_cannot_multiply_a_long_format_without_end() {
    // The call fails at once, and its format still counts.
    let entry = format!("0:0:a,%n{}", "x".repeat(1 << 20));
    let mut outcomes = read(&[&entry], &hip(2, &[0xa]).repeat(1000));
    assert_eq!(outcomes.pop(), limits::BUFFER.check(usize::MAX).err().map(Err));
    assert_eq!(outcomes.len(), limits::BUFFER.max >> 20);
}
