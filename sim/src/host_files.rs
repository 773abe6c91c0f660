//! The device files, and what ROCr reads of the host outside the driver's topology.

use std::path::{Path, PathBuf};
use std::{fs, io};

use hsa_sim_machine::Machine;

/// A file's absolute path on the simulated machine, and its text.
pub type File = (String, String);

pub fn device_files(machine: &Machine) -> Vec<PathBuf> {
    let render_nodes =
        machine.gpus.iter().map(|gpu| format!("/dev/dri/renderD{}", gpu.render_minor).into());
    ["/dev/kfd".into()].into_iter().chain(render_nodes).collect()
}

pub fn files(machine: &Machine) -> Vec<File> {
    // The driver answers opens of the devices. These files are there to be listed and examined.
    let mut files: Vec<File> = device_files(machine)
        .iter()
        .map(|path| (path.display().to_string(), String::new()))
        .collect();
    files.push(("/sys/module/amdgpu/initstate".into(), "live\n".into()));

    // ROCr refuses more processors than the host really has, so every node shows processor 0 alone.
    let name = &machine.cpu_name;
    let processor = format!(
        "processor\t: 0\nvendor_id\t: AuthenticAMD\nmodel name\t: {name}\napicid\t\t: 0\n\n"
    );
    files.push(("/proc/cpuinfo".into(), processor));
    for (node, cpu) in machine.cpus.iter().enumerate() {
        let folder = format!("/sys/devices/system/node/node{node}");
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

/// The topology is also reached through the device's class.
pub fn link_class(root: &Path) -> io::Result<()> {
    fs::create_dir_all(root.join("sys/class/kfd"))?;
    std::os::unix::fs::symlink("../../devices/virtual/kfd/kfd", root.join("sys/class/kfd/kfd"))
}
