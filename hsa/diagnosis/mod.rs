//! Why start-up failed. ROCr has one status for nearly every cause, so this looks at the machine.

mod error;
pub mod host;
pub mod variables;

use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::{env, io};

pub use self::error::{Absence, StartError};
use self::host::Module;
use self::variables::VISIBLE_DEVICES;
use crate::hsa::sysfs::Properties;
use crate::hsa::{Status, platform, sysfs};

/// The kernel driver's device file.
pub const KFD: &str = "/dev/kfd";

/// Refuses what `hsa_init` must not see, because some builds of ROCr abort on it.
pub(crate) fn before_init() -> Result<(), StartError> {
    let Some(list) = env::var_os(VISIBLE_DEVICES) else { return Ok(()) };
    let list = list.to_string_lossy();
    // ROCr reads no more items than there are GPUs.
    match list.split_terminator(',').position(|item| item.trim().is_empty()) {
        Some(place) if place < usable_gpus().len() => Err(StartError::BadVisibleDevices {
            variable: variables::setting(VISIBLE_DEVICES, &list),
        }),
        _ => Ok(()),
    }
}

/// The cause of a failed `hsa_init`.
pub(crate) fn failed_init(status: Status) -> StartError {
    let stops_rocr = |problem: &StartError| !hides_gpu(problem);
    (device_problem(Path::new(KFD)))
        .or_else(|| render_node_problems().find(stops_rocr))
        .or_else(variables::malformed_override)
        .or_else(|| {
            let gpus = usable_gpus();
            refused_gpu(&gpus, status).or_else(|| all_hidden(&gpus))
        })
        .unwrap_or_else(|| StartError::Init { status, variables: variables::suspects() })
}

/// The cause of a runtime without GPUs. ROCr silently drops those that are hidden or unknown.
pub(crate) fn no_gpu() -> StartError {
    let (variables, gpus) = (variables::suspects(), usable_gpus());
    (variables::malformed_override())
        .or_else(|| all_hidden(&gpus))
        .unwrap_or_else(|| StartError::NoGpu { gpus: gpus.iter().map(label).collect(), variables })
}

/// Why a device file does not open, if it does not.
pub fn device_problem(device: &Path) -> Option<StartError> {
    let error = OpenOptions::new().read(true).write(true).open(device).err()?;
    let path = device.to_owned();
    Some(match error.raw_os_error() {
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

/// Whether ROCr passes over a GPU whose render node has this problem. Any other stops `hsa_init`.
pub fn hides_gpu(problem: &StartError) -> bool {
    matches!(
        problem,
        StartError::Permission { error, .. } | StartError::Device { error, .. }
            if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EPERM))
    )
}

fn absence() -> Absence {
    match Module::find() {
        _ if host::is_wsl() => Absence::Wsl,
        Module::Absent if host::pci_gpus().is_empty() => Absence::NoAmdGpu,
        Module::Absent | Module::NotLive => Absence::NotLoaded,
        _ if host::container().is_some() => Absence::NotInContainer,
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

/// Of AMD's GPUs alone: another maker's render node is no concern of ROCr's.
fn render_node_problems() -> impl Iterator<Item = StartError> {
    nodes().filter_map(|(_, node)| device_problem(&node.ok()?.render_node()?))
}

/// The GPUs that ROCr gets to see.
fn usable_gpus() -> Vec<Properties> {
    let opens = |path: PathBuf| device_problem(&path).is_none();
    nodes()
        .filter_map(|(_, node)| node.ok())
        .filter(|node| node.is_gpu() && node.render_node().is_some_and(opens))
        .collect()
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

/// This is one of the few causes that has a status of its own.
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
    let place = gpu.pci_address().map(|address| format!(" at {address}")).unwrap_or_default();
    format!("{processor} (1002:{:04x}{place})", gpu.get("device_id").unwrap_or(0u32))
}
