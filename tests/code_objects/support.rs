//! What these tests share.

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use hsa::{CodeFile, CodeObject, Result};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::harness::skip;

pub fn objects() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels/objects")
}

pub fn object(processor: &str) -> Vec<u8> {
    fs::read(objects().join(format!("{processor}.hsaco"))).unwrap()
}

pub fn find(bytes: &[u8], text: &[u8]) -> usize {
    bytes.windows(text.len()).position(|window| window == text).unwrap()
}

/// The code objects of each bundle.
pub fn read(bytes: &[u8]) -> Result<Vec<Vec<CodeObject>>> {
    let file = CodeFile::new(bytes)?;
    file.bundles().map(|bundle| bundle?.entries().map(|entry| entry.parse()).collect()).collect()
}

#[track_caller]
pub fn assert_refused(bytes: &[u8], reason: &str) {
    let complaint = read(bytes).map(drop).expect_err(reason).to_string();
    assert!(complaint.contains(reason), "{reason:?} is not in: {complaint}");
}

pub fn needs_compression() {
    if !cfg!(feature = "compression") {
        skip("it needs the compression feature");
    }
}

pub fn for_all<T: Debug>(
    cases: u32,
    inputs: impl Strategy<Value = T>,
    check: impl Fn(T) -> Result<(), TestCaseError>,
) {
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(2), None);
    let config = ProptestConfig { cases, rng_seed, failure_persistence, ..Default::default() };
    TestRunner::new(config).run(&inputs, check).unwrap();
}
