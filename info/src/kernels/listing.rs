//! Reads a file's entries one at a time, since a library's would take gigabytes together.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use hsa::{Bundle, BundleEntry, CodeFile, CodeObject, Target};

use crate::words::count;

pub struct Listing<'a> {
    pub file: CodeFile<'a>,
    /// Only the entries that this GPU would load are listed.
    pub gpu: Option<Target>,
}

pub struct Entry {
    pub bundle: usize,
    pub compression: Option<String>,
    pub id: String,
    pub target: Option<String>,
    pub size_bytes: usize,
    pub code: Option<CodeObject>,
    pub error: Option<String>,
}

impl Listing<'_> {
    /// Gives `show` every entry that can be found, and then fails if any could not be read.
    pub fn read(&self, mut show: impl FnMut(Entry)) -> Result<()> {
        let (mut targets, mut shown, mut unread) = (BTreeSet::new(), 0, 0);
        let bundles: Box<dyn Iterator<Item = _>> = match &self.gpu {
            Some(gpu) => Box::new(self.file.bundles_for(gpu)),
            None => Box::new(self.file.bundles()),
        };
        for (index, bundle) in bundles.enumerate() {
            let bundle = bundle?;
            targets.extend(bundle.entries().filter_map(|it| it.target().map(Target::to_string)));
            let chosen = match &self.gpu {
                Some(gpu) => bundle.entries_for(gpu).into_iter().take(1).collect(),
                None => Vec::from_iter(bundle.entries()),
            };
            for entry in chosen.into_iter().map(|entry| Entry::new(index, &bundle, entry)) {
                shown += 1;
                unread += usize::from(entry.error.is_some());
                show(entry);
            }
        }
        if let Some(gpu) = &self.gpu {
            let targets = Vec::from_iter(targets).join(", ");
            ensure!(shown > 0, "the file has no code for {gpu}; its targets are: {targets}");
        }
        ensure!(unread == 0, "{} could not be read", count(unread, "code object"));
        Ok(())
    }
}

impl Entry {
    fn new(index: usize, bundle: &Bundle<'_>, entry: BundleEntry<'_>) -> Self {
        let (code, error) = match entry.target().map(|_| entry.parse()).transpose() {
            Ok(code) => (code, None),
            Err(error) => (None, Some(error.to_string())),
        };
        Self {
            bundle: index,
            compression: bundle.compression().map(|method| method.to_string()),
            id: entry.id().into(),
            target: entry.target().map(ToString::to_string),
            size_bytes: entry.bytes().len(),
            code,
            error,
        }
    }
}
