//! GPUs that go missing between the PCI bus, the driver and the runtime.

use hsa::error::Absence;

use super::variables::selection;
use crate::report::{Driver, DriverGpu, Finding, Report, Severity, Source, is_old_processor};
use crate::words::{self, count, setting};

/// For reports without the library's own diagnosis, which is more exact.
pub fn no_gpu(report: &Report) -> Vec<Finding> {
    let is_explained = report.failure.is_some() || report.machine.is_some() || report.cut_off;
    if is_explained || report.gpus().next().is_some() {
        return Vec::new();
    }
    let remedy = match report.driver {
        Some(Driver::Wsl) => Absence::Wsl.remedy(),
        _ if report.source == Source::Sysfs => {
            "Run `hsa-info --check` on that machine, which looks at the driver too"
        }
        _ => {
            "ROCr silently drops a GPU that ROCR_VISIBLE_DEVICES leaves out, whose /dev/dri/renderD* \
             is hidden, or that it does not know. `hsa-info --check` on that machine tells them apart"
        }
    };
    let is_by_cgroup = report.unreadable_nodes.iter().any(|node| node.hidden);
    let severity = if is_by_cgroup { Severity::Warning } else { Severity::Failure };
    let apu =
        report.cpus().find(|cpu| cpu.name.contains("Instinct") || cpu.name.contains("Radeon"));
    let hint = apu.map(|apu| format!(", although the {} has one", apu.name)).unwrap_or_default();
    vec![severity.finding("no-gpu", format_args!("no GPU is listed{hint}"), remedy)]
}

pub fn gpu_count(report: &Report, expected: usize) -> Option<Finding> {
    let found = report.gpus().count();
    let evidence = format!("expected {}, found {found}", count(expected, "GPU"));
    let remedy = "See the other findings. Failing those, compare `lspci -d 1002:`, the job's request and the partition mode";
    (found != expected).then(|| Severity::Failure.finding("gpu-count", evidence, remedy))
}

pub fn hidden_gpus(report: &Report) -> Vec<Finding> {
    let unreadable = report.unreadable_nodes.iter().map(|node| {
        let evidence = format!("cannot read the driver's node {}: {}", node.kfd_node, node.error);
        (node.hidden, evidence)
    });
    let driver_gpus = report.machine.iter().flat_map(|machine| &machine.driver_gpus);
    let (hidden, damaged): (Vec<_>, Vec<_>) = unreadable
        .chain(driver_gpus.filter_map(|gpu| Some((true, gpu.hidden_by.clone()?))))
        .partition(|case| case.0);
    let note = hidden.first().map(|(_, first)| {
        Severity::Note.finding(
            "hidden-gpus",
            format_args!("a cgroup or a container hides {} ({first})", count(hidden.len(), "GPU")),
            "Nothing, if this job was meant to have only the others. GPU indices count those that are left",
        )
    });
    let remedy = "Read `sudo dmesg | grep -i -e amdgpu -e kfd`, or copy the tree again";
    let warnings = damaged
        .iter()
        .map(|(_, evidence)| Severity::Warning.finding("unreadable-node", evidence, remedy));
    note.into_iter().chain(warnings).collect()
}

/// GPUs that nothing hides, and that the runtime still does not list.
pub fn unknown_gpus(report: &Report) -> Vec<Finding> {
    let Some(machine) =
        report.machine.as_ref().filter(|_| report.source == Source::Runtime && !report.cut_off)
    else {
        return Vec::new();
    };
    let is_listed =
        |gpu: &&DriverGpu| report.gpus().any(|agent| agent.kfd_node == Some(gpu.kfd_node));
    Vec::from_iter(selection(machine).chosen.into_iter().filter(|gpu| !is_listed(gpu)).map(|gpu| {
        let evidence = format!("the driver has {}, and the runtime passes over it", words::driver_gpu(gpu));
        // ROCr numbers the CPU nodes and the GPUs that it can open.
        let earlier = machine.offered_gpus().iter().filter(|it| it.kfd_node < gpu.kfd_node).count();
        let remedy = match machine.override_for(Some((report.cpus().count() + earlier) as u64)) {
            Some((name, value)) => {
                format!("Try without {}, which has it pass for another processor", setting(name, value))
            }
            None if gpu.processor.as_deref().is_some_and(is_old_processor) => {
                "Nothing, unless you need it: it is older than Vega, and ROCm 6 was the last to list such GPUs".into()
            }
            None => "Install a ROCm that knows this processor".into(),
        };
        Severity::Warning.finding("unknown-gpu", evidence, remedy)
    }))
}

/// GPUs on the bus that are not in the driver's topology.
pub fn unclaimed_gpus(report: &Report) -> Vec<Finding> {
    let Some(machine) = &report.machine else { return Vec::new() };
    let is_claimed = |address: &String| {
        machine.driver_gpus.iter().any(|gpu| gpu.pci_address.as_ref() == Some(address))
    };
    let unclaimed = machine.pci_gpus.iter().filter(|gpu| !is_claimed(&gpu.pci_address));
    let names = Vec::from_iter(
        unclaimed.map(|gpu| format!("1002:{:04x} at {}", gpu.chip_id, gpu.pci_address)),
    );
    // An unreadable node may be any of them.
    let missing = names.len().saturating_sub(report.unreadable_nodes.len());
    let among = if missing == names.len() { ":" } else { ", among" };
    Vec::from_iter((missing > 0).then(|| {
        Severity::Warning.finding(
            "unclaimed-gpu",
            format_args!(
                "the PCI bus has {} that the driver does not list{among} {}",
                words::count(missing, "AMD GPU"),
                names.join(", ")
            ),
            "See which driver has it with `lspci -k -d 1002:`, and read `sudo dmesg | grep -i -e amdgpu -e kfd`",
        )
    }))
}
