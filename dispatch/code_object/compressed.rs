//! The `CCOB` wrapper that `--offload-compress` puts around a bundle, and its decoders.

use std::fmt;
use std::sync::Arc;

use memmap2::Mmap;

use super::limits::Budget;
use super::{Parsed, image, limits, malformed, take, unsupported};
use crate::Result;

pub(super) const MAGIC: &[u8] = b"CCOB";

/// How a [`Bundle`](super::Bundle) is compressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// With zlib, by an LLVM that was built without Zstandard.
    Zlib,
    /// With Zstandard.
    Zstd,
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Zlib => "zlib",
            Self::Zstd => "zstd",
        })
    }
}

/// A compressed bundle.
pub(crate) struct Packed<'a> {
    pub(super) compression: Compression,
    pub(super) digest: [u8; 8],
    pub(super) stream: &'a [u8],
    /// Its size when decompressed.
    pub(super) size: u64,
}

/// Decompresses streams. It keeps its window for the next stream, which saves many page faults.
#[derive(Default)]
pub(crate) struct Decoder {
    #[cfg(feature = "compression")]
    zstd: ruzstd::decoding::FrameDecoder,
}

/// Reads the header that `bytes` start with. Also returns what follows the bundle, if the header
/// tells.
pub(super) fn read_header<'a>(
    bytes: &'a [u8],
    unpacked: &mut Budget,
) -> Result<(Packed<'a>, Option<&'a [u8]>)> {
    let mut rest = &bytes[MAGIC.len()..];
    let version = u16::from_le_bytes(take(&mut rest)?);
    let method = u16::from_le_bytes(take(&mut rest)?);
    let mut length = || match version {
        1 | 2 => take(&mut rest).map(|bytes| u32::from_le_bytes(bytes).into()),
        3 => take(&mut rest).map(u64::from_le_bytes),
        _ => Err(unsupported(format_args!(
            "a bundle is compressed in version {version}, not 1 to 3"
        ))),
    };
    // A version 1 header has no total size, so the bundle ends where its stream does.
    let total = (version != 1).then(&mut length).transpose()?;
    let size = length()?;
    let digest = take(&mut rest)?;
    let compression = match method {
        0 => Compression::Zlib,
        1 => Compression::Zstd,
        _ => return Err(unsupported(format_args!("a bundle has compression {method}")).into()),
    };

    limits::UNPACKED.check(size)?;
    unpacked.spend(size)?;
    let header_size = bytes.len() - rest.len();
    let end = total.map_or(bytes.len(), |total| total.try_into().unwrap_or(usize::MAX));
    let stream = bytes.get(header_size..end);
    let stream = stream.ok_or_else(|| malformed("it is cut short, in a compressed bundle"))?;
    Ok((Packed { compression, digest, stream, size }, total.map(|_| &bytes[end..])))
}

impl Decoder {
    /// Takes one stream from the front of `stream`, which must decompress to `size` bytes.
    pub(super) fn inflate(
        &mut self,
        compression: Compression,
        stream: &mut &[u8],
        size: u64,
    ) -> Result<Arc<Mmap>> {
        limits::UNPACKED.check(size)?;
        image::filled(size as usize, |plain| decode(self, compression, stream, plain))
    }
}

/// The digest is the first half of the bundle's MD5. Nothing else shows damage to LLVM's Zstandard
/// frames, which have no checksum. Zeros are a writer's way of giving none.
#[cfg(feature = "compression")]
pub(super) fn check_digest(plain: &[u8], digest: [u8; 8]) -> Parsed<()> {
    let is_whole = digest == [0; 8] || md5::compute(plain).starts_with(&digest);
    super::require(is_whole, "a compressed bundle does not match its digest, so it is damaged")
}

#[cfg(not(feature = "compression"))]
pub(super) fn check_digest(_: &[u8], _: [u8; 8]) -> Parsed<()> {
    unreachable!("nothing is decompressed without the feature")
}

#[cfg(not(feature = "compression"))]
fn decode(_: &mut Decoder, compression: Compression, _: &mut &[u8], _: &mut [u8]) -> Parsed<()> {
    Err(unsupported(format_args!(
        "its code is compressed with {compression}, and hsa-driver was built without its \
         `compression` feature"
    )))
}

/// Takes one stream from the front of `stream`, which must fill `plain` exactly.
#[cfg(feature = "compression")]
fn decode(
    decoder: &mut Decoder,
    compression: Compression,
    stream: &mut &[u8],
    plain: &mut [u8],
) -> Parsed<()> {
    let written = match compression {
        Compression::Zlib => zlib(stream, plain),
        Compression::Zstd => {
            zstd(&mut decoder.zstd, stream, plain).map_err(|error| error.to_string())
        }
    };
    match written {
        Ok(written) if written == plain.len() => Ok(()),
        Ok(_) => Err(malformed("compressed code is not of the size that the file gives")),
        Err(error) => Err(malformed(format_args!("its {compression} is damaged ({error})"))),
    }
}

/// Returns the decompressed size, or some size over `plain.len()` if the data does not fit.
#[cfg(feature = "compression")]
fn zlib(stream: &mut &[u8], plain: &mut [u8]) -> Result<usize, String> {
    use miniz_oxide::inflate::TINFLStatus;
    use miniz_oxide::inflate::core::{decompress, inflate_flags as flags};

    let flags =
        flags::TINFL_FLAG_PARSE_ZLIB_HEADER | flags::TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF;
    let (status, read, written) = decompress(&mut Default::default(), stream, plain, 0, flags);
    *stream = &stream[read..];
    match status {
        TINFLStatus::Done => Ok(written),
        TINFLStatus::HasMoreOutput => Ok(usize::MAX),
        _ => Err(format!("{status:?}")),
    }
}

/// Returns a size as [`zlib`] does.
#[cfg(feature = "compression")]
fn zstd(
    decoder: &mut ruzstd::decoding::FrameDecoder,
    stream: &mut &[u8],
    plain: &mut [u8],
) -> Result<usize, Box<dyn std::error::Error>> {
    use std::io::Read;

    use ruzstd::decoding::BlockDecodingStrategy;

    /// The window size that every decoder must accept, and the largest that the encoder uses.
    const WINDOWS: (u64, u64) = (8 << 20, 2 << 30);
    // The decoder fills its window before any output, so keep the window near the output's size.
    decoder.set_max_window_size((2 * plain.len() as u64).clamp(WINDOWS.0, WINDOWS.1));
    decoder.init(&mut *stream)?;
    let mut written = 0;
    while !decoder.is_finished() {
        decoder.decode_blocks(&mut *stream, BlockDecodingStrategy::UptoBytes(1 << 20))?;
        written += decoder.read(&mut plain[written..])?;
        if decoder.can_collect() > 0 {
            return Ok(usize::MAX);
        }
    }
    Ok(written)
}
