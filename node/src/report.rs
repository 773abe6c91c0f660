//! A node's results, for people.

use std::cmp::Reverse;
use std::collections::HashSet;

use hsa_info::report::Agent;
use hsa_info::seam::{count, group_by, runtime, size};

use crate::results::{Outcome, Results};

pub const SIMULATED: &str = "SIMULATED: this ran on hsa-sim, and says nothing about any hardware.";

/// What it ran on, as names and values.
pub fn facts(results: &Results) -> Vec<(String, String)> {
    let Results { archive, node, .. } = results;
    let gpus = if results.is_simulated { "the simulator" } else { "real hardware" };
    let cpus = group_by(node.cpus().map(|cpu| (cpu.title(), ())));
    let cpus = cpus.iter().map(|(name, all)| format!("{name}, {}", count(all.len(), "NUMA node")));
    let targets = archive.targets.join(", ");
    let faults = if results.has_faults { "allowed" } else { "not allowed" };
    let facts = [
        ("Ran on", node.gpus().next().map(|_| gpus.into())),
        ("Host", node.host_name.clone()),
        ("Linux", node.machine.as_ref().and_then(|machine| machine.kernel.clone())),
        ("amdgpu", node.driver_version.clone()),
        ("ROCr", runtime(node)),
        ("Archive", Some(format!("{}, with kernels for {targets}", archive.source))),
        ("Tests", results.is_sample.then(|| "only those that were chosen".into())),
        ("Faults", Some(faults.into())),
        ("CPU", cpus.reduce(|all, cpu| all + "; " + &cpu)),
    ];
    let variables = node.machine.iter().flat_map(|machine| machine.variables.clone());
    (facts.into_iter().filter_map(|(name, value)| Some((name.into(), value?))))
        .chain(node.gpus().map(|gpu| (format!("GPU {}", gpu.designation().1), describe(gpu))))
        .chain(variables)
        .collect()
}

fn describe(gpu: &Agent) -> String {
    let parts = [
        Some(gpu.title()),
        gpu.target.clone(),
        gpu.apu.filter(|&is_apu| is_apu).map(|_| "APU".into()),
        gpu.compute_units.map(|units| format!("{units} CUs")),
        gpu.memory_bytes.map(size),
        gpu.firmware_version.map(|version| format!("firmware {version}")),
        gpu.pci_address.as_ref().map(|address| format!("at {address}")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

/// The last line is the verdict.
pub fn lines(results: &Results) -> Vec<String> {
    let mut lines = Vec::from_iter(results.is_simulated.then(|| SIMULATED.to_owned()));
    lines.extend(facts(results).iter().map(|(name, value)| format!("{name:8} {value}")));
    let mut section = |title: &str, body: Vec<String>| {
        if !body.is_empty() {
            lines.extend(["".into(), title.into()].into_iter().chain(body));
        }
    };
    let row = |name: &str, [a, b, c]: [String; 3]| format!("{name:18}{a:>8}{b:>8}{c:>8}");
    let rows = results.suites.iter().map(|it| row(&it.name, it.counts().map(|n| n.to_string())));
    section(&row("", ["passed", "failed", "skipped"].map(String::from)), rows.collect());
    section("Skipped wherever they were tried:", never_run(results));

    let is_brief = results.archive.has_brief_benchmarks(results.is_simulated);
    for (suite, case) in results.cases().filter(|(_, case)| case.outcome == Outcome::Passed) {
        let is_void = is_brief && case.name.starts_with("bench::");
        let caveat = if is_void { " (a brief run, whose figures mean nothing)" } else { "" };
        section(&format!("{suite}: {}{caveat}", case.name), indented(&case.output));
    }
    for (failure, case) in results.failures() {
        lines.extend(["".into(), format!("FAILED {failure}")]);
        lines.extend(indented(&case.output));
    }
    lines.extend(["".into(), verdict(results)]);
    lines
}

pub fn indented(lines: &[String]) -> Vec<String> {
    lines.iter().map(|line| format!("  {line}")).collect()
}

/// How many tests, for each reason.
fn never_run(results: &Results) -> Vec<String> {
    let by_name = group_by(results.cases().map(|(_, case)| (&case.name, &case.outcome)));
    let reasons = by_name.into_iter().filter_map(|(_, outcomes)| {
        let words = HashSet::<_>::from_iter(outcomes.iter().map(|outcome| outcome.word()));
        // The last try had the most GPUs in view.
        match outcomes.last()? {
            Outcome::Skipped(reason) if words.len() == 1 => Some((reason, ())),
            _ => None,
        }
    });
    let mut reasons = group_by(reasons);
    reasons.sort_by_key(|(_, tests)| Reverse(tests.len()));
    reasons.iter().map(|(reason, tests)| format!("{:6}  {reason}", tests.len())).collect()
}

fn verdict(results: &Results) -> String {
    let total = |which: usize| results.suites.iter().map(|it| it.counts()[which]).sum::<usize>();
    let [passed, failed, skipped] = [0, 1, 2].map(total);
    let word = if results.has_passed() { "PASSED" } else { "FAILED" };
    let place = if results.is_simulated { " on the simulator" } else { "" };
    format!("{word}{place}: {passed} passed, {failed} failed, {skipped} skipped")
}
