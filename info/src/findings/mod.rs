//! What a report shows to be wrong, with no hardware at hand.

mod cards;
mod gpus;
mod memory;
mod overrides;
mod presence;
#[cfg(test)]
mod tests;
mod variables;

use crate::report::{Driver, Finding, Report, Severity};

/// The rules. Each is silent where the report lacks what it needs.
const RULES: [fn(&Report) -> Vec<Finding>; 19] = [
    start_up,
    presence::no_gpu,
    presence::hidden_gpus,
    presence::unknown_gpus,
    presence::unclaimed_gpus,
    variables::visible_devices,
    variables::hip_visible_devices,
    overrides::overrides,
    gpus::old_gpus,
    gpus::integrated_beside_discrete,
    memory::apu_memory,
    cards::ecc_errors,
    cards::pcie_links,
    cards::small_bars,
    gpus::partitions,
    gpus::vague_names,
    no_vmm,
    runtime_copies,
    cut_off,
];

pub fn find(report: &Report) -> Vec<Finding> {
    RULES.iter().flat_map(|rule| rule(report)).collect()
}

pub use presence::gpu_count;
pub use variables::selection;

fn start_up(report: &Report) -> Vec<Finding> {
    let obstacles = report.machine.iter().flat_map(|machine| &machine.obstacles);
    report.failure.iter().map(|failure| &failure.finding).chain(obstacles).cloned().collect()
}

fn no_vmm(report: &Report) -> Vec<Finding> {
    if report.system.vmm != Some(false) || !is_rocm_7(report) || report.gpus().next().is_none() {
        return Vec::new();
    }
    vec![Severity::Warning.finding(
        "no-vmm",
        "the runtime is from ROCm 7 or later and says \"VMM Support: NO\". HIP's hipMallocAsync then \
         reports out of memory on an empty GPU, while hipMalloc works",
        match report.driver {
            Some(Driver::Wsl) => "Update AMD's driver for Windows. Until that helps, allocate with hipMalloc",
            _ => "Install the amdgpu kernel driver and libdrm of this ROCm release, which is the reported \
                  cure. Until then, allocate with hipMalloc",
        },
    )]
}

/// Some packagers' builds all report version 1.1, but the extensions' version is in the source.
fn is_rocm_7(report: &Report) -> bool {
    let is_after = |version: &Option<String>, last_of_rocm_6: (u32, u32)| {
        let numbers = || {
            let (major, minor) = version.as_ref()?.split_once('.')?;
            major.parse().ok().zip(minor.parse().ok())
        };
        numbers() > Some(last_of_rocm_6)
    };
    is_after(&report.system.runtime_version, (1, 15))
        || is_after(&report.system.extension_version, (1, 7))
}

fn runtime_copies(report: &Report) -> Vec<Finding> {
    let machines = report.machine.iter().filter(|machine| !machine.other_libraries.is_empty());
    Vec::from_iter(machines.filter_map(|machine| {
        let library = machine.library.as_ref()?;
        let evidence = format!(
            "there are several copies of ROCr. This is {library}, and a program could load {}",
            machine.other_libraries.join(" or ")
        );
        let remedy = format!(
            "A newer HIP on an older ROCr may find no device. If one does, put the folder of its \
             release first in LD_LIBRARY_PATH: for this copy, {}",
            library.rsplit_once('/').map_or(".", |(folder, _)| folder)
        );
        Some(Severity::Warning.finding("runtime-copies", evidence, remedy))
    }))
}

fn cut_off(report: &Report) -> Vec<Finding> {
    let evidence = "the report is cut off, so agents and findings may be missing";
    let remedy = "Ask for the whole output, best that of `hsa-info --check --json`";
    Vec::from_iter(report.cut_off.then(|| Severity::Warning.finding("cut-off", evidence, remedy)))
}
