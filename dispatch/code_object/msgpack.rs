//! Reads MessagePack as HIP does: a value of the wrong type counts as absent, and a number or a
//! flag may be written as text.

use std::io::ErrorKind;

use rmp::Marker;
use rmpv::ValueRef;

use super::limits::Limit;
use super::{Parsed, malformed};

/// Compilers nest five levels deep, and the decoder counts two for each.
const MAX_DEPTH: usize = 64;

/// Takes one value from the front of `bytes`. Errors call the bytes `subject`.
pub(super) fn take<'a>(bytes: &mut &'a [u8], limit: Limit, subject: &str) -> Parsed<ValueRef<'a>> {
    let allowed = bytes.len().min(limit.max as usize);
    let mut rest = &bytes[..allowed];
    let value = rmpv::decode::read_value_ref_with_max_depth(&mut rest, MAX_DEPTH);
    let value = value.map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof if allowed < bytes.len() => limit.passed(),
        _ => malformed(format_args!("{subject} is not MessagePack ({error})")),
    })?;
    *bytes = &bytes[allowed - rest.len()..];
    Ok(value)
}

/// Takes the bytes of one value from the front of `bytes`, and decodes nothing. It is many times
/// faster than [`take`]. `visit` is shown each string of under 32 bytes.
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
                rest = after.get(size.try_into().ok()?..)?;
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

/// The contents of a value from [`skip`], if that is a string.
#[inline]
pub(super) fn string(mut value: &[u8]) -> Option<&[u8]> {
    rmp::decode::read_str_len(&mut value).ok().map(|_| value)
}

#[derive(Clone, Copy)]
pub(super) struct Map<'a>(&'a [(ValueRef<'a>, ValueRef<'a>)]);

impl<'a> Map<'a> {
    pub(super) fn of(value: &'a ValueRef<'a>) -> Option<Self> {
        match value {
            ValueRef::Map(entries) => Some(Self(entries)),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn get<T>(self, key: &str, read: fn(&'a ValueRef<'a>) -> Option<T>) -> Option<T> {
        let is_key = |name: &ValueRef<'_>| match name {
            ValueRef::String(name) => name.as_bytes() == key.as_bytes(),
            _ => false,
        };
        self.0.iter().find(|(name, _)| is_key(name)).and_then(|(_, value)| read(value))
    }

    /// The entries whose keys are text and whose values are maps.
    pub(super) fn maps(self) -> impl Iterator<Item = (String, Self)> {
        self.0.iter().filter_map(|(key, value)| Some((text(key)?, Self::of(value)?)))
    }
}

pub(super) fn text(value: &ValueRef<'_>) -> Option<String> {
    let ValueRef::String(text) = value else { return None };
    Some(text.as_str().map_or_else(|| String::from_utf8_lossy(text.as_bytes()).into(), Into::into))
}

pub(super) fn number<T: TryFrom<u64>>(value: &ValueRef<'_>) -> Option<T> {
    value.as_u64().or_else(|| text(value)?.trim().parse().ok())?.try_into().ok()
}

pub(super) fn flag(value: &ValueRef<'_>) -> Option<bool> {
    match value {
        ValueRef::Boolean(flag) => Some(*flag),
        _ => number(value).map(|number: u64| number != 0).or_else(|| text(value)?.parse().ok()),
    }
}

pub(super) fn list<'a>(value: &'a ValueRef<'a>) -> Option<&'a [ValueRef<'a>]> {
    value.as_array().map(Vec::as_slice)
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
