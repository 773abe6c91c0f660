//! The ways between nodes. ROCr lets an agent reach another's memory only if one is listed.

use hsa_sim_machine::{Gpu, Machine};

use super::{Properties, gpu_at};

/// The kernel's weights. They add up along an indirect way.
const WITHIN_PACKAGE: u32 = 13;
const OVER_XGMI: u32 = 15;
const OVER_PCIE: u32 = 20;

/// In MB/s, as every bandwidth here.
const PACKAGE_BANDWIDTH: u32 = 819_200;
const SLOWEST_PCIE: u32 = 312;

const ENABLED: u32 = 1;
const NOT_COHERENT: u32 = 2;
const NO_ATOMICS: u32 = 4 | 8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    HyperTransport = 1,
    Pcie = 2,
    QuickPath = 5,
    Xgmi = 11,
}

pub struct Link {
    /// Whether it is one hop long.
    pub is_direct: bool,
    nodes: [usize; 2],
    way: Way,
    flags: u32,
}

struct Way {
    kind: Kind,
    weight: u32,
    /// The least and the most, which the kernel knows only of a GPU's single hop.
    bandwidth: [u32; 2],
}

impl Link {
    /// The link by which node `from` reaches the memory of node `to`, if it can.
    pub fn between(machine: &Machine, from: usize, to: usize) -> Option<Self> {
        let (source, target) = (gpu_at(machine, from), gpu_at(machine, to));
        let socket = |node, gpu: Option<&Gpu>| gpu.map_or(node, |gpu| gpu.cpu);
        let same_socket = socket(from, source) == socket(to, target);
        let detour = if same_socket { 0 } else { between_sockets(machine).weight };
        let indirect = |kind, weight| Way { kind, weight: weight + detour, bandwidth: [0; 2] };
        let (is_direct, way) = match (source, target) {
            _ if from == to => return None,
            (None, None) => (true, between_sockets(machine)),
            (Some(a), Some(b)) if a.hive != 0 && a.hive == b.hive => (true, within_hive(a, b)),
            (_, Some(gpu)) if !gpu.model.large_bar => return None,
            (Some(gpu), Some(_)) if !(machine.pcie_peers && gpu.model.large_bar) => return None,
            (Some(_), Some(_)) => (false, indirect(Kind::Pcie, 2 * OVER_PCIE)),
            (Some(gpu), None) | (None, Some(gpu)) => match to_host(gpu) {
                way if same_socket => (true, way),
                way => (false, indirect(way.kind, way.weight)),
            },
        };
        let mut flags = if source.or(target).is_some() { ENABLED } else { 0 };
        if way.kind == Kind::Pcie && target.is_some() {
            flags |= NOT_COHERENT;
        }
        if way.kind == Kind::Pcie && source.into_iter().chain(target).any(|gpu| !gpu.pcie_atomics) {
            flags |= NO_ATOMICS;
        }
        Some(Self { is_direct, nodes: [from, to], way, flags })
    }

    pub fn properties(&self) -> Properties {
        let Self { nodes: [from, to], way: Way { kind, weight, bandwidth }, flags, .. } = *self;
        properties! {
            type: kind, version_major: 0, version_minor: 0, node_from: from, node_to: to,
            weight: weight, min_latency: 0, max_latency: 0, min_bandwidth: bandwidth[0],
            max_bandwidth: bandwidth[1], recommended_transfer_size: 0, flags: flags,
        }
    }
}

fn between_sockets(machine: &Machine) -> Way {
    let (kind, weight) =
        if machine.has_intel_cpus() { (Kind::QuickPath, 21) } else { (Kind::HyperTransport, 32) };
    Way { kind, weight, bandwidth: [0; 2] }
}

fn within_hive(a: &Gpu, b: &Gpu) -> Way {
    xgmi(a, a.shares_card_with(b))
}

fn to_host(gpu: &Gpu) -> Way {
    if gpu.model.coherent_host_access {
        return xgmi(gpu, gpu.model.is_apu);
    }
    let most = 2000 << gpu.model.pcie_generation();
    Way { kind: Kind::Pcie, weight: OVER_PCIE, bandwidth: [SLOWEST_PCIE, most] }
}

fn xgmi(gpu: &Gpu, is_within_package: bool) -> Way {
    let (weight, bandwidth) = match gpu.model.target_version {
        _ if is_within_package => (WITHIN_PACKAGE, PACKAGE_BANDWIDTH),
        ..90400 => (OVER_XGMI, 50_000),
        _ => (OVER_XGMI, 64_000),
    };
    Way { kind: Kind::Xgmi, weight, bandwidth: [bandwidth; 2] }
}
