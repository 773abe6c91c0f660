//! From bytes to text.

use std::borrow::Cow;

use anyhow::{Result, bail};

const ARCHIVES: [(&[u8], &str); 4] = [
    (b"\x1f\x8b", "gzip"),
    (b"PK\x03\x04", "zip"),
    (b"\xfd7zXZ", "xz"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
];

/// Reads UTF-8, and UTF-16 with or without its mark. Any other byte is taken for Latin-1.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    if let Some((_, kind)) = ARCHIVES.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        bail!("it is compressed with {kind}: unpack it first");
    }
    // In UTF-16 every other byte of ASCII is zero.
    let start = &bytes[..bytes.len().min(1024)];
    let mostly_zero = |first: usize| {
        start.iter().skip(first).step_by(2).filter(|&&byte| byte == 0).count() > start.len() / 4
    };
    Ok(match bytes {
        [0xff, 0xfe, ..] => utf16(bytes, u16::from_le_bytes).into(),
        [0xfe, 0xff, ..] => utf16(bytes, u16::from_be_bytes).into(),
        _ if mostly_zero(1) && !mostly_zero(0) => utf16(bytes, u16::from_le_bytes).into(),
        _ if mostly_zero(0) && !mostly_zero(1) => utf16(bytes, u16::from_be_bytes).into(),
        _ => str::from_utf8(bytes).map_or_else(|_| mixed(bytes).into(), Cow::from),
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    let units = bytes.as_chunks().0.iter().copied().map(unit);
    char::decode_utf16(units)
        .map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

fn mixed(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().copied().map(char::from));
    }
    text
}
