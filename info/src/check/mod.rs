//! The doctor. This process never opens the runtime, so no GPU can hang it or end it.

mod child;
pub mod exercise;
mod rounds;
mod verdict;

use std::time::Instant;

use self::child::Ending;
pub use self::verdict::print;
use crate::cli::Checking;
use crate::report::{Failure, Finding, GpuCheck, Report, Severity, Source};
use crate::{findings, paste, source};

/// Checks this machine, GPUs and all.
pub fn hardware(options: &Checking) -> Report {
    let end = Instant::now() + options.timeout;
    let report = survey(end).unwrap_or_else(|finding| {
        let failure = Failure { finding, rocminfo_lines: Vec::new() };
        // A driver that hangs the runtime may hang a read of sysfs too.
        Report { failure: Some(failure), ..source::on_this_host(Report::new(Source::Runtime)) }
    });
    let (gpus, findings) = match report.failure {
        Some(_) => Default::default(),
        None => rounds::run(&report, options.gpu_timeout, end),
    };
    conclude(report, gpus, findings, options)
}

/// Checks what needs no hardware. What an earlier check of the GPUs found still counts.
pub fn record(mut report: Report, options: &Checking) -> Report {
    let mut earlier = report.check.take().unwrap_or_default();
    earlier.findings.retain(|finding| rounds::CODES.contains(&&*finding.code));
    conclude(report, earlier.gpus, earlier.findings, options)
}

fn conclude(
    report: Report,
    gpus: Vec<GpuCheck>,
    mut found: Vec<Finding>,
    options: &Checking,
) -> Report {
    found.extend(findings::find(&report));
    found.extend(options.expect_gpus.and_then(|expected| findings::gpu_count(&report, expected)));
    Report { check: Some(verdict::reach(&report, gpus, found, options.strict)), ..report }
}

/// Has a child open the runtime and report.
fn survey(end: Instant) -> Result<Report, Finding> {
    let run = child::run(&["--json".into()], end);
    let remedy = "Read `sudo dmesg | grep -i amdgpu`: a GPU may need a reset, or the node a reboot";
    match (&run.ending, paste::read(run.output.as_bytes())) {
        (Ending::Exited(status), Ok(reading)) if status.code().is_some() => Ok(reading.report),
        (Ending::Late(waited), _) => {
            let evidence =
                format!("the runtime did not start and list its agents within {waited:.1?}");
            Err(Severity::Failure.finding("init-hang", evidence, remedy))
        }
        _ => {
            let evidence =
                format!("the process that opened the runtime {}", run.describe(run.output.lines()));
            Err(Severity::Failure.finding("init-crash", evidence, remedy))
        }
    }
}
