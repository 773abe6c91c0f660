//! Why start-up failed. ROCr has one status for nearly every cause, so this looks at the machine.

use std::ffi::CStr;
use std::fs::{self, OpenOptions};
use std::mem::MaybeUninit;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, ptr};

use crate::Status;
use crate::error::StartError;

const KFD: &str = "/dev/kfd";
const KFD_NODES: &str = "/sys/class/kfd/kfd/topology/nodes";

/// The cause of a failed `hsa_init`.
pub(crate) fn failed_init(status: Status) -> StartError {
    device_problem(Path::new(KFD))
        .or_else(render_node_problem)
        .unwrap_or_else(|| StartError::Init { status, variables: suspect_variables() })
}

/// The cause of a runtime without GPUs. ROCr drops a GPU whose render node is hidden, silently.
pub(crate) fn no_gpu() -> StartError {
    let variables = suspect_variables();
    let hidden = variables.is_empty().then(render_node_problem).flatten();
    hidden.unwrap_or(StartError::NoGpu { variables })
}

fn device_problem(device: &Path) -> Option<StartError> {
    let error = OpenOptions::new().read(true).write(true).open(device).err()?;
    let path = device.to_owned();
    Some(match error.raw_os_error() {
        Some(libc::ENOENT) if device == Path::new(KFD) => StartError::NoDriver { path },
        Some(libc::EACCES) => {
            let group = fs::metadata(device).ok().map(|file| file.gid());
            StartError::Permission { path, error, group }
        }
        Some(libc::EPERM) => StartError::Permission { path, error, group: None },
        _ => StartError::Device { path, error },
    })
}

/// A node that the user may not open stops `hsa_init`, while a hidden one does not, so it comes
/// first.
fn render_node_problem() -> Option<StartError> {
    let problems = render_nodes().into_iter().filter_map(|node| device_problem(&node));
    problems.min_by_key(|problem| !matches!(problem, StartError::Permission { group: Some(_), .. }))
}

/// The render nodes of AMD's GPUs alone: another maker's GPU is no concern of ROCr's.
fn render_nodes() -> Vec<PathBuf> {
    let mut minors: Vec<u32> = (fs::read_dir(KFD_NODES).into_iter().flatten())
        .filter_map(|node| {
            let properties = fs::read_to_string(node.ok()?.path().join("properties")).ok()?;
            let minor =
                properties.lines().find_map(|line| line.strip_prefix("drm_render_minor "))?;
            minor.parse().ok().filter(|&minor| minor != 0)
        })
        .collect();
    minors.sort_unstable();
    minors.iter().map(|minor| format!("/dev/dri/renderD{minor}").into()).collect()
}

fn suspect_variables() -> Vec<String> {
    env::vars_os()
        .filter_map(|(name, value)| {
            let name = name.into_string().ok()?;
            (name == "ROCR_VISIBLE_DEVICES" || name.starts_with("HSA_OVERRIDE_GFX_VERSION"))
                .then(|| format!("{}={value:?}", name.escape_debug()))
        })
        .collect()
}

/// A group's name, if the system has one for it.
pub(crate) fn group_name(id: u32) -> Option<String> {
    let mut group = MaybeUninit::<libc::group>::uninit();
    // The record holds the member list too, which is long on a cluster.
    let mut text = vec![0; 1 << 20];
    let mut found = ptr::null_mut();
    // SAFETY: every pointer is to storage of the stated size.
    unsafe { libc::getgrgid_r(id, group.as_mut_ptr(), text.as_mut_ptr(), text.len(), &mut found) };
    // SAFETY: `found` is null or points to `group`, whose name is a C string inside `text`.
    unsafe { found.as_ref().map(|group| CStr::from_ptr(group.gr_name).to_string_lossy().into()) }
}
