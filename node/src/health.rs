//! `hsa-info --check`, which says what the node has and which GPUs are fit to be tested.

use std::env;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use hsa_info::report::{Report, Severity};

use crate::process;
use crate::results::{Case, Outcome};

pub const VISIBLE_DEVICES: &str = "ROCR_VISIBLE_DEVICES";

/// The check gives itself 50 seconds.
const LIMIT: Duration = Duration::from_secs(70);

/// The report is empty if the check gave none.
pub fn check(hsa_info: &mut Command) -> Result<(Report, Case)> {
    let ended = process::run(hsa_info.args(["--check", "--json"]), LIMIT)?;
    // ROCr may print before it.
    let json = ended.out.find("{\n").map_or(&*ended.out, |start| &ended.out[start..]);
    let report: Report = serde_json::from_str(json).unwrap_or_default();
    let outcome = match (&report.check, ended.trouble) {
        (Some(check), _) if !check.ok => {
            Outcome::Failed(check.reason.trim_start_matches("FAILED: ").into())
        }
        (_, Some(trouble)) => Outcome::Failed(trouble),
        (None, None) => Outcome::Failed("it gave no report".into()),
        // To hsa-info it is only a warning that a job's cgroup hides them all.
        _ if report.gpus().next().is_none() => Outcome::Failed("no GPU is visible".into()),
        _ => Outcome::Passed,
    };
    let mut case = Case::new("hsa-info --check", outcome);
    case.seconds = ended.duration.as_secs_f64();
    let findings = report.check.iter().flat_map(|check| &check.findings);
    case.output = (findings.filter(|finding| finding.severity != Severity::Note))
        .map(|finding| format!("[{}] {}. {}", finding.code, finding.evidence, finding.remedy))
        .chain(ended.err.lines().map(String::from))
        .collect();
    Ok((report, case))
}

pub struct Gpu {
    /// Its place among the visible ones.
    pub index: u64,
    /// What selects it alone in [`VISIBLE_DEVICES`].
    pub selector: String,
    pub is_fit: bool,
}

/// The GPUs that the runtime lists.
pub fn gpus(report: &Report) -> Result<Vec<Gpu>> {
    // ROCr lists one GPU for each item in turn, up to the first bad one.
    let allowed = env::var(VISIBLE_DEVICES).ok();
    let gpu = |index: u64| {
        let selector = match &allowed {
            Some(list) => list.split(',').nth(index.try_into()?).map(|item| item.trim().into()),
            None => Some(index.to_string()),
        };
        let mut checked = report.check.iter().flat_map(|check| &check.gpus);
        Ok(Gpu {
            index,
            selector: selector.with_context(|| format!("ROCr ignores {VISIBLE_DEVICES}"))?,
            is_fit: checked.any(|gpu| gpu.gpu_index == index && gpu.ok),
        })
    };
    let listed = report.gpus().filter(|_| report.failure.is_none());
    listed.filter_map(|agent| agent.gpu_index).map(gpu).collect()
}
