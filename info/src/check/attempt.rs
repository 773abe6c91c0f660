//! What one child's output and ending say about its GPU.

use std::time::Duration;

use super::child::{Ending, Run};
use super::exercise::{DISTURBED, DONE, ERROR, OPENING, SKIPPED, STEP, WITH_PEER};
use crate::bandwidth::is_simulated;
use crate::report::{Driver, Finding, Report, Severity};

const HANG: &str = "gpu-hang";
const CRASH: &str = "gpu-crash";
const FAILED: &str = "gpu-error";
const UNCHECKED: &str = "unchecked";

const IF_BROKEN: &str =
    "Read `sudo dmesg | grep -i amdgpu`, drain the node, and reset the GPU or reboot";
const IF_FAILED: &str = "See whether a job has used up the GPU's memory or queues. If none has, \
                         read `sudo dmesg | grep -i amdgpu`, and reset the GPU or reboot";
const IF_LATE: &str = "Give a longer --timeout and --gpu-timeout. If that does not help, read \
                       `sudo dmesg | grep -i amdgpu`";
const IF_DISTURBED: &str = "See to the other findings, and check again";
const IF_NOT_MODELLED: &str = "The simulator lacks this, so check on the real machine";
pub const IF_REFUSED: &str = "Check `ulimit -a`, and the job's limits on processes and memory";

/// The exit status with which `hsa-sim` ends a process that needs what it does not model.
const SIMULATOR_GAVE_UP: i32 = 125;

/// A step takes milliseconds. One that had less than this may just have run out of time.
const SHORTEST_HANG: Duration = Duration::from_secs(1);

pub struct Attempt {
    pub gpu: u64,
    pub passed: Vec<String>,
    pub finding: Option<Finding>,
    /// The other end of the copy that failed.
    pub failed_peer: Option<u64>,
}

/// Whether only an exercise could have found this.
pub fn is_of_hardware(finding: &Finding) -> bool {
    [HANG, CRASH, FAILED, UNCHECKED].contains(&&*finding.code)
}

impl Attempt {
    pub fn read(report: &Report, gpu: u64, run: &Run) -> Self {
        let said = |tag: &str| run.output.lines().find_map(|line| line.strip_prefix(tag));
        let mut passed: Vec<String> = Vec::new();
        for line in run.output.lines() {
            passed
                .extend(line.strip_prefix(STEP).filter(|&step| step != OPENING).map(String::from));
            passed.pop_if(|_| line == SKIPPED);
        }
        // Another GPU's trouble can keep a process from ending.
        if said(DONE).is_some() {
            return Self { gpu, passed, finding: None, failed_peer: None };
        }

        let ending = run.describe(run.output.lines().filter(|line| !line.starts_with('@')));
        let (of_process, step) = (format!("its process {ending}"), passed.pop());
        let (code, what, remedy) = match (said(DISTURBED), said(ERROR), &run.ending) {
            (Some(cause), ..) => (UNCHECKED, cause.into(), IF_DISTURBED),
            (.., Ending::Exited(status))
                if status.code() == Some(SIMULATOR_GAVE_UP) && is_simulated() =>
            {
                (UNCHECKED, of_process, IF_NOT_MODELLED)
            }
            (_, Some(error), _) if step.is_none() => (UNCHECKED, error.into(), IF_REFUSED),
            (_, Some(error), _) => (FAILED, error.into(), IF_FAILED),
            (.., Ending::Late { silent, .. }) if step.is_some() && *silent >= SHORTEST_HANG => {
                (HANG, format!("it {ending}"), IF_BROKEN)
            }
            (.., Ending::Late { .. }) => (UNCHECKED, of_process, IF_LATE),
            (.., Ending::Refused(_)) => (UNCHECKED, of_process, IF_REFUSED),
            (.., Ending::Exited(_)) => (CRASH, of_process, IF_BROKEN),
        };
        let remedy = other_cause(report, gpu).filter(|_| code != UNCHECKED).unwrap_or(remedy);
        let step = step.unwrap_or(OPENING.into());
        let verb = if code == UNCHECKED { "had no chance" } else { "failed" };
        let evidence = format!("{} {verb} to {step}: {what}", subject(report, gpu));
        let peer = step.strip_prefix(WITH_PEER).and_then(|peer| peer.parse().ok());
        Self {
            gpu,
            passed,
            finding: Some(Severity::Failure.finding(code, evidence, remedy)),
            failed_peer: peer.filter(|_| code != UNCHECKED),
        }
    }
}

/// The remedy for a GPU that is likely to fail although nothing is broken.
fn other_cause(report: &Report, index: u64) -> Option<&'static str> {
    let gpu = report.gpus().find(|gpu| gpu.gpu_index == Some(index))?;
    if report.disguised_processor(gpu).is_some() {
        Some("An override makes it pass for another processor: check again without that")
    } else if gpu.is_old() {
        Some("ROCm no longer supports this GPU, so leave it out, as the finding old-gpu says")
    } else if report.driver == Some(Driver::Wsl) {
        Some("Update AMD's driver for Windows, and run `wsl --shutdown` there")
    } else {
        None
    }
}

/// Such as `GPU 1 (gfx90a at 0000:43:00.0)`.
fn subject(report: &Report, index: u64) -> String {
    let place = report.gpus().find(|gpu| gpu.gpu_index == Some(index)).map(|gpu| {
        format!(" ({} at {})", gpu.processor(), gpu.pci_address.as_deref().unwrap_or("?"))
    });
    format!("GPU {index}{}", place.unwrap_or_default())
}
