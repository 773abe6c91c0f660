//! What the process runs on.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::hsa::sysfs;

/// The state of the kernel driver, amdgpu.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Driver {
    /// sysfs shows no amdgpu module.
    Absent,
    /// The module is being loaded or unloaded.
    NotLive,
    /// The module is loaded.
    #[non_exhaustive]
    Loaded {
        /// Only AMD's out-of-tree builds have a version.
        version: Option<String>,
    },
    /// The driver is built into the kernel.
    BuiltIn,
    /// This is WSL2, where GPUs are reached through Windows' driver.
    Wsl,
}

/// An AMD GPU on the PCI bus.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct PciGpu {
    /// The address as sysfs spells it, such as `0000:03:00.0`.
    pub address: String,
    /// The PCI device id, which [`Target::of_chip`](crate::Target::of_chip) takes.
    pub chip_id: u32,
}

/// Reads the state of the kernel driver from sysfs.
pub fn driver() -> Driver {
    let folder = Path::new("/sys/module/amdgpu");
    match sysfs::text(folder.join("initstate")).as_deref() {
        _ if Path::new("/dev/dxg").exists() => Driver::Wsl,
        Ok("live") => Driver::Loaded { version: sysfs::text(folder.join("version")).ok() },
        Ok(_) => Driver::NotLive,
        Err(_) if folder.exists() => Driver::BuiltIn,
        Err(_) => Driver::Absent,
    }
}

/// The kind of container that the process is in, such as `Docker`, if there is a sign of one.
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

/// The mount that holds `file`, if its options include `noexec`.
pub(super) fn noexec_mount(file: &Path) -> Option<PathBuf> {
    let mounts = fs::read("/proc/self/mounts").ok()?;
    noexec_mount_among(&String::from_utf8_lossy(&mounts), file)
}

fn noexec_mount_among(mounts: &str, file: &Path) -> Option<PathBuf> {
    let holders = mounts.lines().filter_map(|line| {
        let [_device, point, _kind, options, ..] = *Vec::from_iter(line.split(' ')) else {
            return None;
        };
        file.starts_with(point).then_some((point, options))
    });
    // Of two mounts at one point, the later covers the earlier.
    let (point, options) = holders.max_by_key(|(point, _)| point.len())?;
    options.split(',').any(|option| option == "noexec").then(|| point.into())
}

/// Every AMD GPU on the PCI bus, whichever driver has it, in the order of their addresses.
pub fn pci_gpus() -> Vec<PciGpu> {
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
        let address = is_gpu.then(|| device.file_name().display().to_string())?;
        Some(PciGpu { address, chip_id: number("device")? })
    };
    let devices = fs::read_dir("/sys/bus/pci/devices").into_iter().flatten().flatten();
    let mut gpus: Vec<_> = devices.filter_map(gpu).collect();
    gpus.sort_unstable_by(|a, b| a.address.cmp(&b.address));
    gpus
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_mount_that_holds_a_file_counts() {
        let mounts = "root / ext4 rw 0 0\nudev /dev devtmpfs rw,nosuid,noexec 0 0\n\
                      shm /dev/shm tmpfs rw,noexec 0 0\n";
        let find = |mounts: &str| noexec_mount_among(mounts, Path::new("/dev/kfd"));
        assert_eq!(find(mounts), Some("/dev".into()));
        for later in ["tmpfs /dev tmpfs rw,nosuid 0 0", "udev /dev/kfd devtmpfs rw 0 0"] {
            assert_eq!(find(&format!("{mounts}{later}\n")), None);
        }
    }
}
