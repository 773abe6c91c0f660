//! What the libraries export, and what programs take from them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::install::SONAME;
use crate::shell::Run;

const PREFIX: &str = "hsadrv_";

/// Fails unless the library exports just the header's functions, and `tests` calls them all.
/// Returns how many there are.
pub fn check_exports(library: &Path, header: &Path, tests: &Path) -> Result<usize> {
    let exported = dynamic_symbols(library, "--defined-only")?;
    let declared = declared_functions(&fs::read_to_string(header)?);
    let differences = Vec::from_iter(exported.symmetric_difference(&declared));
    ensure!(differences.is_empty(), "the exports and the header differ in {differences:?}");
    let called = dynamic_symbols(tests, "--undefined-only")?;
    let untested = Vec::from_iter(exported.difference(&called));
    ensure!(untested.is_empty(), "the C tests never call {untested:?}");
    Ok(exported.len())
}

/// Whether the program asks for the shared library, by its soname.
pub fn needs_shared_library(program: &Path) -> Result<bool> {
    let section = Command::new("readelf").arg("--dynamic").arg(program).text()?;
    Ok(section.contains(&format!("[{SONAME}]")))
}

fn dynamic_symbols(file: &Path, filter: &str) -> Result<BTreeSet<String>> {
    let listing = Command::new("nm").args(["--dynamic", filter]).arg(file).text()?;
    Ok(listing.lines().filter_map(|line| line.split(' ').next_back()).map(Into::into).collect())
}

/// The names with our prefix that a parenthesis follows, but for the inline functions.
fn declared_functions(header: &str) -> BTreeSet<String> {
    let is_in_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
    (header.lines())
        .filter(|line| !line.trim_start().starts_with("//") && !line.starts_with("static inline"))
        .filter_map(|line| line.split_once('(')?.0.rsplit(|it| !is_in_name(it)).next())
        .filter(|name| name.starts_with(PREFIX))
        .map(Into::into)
        .collect()
}
