//! What the kernel says of one CPU node or GPU.

use hsa_sim_machine::{Cpu, Gpu, Model};

use super::Properties;

const HEAP_SYSTEM: u64 = 0;
/// Device memory that the CPU can map whole.
const HEAP_PUBLIC: u64 = 1;
const HEAP_PRIVATE: u64 = 2;

const COMPUTE_UNIT_DATA_CACHE: u64 = 9;

pub struct Node {
    pub properties: Properties,
    pub memory: Properties,
    pub caches: Vec<Properties>,
}

pub fn of_cpu(cpu: &Cpu, hive: u64) -> Node {
    let properties = properties! {
        cpu_cores_count: cpu.threads, simd_count: 0, cpu_core_id_base: 0, simd_id_base: 0,
        max_waves_per_simd: 0, lds_size_in_kb: 0, gds_size_in_kb: 0, num_gws: 0,
        wave_front_size: 0, array_count: 0, simd_arrays_per_engine: 0, cu_per_simd_array: 0,
        simd_per_cu: 0, max_slots_scratch_cu: 0, gfx_target_version: 0, vendor_id: 0,
        device_id: 0, location_id: 0, domain: 0, drm_render_minor: 0, hive_id: hive,
        num_sdma_engines: 0, num_sdma_xgmi_engines: 0, num_sdma_queues_per_engine: 0,
        num_cp_queues: 0,
    };
    let memory = properties! {
        heap_type: HEAP_SYSTEM, size_in_bytes: cpu.memory, flags: 0, width: 64, mem_clk_max: 3200,
    };
    Node { properties, memory, caches: Vec::new() }
}

pub fn of_gpu(gpu: &Gpu, number: usize) -> Node {
    let model = &gpu.model;
    let first_simd = 0x8000_1000 + 0x1000 * number;
    let arrays = model.shader_engines * model.arrays_per_engine;
    // This counts the units that are fused off too, and chips are built with pairs of them.
    let units_per_array = model.compute_units.div_ceil(arrays).next_multiple_of(2);
    let properties = properties! {
        cpu_cores_count: 0, simd_count: model.compute_units * model.simds_per_compute_unit,
        cpu_core_id_base: 0, simd_id_base: first_simd, max_waves_per_simd: model.waves_per_simd,
        lds_size_in_kb: model.group_memory_kib, gds_size_in_kb: 0,
        num_gws: if model.global_wave_sync { 64 } else { 0 }, wave_front_size: model.wave_size,
        array_count: arrays, simd_arrays_per_engine: model.arrays_per_engine,
        cu_per_simd_array: units_per_array, simd_per_cu: model.simds_per_compute_unit,
        max_slots_scratch_cu: 32, gfx_target_version: model.target_version, vendor_id: 0x1002,
        device_id: model.device_id, location_id: gpu.location, domain: gpu.domain,
        drm_render_minor: gpu.render_minor, hive_id: gpu.hive,
        num_sdma_engines: model.sdma_engines, num_sdma_xgmi_engines: model.xgmi_sdma_engines,
        num_sdma_queues_per_engine: model.sdma_queues_per_engine(),
        num_cp_queues: model.compute_queue_slots(), max_engine_clk_fcompute: model.mhz,
        local_mem_size: 0, fw_version: model.firmware, capability: capability(model),
        debug_prop: debug_properties(model), sdma_fw_version: model.sdma_firmware,
        unique_id: gpu.unique_id, num_xcc: model.dies,
    };
    let memory = properties! {
        heap_type: if model.large_bar { HEAP_PUBLIC } else { HEAP_PRIVATE },
        size_in_bytes: model.memory, flags: 0, width: model.memory_width,
        mem_clk_max: model.memory_mhz,
    };
    // The kernel lists every compute unit's caches. One for each level saves thousands of files.
    let cache = |(level, &kib): (u32, &u32)| {
        properties! {
            processor_id_low: first_simd, level: level, size: kib,
            cache_line_size: model.cache_line, cache_lines_per_tag: 0, association: 0, latency: 0,
            type: COMPUTE_UNIT_DATA_CACHE,
        }
    };
    let caches = (1..).zip(&model.caches_kib).filter(|&(_, &kib)| kib != 0).map(cache).collect();
    Node { properties, memory, caches }
}

/// The `HSA_CAP_*` bits of `linux/kfd_sysfs.h`.
fn capability(model: &Model) -> u32 {
    const FOUR_WATCH_POINTS: u32 = 1 << 7 | 2 << 8;
    const DOORBELLS_OF_32_BITS: u32 = 1 << 12;
    const DOORBELLS_OF_64_BITS: u32 = 2 << 12;
    const DEBUG_TRAPS: u32 = 7 << 15 | 1 << 29;
    const PRECISE_MEMORY_TRAPS: u32 = 1 << 18;
    const ERROR_CORRECTION: u32 = 3 << 20 | 1 << 26;
    const REVISION_SHIFT: u32 = 22;
    const SHARED_VIRTUAL_MEMORY: u32 = 1 << 27;
    const COHERENT_HOST_ACCESS: u32 = 1 << 28;

    let version = model.target_version;
    let features = [
        (DOORBELLS_OF_32_BITS, version < 90000),
        (DOORBELLS_OF_64_BITS | DEBUG_TRAPS | SHARED_VIRTUAL_MEMORY, version >= 90000),
        (PRECISE_MEMORY_TRAPS, matches!(version, 90010 | 90400..100_000 | 110_000..)),
        (ERROR_CORRECTION, model.ecc),
        (COHERENT_HOST_ACCESS, model.coherent_host_access),
    ];
    let present = features.iter().filter(|(_, has)| *has).map(|(bits, _)| bits).sum::<u32>();
    present | FOUR_WATCH_POINTS | model.revision << REVISION_SHIFT
}

/// The address bits that a watch point can mask, and whether a trap always knows its dispatch.
fn debug_properties(model: &Model) -> u32 {
    let (low_bit, high_bit, knows_dispatch) = match model.target_version {
        ..90000 => return 0,
        90010 => (6, 29, false),
        90400..100_000 => (7, 30, true),
        90000..100_000 => (6, 29, true),
        _ => (7, 29, true),
    };
    low_bit | high_bit << 4 | u32::from(knows_dispatch) << 10
}
