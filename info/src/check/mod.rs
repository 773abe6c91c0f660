//! The doctor. This process never opens the runtime, so no GPU can hang it or end it.

mod attempt;
mod child;
pub mod exercise;
mod schedule;
mod scope;
#[cfg(test)]
mod tests;
mod verdict;

use std::time::Instant;

use hsa::GpuChoice;

pub use self::attempt::is_of_hardware;
use self::child::Ending;
pub use self::verdict::print;
use crate::cli::Checking;
use crate::report::{Check, Failure, Finding, GpuCheck, Report, Severity, Source};
use crate::{choice, findings, paste, source};

/// Checks this machine, GPUs and all.
pub fn hardware(options: &Checking, choices: &[GpuChoice]) -> Report {
    let end = Instant::now() + options.timeout;
    let report = survey(end, choices).unwrap_or_else(|finding| {
        let failure = Failure { finding, rocminfo_lines: Vec::new() };
        // A driver that hangs the runtime may hang a read of sysfs too.
        Report { failure: Some(failure), ..source::on_this_host(Report::new(Source::Runtime)) }
    });
    let (gpus, findings) = match report.failure {
        Some(_) => Default::default(),
        None => schedule::run(&report, options.gpu_timeout, end, child::run),
    };
    conclude(report, gpus, findings, options)
}

/// Checks what needs no hardware. What an earlier check of the GPUs found still counts.
pub fn record(mut report: Report, options: &Checking) -> Report {
    let Some(Check { ok, reason, mut gpus, mut findings, .. }) = report.check.take() else {
        return conclude(report, Vec::new(), Vec::new(), options);
    };
    // A cut may have taken a GPU's `ok`, a finding's evidence, or all of the findings.
    gpus.retain(|gpu| gpu.ok || !ok);
    findings.retain(|finding| is_of_hardware(finding) && !finding.evidence.is_empty());
    if findings.is_empty() && (report.cut_off && !ok || gpus.iter().any(|gpu| !gpu.ok)) {
        let reason = reason.strip_prefix("FAILED").unwrap_or_default();
        let evidence = format!("the saved check failed, and its findings are lost{reason}");
        findings.push(Severity::Failure.finding("cut-off", evidence, "Ask for the whole output"));
    }
    conclude(report, gpus, findings, options)
}

fn conclude(
    report: Report,
    mut gpus: Vec<GpuCheck>,
    mut found: Vec<Finding>,
    options: &Checking,
) -> Report {
    let whole = report.whole();
    found.extend(findings::find(&whole));
    found.extend(options.expect_gpus.and_then(|expected| findings::gpu_count(&whole, expected)));
    let is_chosen = |index: &u64| report.other_gpus.iter().all(|gpu| gpu.gpu_index != Some(*index));
    found.retain(|finding| finding.gpus.is_empty() || finding.gpus.iter().any(is_chosen));
    gpus.retain(|gpu| is_chosen(&gpu.gpu_index));
    Report { check: Some(verdict::reach(&report, gpus, found, options.strict)), ..report }
}

/// Has a child open the runtime and report.
fn survey(end: Instant, choices: &[GpuChoice]) -> Result<Report, Finding> {
    let arguments = choices.iter().map(|choice| format!("--gpu={choice}"));
    let run = child::run(&Vec::from_iter(arguments.chain(["--json".into()])), end);
    if let Some(start) = run.output.find(choice::REFUSAL) {
        let remedy = "Give --gpu one of the GPUs that `hsa-info --summary` lists";
        return Err(Severity::Failure.finding(
            "no-such-gpu",
            run.output[start..].trim_end(),
            remedy,
        ));
    }
    let remedy = "Read `sudo dmesg | grep -i amdgpu`: a GPU may need a reset, or the node a reboot";
    match (&run.ending, paste::read(run.output.as_bytes())) {
        (Ending::Exited(status), Ok(reading)) if status.code().is_some() => Ok(reading.report),
        (Ending::Late { waited, .. }, _) => {
            let evidence =
                format!("the runtime did not start and list its agents within {waited:.1?}");
            Err(Severity::Failure.finding("init-hang", evidence, remedy))
        }
        (Ending::Refused(error), _) => Err(Severity::Failure.finding(
            "unchecked",
            format_args!("no process could be run to open the runtime: {error}"),
            attempt::IF_REFUSED,
        )),
        _ => {
            let evidence =
                format!("the process that opened the runtime {}", run.describe(run.output.lines()));
            Err(Severity::Failure.finding("init-crash", evidence, remedy))
        }
    }
}
