//! Failures to start, and the evidence for each.

use std::path::PathBuf;
use std::{fmt, io};

use hsa_sys::LoadError;

use crate::hsa::{Status, platform};

/// Why the runtime did not start, or has no GPU. Its text is the evidence, then the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// ROCr is not installed, or cannot be loaded.
    NoRuntime(LoadError),

    /// The kernel driver's device file is absent.
    NoDriver {
        /// The device file.
        path: PathBuf,
        /// What the rest of the machine shows.
        reason: Absence,
    },

    /// This process may not open a device file.
    Permission {
        /// The device file.
        path: PathBuf,
        /// The system's answer.
        error: io::Error,
        /// The group that owns the file, when the file's mode is what refused.
        group: Option<u32>,
    },

    /// A device file does not open, for another reason than permission.
    Device {
        /// The device file.
        path: PathBuf,
        /// The system's answer.
        error: io::Error,
    },

    /// The device files are on a mount with the option `noexec`, so ROCr cannot map the driver's
    /// memory as code.
    NoExec {
        /// The mount point.
        mount: PathBuf,
    },

    /// `HSA_OVERRIDE_GFX_VERSION` has a value that ROCr refuses.
    BadOverride {
        /// The variable, as `NAME="value"`.
        variable: String,
    },

    /// `HSA_OVERRIDE_GFX_VERSION` names another generation than a GPU's. Releases after ROCm 7.2
    /// then start with no GPU, whatever `ROCR_VISIBLE_DEVICES` says.
    ForeignOverride {
        /// The variable, as `NAME="value"`.
        variable: String,
        /// The GPU's processor, PCI id and address.
        gpu: String,
        /// The settings that would keep the override for the GPUs of its generation.
        narrower: Vec<String>,
    },

    /// `ROCR_VISIBLE_DEVICES` has an empty item, on which ROCr would fail or abort.
    BadVisibleDevices {
        /// The variable, as `NAME="value"`.
        variable: String,
    },

    /// One GPU is too old for this ROCr, which then starts with none.
    UnsupportedGpu {
        /// Its processor, PCI id and address.
        gpu: String,
        /// Its device file.
        render_node: PathBuf,
        /// The runtime's answer.
        status: Status,
    },

    /// `hsa_init` failed although the device files open.
    Init {
        /// The status of `hsa_init`, which is the same for nearly every cause.
        status: Status,
        /// Variables that are set and can cause this, as `NAME="value"`.
        variables: Vec<String>,
    },

    /// The runtime started and lists no GPU.
    NoGpu {
        /// The GPUs that the driver offers this process.
        gpus: Vec<String>,
        /// Variables that are set and can cause this, as `NAME="value"`.
        variables: Vec<String>,
    },
}

/// Why there is no `/dev/kfd`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Absence {
    /// The PCI bus has no AMD GPU.
    NoAmdGpu,
    /// The amdgpu module is not loaded.
    NotLoaded,
    /// The module is loaded, and the process is in a container.
    NotInContainer,
    /// The module is loaded, and has not made the file.
    NotCreated,
    /// This is WSL2, which never has the file.
    Wsl,
}

impl Absence {
    /// What shows this reason.
    fn evidence(self) -> &'static str {
        match self {
            Self::NoAmdGpu => "the PCI bus has no AMD GPU",
            Self::NotLoaded => "the amdgpu kernel module is not loaded",
            Self::NotInContainer => "amdgpu is loaded outside this container",
            Self::NotCreated => "amdgpu is loaded",
            Self::Wsl => "this is WSL2",
        }
    }
}

impl StartError {
    /// For an error that [`check_device`](super::check_device) gave for a render node: whether
    /// ROCr starts without that GPU. Otherwise ROCr does not start at all.
    pub fn only_hides_gpu(&self) -> bool {
        matches!(
            self,
            Self::Permission { error, .. } | Self::Device { error, .. }
                if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EPERM))
        )
    }

    /// What was seen, on one line. The wording may change.
    pub fn evidence(&self) -> String {
        match self {
            Self::NoRuntime(error) => {
                let attempts: Vec<String> =
                    error.attempts.iter().map(ToString::to_string).collect();
                format!("cannot load ROCr, the HSA runtime. Tried {}", attempts.join("; "))
            }
            Self::NoDriver { path, reason } => {
                format!("{} does not exist, and {}", path.display(), reason.evidence())
            }
            Self::Permission { path, error, group } => {
                let owner = group.map(|id| format!(". It belongs to {}", group_label(id)));
                format!("cannot open {}: {error}{}", path.display(), owner.unwrap_or_default())
            }
            Self::Device { path, error } => format!("cannot open {}: {error}", path.display()),
            Self::NoExec { mount } => format!(
                "{} is mounted noexec, so the GPU driver's memory cannot be mapped as code",
                mount.display()
            ),
            Self::BadOverride { variable } => format!("ROCr cannot read {variable}"),
            Self::ForeignOverride { variable, gpu, .. } => format!(
                "hsa_init failed, and {variable} names another generation than that of {gpu}. \
                 Releases after ROCm 7.2 refuse that, even for a GPU that is not visible"
            ),
            Self::BadVisibleDevices { variable } => {
                format!("{variable} has an empty item, which stops ROCr")
            }
            Self::UnsupportedGpu { gpu, status, .. } => format!(
                "hsa_init failed with {status}: {gpu} is too old for this ROCr, and stops it for \
                 every GPU"
            ),
            Self::Init { status, .. } => {
                format!("hsa_init failed with {status}, although the GPU device files open")
            }
            Self::NoGpu { gpus, .. } if gpus.is_empty() => {
                "the runtime lists no GPU, and neither does the driver".into()
            }
            Self::NoGpu { gpus, .. } => {
                format!("the runtime lists no GPU, although the driver has {}", gpus.join(", "))
            }
        }
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // Its list is easier to read with a line for each file.
            Self::NoRuntime(error) => error.fmt(f),
            _ => write!(f, "{}. {}", self.evidence(), self.remedy()),
        }
    }
}

fn group_label(id: u32) -> String {
    platform::group_name(id).map_or(format!("group {id}"), |name| format!("group {name:?} ({id})"))
}
