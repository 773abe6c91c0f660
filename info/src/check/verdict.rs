//! What the findings come to.

use std::collections::HashSet;

use super::scope;
use crate::page::{Colour, Page};
use crate::report::{Check, Finding, GpuCheck, Report, Severity};
use crate::words::{self, count};

pub fn reach(
    report: &Report,
    gpus: Vec<GpuCheck>,
    mut findings: Vec<Finding>,
    strict: bool,
) -> Check {
    // The start-up error and the look at the machine may find the same thing.
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert(finding.evidence.clone()));
    findings.sort_by_key(|finding| finding.severity);
    let least_fatal = if strict { Severity::Warning } else { Severity::Failure };
    let fatal = Vec::from_iter(findings.iter().filter(|finding| finding.severity <= least_fatal));
    let reason = match fatal.as_slice() {
        [] => format!("OK: {}", success(report, &gpus, &findings)),
        [only] => format!("FAILED: {}", only.evidence),
        [first, rest @ ..] => format!("FAILED: {} (and {} more)", first.evidence, rest.len()),
    };
    Check { ok: fatal.is_empty(), reason, tested: scope::tested(report, &gpus), gpus, findings }
}

fn success(report: &Report, gpus: &[GpuCheck], findings: &[Finding]) -> String {
    let state = match gpus.len() {
        0 => format!("{} listed, and none exercised", count(report.gpus().count(), "GPU")),
        passed => format!("{} passed", count(passed, "GPU")),
    };
    let warnings = findings.iter().filter(|finding| finding.severity == Severity::Warning);
    match Vec::from_iter(warnings.map(|finding| finding.code.as_str())).as_slice() {
        [] => state,
        codes => format!("{state}; {}: {}", count(codes.len(), "warning"), codes.join(", ")),
    }
}

pub fn print(report: &Report, check: &Check, page: &mut Page) {
    let facts = [("Host:", report.host_name.clone()), ("Runtime:", words::runtime(report))];
    let mut rows = Vec::from_iter(
        facts.into_iter().filter_map(|(label, text)| Some(vec![label.into(), text?])),
    );
    for gpu in report.gpus() {
        let run = check.gpus.iter().find(|run| Some(run.gpu_index) == gpu.gpu_index);
        let state = run.map_or("not exercised", |run| if run.ok { "passed" } else { "FAILED" });
        let place =
            gpu.pci_address.as_ref().map(|address| format!(" at {address}")).unwrap_or_default();
        rows.push(vec![
            words::agents([gpu]) + ":",
            format!("{}, {}{place}: {state}", gpu.title(), gpu.processor()),
        ]);
    }
    for (place, line) in check.tested.iter().enumerate() {
        rows.push(vec![if place == 0 { "Tested:" } else { "" }.into(), line.clone()]);
    }
    if !check.gpus.is_empty() {
        rows.push(vec!["Not tested:".into(), scope::NOT_TESTED.into()]);
    }
    page.table(&rows);
    for Finding { severity, code, evidence, remedy, .. } in &check.findings {
        let (label, colour) = match severity {
            Severity::Failure => ("failure", Colour::Red),
            Severity::Warning => ("warning", Colour::Yellow),
            Severity::Note => ("note", Colour::White),
        };
        page.line("");
        page.coloured_line(colour, format_args!("{label} [{code}]: {evidence}."));
        page.line(format_args!("  remedy: {remedy}."));
    }
    page.line("");
    page.coloured_line(if check.ok { Colour::Green } else { Colour::Red }, &check.reason);
}
