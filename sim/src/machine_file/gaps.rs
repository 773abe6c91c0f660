//! Where the simulated machine is known to differ from the reported one.

use hsa_info::report::{Agent, Driver, Kind, Report};
use hsa_info::seam::{self, group_by, ranges};
use hsa_sim_isa::Processor;
use hsa_sim_machine::{Machine, processor_name, version_parts};

use super::model::{has_full_profile, target_version};

/// A line for each difference.
pub fn list(report: &Report, machine: &Machine) -> Vec<String> {
    let mut gaps = Vec::from_iter(platform(report));
    gaps.extend(other_agents(report));
    gaps.extend(processors(report, machine));
    gaps.extend(overrides(report, machine));
    let strict = Vec::from_iter(report.gpus().filter(|gpu| gpu.processor().ends_with("-strict")));
    if !strict.is_empty() {
        let gpus = seam::agents(strict);
        gaps.push(format!(
            "{gpus} has the suffix -strict only with HSA_DISABLE_GFX12_STRICT=0. ROCr may need \
             HSA_HOTSWAP_ENABLE=0 to start"
        ));
    }
    gaps.extend(unlisted_gpus(report, machine));
    gaps.extend(variables(report));
    let ancient = Vec::from_iter(report.gpus().filter(|gpu| has_full_profile(gpu)));
    if !ancient.is_empty() {
        gaps.push(format!(
            "not modelled: the full profile and IOMMU v2 of {}. It gets a node and memory of its \
             own, as from Linux 6.6",
            seam::agents(ancient)
        ));
    }
    gaps
}

fn platform(report: &Report) -> impl Iterator<Item = String> {
    let wsl = (report.driver == Some(Driver::Wsl))
        .then(|| "not modelled: WSL. The machine gets Linux's own driver".into());
    let failure = report.failure.as_ref().map(|failure| {
        format!("not modelled: the runtime's failure to start ({})", failure.finding.evidence)
    });
    wsl.into_iter().chain(failure)
}

fn other_agents(report: &Report) -> impl Iterator<Item = String> {
    let cpus = Vec::from_iter(super::cpus(report));
    let others = report.agents.iter().filter(move |it| !it.is(Kind::Gpu) && !cpus.contains(it));
    group_by(others.map(|agent| ((&agent.name, agent.is(Kind::Npu)), agent))).into_iter().map(
        |((name, is_npu), agents)| {
            let kind = if is_npu { "an NPU" } else { "neither a CPU nor a GPU" };
            format!(
                "not modelled: {}, {name:?}, which is {kind}. It is left out",
                seam::agents(agents)
            )
        },
    )
}

/// Each GPU of the report, with the version of its true processor.
fn versions<'a>(report: &'a Report, machine: &Machine) -> impl Iterator<Item = (u32, &'a Agent)> {
    machine.gpus.iter().map(|gpu| gpu.model.target_version).zip(report.gpus())
}

fn processors(report: &Report, machine: &Machine) -> impl Iterator<Item = String> {
    let idle = versions(report, machine)
        .filter(|(version, _)| Processor::from_target_version(*version).is_none());
    group_by(idle).into_iter().map(|(version, gpus)| {
        let listing = match version {
            ..90000 => {
                "ROCr 6 lists it, ROCr 7.2 does not start beside it, and later ones pass over it"
            }
            _ => "It is listed if this ROCr knows it",
        };
        let (name, gpus) = (processor_name(version), seam::agents(gpus));
        format!("not modelled: {name}'s instructions, so {gpus} cannot run kernels. {listing}")
    })
}

fn overrides(report: &Report, machine: &Machine) -> impl Iterator<Item = String> {
    let disguised = versions(report, machine).filter_map(|(truth, gpu)| {
        let claim = target_version(&gpu.processor()).filter(|claim| *claim != truth)?;
        Some(((truth, claim), gpu))
    });
    group_by(disguised).into_iter().map(|((truth, claim), gpus)| {
        let [major, minor, step] = version_parts(claim);
        format!(
            "{} is {}, and passes for {} in the report. For the same here, set \
             HSA_OVERRIDE_GFX_VERSION={major}.{minor}.{step}",
            seam::agents(gpus),
            processor_name(truth),
            processor_name(claim),
        )
    })
}

/// A scheduler or `ROCR_VISIBLE_DEVICES` may hide some of a machine, and a paste may lack some.
fn unlisted_gpus(report: &Report, machine: &Machine) -> Option<String> {
    let (cpus, gpus) = (machine.cpus.len() as u64, machine.gpus.len() as u64);
    let reported = report.gpus().filter(|gpu| !has_full_profile(gpu)).map(|gpu| gpu.node);
    let reported = reported.collect::<Option<Vec<u64>>>().filter(|nodes| !nodes.is_empty());
    let in_driver = report.machine.as_ref().map_or(0, |machine| machine.driver_gpus.len());
    let in_driver = (in_driver + report.unreadable_nodes.len()) as u64;
    match reported {
        Some(nodes) if !nodes.iter().copied().eq(cpus..cpus + gpus) => Some(format!(
            "not modelled: nodes that the report does not list. Its GPUs keep their order, and \
             nodes {} become {}",
            ranges(nodes),
            ranges(cpus..cpus + gpus),
        )),
        _ if in_driver > gpus => Some(format!(
            "not modelled: GPUs that the report does not list. It has {gpus} of the driver's \
             {in_driver}"
        )),
        _ => (gpus == 0).then(|| "the report lists no GPU, so the machine has none".into()),
    }
}

/// `ROCR_VISIBLE_DEVICES` is not among them, since the machine has only the GPUs that it chose.
fn variables(report: &Report) -> Option<String> {
    let all = report.machine.iter().flat_map(|machine| &machine.variables);
    let settings = all
        .filter(|(name, _)| name.starts_with("HSA_"))
        .map(|(name, value)| format!("{name}={value:?}"));
    let settings = settings.reduce(|all, one| all + " " + &one)?;
    Some(format!("the report was made with {settings}, which the simulator does not set"))
}
