//! Finds what keeps ROCr from a GPU, without loading ROCr.
//!
//! ROCr has one status for nearly every failure to start, so the library looks at the machine to
//! choose a [`StartError`]. That error names the first problem. A tool that lists every problem, as
//! `hsa-info` does, can make the same checks one by one.

mod error;
mod host;
mod remedy;
pub(crate) mod variables;
mod wsl;

use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::{env, io};

pub use self::error::{Absence, StartError};
pub use self::host::{Driver, PciGpu, container, driver, pci_gpus};
use self::variables::VISIBLE_DEVICES;
pub use self::variables::{check_overrides, is_override, overriding_processor};
use crate::hsa::sysfs::Properties;
use crate::hsa::{Status, platform, sysfs};

/// The kernel driver's device file. WSL2 does not have it.
pub const KFD: &str = "/dev/kfd";

/// Refuses what `hsa_init` must not see, because some builds of ROCr abort on it.
pub(crate) fn before_init(rocr: &Path) -> Result<(), StartError> {
    if wsl::lacks_its_library(rocr) {
        return Err(StartError::NoDriver { path: KFD.into(), reason: Absence::Wsl });
    }
    let Some(list) = env::var_os(VISIBLE_DEVICES) else { return Ok(()) };
    let list = list.to_string_lossy();
    // ROCr reads no more items than there are GPUs.
    match list.split_terminator(',').position(|item| item.trim().is_empty()) {
        Some(index) if index < usable_gpus().len() => Err(StartError::BadVisibleDevices {
            variable: variables::setting(VISIBLE_DEVICES, &list),
        }),
        _ => Ok(()),
    }
}

pub(crate) fn failed_init(status: Status) -> StartError {
    (check_device(KFD).err())
        .or_else(|| render_node_problems().find(|problem| !problem.only_hides_gpu()))
        .or_else(|| check_overrides().err())
        .or_else(|| {
            let gpus = usable_gpus();
            refused_gpu(&gpus, status).or_else(|| all_hidden(&gpus))
        })
        .or_else(|| variables::foreign_override().filter(|_| status == Status::OUT_OF_RESOURCES))
        .or_else(|| check_mounts().err())
        .unwrap_or_else(|| StartError::Init { status, variables: variables::gpu_settings() })
}

/// The cause of a runtime without GPUs. ROCr silently drops those that are hidden or unknown.
pub(crate) fn no_gpu() -> StartError {
    if driver() == Driver::Wsl {
        return StartError::NoDriver { path: KFD.into(), reason: Absence::Wsl };
    }
    let (variables, gpus) = (variables::gpu_settings(), usable_gpus());
    (check_overrides().err())
        .or_else(|| all_hidden(&gpus))
        .unwrap_or_else(|| StartError::NoGpu { gpus: gpus.iter().map(label).collect(), variables })
}

/// Opens a device file as ROCr would, and says why if that fails. The file is [`KFD`] or a GPU's
/// [render node](crate::Node::render_node).
pub fn check_device(device: impl AsRef<Path>) -> Result<(), StartError> {
    let device = device.as_ref();
    let Err(error) = OpenOptions::new().read(true).write(true).open(device) else { return Ok(()) };
    let path = device.to_owned();
    Err(match error.raw_os_error() {
        Some(libc::ENOENT) if device == Path::new(KFD) => {
            StartError::NoDriver { path, reason: absence() }
        }
        Some(libc::EACCES) => {
            StartError::Permission { path, error, group: platform::group_of(device) }
        }
        Some(libc::EPERM) => StartError::Permission { path, error, group: None },
        _ => StartError::Device { path, error },
    })
}

/// Fails with [`StartError::NoExec`] if a device file is on a mount that forbids mapping it as
/// code. Whether ROCr needs to do that depends on its release.
pub fn check_mounts() -> Result<(), StartError> {
    let render_nodes = nodes().filter_map(|(_, node)| node.ok()?.render_node());
    let mut devices =
        [KFD.into()].into_iter().chain(render_nodes).filter(|file: &PathBuf| file.exists());
    match devices.find_map(|device| host::noexec_mount(&device)) {
        Some(mount) => Err(StartError::NoExec { mount }),
        None => Ok(()),
    }
}

/// Whether a device that fails to open like this may open in a moment.
pub(crate) fn may_pass(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EBUSY | libc::ENOMEM))
}

fn absence() -> Absence {
    match driver() {
        Driver::Wsl => Absence::Wsl,
        Driver::Absent if pci_gpus().is_empty() => Absence::NoAmdGpu,
        Driver::Absent | Driver::NotLive => Absence::NotLoaded,
        _ if container().is_some() => Absence::NotInContainer,
        _ => Absence::NotCreated,
    }
}

/// Each node's folder, and its properties.
fn nodes() -> impl Iterator<Item = (PathBuf, io::Result<Properties>)> {
    sysfs::numbered(sysfs::NODES).into_iter().flatten().map(|(_, folder)| {
        let properties = Properties::read(&folder);
        (folder, properties)
    })
}

/// Why render nodes do not open. ROCr ignores those of other makers' GPUs, and so does this.
fn render_node_problems() -> impl Iterator<Item = StartError> {
    nodes().filter_map(|(_, node)| check_device(node.ok()?.render_node()?).err())
}

/// The nodes that ROCr gets to see, in the order in which it numbers them.
fn usable_nodes() -> impl Iterator<Item = Properties> {
    let opens = |path: PathBuf| check_device(path).is_ok();
    let readable = nodes().filter_map(|(_, node)| node.ok());
    readable.filter(move |node| !node.is_gpu() || node.render_node().is_some_and(opens))
}

fn usable_gpus() -> Vec<Properties> {
    usable_nodes().filter(Properties::is_gpu).collect()
}

fn all_hidden(usable: &[Properties]) -> Option<StartError> {
    if !usable.is_empty() {
        return None;
    }
    render_node_problems().next().or_else(|| {
        let (folder, error) = nodes().find_map(|(folder, node)| Some((folder, node.err()?)))?;
        let path = folder.join("properties");
        let is_denial = error.kind() == io::ErrorKind::PermissionDenied;
        is_denial.then_some(StartError::Permission { path, error, group: None })
    })
}

/// Finds a GPU that is too old for ROCr. Unlike most causes, this one gives `HSA_STATUS_ERROR`.
fn refused_gpu(usable: &[Properties], status: Status) -> Option<StartError> {
    let gpu = usable.iter().find(|gpu| gpu.has_old_doorbells())?;
    let render_node = gpu.render_node()?;
    (status == Status::ERROR).then(|| StartError::UnsupportedGpu {
        gpu: label(gpu),
        render_node,
        status,
    })
}

/// Such as `gfx803 (1002:67df at 0000:03:00.0)`.
fn label(gpu: &Properties) -> String {
    let processor = gpu.processor().unwrap_or("a GPU".into());
    let location = gpu.pci_address().map(|address| format!(" at {address}")).unwrap_or_default();
    format!("{processor} (1002:{:04x}{location})", gpu.get("device_id").unwrap_or(0u32))
}
