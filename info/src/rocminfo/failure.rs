//! What rocminfo prints when it fails, and what those lines mean in a paste.

use hsa::error::Absence;

use crate::report::{Failure, Finding, Severity};

pub const NOT_LOADED: &str = "ROCk module is NOT loaded, possibly no GPU devices";
pub const NOT_LIVE: &str = "ROCk module is NOT live, possibly no GPU devices";
const NO_KFD: &str = "Unable to open /dev/kfd read-write: ";
const CALL_FAILED: &str = "hsa api call failure at";
const CALL_RETURNED: &str = "Call returned ";

pub fn kfd_failure(error: &std::io::Error) -> Vec<String> {
    let text = error.to_string();
    vec![format!("{NO_KFD}{}", text.split(" (os error").next().unwrap_or_default())]
}

/// rocminfo gives a line of its own source where we name the call.
pub fn call_failure(call: &str, status: &str) -> Vec<String> {
    vec![format!("{CALL_FAILED}: {call}"), format!("{CALL_RETURNED}{status}")]
}

pub fn is_failure_line(line: &str) -> bool {
    [NOT_LOADED, NOT_LIVE, NO_KFD].iter().any(|start| line.starts_with(start))
        || is_call_failure_line(line)
}

pub fn is_call_failure_line(line: &str) -> bool {
    line.starts_with(CALL_FAILED)
        || line.strip_prefix(CALL_RETURNED).is_some_and(|status| status.starts_with("HSA_STATUS"))
}

/// Explains pasted lines, of which there is at least one.
pub fn explain(rocminfo_lines: Vec<String>) -> Failure {
    Failure { finding: finding(&rocminfo_lines.join(" ")), rocminfo_lines }
}

fn finding(said: &str) -> Finding {
    let (code, remedy) = match said.split_once(NO_KFD).map(|(_, error)| error) {
        Some(error) if error.starts_with("No such file") => (
            "no-driver",
            "In a container, pass in /dev/kfd and /dev/dri. Elsewhere, read `sudo dmesg | grep -i kfd`",
        ),
        Some(error) if error.starts_with("Permission denied") => {
            ("permission", "Join the group that `ls -l /dev/kfd` shows, and log in again")
        }
        Some(error) if error.starts_with("Operation not permitted") => {
            ("permission", "A container or a job's cgroup hides the device: ask it for a GPU")
        }
        Some(_) => {
            ("device", "Read `sudo dmesg | grep -i amdgpu`: the GPU may need a reset or a reboot")
        }
        None if !said.contains(CALL_FAILED) && !said.contains(CALL_RETURNED) => {
            ("no-driver", Absence::NotLoaded.remedy())
        }
        None if said.contains("HSA_STATUS_ERROR: ") => (
            "init",
            "ROCm 7 fails like this when one GPU is older than Vega, such as an RX 580. \
             `hsa-info --check` on that machine names it",
        ),
        None => (
            "init",
            "ROCr has this status for nearly every cause, such as no permission for \
             /dev/dri/renderD* or a malformed HSA_OVERRIDE_GFX_VERSION. `hsa-info --check` on that \
             machine tells them apart",
        ),
    };
    Severity::Failure.finding(
        code,
        format_args!("rocminfo said: {}", said.trim_end_matches('.')),
        remedy,
    )
}
