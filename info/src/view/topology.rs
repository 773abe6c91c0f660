//! How the agents are joined, and which CPUs are nearest to each GPU.

use super::cell;
use crate::page::Page;
use crate::report::{Agent, Kind, Link, Report, Source};
use crate::words;

/// What cells may hold, besides PCIe.
const LEGEND: [(&str, &str); 5] = [
    ("XGMI", "Infinity Fabric, AMD's own link"),
    ("HT", "The link between AMD's CPU nodes, once HyperTransport"),
    ("QPI", "The link between Intel's CPU nodes"),
    ("*", "The row needs no grant"),
    ("never", "The row cannot use the column's memory"),
];

pub fn print(report: &Report, page: &mut Page) {
    let agents = &report.agents;
    if agents.is_empty() {
        return;
    }
    let name = |agent: &Agent| words::agents([agent]);
    let row = |from: &Agent| {
        let way = |to: &Agent| {
            if from.number == to.number { "self".into() } else { cell(from.link_to(to).map(link)) }
        };
        Vec::from_iter([name(from)].into_iter().chain(agents.iter().map(way)))
    };
    let heading = Vec::from_iter(["FROM \\ TO".into()].into_iter().chain(agents.iter().map(name)));
    let first_gpu = agents.iter().position(|agent| agent.is(Kind::Gpu)).map(|place| place + 1);
    let rows = Vec::from_iter([heading].into_iter().chain(agents.iter().map(row)));
    page.matrix(&rows, first_gpu.as_slice());
    page.line("");
    page.own_text(match report.source {
        Source::Runtime => {
            "Each cell has the link and its hops. The row may use the column's memory once a program\n\
             grants it that.\n"
        }
        Source::Sysfs => "Each cell has the link and its hops. Only the runtime knows the access.\n",
        Source::Rocminfo => "rocminfo's text has no links. Ask for the output of `hsa-info --json`.\n",
    });
    let cells = rows[1..].iter().flat_map(|row| &row[1..]);
    let used = LEGEND.iter().filter(|(word, _)| cells.clone().any(|cell| cell.contains(word)));
    page.table(&Vec::from_iter(
        used.map(|(word, meaning)| vec![format!("  {word}"), meaning.to_string()]),
    ));

    let nearest = |gpu: &Agent| {
        let cpu = gpu.nearest_cpu.and_then(|number| report.agent(number));
        vec![
            name(gpu),
            cell(gpu.pci_address.as_ref()),
            cell(cpu.map(name)),
            cell(gpu.cpu_list.as_ref()),
        ]
    };
    let heading = ["GPU", "PCI", "NEAREST", "CPUS (taskset -c)"].map(String::from).into();
    page.line("");
    page.table(&Vec::from_iter([heading].into_iter().chain(report.gpus().map(nearest))));
}

fn link(link: &Link) -> String {
    let kind = link.kind.as_deref().map(|kind| match kind {
        "pcie" => "PCIe".into(),
        "hypertransport" => "HT".into(),
        other => other.to_uppercase(),
    });
    let hops = link.hops.map(|hops| format!(" {hops}")).unwrap_or_default();
    match link.access.as_deref() {
        Some("never") => "never".into(),
        Some("by_default") => cell(kind) + &hops + "*",
        _ => cell(kind) + &hops,
    }
}
