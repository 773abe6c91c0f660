//! The device files, and what ROCr reads of the host outside the driver's topology.

use std::path::{Path, PathBuf};
use std::{fs, io};

use hsa_sim_machine::{Gpu, Machine};

/// A file's absolute path on the simulated machine, and its text.
pub type File = (String, String);

pub fn device_files(machine: &Machine) -> Vec<PathBuf> {
    ["/dev/kfd".into()].into_iter().chain(machine.gpus.iter().map(Gpu::render_node)).collect()
}

/// The defaults of amdgpu's parameters that bear on compute. AMD's tests read `emu_mode`.
const PARAMETERS: [(&str, &str); 6] = [
    ("parameters/cwsr_enable", "1"),
    ("parameters/emu_mode", "0"),
    ("parameters/hws_max_conc_proc", "-1"),
    ("parameters/max_num_of_queues_per_device", "4096"),
    ("parameters/noretry", "-1"),
    ("parameters/sched_policy", "0"),
];

/// What `--module` shows of amdgpu. A mainline kernel's module has no version.
pub fn module(state: Option<&str>) -> Vec<File> {
    let live = ("initstate", "live");
    let files = match state {
        None => vec![live],
        Some("unlisted") => return Vec::new(),
        Some("built-in") => vec![("uevent", "")],
        Some(version) => vec![live, ("version", version)],
    };
    let file = |(name, text)| (format!("/sys/module/amdgpu/{name}"), format!("{text}\n"));
    files.into_iter().chain(PARAMETERS).map(file).collect()
}

/// The mounts of a machine whose `/dev` is `noexec`.
pub fn noexec_mounts() -> File {
    let mounts = "/dev/root / ext4 rw 0 0\nudev /dev devtmpfs rw,nosuid,noexec,relatime 0 0\n";
    ("/proc/self/mounts".into(), mounts.into())
}

/// WSL2 has none of amdgpu's files. Nothing answers behind its own device.
pub fn wsl(machine: &Machine) -> Vec<File> {
    [("/dev/dxg".into(), String::new()), cpuinfo(machine)]
        .into_iter()
        .chain(numa_nodes(machine))
        .collect()
}

pub fn files(machine: &Machine) -> Vec<File> {
    // The driver answers opens of the devices. These files are there to be listed and examined.
    let mut files: Vec<File> = device_files(machine)
        .iter()
        .map(|path| (path.display().to_string(), String::new()))
        .collect();
    files.extend([ttm_limit(machine), cpuinfo(machine)]);
    files.extend(numa_nodes(machine));
    files
}

/// The kernel's default is half of the memory. APUs that are served from it imply the setting.
fn ttm_limit(machine: &Machine) -> File {
    let half = machine.cpus.iter().map(|cpu| cpu.memory >> 12).sum::<u64>() / 2;
    let models = machine.gpus.iter().map(|gpu| &gpu.model);
    let sharing = models.clone().filter(|model| model.is_apu && model.coherent_host_access);
    let pages = match models.clone().find(|model| model.uses_gtt()) {
        Some(model) => model.memory >> 12,
        None => half.max(sharing.map(|model| model.memory >> 12).sum()),
    };
    ("/sys/module/ttm/parameters/pages_limit".into(), format!("{pages}\n"))
}

/// ROCr refuses more processors than the host really has, so every node shows processor 0 alone.
fn cpuinfo(machine: &Machine) -> File {
    let vendor = if machine.has_intel_cpus() { "GenuineIntel" } else { "AuthenticAMD" };
    let name = &machine.cpu_name;
    let text =
        format!("processor\t: 0\nvendor_id\t: {vendor}\nmodel name\t: {name}\napicid\t\t: 0\n\n");
    ("/proc/cpuinfo".into(), text)
}

fn numa_nodes(machine: &Machine) -> Vec<File> {
    let cache_size = format!("{}K", machine.cpu_cache_kib);
    let level_1_cache = [
        ("level", "1"),
        ("type", "Data"),
        ("size", &cache_size),
        ("coherency_line_size", "64"),
        ("ways_of_associativity", "8"),
        ("physical_line_partition", "1"),
        ("shared_cpu_list", "0"),
        ("shared_cpu_map", "00000001"),
    ];
    let mut files = Vec::new();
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
