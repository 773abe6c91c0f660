//! Failures to start.

use std::io;
use std::path::PathBuf;

use hsa_sys::LoadError;

use crate::Status;

/// Why the runtime did not start, or has no GPU.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// ROCr is not installed, or cannot be loaded.
    #[error(transparent)]
    NoRuntime(#[from] LoadError),

    /// The kernel driver's device file is absent.
    #[error(
        "no AMD GPU driver: {path} does not exist. Load the amdgpu kernel module; in a container, \
         pass in {path} and /dev/dri; under WSL2, install AMD's ROCm for WSL"
    )]
    NoDriver {
        /// The device file.
        path: PathBuf,
    },

    /// This process may not open a device file.
    #[error("no permission to open {path}: {error}. {}", remedy(*.group))]
    Permission {
        /// The device file.
        path: PathBuf,
        /// The system's answer.
        error: io::Error,
        /// The group that owns the file, when the file's mode is what refused.
        group: Option<u32>,
    },

    /// A device file is there and permitted, but does not open.
    #[error("cannot open {path}: {error}")]
    Device {
        /// The device file.
        path: PathBuf,
        /// The system's answer.
        error: io::Error,
    },

    /// `hsa_init` failed although the device files open.
    #[error(
        "hsa_init failed with {status}, although the GPU device files open{}",
        blame(.variables)
    )]
    Init {
        /// The runtime's answer, which is the same for nearly every cause.
        status: Status,
        /// Variables that are set and can cause this, as `NAME="value"`.
        variables: Vec<String>,
    },

    /// The runtime started and lists no GPU.
    #[error(
        "the runtime lists no GPU: there is none, or this ROCr does not know it{}",
        blame(.variables)
    )]
    NoGpu {
        /// Variables that are set and can cause this, as `NAME="value"`.
        variables: Vec<String>,
    },
}

fn remedy(group: Option<u32>) -> String {
    match group.map(|id| (id, crate::diagnosis::group_name(id))) {
        Some((_, Some(name))) => format!("Join its group, {name:?}, and log in again"),
        Some((id, None)) => format!("Join its group, number {id}, and log in again"),
        None => "A container or a job's cgroup may be hiding the device".to_owned(),
    }
}

fn blame(variables: &[String]) -> String {
    if variables.is_empty() {
        String::new()
    } else {
        format!(". Check {}", variables.join(" and "))
    }
}
