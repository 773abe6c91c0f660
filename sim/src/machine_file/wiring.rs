//! Where reported GPUs sit, and what reaches them. hsa-info's JSON tells; rocminfo's text hints.

use anyhow::{Context, Result};
use hsa_info::report::{Agent, Grain};
use hsa_info::seam;
use hsa_sim_machine::{Gpu, Machine, Model};

use super::facts::{Facts, Guesses};

/// Adds the GPUs in the report's order, so that each keeps its index.
pub fn install(
    machine: &mut Machine,
    cpus: &[&Agent],
    gpus: Vec<(&Agent, Model)>,
    guesses: &mut Guesses,
) -> Result<()> {
    let agents = Vec::from_iter(gpus.iter().map(|(agent, _)| *agent));
    for (index, (agent, model)) in gpus.into_iter().enumerate() {
        let mut gpu = Gpu::new(index as u32, model, 0);
        let mut facts = guesses.about(agent);
        gpu.cpu = index * machine.cpus.len() / agents.len();
        address(&mut gpu, &mut facts, &machine.gpus).with_context(|| seam::agents([agent]))?;
        attach_to_host(&mut gpu, &mut facts, cpus);
        gpu.hive = hive(&gpu, &mut facts, &machine.gpus);
        machine.gpus.push(gpu);
    }
    let coherent = machine.gpus.iter().find(|gpu| gpu.model.coherent_host_access);
    machine.hive = coherent.map_or(0, |gpu| gpu.hive);
    find_peer_access(machine, &agents, guesses);
    Ok(())
}

fn address(gpu: &mut Gpu, facts: &mut Facts<'_>, earlier: &[Gpu]) -> Result<()> {
    let (agent, number) = (facts.agent, earlier.len() as u32 + 1);
    // People blank their UUIDs out before they paste.
    let unique_id = agent.uuid.as_deref().and_then(|uuid| match uuid.strip_prefix("GPU-")? {
        "XX" => Some(0),
        digits => u64::from_str_radix(digits, 16).ok(),
    });
    gpu.unique_id = facts.take("UUID", unique_id, u64::from(number) << 56 | u64::from(number));

    gpu.location = facts.figure("PCI address", agent.pci_bdf, 0..=0xffff, number << 8)?;
    // rocminfo leaves the domain out, so GPUs in different ones can seem to share an address.
    let domain = agent.pci_address.as_deref().and_then(|address| {
        let [domain, _, _] = *Vec::from_iter(address.split(':')) else { return None };
        u32::from_str_radix(domain, 16).ok()
    });
    let is_free = |domain: &u32| {
        earlier.iter().all(|other| (other.domain, other.location) != (*domain, gpu.location))
    };
    gpu.domain = match domain.into_iter().chain(0..).find(is_free) {
        Some(free) if free == domain.unwrap_or(0) => free,
        free => facts.take("PCI domain", None, free.unwrap_or_default()),
    };
    Ok(())
}

fn attach_to_host(gpu: &mut Gpu, facts: &mut Facts<'_>, cpus: &[&Agent]) {
    let agent = facts.agent;
    if cpus.len() > 1 {
        let nearest = cpus.iter().position(|cpu| Some(cpu.number) == agent.nearest_cpu);
        gpu.cpu = facts.take("NUMA node", nearest, gpu.cpu);
    }
    if gpu.model.coherent_host_access {
        return;
    }
    let host = cpus.get(gpu.cpu).filter(|_| has_links(agent));
    gpu.model.large_bar = facts.take("a large BAR", host.map(|cpu| reaches(cpu, agent)), true);
    let atomics = host.and_then(|cpu| agent.link_to(cpu)?.atomics);
    gpu.pcie_atomics = facts.take("PCIe atomics", atomics, true);
}

fn hive(gpu: &Gpu, facts: &mut Facts<'_>, earlier: &[Gpu]) -> u64 {
    let (agent, model) = (facts.agent, &gpu.model);
    if has_links(agent) {
        return agent
            .hive_id
            .as_deref()
            .and_then(|id| u64::from_str_radix(id, 16).ok())
            .unwrap_or(0);
    }
    let kin = earlier.iter().filter(|it| it.hive != 0 && it.model.device_id == model.device_id);
    // ROCr offers fine-grained device memory only in a hive. It lists group memory last.
    let has_all_pools = agent.pools.iter().any(|pool| pool.segment.as_deref() == Some("group"));
    let has_fine_pool = agent.pools.iter().any(|pool| pool.grain == Some(Grain::Fine));
    let guess = model.coherent_host_access || kin.clone().next().is_some();
    let in_hive = facts.take("XGMI hive", has_all_pools.then_some(has_fine_pool), guess);
    if !in_hive {
        return 0;
    }
    // A bridge joins four cards of one kind. GPUs on a common board are all in one hive.
    const MI210: u32 = 0x740f;
    let size =
        if model.target_version < 90010 || model.device_id == MI210 { 4 } else { usize::MAX };
    let ordinal = kin.count() / size;
    facts.take("XGMI hive", None, u64::from(model.device_id) << 8 | ordinal as u64)
}

/// Whether peers reach each other over PCIe depends on the chipset and on the kernel's build.
fn find_peer_access(machine: &mut Machine, agents: &[&Agent], guesses: &mut Guesses) {
    let open = machine.gpus.iter().zip(agents).filter(|(gpu, _)| gpu.model.large_bar);
    let pairs = open.clone().flat_map(|from| open.clone().map(move |to| (from, to)));
    let over_pcie =
        pairs.filter(|((a, _), (b, _))| a.id != b.id && (a.hive == 0 || a.hive != b.hive));
    let answers = Vec::from_iter(
        over_pcie.map(|((_, from), (_, to))| has_links(from).then(|| reaches(from, to))),
    );
    if answers.contains(&Some(false)) {
        machine.pcie_peers = answers.contains(&Some(true));
    }
    if machine.pcie_peers && answers.iter().any(|answer| *answer != Some(true)) {
        guesses.add("peer access over PCIe");
    }
}

/// Whether the report comes from a source that knows this GPU's links.
fn has_links(gpu: &Agent) -> bool {
    !gpu.links.is_empty()
}

fn reaches(from: &Agent, to: &Agent) -> bool {
    from.link_to(to).is_some_and(|link| link.access.as_deref() != Some("never"))
}
