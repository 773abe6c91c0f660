//! What to do about a failure to start, on this machine and with the variables as they are set.

use std::{env, io};

use super::variables::{self, VISIBLE_DEVICES, setting};
use super::wsl::DXG_DETECTION;
use super::{Absence, StartError, host, may_pass};
use crate::hsa::platform;

impl Absence {
    /// What the user can do about it, on one line. The wording may change.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::NoAmdGpu => {
                "Run on a node that has one, or pass one through to this virtual machine"
            }
            Self::NotLoaded => {
                "Run `sudo modprobe amdgpu`. If that fails, look for a blacklist in \
                 /etc/modprobe.d, for nomodeset, and for Secure Boot refusing the module"
            }
            Self::NotInContainer => "Start the container with --device /dev/kfd --device /dev/dri",
            Self::NotCreated => {
                "Read `sudo dmesg | grep -i -e amdgpu -e kfd`; the kernel needs CONFIG_HSA_AMD. In \
                 a sandbox, pass in /dev/kfd and /dev/dri"
            }
            Self::Wsl => {
                "With ROCm 7.2 or later, install librocdxg, through which ROCr reaches /dev/dxg, \
                 and set HSA_ENABLE_DXG_DETECTION=1. Earlier releases need AMD's own ROCr for WSL"
            }
        }
    }
}

impl StartError {
    /// What the user can do about it, on one line. The wording may change.
    pub fn remedy(&self) -> String {
        match self {
            Self::NoRuntime(error) => error.remedy(),
            Self::NoDriver { reason: Absence::Wsl, .. } => on_wsl(),
            Self::NoDriver { reason: Absence::NotInContainer, .. } => {
                pass_devices_in(host::container()).into()
            }
            Self::NoDriver { reason, .. } => reason.remedy().into(),
            Self::Permission { group: Some(id), .. } => join_group(
                *id,
                platform::group_name(*id),
                platform::is_in_group(*id),
                host::container(),
            ),
            Self::Permission { group: None, .. } => {
                "A container or a job's cgroup hides the device: ask it for a GPU".into()
            }
            Self::Device { error, .. } => open_device(error).into(),
            Self::NoExec { mount } => format!(
                "Run `sudo mount -o remount,exec {}`, and take noexec out of its options in \
                 /etc/fstab. For a container, do that on the host",
                mount.display()
            ),
            Self::BadOverride { variable } => match variables::corrected_override(variable) {
                Some(corrected) => format!("Unset it, or set {corrected}"),
                None => "Unset it, or give three decimal numbers, such as 9.0.10 for gfx90a".into(),
            },
            Self::ForeignOverride { narrower, .. } if narrower.is_empty() => "Unset it".into(),
            Self::ForeignOverride { narrower, .. } => format!(
                "Unset it. To keep it where it suits, set {} in its place",
                narrower.join(" and ")
            ),
            Self::BadVisibleDevices { .. } => {
                "Give an index or a UUID before each comma, as in 0,1".into()
            }
            Self::UnsupportedGpu { render_node, .. } => format!(
                "Use the newest ROCm, which passes over that GPU, or ROCm 6. Or hide {} with a \
                 container or a cgroup. ROCR_VISIBLE_DEVICES does not help",
                render_node.display()
            ),
            Self::Init { variables, .. } => {
                let suspects = Some(variables.join(" and ")).filter(|list| !list.is_empty());
                format!(
                    "{} with HSAKMT_DEBUG_LEVEL=7, and check `ulimit -a` and `sudo dmesg | grep -i \
                     amdgpu`",
                    suspects.map_or("Run again".into(), |it| format!("Try without {it}. Then run")),
                )
            }
            Self::NoGpu { gpus, .. } if gpus.is_empty() => {
                "Read `sudo dmesg | grep -i -e amdgpu -e kfd` for why the driver took none".into()
            }
            Self::NoGpu { variables, .. } if variables.is_empty() => {
                "Install a ROCm that knows this processor".into()
            }
            Self::NoGpu { variables, .. } => {
                let empty = setting(VISIBLE_DEVICES, "");
                match variables.contains(&empty) {
                    true => format!("{empty} hides every GPU: unset it"),
                    false => format!(
                        "Try without {}. If no GPU shows then, install a ROCm that knows the processor",
                        variables.join(" and ")
                    ),
                }
            }
        }
    }
}

fn on_wsl() -> String {
    match env::var_os(DXG_DETECTION).map(|value| value.to_string_lossy().into_owned()) {
        None => Absence::Wsl.remedy().into(),
        Some(value) if value == "1" => format!(
            "{DXG_DETECTION} is set as it should be. So see that ROCm is 7.2 or later, that \
             `ldconfig -p` lists librocdxg, and that AMD's driver for Windows supports this GPU"
        ),
        Some(value) => format!(
            "Change {} to 1, and install librocdxg, through which ROCr reaches /dev/dxg",
            setting(DXG_DETECTION, &value)
        ),
    }
}

fn pass_devices_in(container: Option<&str>) -> &'static str {
    match container {
        Some("Kubernetes") => "Have the pod ask for the resource amd.com/gpu",
        Some("Apptainer") => "Start the container with --rocm",
        Some("Flatpak") => "Start the application with --device=all",
        Some("systemd") => "Bind /dev/kfd and /dev/dri into the container, and allow them",
        _ => Absence::NotInContainer.remedy(),
    }
}

fn open_device(error: &io::Error) -> &'static str {
    match error.raw_os_error() {
        Some(libc::ENOENT) => {
            "In a container, pass it in with --device; elsewhere, see that udev runs"
        }
        Some(libc::EMFILE | libc::ENFILE) => "Too many files are open: raise `ulimit -n`",
        _ if may_pass(error) => {
            "The driver may be resetting a GPU, or serving too many processes, so try again. If \
             that does not help, read `sudo dmesg | grep -i -e amdgpu -e kfd`"
        }
        _ => "Read `sudo dmesg | grep -i amdgpu`: the GPU may need a reset or a reboot",
    }
}

fn join_group(id: u32, name: Option<String>, is_member: bool, container: Option<&str>) -> String {
    // The remedy is pasted into a shell, and the number serves as well as an odd name.
    let is_plain = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let group = name.filter(is_plain).unwrap_or(id.to_string());
    match container {
        _ if is_member => "This process is in that group, so check that the file's mode is 660, \
                           and SELinux or AppArmor"
            .into(),
        _ if id == 0 => "Nobody should join root's group. Give the file to the group render, \
                         with mode 660, by a udev rule on the host"
            .into(),
        Some("Docker") => format!("Join its group: start the container with --group-add {id}"),
        Some("Podman") => "Join its group on the host, and start the container with --group-add \
                           keep-groups"
            .into(),
        Some("Kubernetes") => format!("Join its group: add {id} to the pod's supplementalGroups"),
        Some(_) => "Join its group on the host, where `ls -l` names it, and log in again".into(),
        None => format!("Join its group with `sudo usermod -aG {group} $USER`, and log in again"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_way_into_a_group_depends_on_where_the_process_is() {
        let remedy =
            |name: &str, member, container| join_group(109, Some(name.into()), member, container);
        assert!(remedy("render", false, None).contains("usermod -aG render "));
        assert!(remedy("a;b", false, None).contains("usermod -aG 109 "));
        assert!(remedy("render", false, Some("Docker")).ends_with("--group-add 109"));
        assert!(remedy("render", false, Some("Podman")).ends_with("keep-groups"));
        assert!(remedy("render", false, Some("Kubernetes")).contains("supplementalGroups"));
        assert!(!remedy("render", false, Some("Apptainer")).contains("--group-add"));
        assert!(!remedy("render", true, None).contains("Join"));
        assert!(join_group(0, Some("root".into()), false, None).contains("udev"));
    }
}
