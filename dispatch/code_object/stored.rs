//! Bundles as their file stores them. Finding one is cheap, and unpacking it may not be.

use super::compressed::{self, Decoder, Packed};
use super::file::Bytes;
use super::limits::Budget;
use super::{Bundle, CodeFile, Compression, Image, kpack, unsupported};
use crate::Result;

pub(crate) enum StoredBundle<'a> {
    Plain(Bundle<'a>),
    Compressed(Packed<'a>),
    /// The code objects of one translation unit, in kpack archives.
    Archived(Vec<kpack::Member<'a>>),
}

/// A compressed bundle that is kept in its mapped file, to be checked against its digest later.
#[derive(Clone)]
pub(crate) struct UnverifiedBundle {
    compression: Compression,
    digest: [u8; 8],
    stream: Image,
    /// Its size when decompressed.
    size: u64,
}

impl<'a> StoredBundle<'a> {
    /// Finds the bundle that `bytes` start with, and also returns what follows it.
    pub(super) fn read(bytes: &'a [u8], unpacked: &mut Budget) -> Result<(Self, &'a [u8])> {
        if !bytes.starts_with(compressed::MAGIC) {
            let (bundle, end) = Bundle::from_table(Bytes::Borrowed(bytes), None)?;
            return Ok((Self::Plain(bundle), &bytes[end..]));
        }
        match compressed::read_header(bytes, unpacked)? {
            (packed, Some(rest)) => Ok((Self::Compressed(packed), rest)),
            // Only decompressing it shows where it ends.
            (mut packed, None) => {
                Ok((Self::Plain(decompress(&mut packed, &mut Decoder::default())?), packed.stream))
            }
        }
    }

    /// This leaves it to the caller to [verify](Bundle::verify) the result.
    pub(crate) fn unpack(self, decoder: &mut Decoder) -> Result<Bundle<'a>> {
        match self {
            Self::Plain(bundle) => Ok(bundle),
            Self::Compressed(mut packed) => decompress(&mut packed, decoder),
            Self::Archived(members) => kpack::unpack(members, decoder),
        }
    }

    /// `None` unless the bundle is still compressed, and its `file` is mapped.
    pub(crate) fn keep_unverified(&self, file: &CodeFile<'_>) -> Option<UnverifiedBundle> {
        let &Self::Compressed(Packed { compression, digest, stream, size }) = self else {
            return None;
        };
        Some(UnverifiedBundle { compression, digest, stream: file.in_place(stream)?, size })
    }

    /// How many bytes unpacking it decompresses.
    pub(crate) fn bytes_to_unpack(&self) -> u64 {
        match self {
            Self::Plain(_) => 0,
            Self::Compressed(packed) => packed.size,
            Self::Archived(members) => members.iter().filter_map(|it| it.unpacked_size).sum(),
        }
    }
}

impl UnverifiedBundle {
    /// Decompresses the bundle again, and checks it against its digest.
    pub(crate) fn verify(&self) -> Result<()> {
        let plain = Decoder::default().inflate(self.compression, &mut &*self.stream, self.size)?;
        Ok(compressed::check_digest(&plain, self.digest)?)
    }
}

/// Leaves in `packed.stream` what follows the compressed bytes.
fn decompress<'a>(packed: &mut Packed<'_>, decoder: &mut Decoder) -> Result<Bundle<'a>> {
    let plain = decoder.inflate(packed.compression, &mut packed.stream, packed.size)?;
    if plain.starts_with(compressed::MAGIC) {
        return Err(unsupported("a bundle is compressed twice").into());
    }
    match Bundle::from_table(Bytes::Mapped(plain.clone()), Some(packed.compression)) {
        Ok((bundle, _)) => Ok(bundle.with_digest(plain, packed.digest)),
        Err(error) => {
            Err(compressed::check_digest(&plain, packed.digest).err().unwrap_or(error).into())
        }
    }
}
