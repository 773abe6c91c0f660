//! The kernel driver's topology as a report.

use std::collections::{HashMap, VecDeque};
use std::io::ErrorKind;

use hsa::{Node, NodeLink, Topology};

use super::{card, word};
use crate::report::{Agent, Kind, Link, Report, Source, UnreadableNode};

pub fn report(topology: &Topology) -> Report {
    let links: HashMap<u32, Vec<NodeLink>> =
        topology.nodes().iter().map(|node| (node.number(), node.links())).collect();
    let neighbours = neighbours(&links);
    // The earliest APUs are one node and two agents.
    let halves = topology.nodes().iter().flat_map(|node| {
        let cpu = (node.cpu_threads().is_some() || !node.is_gpu()).then(|| cpu(node));
        cpu.into_iter().chain(node.is_gpu().then(|| gpu(node))).map(move |agent| (node, agent))
    });
    let (nodes, agents): (Vec<&Node>, Vec<Agent>) = halves.unzip();

    let mut report = Report::new(Source::Sysfs);
    for ((number, agent), node) in (1..).zip(agents).zip(&nodes) {
        let hops = hops_from(node.number(), &neighbours);
        let link = |(to, other): (u64, &&Node)| {
            let link = links[&node.number()].iter().find(|link| link.to == other.number())?;
            Some(Link {
                to,
                kind: link.kind.map(word),
                hops: hops.get(&link.to).copied(),
                distance: Some(link.distance.into()),
                bandwidth_mb_per_s: link.bandwidth_mb_per_s.map(u64::from),
                ..Link::default()
            })
        };
        report.agents.push(Agent {
            number,
            node: Some(node.number().into()),
            kfd_node: Some(node.number().into()),
            memory_bytes: node.memory(),
            links: (1..).zip(&nodes).filter_map(link).collect(),
            ..agent
        });
    }
    report.unreadable_nodes =
        Vec::from_iter(topology.unreadable().iter().map(|(node, error)| UnreadableNode {
            kfd_node: (*node).into(),
            error: error.to_string(),
            hidden: error.kind() == ErrorKind::PermissionDenied,
        }));
    report.derive()
}

fn cpu(node: &Node) -> Agent {
    Agent {
        name: "CPU".into(),
        kind: Some(Kind::Cpu),
        compute_units: node.cpu_threads().map(u64::from),
        max_clock_mhz: node.property("max_engine_clk_ccompute"),
        cpu_list: node.cpu_list(),
        ..Agent::default()
    }
}

fn gpu(node: &Node) -> Agent {
    let device = node.device_folder();
    let is_coherent = node.property("capability").map(|bits| bits >> 28 & 1 != 0);
    // An APU, or a GPU with XGMI to the host, moves no data over its PCI device.
    let on_pcie = device.as_deref().filter(|_| !node.is_integrated() && is_coherent != Some(true));
    Agent {
        shares_host_memory: node.shares_host_memory(),
        bar_bytes: on_pcie.and_then(card::bar_bytes),
        pcie: on_pcie.and_then(card::pcie),
        uncorrected_errors: device.as_deref().and_then(card::uncorrected_errors),
        name: node.target().map_or("unknown".into(), |target| target.to_string()),
        kind: Some(Kind::Gpu),
        // The runtime's word for none. An old kernel does not say.
        uuid: node.uuid().or(node.property("unique_id").map(|_| "GPU-XX".into())),
        apu: Some(node.is_integrated()),
        coherent_host_access: is_coherent,
        hive_id: node.property("hive_id").filter(|&id| id != 0).map(|id| format!("{id:016x}")),
        render_node: node.render_node().map(|path| path.display().to_string()),
        pci_address: node.pci_address().map(|address| address.to_string()),
        pci_bdf: node.pci_address().map(|address| address.bdf().into()),
        chip_id: node.chip_id().map(u64::from),
        firmware_version: node.property("fw_version"),
        sdma_firmware_version: node.property("sdma_fw_version"),
        compute_units: node.compute_units().map(u64::from),
        simds_per_compute_unit: node.property("simd_per_cu"),
        compute_dies: node.property("num_xcc"),
        sdma_engines: node.property("num_sdma_engines"),
        xgmi_sdma_engines: node.property("num_sdma_xgmi_engines"),
        max_clock_mhz: node.property("max_engine_clk_fcompute"),
        wavefront_size: node.property("wave_front_size"),
        ..Agent::default()
    }
}

/// The nodes that a direct link joins. A CPU lists none to a GPU with a small BAR.
fn neighbours(links: &HashMap<u32, Vec<NodeLink>>) -> HashMap<u32, Vec<u32>> {
    let mut neighbours: HashMap<u32, Vec<u32>> = HashMap::new();
    for (&from, links) in links {
        for link in links.iter().filter(|link| link.is_direct) {
            neighbours.entry(from).or_default().push(link.to);
            neighbours.entry(link.to).or_default().push(from);
        }
    }
    neighbours
}

/// ROCr calls every way one hop long, so they are counted here.
fn hops_from(start: u32, neighbours: &HashMap<u32, Vec<u32>>) -> HashMap<u32, u64> {
    let mut hops = HashMap::from([(start, 0)]);
    let mut queue = VecDeque::from([(start, 0)]);
    while let Some((node, distance)) = queue.pop_front() {
        for &next in neighbours.get(&node).into_iter().flatten() {
            hops.entry(next).or_insert_with(|| {
                queue.push_back((next, distance + 1));
                distance + 1
            });
        }
    }
    hops
}
