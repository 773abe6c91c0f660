//! Each agent's place in the machine: the runtime's word on access, and the driver's on the way.

use hsa::{Grain, Pool, Result};

use super::word;
use crate::report::{Agent, Kind, Link, Report};

/// Completes the `report` of `agents` from them and from the `driver`'s report.
pub fn add(report: &mut Report, agents: &[hsa::Agent], driver: Report) -> Result<()> {
    let mut driver_cpus = driver.cpus();
    // Node numbers shift when a GPU is hidden, and partitions share a UUID.
    let twins = Vec::from_iter(report.agents.iter().map(|agent| match agent.kind {
        Some(Kind::Cpu) => driver_cpus.next(),
        Some(Kind::Gpu) => driver.gpus().find(|twin| twin.pci_address == agent.pci_address),
        _ => None,
    }));
    let memories = agents.iter().map(main_pool).collect::<Result<Vec<_>>>()?;
    for ((record, agent), twin) in report.agents.iter_mut().zip(agents).zip(&twins) {
        if let Some(twin) = twin {
            *record = Agent {
                kfd_node: twin.kfd_node,
                hive_id: twin.hive_id.clone(),
                render_node: twin.render_node.clone(),
                cpu_list: twin.cpu_list.clone(),
                // The runtime knows of APUs whose chips the driver's node does not give away.
                shares_host_memory: twin.shares_host_memory.filter(|_| twin.is_apu()),
                bar_bytes: twin.bar_bytes,
                pcie: twin.pcie.clone(),
                uncorrected_errors: twin.uncorrected_errors,
                ..std::mem::take(record)
            };
        }
        let others = (1..).zip(memories.iter().zip(&twins)).filter(|(to, _)| *to != record.number);
        record.links = Vec::from_iter(others.map(|(to, (memory, other))| {
            let way = twin.zip(*other).and_then(|(twin, other)| twin.link_to(other));
            let way = Link { to, ..way.cloned().unwrap_or_default() };
            memory.iter().fold(way, |way, memory| with_access(way, agent, memory))
        }));
        let nearest = agent.nearest_cpu().ok().flatten();
        record.nearest_cpu =
            (1..).zip(agents).find(|(_, cpu)| Some(*cpu) == nearest.as_ref()).map(|(at, _)| at);
    }
    report.unreadable_nodes = driver.unreadable_nodes.clone();
    Ok(())
}

/// The pool that stands for an agent's memory. Its fine-grained ones may be harder to reach.
fn main_pool(agent: &hsa::Agent) -> Result<Option<Pool>> {
    let global = Pool::all(agent)?.into_iter().filter(|pool| pool.grain().is_some());
    Ok(global.min_by_key(|pool| pool.grain() != Some(Grain::Coarse)))
}

fn with_access(way: Link, agent: &hsa::Agent, memory: &Pool) -> Link {
    let hops = memory.links(agent).unwrap_or_default();
    let first = hops.first();
    Link {
        access: memory.access(agent).ok().map(word),
        atomics: first.map(|hop| hop.atomics_64),
        coherent: first.map(|hop| hop.coherent),
        kind: way.kind.or(first.map(|hop| word(hop.kind))),
        hops: way.hops.or(first.map(|_| hops.len() as u64)),
        distance: way.distance.or(first.map(|hop| hop.distance.into())),
        ..way
    }
}
