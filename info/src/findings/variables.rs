//! The variables that choose GPUs.

use std::collections::BTreeSet;

use crate::report::{Agent, DriverGpu, Finding, Machine, Report, Severity};
use crate::words::{count, ranges, setting};

const VISIBLE_DEVICES: &str = "ROCR_VISIBLE_DEVICES";

/// HIP reads the first of these two that is set. OpenCL reads the third.
const HIP_VARIABLES: [&str; 3] =
    ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];

/// What ROCr makes of `ROCR_VISIBLE_DEVICES`.
pub struct Selection<'a> {
    pub chosen: Vec<&'a DriverGpu>,
    /// The item that ended the list, and what is wrong with it.
    bad_item: Option<(&'a str, &'static str)>,
}

pub fn selection(machine: &Machine) -> Selection<'_> {
    let offered = machine.offered_gpus();
    let Some(list) = machine.variables.get(VISIBLE_DEVICES) else {
        return Selection { chosen: offered, bad_item: None };
    };
    let mut chosen: Vec<&DriverGpu> = Vec::new();
    for item in list.split_terminator(',').map(str::trim) {
        let gpu = gpu_named(item, &offered);
        match gpu.and_then(|gpu| if chosen.contains(&gpu) { Err("is repeated") } else { Ok(gpu) }) {
            Ok(gpu) => chosen.push(gpu),
            Err(problem) => return Selection { chosen, bad_item: Some((item, problem)) },
        }
    }
    Selection { chosen, bad_item: None }
}

fn gpu_named<'a>(item: &str, offered: &[&'a DriverGpu]) -> Result<&'a DriverGpu, &'static str> {
    let item = item.to_uppercase();
    if item.starts_with('G') {
        let has_prefix =
            |uuid: &String| item.len() > "GPU-".len() && uuid.to_uppercase().starts_with(&item);
        let mut matches = offered.iter().filter(|gpu| gpu.uuid.as_ref().is_some_and(has_prefix));
        return match (matches.next(), matches.next()) {
            (Some(gpu), None) => Ok(gpu),
            (Some(_), Some(_)) => Err("matches several GPUs"),
            (None, _) if item == "GPU-XX" => {
                Err("matches no GPU, since it stands for a missing UUID")
            }
            (None, _) => Err("matches no GPU"),
        };
    }
    // ROCr reads it as C does.
    let index = match item.strip_prefix("0X") {
        Some(hex) => usize::from_str_radix(hex, 16),
        None => usize::from_str_radix(&item, if item.starts_with('0') { 8 } else { 10 }),
    };
    let is_octal =
        item.len() > 1 && item.starts_with('0') && item.bytes().all(|it| it.is_ascii_digit());
    match index.map(|index| offered.get(index)) {
        Ok(Some(gpu)) => Ok(gpu),
        _ if is_octal => Err("starts with 0, which makes it octal"),
        Ok(None) => Err("is out of range"),
        Err(_) if item.parse::<i64>().is_ok() => Err("is out of range"),
        Err(_) if item.contains(['"', '\'']) => Err("has a quote in it"),
        Err(_) if item.contains([' ', ';']) => Err("lacks its commas"),
        Err(_) => Err("is neither an index nor a UUID"),
    }
}

/// Such as `0-3`.
fn indices(count: usize) -> String {
    ranges(0..count as u64)
}

pub fn visible_devices(report: &Report) -> Vec<Finding> {
    let (Some(machine), Some(value)) = (&report.machine, report.variable(VISIBLE_DEVICES)) else {
        return Vec::new();
    };
    let (Selection { chosen, bad_item }, offered) =
        (selection(machine), machine.offered_gpus().len());
    let effect = format!(
        "{} leaves {} of {}",
        setting(VISIBLE_DEVICES, value),
        chosen.len(),
        count(offered, "GPU")
    );
    let finding = match bad_item {
        None => {
            let remedy = match chosen.len() {
                0 => "An empty value hides every GPU: unset it to use them",
                left if left == offered => "Nothing: it hides no GPU",
                _ => "Nothing, if those are the GPUs that this job is meant to use",
            };
            Severity::Note.finding("visible-devices", effect, remedy)
        }
        Some((item, problem)) => Severity::Warning.finding(
            "visible-devices",
            format_args!("{effect}: {item:?} {problem}, and ROCr ignores the list from there on"),
            format_args!(
                "Unset it, or list each GPU once, between commas, by its UUID or its index: here {}",
                indices(offered)
            ),
        ),
    };
    let is_refused = report.failure.iter().any(|it| it.finding.code == "bad-visible-devices");
    Vec::from_iter((offered > 0 && !is_refused).then_some(finding))
}

/// How many of the runtime's GPUs HIP keeps under `list`, and the item that ended it. Unlike ROCr,
/// HIP takes no spaces, no other base and no capitals in a UUID, and passes over a repeat.
fn hips_selection<'a>(report: &Report, list: &'a str) -> (usize, Option<&'a str>) {
    let mut kept = BTreeSet::new();
    for item in list.strip_suffix(',').unwrap_or(list).split(',') {
        let names = |(index, gpu): &(usize, &Agent)| match item.contains("GPU-") {
            true => gpu.uuid.as_ref().is_some_and(|uuid| uuid.contains(item)),
            false => index.to_string() == item,
        };
        match report.gpus().enumerate().find(names) {
            Some((index, _)) => kept.insert(index),
            None => return (kept.len(), Some(item)),
        };
    }
    (kept.len(), None)
}

pub fn hip_visible_devices(report: &Report) -> Vec<Finding> {
    let [hip, cuda, opencl] = HIP_VARIABLES;
    let gpus = report.gpus().count();
    let finding = |name: &str| {
        let value = report.variable(name)?;
        let (setting, reader) =
            (setting(name, value), if name == opencl { "OpenCL" } else { "HIP" });
        let (kept, bad_item) = hips_selection(report, value);
        let effect =
            format!("{setting} leaves {reader} {kept} of the runtime's {}", count(gpus, "GPU"));
        let (severity, evidence, remedy) = match (
            report.variable(hip).filter(|_| name == cuda),
            bad_item,
        ) {
            (Some(preferred), _) if preferred == value => return None,
            (Some(_), _) => (
                Severity::Warning,
                format!("{setting} disagrees with {hip}, which HIP prefers"),
                "Set only one of them".into(),
            ),
            (None, Some(_)) if matches!(value, "" | "-1") => (
                Severity::Warning,
                effect,
                "That value hides every GPU: unset it to use them".into(),
            ),
            (None, Some(item)) => (
                Severity::Warning,
                format!("{effect}: {item:?} names none, and the list is ignored from there on"),
                format!(
                    "Unset it, or give indices between commas, with no spaces. They count the GPUs that \
                     cgroups and {VISIBLE_DEVICES} leave: here {}",
                    indices(gpus)
                ),
            ),
            (None, None) => (
                Severity::Note,
                format!("{effect}, and ROCr ignores it"),
                format!(
                    "Nothing, if only {reader} programs matter. {VISIBLE_DEVICES} chooses for every program"
                ),
            ),
        };
        Some(severity.finding("hip-visible-devices", evidence, remedy))
    };
    let is_known = gpus > 0 && report.failure.is_none() && !report.cut_off;
    HIP_VARIABLES.into_iter().filter(|_| is_known).filter_map(finding).collect()
}
