//! A machine from somebody's report: rocminfo's text or hsa-info's JSON, read by hsa-info's reader.

mod facts;
mod gaps;
mod host;
mod model;
mod wiring;

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use hsa_info::report::{Agent, Kind, Report};
use hsa_info::seam::{self, Reading, harmless};
use hsa_sim_machine::{Machine, NAMES};

use self::facts::Guesses;

/// The kernel driver's limit.
const MOST_GPUS: usize = 64;
/// Every pair of nodes has a file in the topology.
const MOST_CPU_NODES: usize = 64;

/// The help for `--machine`.
pub fn help() -> String {
    format!("The machine to simulate: {}, or a file with {FORMATS}", NAMES.join(", "))
}

const FORMATS: &str = "rocminfo's text or hsa-info's JSON";

/// The built-in machine of this name, or else the one in this file. Where that falls short of the
/// reported one, standard error says so.
pub fn choose(name: &Path) -> Result<Machine> {
    if let Some(machine) = name.to_str().and_then(Machine::named) {
        return Ok(machine);
    }
    // A stranger wrote the file, and perhaps named it.
    let (machine, notes) =
        read(name).map_err(|error| anyhow!("{}", harmless(&format!("{error:#}"))))?;
    for note in notes {
        let _ = writeln!(io::stderr(), "hsa-sim: {}", harmless(&note));
    }
    Ok(machine)
}

fn read(path: &Path) -> Result<(Machine, Vec<String>)> {
    ensure!(
        path == "-" || path.try_exists().unwrap_or(true),
        "{path:?} is neither a file nor a built-in machine: {}",
        NAMES.join(", ")
    );
    let (name, Reading { report, warnings }) = (seam::name(path), seam::read_file(path)?);
    let mut guesses = Guesses::default();
    // A warning may be the reason, as when the damage in a report comes before its agents.
    let machine = build(&report, &mut guesses).with_context(|| match warnings.is_empty() {
        true => format!("cannot simulate {name}"),
        false => format!("cannot simulate {name} (it {})", warnings.join(", and it ")),
    })?;
    let warnings = warnings.iter().map(|warning| format!("{name} {warning}"));
    let notes = warnings.chain(gaps::list(&report, &machine)).chain(guesses.list()).collect();
    Ok((machine, notes))
}

fn build(report: &Report, guesses: &mut Guesses) -> Result<Machine> {
    let (cpus, gpus) = (Vec::from_iter(cpus(report)), Vec::from_iter(report.gpus()));
    if cpus.is_empty() && gpus.is_empty() {
        report.require_start().context("it lists no agent, because the runtime did not start")?;
        return Err(anyhow!("it lists no CPU and no GPU"));
    }
    for (count, most, what) in
        [(cpus.len(), MOST_CPU_NODES, "CPU nodes"), (gpus.len(), MOST_GPUS, "GPUs")]
    {
        ensure!(count <= most, "it lists {count} {what}, and the limit is {most}");
    }
    let mut machine = host::build(report, &cpus, guesses)?;
    let mut models = Vec::new();
    for gpu in &gpus {
        let model = model::build(report, guesses.about(gpu), &machine, &models);
        models.push(model.with_context(|| seam::agents([*gpu]))?);
    }
    wiring::install(&mut machine, &cpus, gpus.into_iter().zip(models).collect(), guesses)?;
    Ok(machine)
}

/// An excerpt may have no more of a CPU than its name. CPUs come first in every report.
fn cpus(report: &Report) -> impl Iterator<Item = &Agent> {
    let first_gpu = report.gpus().next().map_or(u64::MAX, |gpu| gpu.number);
    let is_cpu = move |agent: &&Agent| match agent.kind {
        Some(kind) => kind == Kind::Cpu,
        None => agent.number < first_gpu,
    };
    report.agents.iter().filter(is_cpu)
}
