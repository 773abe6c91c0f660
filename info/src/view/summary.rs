//! The machine on one screen.

use super::cell;
use crate::page::Page;
use crate::report::{Agent, Driver, DriverGpu, Kind, Report, total_memory};
use crate::words::{setting, size};
use crate::{findings, words};

const COLUMNS: [&str; 9] =
    ["GPU", "NODE", "PCI", "UUID", "TARGET", "TYPE", "MEMORY", "FREE", "/dev/dri"];

pub fn print(report: &Report, page: &mut Page) {
    if !report.agents.is_empty() {
        let rows = report.agents.iter().map(|agent| row(report, agent));
        page.table(&Vec::from_iter([COLUMNS.map(String::from).into()].into_iter().chain(rows)));
        page.line("");
    }
    let products = words::group_by(report.agents.iter().map(|agent| (product(agent), agent)));
    let products =
        products.into_iter().map(|(product, agents)| (words::agents(agents), Some(product)));
    let facts = [
        ("Host", report.host_name.clone()),
        ("Driver", driver(report)),
        ("ROCm", words::release(report)),
        ("Runtime", words::library(report)),
        ("Variables", variables(report)),
    ];
    let notes = (overrides(report).map(|text| ("Override", text)))
        .chain(memory(report).map(|text| ("Memory", text)))
        .chain(unlisted(&report.whole()))
        .map(|(label, text)| (label.into(), Some(text)));
    let legend = products.chain(notes).chain(facts.map(|(label, text)| (label.into(), text)));
    page.table(&Vec::from_iter(legend.filter_map(|(label, text)| Some(vec![label + ":", text?]))));
}

fn row(report: &Report, agent: &Agent) -> Vec<String> {
    let kind = agent.kind.map(|kind| match (kind, agent.apu) {
        (Kind::Gpu, Some(true)) => "APU".into(),
        (Kind::Gpu, Some(false)) => "discrete".into(),
        _ => format!("{kind:?}").to_uppercase(),
    });
    let shared = if agent.shares_host_memory == Some(true) { "*" } else { "" };
    let target = report.disguised_processor(agent).unwrap_or_else(|| agent.processor());
    vec![
        cell(agent.gpu_index),
        cell(agent.node),
        cell(agent.pci_address.as_ref()),
        cell(agent.real_uuid()),
        cell((!agent.is(Kind::Cpu)).then_some(target)),
        cell(kind),
        cell(agent.memory_bytes.map(|bytes| size(bytes) + shared)),
        cell(agent.free_memory_bytes.map(size)),
        cell(agent.render_node.as_ref().map(|file| file.trim_start_matches("/dev/dri/"))),
    ]
}

fn product(agent: &Agent) -> String {
    let units = if agent.is(Kind::Cpu) { "threads" } else { "compute units" };
    let size =
        agent.compute_units.filter(|&count| count != 0).map(|count| format!("{count} {units}"));
    [Some(agent.title()), agent.target.clone(), size]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}

fn memory(report: &Report) -> Option<String> {
    let own = report.agents.iter().filter(|agent| agent.shares_host_memory != Some(true));
    let total = Some(total_memory(own)).filter(|&total| total != 0)?;
    let is_shared = report.agents.iter().any(|agent| agent.shares_host_memory == Some(true));
    let note = if is_shared { "; * is part of the CPUs' memory, and is counted once" } else { "" };
    Some(format!("{} in all{note}", size(total)))
}

fn overrides(report: &Report) -> impl Iterator<Item = String> {
    let pairs = report
        .gpus()
        .filter_map(|gpu| Some(((report.disguised_processor(gpu)?, gpu.processor()), gpu)));
    words::group_by(pairs).into_iter().map(|((truth, claim), gpus)| {
        format!("{} is {truth}, and passes for {claim}", words::agents(gpus))
    })
}

/// The driver's GPUs that have no row, gathered by the reason.
fn unlisted(report: &Report) -> Vec<(&'static str, String)> {
    const BY_CONTAINER: (&str, &str) = ("Hidden", "a container or a cgroup hides");
    let nodes = report.unreadable_nodes.iter().map(|node| {
        let reason = if node.hidden { BY_CONTAINER } else { ("Damaged", "sysfs cannot give") };
        (reason, format!("the driver's node {}", node.kfd_node))
    });
    let is_listed =
        |gpu: &DriverGpu| report.gpus().any(|agent| agent.kfd_node == Some(gpu.kfd_node));
    let gpus = report.machine.iter().flat_map(|machine| {
        let chosen = findings::selection(machine).chosen;
        machine.driver_gpus.iter().filter_map(move |gpu| {
            let reason = match () {
                _ if gpu.hidden_by.is_some() => BY_CONTAINER,
                _ if is_listed(gpu) || report.cut_off => return None,
                _ if chosen.contains(&gpu) => ("Unknown", "the runtime passes over"),
                _ => ("Hidden", "ROCR_VISIBLE_DEVICES leaves out"),
            };
            Some((reason, words::driver_gpu(gpu)))
        })
    });
    let line = |((label, reason), names): ((&'static str, &str), Vec<String>)| {
        let more =
            if names.len() > 2 { format!(", and {} more", names.len() - 2) } else { String::new() };
        (label, format!("{reason} {}{more}", names[..names.len().min(2)].join(", ")))
    };
    words::group_by(nodes.chain(gpus)).into_iter().map(line).collect()
}

fn driver(report: &Report) -> Option<String> {
    let state = match report.driver? {
        Driver::Loaded => report
            .driver_version
            .as_ref()
            .map_or("amdgpu".into(), |version| format!("amdgpu {version}")),
        Driver::BuiltIn => "amdgpu, built in".into(),
        Driver::NotLive => "amdgpu, not live".into(),
        Driver::Absent => "amdgpu is not in /sys/module".into(),
        Driver::Wsl => "WSL2".into(),
    };
    let kernel = report.machine.as_ref().and_then(|machine| machine.kernel.as_ref());
    Some(state + &kernel.map(|kernel| format!(", Linux {kernel}")).unwrap_or_default())
}

fn variables(report: &Report) -> Option<String> {
    let variables = &report.machine.as_ref()?.variables;
    let settings: Vec<String> =
        variables.iter().map(|(name, value)| setting(name, value)).collect();
    Some(if settings.is_empty() { "none".into() } else { settings.join(" ") })
}
