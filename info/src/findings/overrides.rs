//! GPUs that `HSA_OVERRIDE_GFX_VERSION` makes pass for other processors.

use hsa::Target;
use hsa::diagnosis::is_override;

use crate::report::{Agent, Finding, OVERRIDE, Report, Severity};
use crate::words::{self, group_by, setting};

pub fn overrides(report: &Report) -> Vec<Finding> {
    let disguised = report.gpus().filter_map(|gpu| {
        Some(((report.disguised_processor(gpu)?, gpu.processor(), variable(report, gpu)), gpu))
    });
    let mut findings =
        Vec::from_iter(group_by(disguised).into_iter().map(|((truth, claim, cause), gpus)| {
            let is_relative = are_relatives(&truth, &claim);
            let (severity, outcome) = match is_relative {
                true => (Severity::Warning, "That is one family, so most code runs"),
                false => (
                    Severity::Failure,
                    "That is another instruction set, so kernels may fault or hang",
                ),
            };
            let evidence = format!(
                "{} is {truth} and passes for {claim}, through {}. {outcome}",
                words::agents(gpus.iter().copied()),
                cause.map_or(format!("{OVERRIDE}, it seems"), |(name, value)| setting(name, value)),
            );
            let name = cause.map_or(OVERRIDE, |(name, _)| name);
            let remedy = match is_relative {
                true => {
                    format!("Keep {name} only if a library that you use has no code for {truth}")
                }
                false => format!("Unset {name}{}", narrower(report, cause).unwrap_or_default()),
            };
            severity.finding("override", evidence, remedy).about(gpus)
        }));
    findings.extend(idle(report));
    findings
}

/// The name and the value of the override that ROCr reads for `gpu`.
fn variable<'a>(report: &'a Report, gpu: &Agent) -> Option<(&'a String, &'a String)> {
    report.machine.as_ref()?.override_for(gpu.internal_node)
}

fn are_relatives(truth: &str, claim: &str) -> bool {
    let family = |processor| Target::parse(processor).generic_processor();
    family(truth).is_some() && family(truth) == family(claim)
}

/// The settings that would keep the override for all GPUs to those that it suits, if any does.
fn narrower(report: &Report, cause: Option<(&String, &String)>) -> Option<String> {
    if cause.is_some_and(|(name, _)| name != OVERRIDE) {
        return None;
    }
    let suits = |gpu: &&Agent| {
        variable(report, gpu) == cause
            && report
                .disguised_processor(gpu)
                .is_some_and(|truth| are_relatives(&truth, &gpu.processor()))
    };
    let settings = report.gpus().filter(suits).map(|gpu| {
        let digits = gpu.processor().strip_prefix("gfx")?.to_owned();
        let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
        let [minor, step] =
            [rest.get(..1)?, rest.get(1..)?].map(|it| u8::from_str_radix(it, 16).ok());
        Some(format!(
            "{OVERRIDE}_{}={}.{}.{}",
            gpu.internal_node?,
            major.parse::<u8>().ok()?,
            minor?,
            step?
        ))
    });
    let settings = settings.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
    Some(format!(". To keep it where it suits, set {} in its place", settings.join(" and ")))
}

/// Variables that look like overrides, and change no GPU.
fn idle(report: &Report) -> Vec<Finding> {
    // One may be why a GPU is not listed, and the findings on that say so.
    let lists_all = report.failure.is_none() && super::presence::unknown_gpus(report).is_empty();
    let variables =
        report.machine.iter().filter(|_| lists_all).flat_map(|machine| &machine.variables);
    let nodes = words::ranges(report.gpus().filter_map(|gpu| gpu.internal_node));
    Vec::from_iter(variables.filter(|(name, _)| name.starts_with("HSA_OVERRIDE_GFX")).filter_map(|(name, value)| {
        let readers = Vec::from_iter(report.gpus().filter(|gpu| variable(report, gpu) == Some((name, value))));
        let remedy = match () {
            _ if readers.iter().any(|gpu| report.disguised_processor(gpu).is_some()) => return None,
            _ if !is_override(name) => format!("ROCr reads no such variable. Its name is {OVERRIDE}"),
            _ if name != OVERRIDE && readers.is_empty() && !nodes.is_empty() => {
                format!("Unset it, or end its name with a GPU's node and not its index: here {nodes}")
            }
            _ => "Unset it".into(),
        };
        Some(Severity::Note.finding("override", format_args!("{} changes no listed GPU", setting(name, value)), remedy))
    }))
}
