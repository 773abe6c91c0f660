//! `hsa-info kernels`: what a file of GPU code holds.

mod listing;
mod text;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use hsa::{CodeFile, Target};

use self::listing::{Entry, Listing};
use crate::page::Page;
use crate::words::count;

/// What can be read is shown even if the rest cannot.
pub fn show(path: &Path, target: Option<&str>, json: bool, page: &mut Page) -> Result<()> {
    // SAFETY: nothing stops another process from changing the file, and the program then prints
    // nonsense or ends with a signal. A library of gigabytes is too large to copy against that.
    let file = unsafe { CodeFile::open(path) }?;
    let mut listing = Listing::new(file.format());
    let outcome = read(&file, target.map(Target::parse).as_ref(), &mut listing.entries);
    if json {
        listing.error = outcome.as_ref().err().map(ToString::to_string);
        page.json(&listing);
    } else {
        text::print(&listing, page);
    }
    outcome
}

fn read(file: &CodeFile<'_>, gpu: Option<&Target>, entries: &mut Vec<Entry>) -> Result<()> {
    let mut targets = BTreeSet::new();
    let bundles: Box<dyn Iterator<Item = _>> = match gpu {
        Some(gpu) => Box::new(file.bundles_for(gpu)),
        None => Box::new(file.bundles()),
    };
    for (index, bundle) in bundles.enumerate() {
        let bundle = bundle?;
        targets.extend(bundle.entries().filter_map(|entry| entry.target().map(Target::to_string)));
        let shown = match gpu {
            Some(gpu) => bundle.entries_for(gpu).into_iter().take(1).collect(),
            None => Vec::from_iter(bundle.entries()),
        };
        entries.extend(shown.into_iter().map(|entry| Entry::new(index, &bundle, entry)));
    }
    if let Some(gpu) = gpu {
        let targets = Vec::from_iter(targets).join(", ");
        ensure!(!entries.is_empty(), "the file has no code for {gpu}; its targets are: {targets}");
    }
    let unread = entries.iter().filter(|entry| entry.error.is_some()).count();
    ensure!(unread == 0, "{} could not be read", count(unread, "code object"));
    Ok(())
}
