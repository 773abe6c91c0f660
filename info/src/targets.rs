//! What `rocm_agent_enumerator` prints: a target for each GPU.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use anyhow::{Context, Result};
use hsa::{Target, diagnosis};

use crate::report::{Failure, Report};
use crate::source::Depth;
use crate::{page, paste, program, source};

/// The processors, from the first of the script's four sources that has any.
pub fn processors() -> Result<Vec<String>> {
    let sources: [fn() -> Result<Vec<String>>; 4] =
        [from_list_file, from_driver, from_pci_bus, || from_runtime(false)];
    for source in sources {
        let targets = source()?;
        if !targets.is_empty() {
            return Ok(targets);
        }
    }
    Ok(Vec::new())
}

/// With `full_names`, the id of every ISA, with its features. Otherwise each GPU's processor.
pub fn of_report(report: &Report, full_names: bool) -> Vec<String> {
    let gpus = report.gpus().filter(|gpu| gpu.target.is_some());
    let names = gpus.flat_map(|gpu| match gpu.isas.as_slice() {
        _ if !full_names => vec![gpu.processor()],
        [] | [_] => Vec::from_iter(gpu.target.clone()),
        isas => isas
            .iter()
            .flat_map(|isa| &isa.name)
            .map(|name| Target::parse(name).to_string())
            .collect(),
    });
    names.collect()
}

/// A machine without the driver has no GPU, which is no failure: build systems ask everywhere.
pub fn from_runtime(full_names: bool) -> Result<Vec<String>> {
    let end = Instant::now() + Duration::from_secs(60);
    let mut report = source::runtime(Depth::Attributes, &[])?;
    if is_crowded(&report) {
        page::remark("the runtime is out of resources; trying again for a minute");
    }
    while is_crowded(&report) && Instant::now() < end {
        thread::sleep(Duration::from_millis(200));
        report = source::runtime(Depth::Attributes, &[])?;
    }
    if report.gpus().next().is_some() {
        report.require_start()?;
    }
    Ok(of_report(&report, full_names))
}

/// The driver serves a limited number of processes, and a parallel build may ask in more.
fn is_crowded(report: &Report) -> bool {
    report.failure.as_ref().is_some_and(|Failure { finding, .. }| match &*finding.code {
        "init" => finding.evidence.contains("OUT_OF_RESOURCES"),
        "device" => {
            finding.evidence.contains(&io::Error::from_raw_os_error(libc::ENOMEM).to_string())
        }
        _ => false,
    })
}

fn from_list_file() -> Result<Vec<String>> {
    let beside_program = || Some(program::path()?.with_file_name("target.lst"));
    let path = env::var_os("ROCM_TARGET_LST").map(PathBuf::from).or_else(beside_program);
    let Some(path) = path.filter(|path| path.is_file()) else { return Ok(Vec::new()) };
    let cannot_read = || format!("cannot read {}", path.display());
    let bytes = fs::read(&path).with_context(cannot_read)?;
    let text = paste::decode::text(&bytes).with_context(cannot_read)?;
    Ok(text.split(['\n', '\r']).filter_map(leading_processor).map(String::from).collect())
}

/// Such as `gfx90a` or `gfx9-4-generic`. Any other start comments a line out.
fn leading_processor(line: &str) -> Option<&str> {
    fn after_digits(text: &str) -> Option<&str> {
        Some(text.trim_start_matches(|c: char| c.is_ascii_hexdigit()))
            .filter(|rest| rest.len() < text.len())
    }
    let rest = after_digits(line.strip_prefix("gfx")?)?;
    let rest = rest.strip_prefix('-').and_then(after_digits).unwrap_or(rest);
    let rest = rest.strip_prefix("-generic").or(rest.strip_prefix("-strict")).unwrap_or(rest);
    Some(&line[..line.len() - rest.len()])
}

fn from_driver() -> Result<Vec<String>> {
    let mut gpus = hsa::list_gpus().unwrap_or_default();
    // The script sorts the nodes' names as text, so 10 comes before 2.
    gpus.sort_by_cached_key(|gpu| gpu.number().to_string());
    let targets = gpus.iter().filter_map(|gpu| Some(gpu.target()?.to_string()));
    // With no GPU, a malformed override is no error.
    targets.map(|target| Ok(diagnosis::overriding_processor()?.unwrap_or(target))).collect()
}

fn from_pci_bus() -> Result<Vec<String>> {
    Ok(diagnosis::pci_gpus()
        .iter()
        .filter_map(|gpu| Some(Target::of_chip(gpu.chip_id)?.to_string()))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_file_has_a_processor_at_the_start_of_a_line() {
        for (line, processor) in [
            ("gfx90a:xnack-", Some("gfx90a")),
            ("gfx9-4-generic # MI300", Some("gfx9-4-generic")),
            ("gfx11-generic", Some("gfx11-generic")),
            ("gfx1250-strict", Some("gfx1250-strict")),
            ("#gfx906", None),
            (" gfx906", None),
            ("gfx", None),
        ] {
            assert_eq!(leading_processor(line), processor, "{line}");
        }
    }
}
