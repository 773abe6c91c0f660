//! `hsa-info kernels`: what a file of GPU code holds.

mod json;
mod listing;
mod text;

use std::path::Path;

use anyhow::Result;
use hsa::{CodeFile, Target};

use self::listing::Listing;
use crate::page::Page;

/// What can be read is shown even if the rest cannot.
pub fn show(path: &Path, target: Option<&str>, json: bool, page: &mut Page) -> Result<()> {
    // SAFETY: nothing stops another process from changing the file, and the program then prints
    // nonsense or ends with a signal. A library of gigabytes is too large to copy against that.
    let file = unsafe { CodeFile::open(path) }?;
    let listing = Listing { file, gpu: target.map(Target::parse) };
    page.stream();
    if json { json::print(&listing, page) } else { text::print(&listing, page) }
}
