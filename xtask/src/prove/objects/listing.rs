//! Reads the code objects of every target, and compares their kernels with their symbols.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use hsa::{BundleEntry, CodeFile};
use object::LittleEndian as LE;
use object::elf::{ELFMAG, FileHeader64, SHT_DYNSYM};
use object::read::elf::FileHeader;

use super::files;

#[derive(Default)]
struct Counts {
    objects: usize,
    kernels: usize,
}

/// Prints each refusal, and the counts. Returns whether there was none.
pub fn check(path: &Path) -> Result<bool> {
    let (files, mut counts, mut refused) = (files::under(path)?, Counts::default(), 0);
    ensure!(!files.is_empty(), "{path:?} has no GPU code");
    for file in &files {
        if let Err(error) = check_file(file, &mut counts) {
            println!("REFUSED: {file:?}: {error:#}");
            refused += 1;
        }
    }
    let (files, Counts { objects, kernels }) = (files.len(), counts);
    println!(
        "{path:?}: {files} files, {objects} code objects, {kernels} kernels, {refused} refused"
    );
    Ok(refused == 0)
}

fn check_file(path: &Path, counts: &mut Counts) -> Result<()> {
    // SAFETY: nothing writes to the libraries during a proof.
    for bundle in unsafe { CodeFile::open(path) }?.bundles() {
        for entry in bundle?.entries().filter(|entry| entry.bytes().starts_with(&ELFMAG)) {
            counts.kernels += check_entry(entry).with_context(|| format!("{entry:?}"))?;
            counts.objects += 1;
        }
    }
    Ok(())
}

fn check_entry(entry: BundleEntry<'_>) -> Result<usize> {
    ensure!(entry.target().is_some(), "it has no target");
    let (code, bytes) = (entry.parse()?, entry.bytes());
    let symbols =
        FileHeader64::<LE>::parse(bytes)?.sections(LE, bytes)?.symbols(LE, bytes, SHT_DYNSYM)?;
    let listed: BTreeSet<_> = code.kernels().iter().map(|it| it.symbol.as_bytes()).collect();
    for symbol in symbols.iter() {
        let name = symbols.symbol_name(LE, symbol)?;
        let is_missing = name.ends_with(b".kd") && !listed.contains(name);
        ensure!(!is_missing, "{:?} is not listed", String::from_utf8_lossy(name));
    }
    Ok(listed.len())
}
