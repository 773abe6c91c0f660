//! The facts that follow from others, worked out in one way for every source.

use hsa::{PciAddress, Target, is_integrated_chip};

use super::{Agent, Kind, Report};

/// No level 1 cache is this large.
const INFLATED_LEVEL_1: u64 = 1 << 20;

impl Report {
    /// Fills in what the source left out and the rest implies.
    pub fn derive(mut self) -> Self {
        self.agents.iter_mut().for_each(Agent::derive);
        self.index_gpus();
        let host_memory = self.host_memory();
        let cpus: Vec<(u64, Option<String>)> =
            self.cpus().map(|cpu| (cpu.number, cpu.cpu_list.clone())).collect();
        for gpu in self.agents.iter_mut().filter(|agent| agent.is(Kind::Gpu)) {
            let inferred = gpu.apu.map(|apu| apu && !gpu.has_carve_out(host_memory));
            gpu.shares_host_memory = gpu.shares_host_memory.or(inferred);
            let to_cpus = gpu.links.iter().filter(|link| cpus.iter().any(|cpu| cpu.0 == link.to));
            let nearest = to_cpus.min_by_key(|link| link.distance.unwrap_or(u64::MAX));
            gpu.nearest_cpu = gpu.nearest_cpu.or(nearest.map(|link| link.to));
            if let Some((_, list)) = cpus.iter().find(|cpu| Some(cpu.0) == gpu.nearest_cpu) {
                gpu.cpu_list.clone_from(list);
            }
        }
        self
    }

    /// A GPU's processor without any override, where the driver or the chip tells it.
    pub fn true_processor(&self, gpu: &Agent) -> Option<String> {
        let mut driver_gpus = self.machine.iter().flat_map(|machine| &machine.driver_gpus);
        let by_driver = driver_gpus
            .find(|twin| Some(twin.kfd_node) == gpu.kfd_node)
            .and_then(|twin| twin.processor.clone());
        // Early MI300s were gfx940 and gfx941 under the same ids, and sysfs knows no override.
        let can_go_by_chip =
            gpu.kfd_node.is_none() && !matches!(&*gpu.processor(), "gfx940" | "gfx941");
        let by_chip = || {
            Some(
                Target::of_chip(gpu.chip_id.filter(|_| can_go_by_chip)?.try_into().ok()?)?
                    .to_string(),
            )
        };
        by_driver.or_else(by_chip)
    }

    /// The true processor of a GPU that an override makes pass for another.
    pub fn disguised_processor(&self, gpu: &Agent) -> Option<String> {
        let may_be =
            self.machine.as_ref().is_none_or(|it| it.override_for(gpu.internal_node).is_some());
        // The driver has no name for a variant such as gfx1250-strict.
        let differs = |truth: &String| truth != gpu.processor().trim_end_matches("-strict");
        self.true_processor(gpu).filter(|_| may_be && gpu.target.is_some()).filter(differs)
    }

    /// After a gap in a paste the indices are unknown, since a missing agent may be a GPU.
    fn index_gpus(&mut self) {
        let before_gap = (1..).zip(&mut self.agents).take_while(|(at, agent)| agent.number == *at);
        for (index, (_, gpu)) in (0..).zip(before_gap.filter(|(_, agent)| agent.is(Kind::Gpu))) {
            gpu.gpu_index = Some(index);
        }
    }
}

impl Agent {
    fn derive(&mut self) {
        // An excerpt may have little but the name.
        if self.kind.is_none() && self.name.starts_with("gfx") {
            self.kind = Some(Kind::Gpu);
        }
        // rocminfo calls every agent that is neither CPU nor GPU a DSP.
        if self.is(Kind::Dsp) && self.name.starts_with("aie") {
            self.kind = Some(Kind::Npu);
        }
        let global = self.pools.iter().filter(|pool| pool.segment.as_deref() == Some("global"));
        self.memory_bytes = global.filter_map(|pool| pool.size_bytes).max().or(self.memory_bytes);
        if self.is(Kind::Cpu) {
            self.deflate_caches();
        } else if self.is(Kind::Gpu) {
            self.derive_gpu();
        } else if self.is(Kind::Npu) {
            self.shares_host_memory = Some(true);
        }
    }

    fn deflate_caches(&mut self) {
        if self.caches.iter().any(|cache| cache.level == 1 && cache.size_bytes >= INFLATED_LEVEL_1)
        {
            self.caches_inflated = true;
            self.caches.iter_mut().for_each(|cache| cache.size_bytes /= 1024);
        }
    }

    fn derive_gpu(&mut self) {
        let isa = self.isas.first().and_then(|isa| isa.name.as_deref());
        // Before target ids a feature was written as in gfx902+xnack.
        let id = isa.map(|isa| isa.replace("+xnack", ":xnack+").replace("+sram-ecc", ":sramecc+"));
        let id = id.or_else(|| self.name.starts_with("gfx").then(|| self.name.clone()));
        let target = id.as_deref().map(Target::parse);
        self.target = target.as_ref().map(Target::to_string);

        let says_apu = self.memory_properties.as_ref().is_some_and(|list| list == &["apu"]);
        let chip = self.chip_id.and_then(|chip| chip.try_into().ok());
        let is_apu = says_apu || self.is_apu() || is_integrated_chip(chip, target.as_ref());
        self.apu = (is_apu || chip.is_some()).then_some(is_apu);

        let bdf = self.pci_bdf.filter(|&bdf| bdf != 0).and_then(|bdf| bdf.try_into().ok());
        let without_domain = |bdf| PciAddress::new(0, bdf).to_string().split_off("0000:".len());
        self.pci_address = self.pci_address.take().or(bdf.map(without_domain));
    }

    /// Whether firmware set this APU's memory aside, for a source that lacks the driver's word.
    ///
    /// A carve-out has one of the firmware's round sizes, and together with the host's memory it
    /// makes a size that is sold. A share of the host's memory seldom does both.
    fn has_carve_out(&self, host_memory: u64) -> bool {
        const SOLD_GIB: [u64; 11] = [4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192];
        let Some(bytes @ 1..) = self.memory_bytes else { return false };
        let is_round = matches!(bytes >> bytes.trailing_zeros(), 1 | 3 | 5);
        let total = bytes.saturating_add(host_memory);
        // The kernel keeps some for itself. Half of a 128 GiB host is a common share.
        let makes = |gib: u64| {
            ((gib << 30) / 10 * 9..=gib << 30).contains(&total)
                && (gib <= 128 || bytes > host_memory)
        };
        self.coherent_host_access != Some(true)
            && host_memory > 0
            && is_round
            && SOLD_GIB.into_iter().any(makes)
    }
}
