//! Reads the code objects of every target, and compares their kernels with their symbols.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hsa::{BundleEntry, CodeFile};
use object::LittleEndian as LE;
use object::elf::{ELFMAG, FileHeader64, SHT_DYNSYM};
use object::read::elf::FileHeader;
use serde::{Deserialize, Serialize};

use super::files;

/// What one package, folder or file holds.
#[derive(Default, Serialize, Deserialize)]
pub struct Library {
    pub path: PathBuf,
    /// The files that could be read, each with the processors that it has code for.
    pub files: Vec<(PathBuf, BTreeSet<String>)>,
    pub refused: usize,
    objects: usize,
    kernels: usize,
}

impl Library {
    /// Prints each refusal, and the counts.
    pub fn read(path: &Path) -> Result<Self> {
        let (files, mut this) =
            (files::under(path)?, Self { path: path.into(), ..Self::default() });
        ensure!(!files.is_empty(), "{path:?} has no GPU code");
        for file in &files {
            if let Err(error) = this.add(file) {
                println!("REFUSED: {file:?}: {error:#}");
                this.refused += 1;
            }
        }
        let (files, Self { objects, kernels, refused, .. }) = (files.len(), &this);
        println!(
            "{path:?}: {files} files, {objects} code objects, {kernels} kernels, {refused} refused"
        );
        Ok(this)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let mut processors = BTreeSet::new();
        // SAFETY: nothing writes to the libraries during a proof.
        for bundle in unsafe { CodeFile::open(path) }?.bundles() {
            for entry in bundle?.entries().filter(|entry| entry.bytes().starts_with(&ELFMAG)) {
                self.kernels += check_entry(entry).with_context(|| format!("{entry:?}"))?;
                self.objects += 1;
                processors.extend(entry.target().map(|target| target.processor().to_owned()));
            }
        }
        self.files.push((path.into(), processors));
        Ok(())
    }
}

/// Returns the number of its kernels.
fn check_entry(entry: BundleEntry<'_>) -> Result<usize> {
    let (code, bytes) = (entry.parse()?, entry.bytes());
    let processor = code.target().processor();
    ensure!(
        entry.target().is_some_and(|it| it.processor() == processor),
        "its header is read as {processor}"
    );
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
