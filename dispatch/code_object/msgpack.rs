//! Reads MessagePack as HIP does: a value of the wrong type counts as absent, and a number or a
//! flag may be written as text.

use std::io::ErrorKind;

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
