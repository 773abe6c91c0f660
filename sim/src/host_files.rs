//! The device files, and what ROCr reads of the host outside the driver's topology.

use std::path::{Path, PathBuf};
use std::{fs, io};

use hsa_sim_machine::{Gpu, Machine};

/// A file's absolute path on the simulated machine, and its text.
pub type File = (String, String);

pub fn device_files(machine: &Machine) -> Vec<PathBuf> {
    ["/dev/kfd".into()].into_iter().chain(machine.gpus.iter().map(Gpu::render_node)).collect()
}

/// What `--module` shows of amdgpu. A mainline kernel's module has no version.
pub fn module(state: Option<&str>) -> Vec<File> {
    let live = ("initstate", "live");
    let files = match state {
        None => vec![live],
        Some("unlisted") => Vec::new(),
        Some("built-in") => vec![("uevent", "")],
        Some(version) => vec![live, ("version", version)],
    };
    let file = |(name, text)| (format!("/sys/module/amdgpu/{name}"), format!("{text}\n"));
    files.into_iter().map(file).collect()
}

pub fn files(machine: &Machine) -> Vec<File> {
    // The driver answers opens of the devices. These files are there to be listed and examined.
    let mut files: Vec<File> = device_files(machine)
        .iter()
        .map(|path| (path.display().to_string(), String::new()))
        .collect();
    files.extend(machine.gpus.iter().flat_map(pci_device));

    // The kernel's default is half of the memory.
    let pages = machine.cpus.iter().map(|cpu| cpu.memory >> 12).sum::<u64>() / 2;
    files.push(("/sys/module/ttm/parameters/pages_limit".into(), format!("{pages}\n")));

    // ROCr refuses more processors than the host really has, so every node shows processor 0 alone.
    let name = &machine.cpu_name;
    let processor = format!(
        "processor\t: 0\nvendor_id\t: AuthenticAMD\nmodel name\t: {name}\napicid\t\t: 0\n\n"
    );
    files.push(("/proc/cpuinfo".into(), processor));
    let mut first_thread = 0;
    for (node, cpu) in machine.cpus.iter().enumerate() {
        let folder = format!("/sys/devices/system/node/node{node}");
        let threads = format!("{first_thread}-{}\n", first_thread + cpu.threads - 1);
        files.push((format!("{folder}/cpulist"), threads));
        first_thread += cpu.threads;
        let kib = cpu.memory >> 10;
        files.push((
            format!("{folder}/meminfo"),
            format!("Node {node} MemTotal: {kib} kB\nNode {node} MemFree: {kib} kB\n"),
        ));
        let level_1_cache = [
            ("level", "1"),
            ("type", "Data"),
            ("size", "32K"),
            ("coherency_line_size", "64"),
            ("ways_of_associativity", "8"),
            ("physical_line_partition", "1"),
            ("shared_cpu_list", "0"),
            ("shared_cpu_map", "00000001"),
        ];
        files.extend(level_1_cache.map(|(name, value)| {
            (format!("{folder}/cpu0/cache/index0/{name}"), format!("{value}\n"))
        }));
    }
    files
}

fn pci_device(gpu: &Gpu) -> [File; 3] {
    const DISPLAY_CONTROLLER: u32 = 0x03_8000;
    let (bus, device, function) = (gpu.location >> 8, gpu.location >> 3 & 31, gpu.location & 7);
    let folder = format!("/sys/bus/pci/devices/0000:{bus:02x}:{device:02x}.{function}");
    [("vendor", 0x1002, 6), ("device", gpu.model.device_id, 6), ("class", DISPLAY_CONTROLLER, 8)]
        .map(|(name, value, width)| (format!("{folder}/{name}"), format!("{value:#0width$x}\n")))
}

/// The topology is also reached through the device's class.
pub fn link_class(root: &Path) -> io::Result<()> {
    fs::create_dir_all(root.join("sys/class/kfd"))?;
    std::os::unix::fs::symlink("../../devices/virtual/kfd/kfd", root.join("sys/class/kfd/kfd"))
}
