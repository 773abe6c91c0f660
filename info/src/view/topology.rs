//! How the agents are joined, and which CPUs are nearest to each GPU.

use super::cell;
use crate::page::Page;
use crate::report::{Agent, Link, Report, Source};
use crate::words;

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
    page.table(&Vec::from_iter([heading].into_iter().chain(agents.iter().map(row))));
    page.line("");
    page.own_text(match report.source {
        Source::Runtime => {
            "Each cell has the link, its hops, and the row's access to the column's memory:\n\
             always, grant (once it is granted) or never.\n"
        }
        Source::Sysfs => {
            "Each cell has the link and its hops. Only the runtime knows the access.\n"
        }
        Source::Rocminfo => {
            "rocminfo's text has no links. Ask for the output of `hsa-info --json`.\n"
        }
    });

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
    let access = link.access.as_deref().map(|access| match access {
        "by_default" => "always",
        "when_granted" => "grant",
        other => other,
    });
    let parts =
        [Some(cell(kind)), link.hops.map(|hops| hops.to_string()), access.map(String::from)];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}
