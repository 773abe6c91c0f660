//! Compresses bundles as clang does, for the tests that include this file.

use hsa::Compression;

/// A compressed bundle, with a header of this `version`.
pub fn compress(plain: &[u8], version: u16, compression: Compression) -> Vec<u8> {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};
    let (method, stream) = match compression {
        Compression::Zlib => (0u16, miniz_oxide::deflate::compress_to_vec_zlib(plain, 1)),
        _ => (1, compress_to_vec(plain, CompressionLevel::Fastest)),
    };
    let sizes = match version {
        1 => (plain.len() as u32).to_le_bytes().to_vec(),
        2 => [24 + stream.len(), plain.len()].map(|size| (size as u32).to_le_bytes()).concat(),
        _ => [32 + stream.len(), plain.len()].map(|size| (size as u64).to_le_bytes()).concat(),
    };
    let digest = md5::compute(plain);
    [b"CCOB", &version.to_le_bytes()[..], &method.to_le_bytes(), &sizes, &digest[..8], &stream]
        .concat()
}
