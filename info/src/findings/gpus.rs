//! GPUs that are listed, and are not what their users take them for.

use crate::report::{Agent, Finding, Report, Severity};
use crate::words::{self, group_by};

/// The discrete GPUs that ROCm supports.
pub fn supported_cards(report: &Report) -> Vec<&Agent> {
    report.gpus().filter(|gpu| gpu.apu == Some(false) && !gpu.is_old()).collect()
}

/// The advice to use only `gpus`. It holds whatever `ROCR_VISIBLE_DEVICES` is now.
fn keep_only(report: &Report, gpus: &[&Agent]) -> String {
    let name = |gpu: &&Agent| {
        let has_uuid = |uuid: Option<&str>| uuid == gpu.real_uuid();
        // ROCr refuses a UUID that partitions share, and counts indices before it applies the list.
        let (twins, index) = match report.machine.as_ref().filter(|_| gpu.kfd_node.is_some()) {
            Some(machine) => {
                let offered = machine.offered_gpus();
                let index = offered.iter().position(|it| Some(it.kfd_node) == gpu.kfd_node);
                (
                    offered.iter().filter(|it| has_uuid(it.uuid.as_deref())).count(),
                    index.map(|it| it as u64),
                )
            }
            None => (report.gpus().filter(|it| has_uuid(it.real_uuid())).count(), gpu.gpu_index),
        };
        // The remedy is pasted into a shell.
        let is_plain = |uuid: &&str| {
            uuid.starts_with("GPU-") && uuid[4..].chars().all(|c| c.is_ascii_hexdigit())
        };
        let uuid = gpu.real_uuid().filter(|uuid| twins == 1 && is_plain(uuid));
        uuid.map(String::from).or(index.map(|index| index.to_string()))
    };
    match gpus.iter().map(name).collect::<Option<Vec<_>>>() {
        Some(list) => format!("Set ROCR_VISIBLE_DEVICES={}", list.join(",")),
        None => format!("Set ROCR_VISIBLE_DEVICES to {}", words::agents(gpus.iter().copied())),
    }
}

pub fn old_gpus(report: &Report) -> Vec<Finding> {
    // Where the runtime has refused one, the failure says so.
    let old = Vec::from_iter(report.gpus().filter(|gpu| gpu.is_old() && report.failure.is_none()));
    if old.is_empty() {
        return Vec::new();
    }
    let evidence = format!(
        "{} is older than Vega, and ROCm no longer supports it. Beside such a GPU, ROCm 7.2 does not \
         start at all",
        words::with_processors(old.iter().copied())
    );
    let mut others = supported_cards(report);
    if others.is_empty() {
        others.extend(report.gpus().filter(|gpu| !gpu.is_old()));
    }
    let files = old.iter().map(|gpu| gpu.render_node.as_deref().unwrap_or("its /dev/dri/renderD*"));
    let remedy = match others.is_empty() {
        true => "Stay on ROCm 6 or earlier".into(),
        false => format!(
            "{}, to leave it out. For ROCm 7.2 that is not enough: hide {} with a container or a cgroup",
            keep_only(report, &others),
            Vec::from_iter(files).join(" and ")
        ),
    };
    vec![Severity::Warning.finding("old-gpu", evidence, remedy).about(old)]
}

pub fn integrated_beside_discrete(report: &Report) -> Vec<Finding> {
    let (integrated, cards) =
        (Vec::from_iter(report.gpus().filter(|gpu| gpu.is_apu())), supported_cards(report));
    // Without the runtime the list is the driver's, which the variable has not yet been applied to.
    if integrated.is_empty() || cards.is_empty() || report.failure.is_some() {
        return Vec::new();
    }
    let evidence = format!(
        "{} is integrated, beside the discrete {}. A program that takes every GPU, or was built for one \
         target, may fail or hang on it",
        words::with_processors(integrated.iter().copied()),
        words::with_processors(cards.iter().copied()),
    );
    let remedy = format!("{}, unless you mean to compute on it", keep_only(report, &cards));
    vec![Severity::Warning.finding("integrated-gpu", evidence, remedy).about(integrated)]
}

pub fn partitions(report: &Report) -> Vec<Finding> {
    let cards = group_by(report.gpus().filter_map(|gpu| Some((gpu.real_uuid()?, gpu))));
    let split: Vec<Vec<&Agent>> =
        cards.into_iter().map(|card| card.1).filter(|gpus| gpus.len() > 1).collect();
    let gpus = split.concat();
    Vec::from_iter((!split.is_empty()).then(|| {
        let evidence = format!(
            "{} are partitions of {}, and a card's partitions share its UUID",
            words::agents(gpus.iter().copied()),
            words::count(split.len(), "card")
        );
        Severity::Note
            .finding("partitions", evidence, "Choose them by index, not by UUID")
            .about(gpus)
    }))
}

pub fn vague_names(report: &Report) -> Vec<Finding> {
    // The small GPU in a Ryzen really is sold as AMD Radeon Graphics.
    let is_nameless = |gpu: &&Agent| {
        gpu.has_vague_name() && (!gpu.is_apu() || gpu.product_name.as_deref() == Some(""))
    };
    let gpus: Vec<&Agent> = report.gpus().filter(is_nameless).collect();
    Vec::from_iter(gpus.first().map(|first| {
        let evidence = format!(
            "libdrm has no marketing name for {}, which is {} ({})",
            words::agents(gpus.iter().copied()),
            first.title(),
            first.processor()
        );
        let remedy =
            "Install a newer amdgpu.ids, which comes with libdrm. Only the name depends on it";
        Severity::Note.finding("no-name", evidence, remedy).about(gpus.iter().copied())
    }))
}
