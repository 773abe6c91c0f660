//! The sysfs tree in which the kernel driver describes a machine.

/// The lines of a `properties` file, in the kernel's order.
macro_rules! properties {
    ($($name:ident: $value:expr),* $(,)?) => { vec![$((stringify!($name), $value as u64)),*] };
}

mod link;
mod node;

use hsa_sim_machine::{Gpu, Machine};

use self::link::Link;
use crate::host_files::File;

const TOPOLOGY: &str = "/sys/devices/virtual/kfd/kfd/topology";

type Properties = Vec<(&'static str, u64)>;

pub fn files(machine: &Machine) -> Vec<File> {
    let system = properties! { platform_oem: 0, platform_id: 0, platform_rev: 0 };
    let mut files = vec![
        (format!("{TOPOLOGY}/generation_id"), "1\n".into()),
        (format!("{TOPOLOGY}/system_properties"), text(&system)),
    ];
    files.extend(nodes(machine).flat_map(|number| node_files(machine, number)));
    files
}

fn node_files(machine: &Machine, number: usize) -> Vec<File> {
    let gpu = gpu_at(machine, number);
    let mut node = match gpu {
        Some(gpu) => node::of_gpu(gpu, number),
        None => node::of_cpu(&machine.cpus[number], machine.hive),
    };
    let links: Vec<Link> =
        nodes(machine).filter_map(|to| Link::between(machine, number, to)).collect();
    let links = |direct| {
        links.iter().filter(|link| link.is_direct == direct).map(Link::properties).collect()
    };
    let lists = [
        ("mem_banks", "mem_banks_count", vec![node.memory]),
        ("caches", "caches_count", node.caches),
        ("io_links", "io_links_count", links(true)),
        ("p2p_links", "p2p_links_count", links(false)),
    ];
    // The counts follow those of cores and of SIMD units.
    let counts = lists.iter().map(|(_, name, items)| (*name, items.len() as u64));
    node.properties.splice(2..2, counts);
    node.properties.extend(properties! { max_engine_clk_ccompute: machine.cpu_mhz });

    let file = |name: &str, text| (format!("{TOPOLOGY}/nodes/{number}/{name}"), text);
    let mut files = vec![
        file("gpu_id", format!("{}\n", gpu.map_or(0, |gpu| gpu.id))),
        file("name", if gpu.is_some() { "ip discovery\n" } else { "\n" }.into()),
        file("properties", text(&node.properties)),
    ];
    for (list, _, items) in lists {
        let item = |(index, item)| file(&format!("{list}/{index}/properties"), text(item));
        files.extend(items.iter().enumerate().map(item));
    }
    files
}

fn text(properties: &Properties) -> String {
    properties.iter().map(|(name, value)| format!("{name} {value}\n")).collect()
}

fn nodes(machine: &Machine) -> std::ops::Range<usize> {
    0..machine.cpus.len() + machine.gpus.len()
}

fn gpu_at(machine: &Machine, node: usize) -> Option<&Gpu> {
    machine.gpus.get(node.checked_sub(machine.cpus.len())?)
}
