//! kpack archives, and the libraries that name them.

use std::fs;
use std::path::{Path, PathBuf};

use hsa::error::CodeObjectError;
use hsa::{CodeFile, CodeFormat, Error, Target};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::rewrite::{kpack, split_library};
use crate::support::{assert_refused, find, for_all, needs_compression};

tests! {
    an_archive_has_a_bundle_for_each_translation_unit,
    a_library_has_its_own_code_from_each_targets_archive,
    a_missing_archive_is_named,
    a_damaged_archive_is_named_and_spares_the_other_gpus,
    damage_is_refused_and_never_panics,
}

const PATTERN: &str = "../.kpack/blas_@GFXARCH@.kpack";

/// Each bundle as a line of its targets and contents.
fn outline<'a>(
    bundles: impl Iterator<Item = hsa::Result<hsa::Bundle<'a>>>,
) -> hsa::Result<Vec<String>> {
    let entry = |it: hsa::BundleEntry<'_>| {
        format!("{}={}", it.target().unwrap(), String::from_utf8_lossy(it.bytes()))
    };
    bundles.map(|it| Ok(Vec::from_iter(it?.entries().map(entry)).join(" "))).collect()
}

fn sample(compresses: bool) -> Vec<u8> {
    let members: [(_, _, &[u8]); 4] = [
        ("lib/b.so#10", "gfx942", b"ten"),
        ("lib/b.so#2", "gfx942", b"two"),
        ("lib/b.so#2", "gfx90a:xnack-", b"older"),
        ("lib/a.so", "gfx942", b"only"),
    ];
    kpack(&members, compresses)
}

fn an_archive_has_a_bundle_for_each_translation_unit() {
    for compresses in [false, true] {
        if compresses {
            needs_compression();
        }
        let bytes = sample(compresses);
        let file = CodeFile::new(&bytes).unwrap();
        assert_eq!(file.format(), CodeFormat::Kpack);
        let mut lines = outline(file.bundles()).unwrap();
        lines[1] =
            lines[1].replace("gfx942=two gfx90a:xnack-=older", "gfx90a:xnack-=older gfx942=two");
        assert_eq!(lines, ["gfx942=only", "gfx90a:xnack-=older gfx942=two", "gfx942=ten"]);
        let last = file.bundles().last().unwrap().unwrap();
        assert_eq!(last.entries().next().unwrap().id(), "lib/b.so#10");
        assert_eq!(last.compression().is_some(), compresses);
    }
}

/// Returns the path of a link to the library, from a folder that has no archives near it.
fn install(root: &Path) -> PathBuf {
    for folder in ["rocm/lib", "rocm/.kpack", "usr/lib"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    let (library, link) = (root.join("rocm/lib/libone.so"), root.join("usr/lib/libone.so"));
    fs::write(&library, split_library("lib/libone.so", &[PATTERN, PATTERN])).unwrap();
    std::os::unix::fs::symlink(library, &link).unwrap();
    for target in ["gfx942:xnack+", "gfx942", "gfx11-generic", "test_gfx942"] {
        let members: [(_, _, &[u8]); 3] = [
            ("lib/libone.so#0", target, b"a"),
            ("lib/libone.so#1", target, b"b"),
            ("lib/libone.so.2#0", target, b"other"),
        ];
        let path = root.join(format!("rocm/.kpack/blas_{target}.kpack"));
        fs::write(path, kpack(&members, false)).unwrap();
    }
    link
}

fn read(library: &Path, gpu: Option<&str>) -> hsa::Result<Vec<String>> {
    // SAFETY: the files do not change while it lives.
    let file = unsafe { CodeFile::open(library) }?;
    gpu.map_or_else(
        || outline(file.bundles()),
        |gpu| outline(file.bundles_for(&Target::parse(gpu))),
    )
}

fn a_library_has_its_own_code_from_each_targets_archive() {
    let root = tempfile::tempdir().unwrap();
    let library = install(root.path());
    let all = ["a", "b"].map(|it| format!("gfx11-generic={it} gfx942={it} gfx942:xnack+={it}"));
    assert_eq!(read(&library, None).unwrap(), all);
    assert_eq!(read(&library, Some("gfx942:sramecc+:xnack-")).unwrap(), ["gfx942=a", "gfx942=b"]);
    assert_eq!(read(&library, Some("gfx1151")).unwrap(), ["gfx11-generic=a", "gfx11-generic=b"]);
}

fn a_missing_archive_is_named() {
    let root = tempfile::tempdir().unwrap();
    let library = install(root.path());
    let complaint = |gpu| match read(&library, gpu) {
        Err(Error::CodeObject(error @ CodeObjectError::NoArchive { .. })) => error.to_string(),
        other => panic!("{other:?}"),
    };
    assert!(complaint(Some("gfx90a:xnack-")).contains("rocm/lib/../.kpack/blas_gfx90a.kpack\""));
    fs::remove_dir_all(root.path().join("rocm/.kpack")).unwrap();
    assert!(complaint(None).contains("/.kpack/blas_*.kpack\""));
    assert_refused(&fs::read(&library).unwrap(), "blas_@GFXARCH@.kpack\"], which are found from");
}

fn a_damaged_archive_is_named_and_spares_the_other_gpus() {
    let root = tempfile::tempdir().unwrap();
    let library = install(root.path());
    fs::write(root.path().join("rocm/.kpack/blas_gfx11-generic.kpack"), b"KPAK\x01").unwrap();
    for gpu in [None, Some("gfx1100")] {
        let complaint = read(&library, gpu).unwrap_err().to_string();
        assert!(complaint.contains("blas_gfx11-generic.kpack\": the kpack archive is cut short"));
    }
    assert_eq!(read(&library, Some("gfx942")).unwrap().len(), 2);
}

fn damage_is_refused_and_never_panics() {
    needs_compression();
    let read = |bytes: &[u8]| outline(CodeFile::new(bytes)?.bundles());
    let edited = |key: &[u8], value: u8| {
        let mut bytes = sample(true);
        let at = find(&bytes, key) + key.len();
        bytes[at] = value;
        bytes
    };
    assert_refused(&edited(b"KPAK", 2), "version 2, not 1");
    assert_refused(&edited(b"ordinal", 4), "table of contents is damaged");
    assert_refused(&edited(b"zstd-per-", b'K'), "compressed as \"zstd-per-Kernel\"");
    assert!(
        read(&edited(b"original_size", 9)).unwrap_err().to_string().contains("not of the size")
    );
    for whole in [false, true].map(sample) {
        (0..whole.len()).for_each(|len| assert!(read(&whole[..len]).is_err(), "{len} bytes"));
        for_all(1000, prop::collection::vec(any::<(Index, u8)>(), 1..4), |edits| {
            let mut bytes = whole.clone();
            edits.into_iter().for_each(|(place, value)| *place.get_mut(&mut bytes) = value);
            prop_assert!(read(&bytes).unwrap_or_default().len() <= 3);
            Ok(())
        });
    }
}
