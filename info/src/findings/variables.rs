//! The variables that choose GPUs.

use crate::report::{DriverGpu, Finding, Machine, Report, Severity};
use crate::words::{count, setting};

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
            (None, _) => Err("matches no GPU"),
        };
    }
    // ROCr reads it as C does.
    let index = match item.strip_prefix("0X") {
        Some(hex) => usize::from_str_radix(hex, 16),
        None => usize::from_str_radix(&item, if item.starts_with('0') { 8 } else { 10 }),
    };
    offered
        .get(index.map_err(|_| "is neither an index nor a UUID")?)
        .copied()
        .ok_or("is out of range")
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
        None => Severity::Note.finding("visible-devices", effect, "Unset it to use them all"),
        Some((item, problem)) => Severity::Warning.finding(
            "visible-devices",
            format_args!("{effect}: {item:?} {problem}, and ROCr ignores the list from there on"),
            "List each GPU once, by its UUID or its index. Indices start at 0, and count only the GPUs that no cgroup hides",
        ),
    };
    let is_refused = report.failure.iter().any(|it| it.finding.code == "bad-visible-devices");
    Vec::from_iter((offered > 0 && !is_refused).then_some(finding))
}

pub fn hip_visible_devices(report: &Report) -> Vec<Finding> {
    let gpus = report.gpus().count();
    let is_valid = |item: &str| {
        item.starts_with("GPU-") || item.parse().is_ok_and(|index: usize| index < gpus)
    };
    let [hip, cuda, _] = HIP_VARIABLES.map(|name| report.variable(name));
    let finding = |name: &str| {
        let value = report.variable(name)?;
        let setting = setting(name, value);
        Some(match value.split(',').map(str::trim).find(|item| !is_valid(item)) {
            _ if name == HIP_VARIABLES[1] && hip.is_some_and(|hip| Some(hip) != cuda) => Severity::Warning.finding(
                "hip-visible-devices",
                format_args!("{setting} disagrees with HIP_VISIBLE_DEVICES, which HIP prefers"),
                "Set only one of them",
            ),
            Some(item) => Severity::Warning.finding(
                "hip-visible-devices",
                format_args!("{setting} has {item:?}, and the runtime lists {}", count(gpus, "GPU")),
                "Unset it, or count from 0 among the GPUs that cgroups and ROCR_VISIBLE_DEVICES leave",
            ),
            None => Severity::Note.finding(
                "hip-visible-devices",
                format_args!("{setting} chooses GPUs for HIP or OpenCL, and ROCr ignores it"),
                "Use ROCR_VISIBLE_DEVICES to choose for every program",
            ),
        })
    };
    HIP_VARIABLES
        .into_iter()
        .filter(|_| gpus > 0 && report.failure.is_none())
        .filter_map(finding)
        .collect()
}
