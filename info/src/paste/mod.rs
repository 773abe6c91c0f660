//! Somebody else's report, as people paste it: rocminfo's text or our JSON, amid anything.

mod choice;
mod clean;
pub mod decode;
mod json;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub use self::choice::{Candidate, Choice};
use crate::page::remark;
use crate::report::Report;
use crate::rocminfo;

const MOST_BYTES: u64 = 64 << 20;
/// These keep a report's memory in proportion. 64 GPUs take 8,000 lines.
pub const MOST_AGENTS: usize = 1024;
pub const MOST_LINES: usize = 500_000;

/// What a paste holds.
#[derive(Debug)]
pub struct Reading {
    /// Its report, or the fullest of several.
    pub report: Report,
    /// What the report leaves out. Each follows the input's name.
    pub warnings: Vec<String>,
}

/// Reads a file, or standard input for `-`.
pub fn read_file(path: &Path) -> Result<Reading> {
    bytes(path)
        .and_then(|bytes| read(&bytes))
        .with_context(|| format!("cannot read {}", name(path)))
}

/// The same, and warns of what it lacks.
pub fn load(path: &Path) -> Result<Report> {
    let (name, Reading { report, warnings }) = (name(path), read_file(path)?);
    warnings.iter().for_each(|warning| remark(format_args!("warning: {name} {warning}")));
    Ok(report)
}

/// What messages call the input.
pub fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

fn bytes(path: &Path) -> Result<Vec<u8>> {
    let check = |size: u64| {
        ensure!(size <= MOST_BYTES, "it is larger than the limit of {} MiB", MOST_BYTES >> 20);
        Ok(())
    };
    let input: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        check(file.metadata()?.len())?;
        Box::new(file)
    };
    let mut bytes = Vec::new();
    check(input.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64)?;
    Ok(bytes)
}

pub fn read(bytes: &[u8]) -> Result<Reading> {
    ensure!(!bytes.trim_ascii().is_empty(), "it is empty");
    let text = decode::text(bytes)?;
    let mut choice = Choice::default();
    let mut refusal = None;
    if may_hold_report(&text) {
        let ends_whole = text.ends_with(['\n', '\r']);
        let text = clean::lines(&text);
        refusal = json::read(&text, &mut choice).err();
        rocminfo::read(&text, ends_whole, &mut choice)?;
    }
    let mut warnings = Vec::new();
    match refusal {
        Some(error) if choice.reports == 0 => return Err(error),
        Some(error) => warnings.push(format!("has a part that cannot be read: {error:#}")),
        None => {}
    }
    let Some(Candidate { report, line, damage, .. }) = choice.fullest else {
        bail!("it holds no report: neither rocminfo's text nor hsa-info's JSON");
    };
    if choice.reports > 1 {
        let count = choice.reports;
        warnings.push(format!("holds {count} reports; this is the fullest, from line {line}"));
    }
    if report.cut_off {
        let cause = damage.map(|damage| format!(" ({damage})")).unwrap_or_default();
        warnings.push(format!("has a report that is cut off{cause}; this is what is there"));
    }
    Ok(Reading { report, warnings })
}

/// To look for a few words is much quicker than to read each line. The spaces may be of any kind.
fn may_hold_report(text: &str) -> bool {
    let has = |word: &str| text.contains(word);
    ["schema_version", "gpu_index", "ROCk", "/dev/kfd", "HSA_STATUS"].into_iter().any(has)
        || has("Version:") && has("Runtime")
        || has("Name:") && ["Agent", "Uuid:", "Marketing", "Vendor"].into_iter().any(has)
}
