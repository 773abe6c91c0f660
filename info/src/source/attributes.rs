//! The runtime's attributes. One that it refuses is left out, and the rest go on.

use std::collections::BTreeMap;

use hsa::{AgentKind, Features, Result, Runtime};

use super::{Depth, word};
use crate::report::{Agent, Cache, Grain, Isa, Kind, Pool, System};

pub fn system(runtime: &Runtime) -> System {
    let version =
        |major: Result<u16>, minor: Result<u16>| Some(format!("{}.{}", major.ok()?, minor.ok()?));
    System {
        runtime_version: version(runtime.version_major(), runtime.version_minor()),
        extension_version: version(
            runtime.extension_version_major(),
            runtime.extension_version_minor(),
        ),
        timestamp_frequency_hz: number(runtime.timestamp_frequency()),
        signal_max_wait_ticks: number(runtime.signal_max_wait()),
        machine_model: runtime.machine_model().ok().map(word),
        endianness: runtime.endianness().ok().map(word),
        mwaitx: runtime.mwaitx_enabled().ok(),
        xnack: runtime.xnack_enabled().ok(),
        dmabuf: runtime.supports_dmabuf().ok(),
        vmm: runtime.supports_vmm().ok(),
        svm: runtime.supports_svm().ok(),
        svm_accessible_by_default: runtime.svm_accessible_by_default().ok(),
        unknown_lines: Vec::new(),
    }
}

pub fn agents(agents: &[hsa::Agent], depth: Depth) -> Result<Vec<Agent>> {
    // GPUs of one model share their ISAs, and ROCr makes three system calls for each attribute.
    let mut known: BTreeMap<u64, Isa> = BTreeMap::new();
    let mut records = Vec::new();
    for (place, agent) in (1..).zip(agents) {
        let look_up =
            |it: &hsa::Isa| known.entry(it.raw().handle).or_insert_with(|| isa(it)).clone();
        let isas = agent.isas()?.iter().map(look_up).collect();
        records.push(Agent { isas, ..self::agent(place, agent, depth)? });
    }
    Ok(records)
}

fn agent(place: u64, agent: &hsa::Agent, depth: Depth) -> Result<Agent> {
    let features = agent.features().ok();
    let sizes = (1..).zip(agent.cache_sizes().unwrap_or_default()).filter(|&(_, size)| size != 0);
    let mut record = Agent {
        number: place,
        name: agent.name().unwrap_or_default(),
        kind: agent.kind().ok().map(kind),
        product_name: agent.product_name().ok(),
        vendor_name: agent.vendor_name().ok(),
        uuid: agent.uuid().ok(),
        node: number(agent.node()),
        internal_node: number(agent.driver_node()),
        pci_bdf: number(agent.pci_bdf().map(|bdf| bdf as u16)),
        chip_id: number(agent.chip_id()),
        asic_revision: number(agent.asic_revision()),
        features: features
            .map(|set| set.iter_names().map(|(name, _)| name.to_lowercase()).collect()),
        profile: agent.profile().ok().map(word),
        rounding_mode: agent.rounding_mode().ok().map(word),
        max_queues: number(agent.max_queues()),
        queue_min_size: number(agent.queue_min_size()),
        queue_max_size: number(agent.queue_max_size()),
        queue_kind: agent.queue_kind().ok().map(word),
        compute_units: number(agent.compute_units()),
        simds_per_compute_unit: number(agent.simds_per_compute_unit()),
        shader_engines: number(agent.shader_engines()),
        shader_arrays_per_engine: number(agent.shader_arrays_per_engine()),
        watch_points: number(agent.watch_points()),
        max_clock_mhz: number(agent.max_clock_mhz()),
        caches: sizes.map(|(level, size)| Cache { level, size_bytes: size.into() }).collect(),
        cache_line_bytes: number(agent.cache_line_size()),
        memory_properties: agent.is_apu().ok().map(|apu| Vec::from_iter(apu.then(|| "apu".into()))),
        pools: hsa::Pool::all(agent)?.iter().map(pool).collect(),
        ..Agent::default()
    };
    if features.is_some_and(|set| set.contains(Features::KERNEL_DISPATCH)) {
        record = with_dispatch_limits(record, agent);
    }
    if agent.is_gpu() {
        record.coherent_host_access = agent.coherent_host_access().ok();
        if depth == Depth::Everything {
            record = with_gpu_details(record, agent);
        }
    }
    Ok(record)
}

fn with_dispatch_limits(record: Agent, agent: &hsa::Agent) -> Agent {
    let wavefront_size = number(agent.wavefront_size());
    let waves = number(agent.max_waves_per_compute_unit());
    Agent {
        fast_f16: agent.fast_f16().ok(),
        wavefront_size,
        max_waves_per_compute_unit: waves,
        max_work_items_per_compute_unit: wavefront_size
            .zip(waves)
            .map(|(size, waves)| size * waves),
        workgroup_max_size: number(agent.workgroup_max_size()),
        workgroup_max_dimensions: dimensions(agent.workgroup_max_dimensions()),
        grid_max_size: number(agent.grid_max_size()),
        grid_max_dimensions: dimensions(agent.grid_max_dimensions()),
        fbarrier_max_size: number(agent.fbarrier_max_size()),
        firmware_version: number(agent.firmware_version()),
        sdma_firmware_version: number(agent.sdma_firmware_version()),
        iommu: agent.iommu().ok().map(word),
        ..record
    }
}

fn with_gpu_details(record: Agent, gpu: &hsa::Agent) -> Agent {
    Agent {
        pci_address: gpu.pci_address().ok().map(|address| address.to_string()),
        free_memory_bytes: number(gpu.free_memory()),
        driver_id: number(gpu.driver_id()),
        asic_family: number(gpu.asic_family()),
        cooperative_queues: gpu.cooperative_queues().ok(),
        cooperative_compute_units: number(gpu.cooperative_compute_units()),
        compute_dies: number(gpu.compute_dies()),
        sdma_engines: number(gpu.sdma_engines()),
        xgmi_sdma_engines: number(gpu.xgmi_sdma_engines()),
        timestamp_frequency_hz: number(gpu.timestamp_frequency()),
        memory_bus_bits: number(gpu.memory_bus_width()),
        max_memory_clock_mhz: number(gpu.max_memory_clock_mhz()),
        max_scratch_bytes: number(gpu.max_scratch()),
        scratch_limit_bytes: number(gpu.scratch_limit()),
        ..record
    }
}

fn pool(pool: &hsa::Pool) -> Pool {
    Pool {
        segment: Some(word(pool.segment())),
        grain: pool.grain().and_then(grain),
        kernarg: pool.is_kernarg(),
        size_bytes: number(pool.size()),
        allocatable: pool.is_allocatable().ok(),
        max_allocation_bytes: number(pool.max_allocation()),
        granule_bytes: number(pool.granule()),
        recommended_granule_bytes: number(pool.recommended_granule()),
        alignment_bytes: number(pool.alignment()),
        accessible_by_all: pool.is_accessible_by_all().ok(),
        location: pool.location().ok().map(word),
        unknown_lines: Vec::new(),
    }
}

fn isa(isa: &hsa::Isa) -> Isa {
    Isa {
        name: isa.name().ok(),
        machine_models: words(isa.machine_models()),
        profiles: words(isa.profiles()),
        rounding_modes: words(isa.rounding_modes()),
        base_rounding_modes: words(isa.base_rounding_modes()),
        fast_f16: isa.fast_f16().ok(),
        workgroup_max_size: number(isa.workgroup_max_size()),
        workgroup_max_dimensions: dimensions(isa.workgroup_max_dimensions()),
        grid_max_size: number(isa.grid_max_size()),
        grid_max_dimensions: dimensions(isa.grid_max_dimensions()),
        fbarrier_max_size: number(isa.fbarrier_max_size()),
        unknown_lines: Vec::new(),
    }
}

fn kind(kind: AgentKind) -> Kind {
    match kind {
        AgentKind::CPU => Kind::Cpu,
        AgentKind::GPU => Kind::Gpu,
        AgentKind::DSP => Kind::Dsp,
        AgentKind::NPU => Kind::Npu,
        _ => Kind::Other,
    }
}

fn grain(grain: hsa::Grain) -> Option<Grain> {
    match grain {
        hsa::Grain::Coarse => Some(Grain::Coarse),
        hsa::Grain::Fine => Some(Grain::Fine),
        hsa::Grain::ExtendedFine => Some(Grain::ExtendedFine),
        _ => None,
    }
}

fn number(answer: Result<impl TryInto<u64>>) -> Option<u64> {
    answer.ok()?.try_into().ok()
}

fn dimensions(answer: Result<[impl Into<u64>; 3]>) -> Vec<u64> {
    answer.into_iter().flatten().map(Into::into).collect()
}

fn words(answer: Result<Vec<impl std::fmt::Debug>>) -> Option<Vec<String>> {
    Some(answer.ok()?.iter().map(word).collect())
}
