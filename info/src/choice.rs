//! `--gpu`: which of a report's GPUs are shown.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail, ensure};
use hsa::{GpuChoice, PciAddress, Runtime};

use crate::report::{Agent, Kind, Report};
use crate::words;

/// Starts the error for a choice that cannot be made.
pub const REFUSAL: &str = "cannot choose a GPU";

/// Keeps the GPUs that the library chooses. `report` has the agents of `runtime`.
pub fn by_runtime(report: Report, runtime: &Runtime, choices: &[GpuChoice]) -> Result<Report> {
    keep(report, choices, |_, choice| {
        let gpus = match choice {
            GpuChoice::Best | GpuChoice::Nearest => vec![runtime.gpu(choice)?],
            _ => runtime.gpus_matching(choice)?,
        };
        let agents = (1..).zip(runtime.agents()?);
        Ok(agents
            .filter(|(_, it)| gpus.iter().any(|gpu| gpu.agent() == it))
            .map(|it| it.0)
            .collect())
    })
}

/// Keeps the GPUs that the library would choose on the machine of `report`.
pub fn by_record(report: Report, choices: &[GpuChoice]) -> Result<Report> {
    keep(report, choices, |report, choice| {
        let gpus = match choice {
            GpuChoice::Nearest => bail!("nearest needs this machine's runtime"),
            GpuChoice::Best => {
                let rank = |gpu: &&Agent| (gpu.is_apu(), Reverse(gpu.compute_units));
                Vec::from_iter(report.gpus().min_by_key(rank))
            }
            _ => report.gpus().filter(|gpu| names(choice, gpu)).collect(),
        };
        let listed = report.gpus().count();
        ensure!(
            !gpus.is_empty(),
            "{choice} names none of the report's {}",
            words::count(listed, "GPU")
        );
        Ok(gpus.iter().map(|gpu| gpu.number).collect())
    })
}

fn names(choice: GpuChoice, gpu: &Agent) -> bool {
    match choice {
        GpuChoice::Index(index) => gpu.gpu_index == Some(index as u64),
        GpuChoice::Pci(pattern) => {
            // rocminfo's text has no domain, so there any domain matches.
            let domain = |address: &str| match *Vec::from_iter(address.split(':')) {
                [domain, _, _] => u32::from_str_radix(domain, 16).ok(),
                _ => None,
            };
            let domain =
                gpu.pci_address.as_deref().and_then(domain).or(domain(&pattern.to_string()));
            gpu.pci_bdf.is_some_and(|bdf| {
                pattern.matches(PciAddress::new(domain.unwrap_or(0), bdf as u16))
            })
        }
        _ => gpu.uuid.as_ref().is_some_and(|uuid| uuid.eq_ignore_ascii_case(&choice.to_string())),
    }
}

/// `numbers` gives the numbers of the agents that one choice stands for.
fn keep(
    report: Report,
    choices: &[GpuChoice],
    numbers: impl Fn(&Report, GpuChoice) -> Result<Vec<u64>>,
) -> Result<Report> {
    // A runtime that did not start has no GPU to choose, and the report says why.
    if choices.is_empty() || report.failure.is_some() {
        return Ok(report);
    }
    let mut report = report.whole();
    let chosen: Result<Vec<_>> = choices.iter().map(|&choice| numbers(&report, choice)).collect();
    let chosen = chosen.context(REFUSAL)?.concat();
    let is_other = |agent: &mut Agent| agent.is(Kind::Gpu) && !chosen.contains(&agent.number);
    report.other_gpus = report.agents.extract_if(.., is_other).collect();
    Ok(report)
}
