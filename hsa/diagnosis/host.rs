//! What the process runs on, and as whom.

use std::path::Path;
use std::{env, fs};

use crate::hsa::sysfs;

/// The state of the amdgpu kernel module.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Module {
    /// sysfs shows nothing of it.
    Absent,
    /// It is part of the kernel.
    BuiltIn,
    /// It is being loaded or unloaded.
    NotLive,
    /// It is loaded. Only AMD's out-of-tree builds have a version.
    Live(Option<String>),
}

impl Module {
    /// Looks in sysfs.
    pub fn find() -> Self {
        let folder = Path::new("/sys/module/amdgpu");
        match sysfs::text(folder.join("initstate")).as_deref() {
            Ok("live") => Self::Live(sysfs::text(folder.join("version")).ok()),
            Ok(_) => Self::NotLive,
            Err(_) if folder.exists() => Self::BuiltIn,
            Err(_) => Self::Absent,
        }
    }
}

/// Whether this is WSL2, where GPUs are reached through Windows' driver.
pub fn is_wsl() -> bool {
    Path::new("/dev/dxg").exists()
}

/// The kind of container that the process is in, as far as it shows.
pub fn container() -> Option<&'static str> {
    let exists = |path| Path::new(path).exists();
    let is_set = |name| env::var_os(name).is_some();
    [
        ("Kubernetes", is_set("KUBERNETES_SERVICE_HOST")),
        ("Apptainer", exists("/.singularity.d")),
        ("Podman", exists("/run/.containerenv")),
        ("Docker", exists("/.dockerenv")),
        ("Flatpak", exists("/.flatpak-info")),
        ("systemd", exists("/run/systemd/container")),
    ]
    .into_iter()
    .find_map(|(name, found)| found.then_some(name))
}

/// The address and device id of each AMD GPU on the PCI bus, whichever driver has it.
pub fn pci_gpus() -> Vec<(String, u32)> {
    const AMD_GRAPHICS: u32 = 0x1002;
    const DISPLAY: u32 = 0x03;
    const ACCELERATOR: u32 = 0x12;
    let gpu = |device: fs::DirEntry| {
        let number = |name| {
            u32::from_str_radix(sysfs::text(device.path().join(name)).ok()?.strip_prefix("0x")?, 16)
                .ok()
        };
        let is_gpu = number("vendor")? == AMD_GRAPHICS
            && matches!(number("class")? >> 16, DISPLAY | ACCELERATOR);
        Some((is_gpu.then(|| device.file_name().display().to_string())?, number("device")?))
    };
    let devices = fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten();
    let mut gpus: Vec<_> = devices.filter_map(gpu).collect();
    gpus.sort_unstable();
    gpus
}
