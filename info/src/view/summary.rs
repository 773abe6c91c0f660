//! The machine on one screen.

use super::cell;
use crate::page::Page;
use crate::report::{Agent, Driver, Grain, Kind, Report, total_memory};
use crate::words;
use crate::words::{setting, size};

const COLUMNS: [&str; 9] =
    ["GPU", "NODE", "PCI", "UUID", "TARGET", "TYPE", "MEMORY", "FREE", "GRAINS"];

pub fn print(report: &Report, page: &mut Page) {
    if !report.agents.is_empty() {
        let rows = report.agents.iter().map(row);
        page.table(&Vec::from_iter([COLUMNS.map(String::from).into()].into_iter().chain(rows)));
        page.line("");
    }
    let products = words::group_by(report.agents.iter().map(|agent| (product(agent), agent)));
    let products =
        products.into_iter().map(|(product, agents)| (words::agents(agents), Some(product)));
    let facts = [
        ("Memory", memory(report)),
        ("Hidden", unreadable(report)),
        ("Host", report.host_name.clone()),
        ("Driver", driver(report)),
        ("Runtime", words::runtime(report)),
        ("Variables", variables(report)),
    ];
    let legend = products.chain(facts.map(|(label, text)| (label.into(), text)));
    page.table(&Vec::from_iter(legend.filter_map(|(label, text)| Some(vec![label + ":", text?]))));
}

fn row(agent: &Agent) -> Vec<String> {
    let kind = agent.kind.map(|kind| match (kind, agent.apu) {
        (Kind::Gpu, Some(true)) => "APU".into(),
        (Kind::Gpu, Some(false)) => "discrete".into(),
        _ => format!("{kind:?}").to_uppercase(),
    });
    let shared = if agent.shares_host_memory == Some(true) { "*" } else { "" };
    let has = |grain: &Grain| agent.pools.iter().any(|pool| pool.grain == Some(*grain));
    let grains: Vec<&str> = Grain::ALL.into_iter().filter(has).map(Grain::word).collect();
    vec![
        cell(agent.gpu_index),
        cell(agent.node),
        cell(agent.pci_address.as_ref()),
        cell(agent.real_uuid()),
        cell((!agent.is(Kind::Cpu)).then(|| agent.processor())),
        cell(kind),
        cell(agent.memory_bytes.map(|bytes| size(bytes) + shared)),
        cell(agent.free_memory_bytes.map(size)),
        cell((!grains.is_empty()).then(|| grains.join(","))),
    ]
}

fn product(agent: &Agent) -> String {
    let units = if agent.is(Kind::Cpu) { "threads" } else { "CUs" };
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

fn unreadable(report: &Report) -> Option<String> {
    let error = &report.unreadable_nodes.first()?.error;
    let nodes = words::ranges(report.unreadable_nodes.iter().map(|node| node.kfd_node));
    Some(format!("the driver's node {nodes}: {error}"))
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
