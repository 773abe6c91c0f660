//! Bundles in every wrapping, and their limits.

use hsa::Compression::{Zlib, Zstd};
use hsa::{CodeFile, CodeObject, Target};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::compress::compress;
use crate::harness::skip;
use crate::support::{assert_refused, for_all, needs_compression, object, read};
use crate::toolchain::bundle;

tests! {
    any_run_of_bundles_gives_back_its_entries,
    the_closest_target_comes_first,
    every_form_of_id_gives_its_target,
    every_truncation_is_refused,
    damage_never_panics_or_gives_more_than_the_file_had,
    each_kind_of_damage_is_named,
    what_hip_overlooks_is_no_damage,
    a_changed_byte_never_passes_for_compressed_code,
    each_limit_holds_exactly,
    a_bomb_is_refused,
    without_the_feature_compression_is_named,
}

/// Version 0 leaves it as it is.
fn wrap(plain: &[u8], version: u16, zlib: bool) -> Vec<u8> {
    if version == 0 {
        plain.to_vec()
    } else {
        compress(plain, version, if zlib { Zlib } else { Zstd })
    }
}

fn contents(bytes: &[u8]) -> hsa::Result<Vec<Vec<Vec<u8>>>> {
    let file = CodeFile::new(bytes)?;
    file.bundles().map(|it| Ok(it?.entries().map(|it| it.bytes().to_vec()).collect())).collect()
}

fn any_run_of_bundles_gives_back_its_entries() {
    needs_compression();
    // An entry can hold what looks like the start of the next bundle.
    let piece = select(vec![&b"CCOB"[..], b"__CLANG_OFFLOAD_BUNDLE__", b"\0\0\0", b"code"]);
    let entry = prop::collection::vec(piece, 1..6).prop_map(|pieces| pieces.concat());
    let one = (prop::collection::vec(entry, 0..4), 0..4u16, any::<bool>(), 0..9usize);
    for_all(60, prop::collection::vec(one, 1..5), |bundles| {
        let mut file = Vec::new();
        for (entries, version, zlib, padding) in &bundles {
            let entries: Vec<_> = entries.iter().map(|entry| ("gfx942", &entry[..])).collect();
            file.extend(wrap(&bundle(&entries), *version, *zlib));
            file.extend(vec![0; *padding]);
        }
        prop_assert_eq!(contents(&file)?, Vec::from_iter(bundles.into_iter().map(|it| it.0)));
        Ok(())
    });
}

fn the_closest_target_comes_first() {
    let best_first = [
        "gfx942:sramecc+:xnack-",
        "gfx942:xnack-",
        "gfx942",
        "gfx9-4-generic:sramecc+:xnack-",
        "gfx9-4-generic:sramecc+",
        "gfx9-4-generic",
    ];
    let others = ["gfx942:xnack+", "gfx942:sramecc-:xnack-", "gfx950", "gfx9-generic"];
    for_all(50, Just([&best_first[..], &others].concat()).prop_shuffle(), |targets| {
        let bytes = bundle(&Vec::from_iter(targets.iter().map(|&target| (target, &b"x"[..]))));
        let file = CodeFile::new(&bytes)?;
        let bundle = file.bundles().next().unwrap()?;
        let entries = bundle.entries_for(&Target::parse(best_first[0]));
        let ranked: Vec<_> = entries.iter().map(|it| it.target().unwrap().to_string()).collect();
        prop_assert_eq!(ranked, best_first);
        Ok(())
    });
}

fn every_form_of_id_gives_its_target() {
    for (id, target) in [
        ("hip-amdgcn-amd-amdhsa--gfx90a:xnack+", Some("gfx90a:xnack+")),
        ("hip-amdgcn-amd-amdhsa-gfx900", Some("gfx900")),
        ("hipv4-amdgcn-amd-amdhsa-unknown-gfx10-3-generic", Some("gfx10-3-generic")),
        ("hip-amdgpu-amd-amdhsa--gfx90a", Some("gfx90a")),
        ("hip-amdgpu9.4-amd-amdhsa--gfx9-4-generic:xnack+", Some("gfx9-4-generic:xnack+")),
        ("hipv4-amdgpu9.0a-amd-amdhsa-unknown-gfx90a", Some("gfx90a")),
        ("hip-amdgpu12.50-amd-amdhsa--gfx1250-strict", Some("gfx1250-strict")),
        ("hip-amdgcn-amd-amdhsa--amdgcnspirv", None),
        ("hip-spirv64-amd-amdhsa--amdgcnspirv", None),
        ("openmp-nvptx64-nvidia-cuda--sm_90", None),
    ] {
        let numbers = [1, 56 + id.len() as u64, 1, id.len() as u64].map(u64::to_le_bytes).concat();
        let bytes = [b"__CLANG_OFFLOAD_BUNDLE__", &numbers[..], id.as_bytes(), b"x"].concat();
        let file = CodeFile::new(&bytes).unwrap();
        let bundle = file.bundles().next().unwrap().unwrap();
        let entry = bundle.entries().next().unwrap();
        assert_eq!((entry.id(), entry.target()), (id, target.map(Target::parse).as_ref()));
    }
}

fn wrappings() -> Vec<Vec<u8>> {
    let plain = bundle(&[("gfx90a", &b"one".repeat(50)), ("gfx1100", b"another")]);
    (0..4).flat_map(|version| [true, false].map(|zlib| wrap(&plain, version, zlib))).collect()
}

fn every_truncation_is_refused() {
    needs_compression();
    for bytes in wrappings() {
        assert_eq!(contents(&bytes).unwrap()[0][1], b"another");
        (0..bytes.len()).for_each(|len| assert!(contents(&bytes[..len]).is_err(), "{len} bytes"));
    }
}

fn damage_never_panics_or_gives_more_than_the_file_had() {
    let plain_size = wrappings()[0].len();
    let edits = prop::collection::vec(any::<(Index, u8)>(), 1..4);
    for_all(3000, (select(wrappings()), edits), |(mut bytes, edits)| {
        edits.into_iter().for_each(|(place, value)| *place.get_mut(&mut bytes) = value);
        let entries = contents(&bytes).unwrap_or_default().concat();
        prop_assert!(entries.iter().all(|entry| entry.len() <= plain_size));
        Ok(())
    });
}

fn edited(mut bytes: Vec<u8>, at: usize, value: u64) -> Vec<u8> {
    bytes[at..][..8].copy_from_slice(&value.to_le_bytes());
    bytes
}

fn each_kind_of_damage_is_named() {
    const FIRST_OFFSET: usize = 32;
    let code = object("gfx942");
    let plain = bundle(&[("gfx942", &code)]);
    assert_eq!(read(&plain).unwrap(), [[CodeObject::parse(&code).unwrap()]]);
    assert_refused(&edited(plain.clone(), FIRST_OFFSET, u64::MAX), "cut short, in \"hipv4-");
    assert_refused(&bundle(&[("gfx942", &plain)]), "it is an offload bundle");
    assert_refused(&bundle(&[("gfx942", b"BC\xc0\xde")]), "LLVM bitcode");
    assert_refused(b"!<arch>\n", "static library");
    assert_refused(&compress(b"x", 4, Zlib), "version 4");
    assert_refused(&[b"CCOB\x01\0\x02\0", &[0; 12][..]].concat(), "compression 2");

    needs_compression();
    let small = bundle(&[("gfx942", b"x")]);
    assert_refused(&compress(&compress(&small, 2, Zlib), 2, Zlib), "compressed twice");
    assert_refused(&compress(b"junk", 2, Zlib), "other data where a bundle belongs");
    for compression in [Zlib, Zstd] {
        for size in [0, small.len() - 1, small.len() + 1] {
            let bytes = edited(compress(&small, 3, compression), 16, size as u64);
            assert_refused(&bytes, "not of the size");
        }
        let bytes = edited(compress(&small, 3, compression), 32, 0);
        assert_refused(&bytes, &format!("{compression} is damaged"));
        assert_refused(&edited(compress(&small, 3, compression), 24, 1), "match its digest");
    }
}

fn what_hip_overlooks_is_no_damage() {
    let code = object("gfx942");
    let plain = bundle(&[("", &code)]);
    let file = CodeFile::new(&plain).unwrap();
    let suitable =
        file.bundles().next().unwrap().unwrap().entries_for(&Target::parse("gfx942")).len();
    assert_eq!(suitable, 1, "an id with no target leaves it to the ELF header");
    assert_eq!(contents(&[&plain[..], b"\0\n"].concat()).unwrap(), [[code]]);

    let sharing = |count: usize| {
        let mut bytes = bundle(&vec![("gfx942", &[][..]); count]);
        let (start, row) = (bytes.len() as u64, (bytes.len() - 32) / count);
        for at in (32..).step_by(row).take(count) {
            bytes = edited(edited(bytes, at, start), at + 8, 1 << 20);
        }
        contents(&[bytes, vec![7; 1 << 20]].concat())
    };
    assert!(sharing(2).unwrap() == [vec![vec![7; 1 << 20]; 2]]);
    assert!(sharing(65).unwrap_err().to_string().contains("bytes in the entries of a bundle"));

    needs_compression();
    let with_no_digest = edited(compress(&[&plain[..], b"tail"].concat(), 3, Zstd), 24, 0);
    assert_eq!(contents(&with_no_digest).unwrap(), contents(&plain).unwrap());
}

fn a_changed_byte_never_passes_for_compressed_code() {
    needs_compression();
    for whole in &wrappings()[2..] {
        for at in 0..whole.len() {
            let mut bytes = whole.clone();
            bytes[at] ^= 0x10;
            contents(&bytes).iter().for_each(|it| assert_eq!(*it, contents(whole).unwrap()));
        }
    }
}

fn each_limit_holds_exactly() {
    let entries = |count| bundle(&vec![("gfx942", &[][..]); count]);
    assert!(read(&entries(4096)).is_ok());
    assert_refused(&entries(4097), "4096 entries in a bundle");
    assert_eq!(read(&entries(0).repeat(65_536)).unwrap().len(), 65_536);
    assert_refused(&entries(0).repeat(65_537), "65536 bundles");
    let named = |len| bundle(&[(&"x".repeat(len - "hipv4-amdgcn-amd-amdhsa--".len()), &[])]);
    assert!(read(&named(1024)).is_ok());
    assert_refused(&named(1025), "1024 bytes in the name");
}

fn a_bomb_is_refused() {
    let claiming = |size| edited(compress(b"x", 3, Zstd), 16, size);
    assert_refused(&claiming((16 << 30) + 1), "17179869184 bytes in a decompressed bundle");
    assert_refused(&claiming(1 << 30), "decompressed from a file of this size");

    // 32 GiB of zeros that claim to be one byte, in windows of 1 MiB and of 2 GiB.
    needs_compression();
    let run = &(2u32 | 128 << 10 << 3).to_le_bytes();
    for (window, reason) in [(10 << 3, "not of the size"), (21 << 3, "zstd is damaged")] {
        let frame = [&b"\x28\xb5\x2f\xfd\0"[..], &[window], &run.repeat(256 << 10)].concat();
        assert_refused(&[&b"CCOB\x01\0\x01\0\x01\0\0\0"[..], &[0; 8], &frame].concat(), reason);
    }
}

fn without_the_feature_compression_is_named() {
    if cfg!(feature = "compression") {
        skip("it needs --no-default-features");
    }
    assert_refused(&compress(&bundle(&[]), 2, Zstd), "zstd, and hsa-driver was built without its");
}
