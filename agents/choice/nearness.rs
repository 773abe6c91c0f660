//! How far a GPU is from some CPUs, by the driver's links.
//!
//! The runtime's nearest CPU would not do: ROCr 5 lacks it, it says nothing of the next nearest,
//! and a CPU agent does not tell which CPUs it has.

use crate::agents::{Node, NodeLink, Topology};
use crate::hsa::PciAddress;

/// The distance when the driver lists no route. The driver's weights are under 256 a hop.
const UNKNOWN: u64 = 1 << 20;

/// The host's NUMA nodes, and how many of the chosen CPUs each has.
pub(super) struct Nearness<'a> {
    topology: &'a Topology,
    hosts: Vec<Host>,
}

struct Host {
    number: u32,
    chosen_cpus: u64,
    links: Vec<NodeLink>,
}

impl<'a> Nearness<'a> {
    pub(super) fn to(cpus: &[u32], topology: &'a Topology) -> Self {
        let host = |node: &Node| Host {
            number: node.number(),
            chosen_cpus: count_listed(&node.cpu_list().unwrap_or_default(), cpus),
            links: node.links(),
        };
        let hosts = topology.nodes().iter().filter(|node| node.cpu_threads().is_some()).map(host);
        Self { topology, hosts: hosts.collect() }
    }

    /// The sum of the distances from the GPU at `address` to each of the CPUs.
    ///
    /// The driver's node is found by the address, because ROCr renumbers nodes when one is hidden.
    pub(super) fn distance(&self, address: Option<PciAddress>) -> u64 {
        let gpu = self.topology.gpus().find(|gpu| gpu.pci_address() == address);
        let links = gpu.map(Node::links).unwrap_or_default();
        let distance_to = |goal: &Host| {
            // Older kernels list only a GPU's link to its own NUMA node.
            let through =
                |via: &Host| Some(weight(&links, via.number)? + weight(&via.links, goal.number)?);
            let is_same_node = gpu.is_some_and(|gpu| gpu.number() == goal.number);
            (is_same_node.then_some(0))
                .or_else(|| weight(&links, goal.number))
                .or_else(|| self.hosts.iter().filter_map(through).min())
                .unwrap_or(UNKNOWN)
        };
        self.hosts.iter().map(|host| host.chosen_cpus * distance_to(host)).sum()
    }
}

fn weight(links: &[NodeLink], to: u32) -> Option<u64> {
    links.iter().find(|link| link.to == to).map(|link| link.distance.into())
}

/// How many of `cpus` are in a list such as `0-23,96`.
fn count_listed(list: &str, cpus: &[u32]) -> u64 {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    let ranges = Vec::from_iter(list.split(',').filter_map(range));
    cpus.iter().filter(|&cpu| ranges.iter().any(|range| range.contains(cpu))).count() as u64
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Two sockets of two NUMA nodes, with a GPU on the first node and one on the last. Like an
    /// older kernel, it lists no indirect link. The GPUs have only a domain, as in Hyper-V.
    fn two_sockets() -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        let write = |path: String, text: String| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        let link = |from: u32, to: u32, weight: u32| {
            let text = format!("node_to {to}\nweight {weight}");
            write(format!("nodes/{from}/io_links/{to}/properties"), text);
        };
        for (node, cpus) in (0..).zip(["0-1,8", "2-3,9", "4-5,10", "6-7,11"]) {
            write(format!("nodes/{node}/properties"), "cpu_cores_count 3".into());
            write(format!("devices/system/node/node{node}/cpulist"), cpus.into());
            for to in (0..4).filter(|&to| to != node) {
                link(node, to, if node / 2 == to / 2 { 12 } else { 32 });
            }
        }
        for (node, domain, host) in [(4, 1, 0), (5, 2, 3)] {
            let text = format!("simd_count 4\nlocation_id 0\ndomain {domain}");
            write(format!("nodes/{node}/properties"), text);
            link(node, host, 20);
        }
        root
    }

    #[test]
    fn each_cpu_counts_with_its_distance() {
        let topology_files = two_sockets();
        let topology = Topology::read_saved(&topology_files).unwrap();
        let distances = |cpus: &[u32]| {
            let nearness = Nearness::to(cpus, &topology);
            [1, 2, 3].map(|domain| nearness.distance(Some(PciAddress::new(domain, 0))))
        };
        assert_eq!(distances(&[8]), [20, 52, UNKNOWN]);
        assert_eq!(distances(&[5]), [52, 32, UNKNOWN]);
        assert_eq!(distances(&[0, 7, 11]), [124, 92, 3 * UNKNOWN]);
        assert_eq!(distances(&[12]), [0; 3]);
    }
}
