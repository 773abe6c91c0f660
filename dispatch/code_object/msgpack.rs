//! Reads MessagePack as HIP does: a value of the wrong type counts as absent, and a number or a
//! flag may be written as text.
//!
//! A value is the bytes that encode it, and an absent value has none. Nothing is decoded or copied
//! until it is asked for.

use std::borrow::Cow;
use std::iter;

use rmp::{Marker, decode};

use super::limits::Limit;
use super::{CodeObjectError, Parsed, malformed};

/// Takes one value from the front of `bytes`. Errors call the bytes `subject`.
pub(super) fn take<'a>(bytes: &mut &'a [u8], limit: Limit, subject: &str) -> Parsed<&'a [u8]> {
    let value = skip(bytes, |_| {}).ok_or_else(|| cut_short(subject))?;
    limit.check(value.len() as u64).map(|()| value)
}

#[cold]
pub(super) fn cut_short(subject: &str) -> CodeObjectError {
    malformed(format_args!("{subject} is not MessagePack, or is cut short"))
}

/// Takes one value from the front of `bytes`. `visit` is shown each string in it.
#[inline(always)]
pub(super) fn skip<'a>(bytes: &mut &'a [u8], mut visit: impl FnMut(&[u8])) -> Option<&'a [u8]> {
    let (whole, mut rest, mut values_left) = (*bytes, *bytes, 1u64);
    while values_left > 0 {
        values_left -= 1;
        // The usual kinds come first, since a jump through a table of all kinds is mispredicted.
        match Marker::from_u8(*rest.split_off_first()?) {
            Marker::FixStr(size) => visit(rest.split_off(..size.into())?),
            Marker::FixPos(_) => {}
            Marker::FixMap(count) => values_left += 2 * u64::from(count),
            other => {
                let (size, values, after) = contents(other, rest)?;
                let contents;
                (contents, rest) = after.split_at_checked(size.try_into().ok()?)?;
                if matches!(other, Marker::Str8 | Marker::Str16 | Marker::Str32) {
                    visit(contents);
                }
                values_left = values_left.checked_add(values)?;
            }
        }
    }
    *bytes = rest;
    Some(&whole[..whole.len() - rest.len()])
}

/// Reads any length from `rest`, which follows `marker`. Returns how many bytes and how many values
/// make up the contents, and what follows the length.
#[inline(never)]
fn contents(marker: Marker, mut rest: &[u8]) -> Option<(u64, u64, &[u8])> {
    use Marker::*;
    let mut length = |width| {
        let digits: &[u8] = rest.split_off(..width)?;
        Some(digits.iter().fold(0, |length, &digit| length << 8 | u64::from(digit)))
    };
    let (size, values) = match marker {
        FixPos(_) | FixNeg(_) | Null | Reserved | False | True => (0, 0),
        U8 | I8 => (1, 0),
        U16 | I16 | FixExt1 => (2, 0),
        U32 | I32 | F32 => (4, 0),
        U64 | I64 | F64 => (8, 0),
        FixExt2 => (3, 0),
        FixExt4 => (5, 0),
        FixExt8 => (9, 0),
        FixExt16 => (17, 0),
        FixStr(size) => (size.into(), 0),
        Str8 | Bin8 => (length(1)?, 0),
        Str16 | Bin16 => (length(2)?, 0),
        Str32 | Bin32 => (length(4)?, 0),
        Ext8 => (length(1)? + 1, 0),
        Ext16 => (length(2)? + 1, 0),
        Ext32 => (length(4)? + 1, 0),
        FixArray(count) => (0, count.into()),
        Array16 => (0, length(2)?),
        Array32 => (0, length(4)?),
        FixMap(count) => (0, 2 * u64::from(count)),
        Map16 => (0, 2 * length(2)?),
        Map32 => (0, 2 * length(4)?),
    };
    Some((size, values, rest))
}

/// The elements of a list.
pub(super) fn list(mut value: &[u8]) -> Option<impl ExactSizeIterator<Item = &[u8]>> {
    let count = decode::read_array_len(&mut value).ok()?;
    Some((0..count).map(move |_| skip(&mut value, |_| {}).unwrap_or_default()))
}

/// The keys and the values of a map. A key that is no string is given as empty.
#[inline(always)]
pub(super) fn map(mut value: &[u8]) -> Option<impl Iterator<Item = (&[u8], &[u8])>> {
    let count = decode::read_map_len(&mut value).ok()?;
    let mut next = move || skip(&mut value, |_| {});
    Some(
        iter::from_fn(move || Some((string(next()?).unwrap_or_default(), next()?)))
            .take(count as usize),
    )
}

/// The first value of each of `keys` in a map.
#[inline(always)]
pub(super) fn fields<'a, const N: usize>(
    mut value: &'a [u8],
    keys: [&str; N],
) -> Option<[&'a [u8]; N]> {
    take_fields(&mut value, keys, |_, rest| skip(rest, |_| {}))
}

/// Like [`fields`], for a map that it takes from the front of `bytes`. `take_value` is given each
/// key, and takes the value that follows.
#[inline(always)]
pub(super) fn take_fields<'a, const N: usize>(
    bytes: &mut &'a [u8],
    keys: [&str; N],
    mut take_value: impl FnMut(&[u8], &mut &'a [u8]) -> Option<&'a [u8]>,
) -> Option<[&'a [u8]; N]> {
    let (mut rest, mut values) = (*bytes, [&[][..]; N]);
    for _ in 0..decode::read_map_len(&mut rest).ok()? {
        let key = string(skip(&mut rest, |_| {})?).unwrap_or_default();
        let value = take_value(key, &mut rest)?;
        // The last byte tells most keys apart, with no call to compare them.
        let is_key = |it: &&str| it.as_bytes().last() == key.last() && it.as_bytes() == key;
        if let Some(index) = keys.iter().position(is_key).filter(|&index| values[index].is_empty())
        {
            values[index] = value;
        }
    }
    *bytes = rest;
    Some(values)
}

#[inline(always)]
pub(super) fn string(value: &[u8]) -> Option<&[u8]> {
    let (&first, rest) = value.split_first()?;
    match Marker::from_u8(first) {
        Marker::FixStr(_) => Some(rest),
        Marker::Str8 => rest.get(1..),
        Marker::Str16 => rest.get(2..),
        Marker::Str32 => rest.get(4..),
        _ => None,
    }
}

#[inline]
pub(super) fn text(value: &[u8]) -> Option<Cow<'_, str>> {
    let bytes = string(value)?;
    // The strict check is several times faster on long names.
    Some(str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from))
}

#[inline]
pub(super) fn number<T: TryFrom<u64>>(value: &[u8]) -> Option<T> {
    let number: u64 = match value {
        [] => return None,
        &[small @ ..0x80] => small.into(),
        _ => decode::read_int(&mut &*value).ok().or_else(|| text(value)?.trim().parse().ok())?,
    };
    number.try_into().ok()
}

pub(super) fn flag(value: &[u8]) -> Option<bool> {
    (decode::read_bool(&mut &*value).ok())
        .or_else(|| number(value).map(|number: u64| number != 0))
        .or_else(|| text(value)?.parse().ok())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(26), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_skip_ends_where_the_decoder_does(
            bytes in prop::collection::vec(prop_oneof![0..3u8, 0xc0..0xe0u8, any::<u8>()], 0..40)
        ) {
            let (mut skipped, mut decoded) = (&bytes[..], &bytes[..]);
            let decoded = rmpv::decode::read_value_ref(&mut decoded).ok().map(|_| decoded.len());
            prop_assert_eq!(skip(&mut skipped, |_| {}).map(|_| skipped.len()), decoded);
        }
    }
}
