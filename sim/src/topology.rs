//! The sysfs tree in which the kernel driver describes a machine.

use hsa_sim_machine::{Cpu, Gpu, Machine};

use crate::host_files::File;

const TOPOLOGY: &str = "/sys/devices/virtual/kfd/kfd/topology";

/// What real MI200 and MI300 nodes report, less bit 27: shared virtual memory is not modelled.
const CAPABILITY: u64 = 0x2477_a280;
const COHERENT_HOST_ACCESS: u64 = 1 << 28;
/// What GPUs before gfx9 report: among other things, an older type of doorbell.
const CAPABILITY_BEFORE_GFX9: u64 = 0x1280;

const HYPERTRANSPORT: u64 = 1;
const PCIE: u64 = 2;
const XGMI: u64 = 11;
const LINK_ENABLED: u64 = 1;
const LINK_NOT_COHERENT: u64 = 2;

type Properties = Vec<(&'static str, u64)>;

macro_rules! properties {
    ($($name:ident: $value:expr),* $(,)?) => { vec![$((stringify!($name), $value as u64)),*] };
}

pub fn files(machine: &Machine) -> Vec<File> {
    let mut files = vec![
        (format!("{TOPOLOGY}/generation_id"), "1\n".into()),
        (
            format!("{TOPOLOGY}/system_properties"),
            text(&properties! { platform_oem: 0, platform_id: 0, platform_rev: 0 }),
        ),
    ];
    let count = machine.cpus.len() + machine.gpus.len();
    for node in 0..count {
        let gpu = gpu_at(machine, node);
        let (mut properties, memory, caches) = match gpu {
            Some(gpu) => gpu_node(gpu, node),
            None => cpu_node(&machine.cpus[node]),
        };
        let (direct, indirect): (Vec<_>, Vec<_>) = (0..count)
            .filter(|&to| to != node)
            .map(|to| link(machine, node, to))
            .partition(|&(direct, _)| direct);
        properties.extend(
            properties! { hive_id: machine.hive, max_engine_clk_ccompute: machine.cpu_mhz },
        );

        let folder = format!("{TOPOLOGY}/nodes/{node}");
        let links =
            |links: Vec<(bool, Properties)>| links.into_iter().map(|(_, link)| link).collect();
        let lists: [(&str, &str, Vec<Properties>); 4] = [
            ("mem_banks", "mem_banks_count", vec![memory]),
            ("caches", "caches_count", caches),
            ("io_links", "io_links_count", links(direct)),
            ("p2p_links", "p2p_links_count", links(indirect)),
        ];
        for (name, count_name, items) in lists {
            properties.push((count_name, items.len() as u64));
            files.extend(
                items.iter().enumerate().map(|(index, item)| {
                    (format!("{folder}/{name}/{index}/properties"), text(item))
                }),
            );
        }
        files.push((format!("{folder}/gpu_id"), format!("{}\n", gpu.map_or(0, |gpu| gpu.id))));
        files.push((
            format!("{folder}/name"),
            if gpu.is_some() { "ip discovery\n" } else { "\n" }.into(),
        ));
        files.push((format!("{folder}/properties"), text(&properties)));
    }
    files
}

fn text(properties: &Properties) -> String {
    properties.iter().map(|(name, value)| format!("{name} {value}\n")).collect()
}

fn gpu_at(machine: &Machine, node: usize) -> Option<&Gpu> {
    machine.gpus.get(node.checked_sub(machine.cpus.len())?)
}

/// A node's own properties, its memory bank and its caches.
type Node = (Properties, Properties, Vec<Properties>);

fn cpu_node(cpu: &Cpu) -> Node {
    let properties = properties! {
        cpu_cores_count: cpu.threads, simd_count: 0, cpu_core_id_base: 0, simd_id_base: 0,
        gfx_target_version: 0, vendor_id: 0, device_id: 0, location_id: 0, domain: 0,
        drm_render_minor: 0,
    };
    let memory = properties! {
        heap_type: 0, size_in_bytes: cpu.memory, flags: 0, width: 64, mem_clk_max: 3200,
    };
    (properties, memory, Vec::new())
}

fn gpu_node(gpu: &Gpu, node: usize) -> Node {
    let model = &gpu.model;
    let family = if model.target_version < 90000 { CAPABILITY_BEFORE_GFX9 } else { CAPABILITY };
    let capability = family | if model.is_apu { COHERENT_HOST_ACCESS } else { 0 };
    let first_simd = 0x8000_1000 + 0x1000 * node;
    let properties = properties! {
        cpu_cores_count: 0, simd_count: model.compute_units * 4, cpu_core_id_base: 0,
        simd_id_base: first_simd, max_waves_per_simd: 8, lds_size_in_kb: 64, gds_size_in_kb: 0,
        num_gws: 64, wave_front_size: 64, array_count: model.shader_engines,
        simd_arrays_per_engine: 1,
        cu_per_simd_array: model.compute_units.div_ceil(model.shader_engines), simd_per_cu: 4,
        max_slots_scratch_cu: 32, gfx_target_version: model.target_version, vendor_id: 0x1002,
        device_id: model.device_id, location_id: gpu.location, domain: 0,
        drm_render_minor: gpu.render_minor, num_sdma_engines: 2,
        num_sdma_xgmi_engines: model.xgmi_sdma_engines, num_sdma_queues_per_engine: 8,
        num_cp_queues: 24, max_engine_clk_fcompute: model.mhz, local_mem_size: 0,
        fw_version: model.firmware, capability: capability, sdma_fw_version: model.sdma_firmware,
        unique_id: gpu.unique_id, num_xcc: model.dies,
    };
    // Heap type 1 is device memory that the CPU can map whole.
    let memory = properties! {
        heap_type: 1, size_in_bytes: model.memory, flags: 0, width: model.memory_width,
        mem_clk_max: model.memory_mhz,
    };
    // Type 9 is a compute unit's data cache.
    let cache = |(level, &kib): (u32, &u32)| {
        properties! {
            processor_id_low: first_simd, level: level, size: kib,
            cache_line_size: model.cache_line, type: 9,
        }
    };
    (properties, memory, (1..).zip(&model.caches_kib).map(cache).collect())
}

/// Whether the link is direct, and its properties. Weights add up along an indirect path.
fn link(machine: &Machine, from: usize, to: usize) -> (bool, Properties) {
    const BETWEEN_SOCKETS: u64 = 32;
    let in_hive = machine.hive != 0;
    let (kind, to_cpu, bandwidth) = if in_hive { (XGMI, 13, 64_000) } else { (PCIE, 20, 32_000) };
    let (from_gpu, to_gpu) = (gpu_at(machine, from), gpu_at(machine, to));
    let same_socket = from_gpu.map_or(from, |gpu| gpu.cpu) == to_gpu.map_or(to, |gpu| gpu.cpu);
    let detour = if same_socket { 0 } else { BETWEEN_SOCKETS };
    let (direct, kind, weight) = match (from_gpu, to_gpu) {
        (None, None) => (true, HYPERTRANSPORT, BETWEEN_SOCKETS),
        (Some(_), Some(_)) if in_hive => (true, XGMI, 15),
        (Some(_), Some(_)) => (false, PCIE, 2 * to_cpu + detour),
        _ => (same_socket, kind, to_cpu + detour),
    };
    let bandwidth = if direct && kind != HYPERTRANSPORT { bandwidth } else { 0 };
    let flags = LINK_ENABLED | if kind == PCIE && to_gpu.is_some() { LINK_NOT_COHERENT } else { 0 };
    let properties = properties! {
        type: kind, version_major: 0, version_minor: 0, node_from: from, node_to: to,
        weight: weight, min_latency: 0, max_latency: 0, min_bandwidth: 0, max_bandwidth: bandwidth,
        recommended_transfer_size: 0, flags: flags,
    };
    (direct, properties)
}
