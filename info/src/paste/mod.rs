//! Somebody else's report, as people paste it: rocminfo's text or our JSON, amid anything.

mod clean;
mod decode;
mod json;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::page::remark;
use crate::report::Report;
use crate::rocminfo;

const MOST_BYTES: u64 = 64 << 20;
/// These keep a report's memory in proportion. 64 GPUs take 8,000 lines.
pub const MOST_AGENTS: usize = 1024;
pub const MOST_LINES: usize = 500_000;

pub struct Reading {
    pub report: Report,
    /// How many reports the text holds.
    pub reports: usize,
    /// What ended the reading before the end of the input, and where.
    pub damage: Option<String>,
}

/// Reads a file, or standard input for `-`, and warns of what it lacks.
pub fn load(path: &Path) -> Result<Report> {
    let name = name(path);
    let Reading { report, reports, damage } = bytes(path)
        .and_then(|bytes| read(&bytes))
        .with_context(|| format!("cannot read {name}"))?;
    if reports > 1 {
        remark(format_args!("warning: {name} holds {reports} reports; this is the fullest"));
    }
    if report.cut_off {
        let cause = damage.map(|damage| format!(" ({damage})")).unwrap_or_default();
        remark(format_args!(
            "warning: the report in {name} is cut off{cause}; this is what is there"
        ));
    }
    Ok(report)
}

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
    /// Every report has one of these. To look for them is much quicker than to read each line.
    const SIGNS: [&str; 6] =
        ["schema_version", "Name:", "Version:", "ROCk", "/dev/kfd", "HSA_STATUS"];
    ensure!(!bytes.trim_ascii().is_empty(), "it is empty");
    let text = decode::text(bytes)?;
    if SIGNS.iter().any(|sign| text.contains(sign)) {
        let ends_whole = text.ends_with(['\n', '\r']);
        let text = clean::lines(&text);
        let text_reading = || rocminfo::read(text.lines(), ends_whole);
        let reading = match json::read(&text) {
            Ok(None) => text_reading()?,
            // Other programs' JSON has a schema_version too.
            Err(error) => Some(text_reading()?.ok_or(error)?),
            Ok(reading) => reading,
        };
        if let Some(reading) = reading {
            return Ok(reading);
        }
    }
    bail!("it holds no report: neither rocminfo's text nor hsa-info's JSON")
}
