//! From bytes to text.

use std::borrow::Cow;

use anyhow::{Result, bail};

const ARCHIVES: [(&[u8], &str); 4] = [
    (b"\x1f\x8b", "gzip"),
    (b"PK\x03\x04", "zip"),
    (b"\xfd7zXZ", "xz"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
];

/// Reads UTF-8, or what a byte order mark names. NULs are dropped, as a terminal drops them.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>> {
    if let Some((_, kind)) = ARCHIVES.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        bail!("it is compressed with {kind}: unpack it first");
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    Ok(if text.contains('\0') { text.replace('\0', "").into() } else { text })
}
