//! GPUs that are listed, and are not what their users take them for.

use hsa::Target;
use hsa::diagnosis::is_override;

use crate::report::{Agent, Finding, Report, Severity, total_memory};
use crate::words;
use crate::words::{group_by, setting, size};

pub fn overrides(report: &Report) -> Vec<Finding> {
    let variables = report.machine.iter().flat_map(|machine| &machine.variables);
    let settings =
        variables.filter(|(name, _)| is_override(name)).map(|(name, value)| setting(name, value));
    let cause = settings.reduce(|all, one| all + " and " + &one);
    let disguised = report.gpus().filter(|gpu| gpu.target.is_some()).filter_map(|gpu| {
        let (truth, claim) = (report.true_processor(gpu)?, gpu.processor());
        (truth != claim).then_some(((truth, claim), gpu))
    });
    let mut findings = Vec::from_iter(group_by(disguised).into_iter().map(|((truth, claim), gpus)| {
        let family = |processor| Target::parse(processor).generic_processor();
        let is_relative = family(&truth).is_some() && family(&truth) == family(&claim);
        let (severity, outcome) = match is_relative {
            true => (Severity::Warning, "That is one family, so most code runs"),
            false => (Severity::Failure, "That is another instruction set, so kernels may fault or hang"),
        };
        let evidence = format!(
            "{} is {truth} and passes for {claim}, through {}. {outcome}",
            words::agents(gpus.iter().copied()),
            cause.as_deref().unwrap_or("HSA_OVERRIDE_GFX_VERSION, it seems"),
        );
        let remedy = "Unset it, or limit it to the GPU that needs it with HSA_OVERRIDE_GFX_VERSION_<node>";
        severity.finding("override", evidence, remedy).about(gpus)
    }));
    // It may be why a GPU is not listed, and the findings on that say so.
    let lists_all = report.failure.is_none() && super::presence::unknown_gpus(report).is_empty();
    if let Some(cause) = cause.filter(|_| findings.is_empty() && lists_all) {
        findings.push(Severity::Note.finding(
            "override",
            format_args!("{cause} changes no listed GPU"),
            "Unset it",
        ));
    }
    findings
}

pub fn old_gpus(report: &Report) -> Vec<Finding> {
    let is_old =
        |gpu: &&Agent| matches!(gpu.processor().as_bytes(), [b'g', b'f', b'x', b'7' | b'8', _, _]);
    // Where the runtime has refused one, the failure says so.
    let old = report.gpus().filter(|_| report.failure.is_none()).filter(is_old);
    Vec::from_iter(old.map(|gpu| {
        let evidence = format!(
            "{} is {}, which is older than Vega. Beside such a GPU, ROCr 7.2 does not start at all",
            words::agents([gpu]),
            gpu.processor()
        );
        let remedy =
            "Stay on ROCm 6 or earlier, or hide its /dev/dri/renderD* with a container or a cgroup";
        Severity::Warning.finding("old-gpu", evidence, remedy).about([gpu])
    }))
}

pub fn integrated_beside_discrete(report: &Report) -> Vec<Finding> {
    let of_kind = |apu: bool| Vec::from_iter(report.gpus().filter(|gpu| gpu.apu == Some(apu)));
    let (integrated, discrete) = (of_kind(true), of_kind(false));
    let (Some(first_integrated), Some(first_discrete)) = (integrated.first(), discrete.first())
    else {
        return Vec::new();
    };
    let evidence = format!(
        "{} ({}) is integrated, beside the discrete {} ({}). A program that takes every GPU, or was \
         built for one target, may fail or hang on it",
        words::agents(integrated.iter().copied()),
        first_integrated.processor(),
        words::agents(discrete.iter().copied()),
        first_discrete.processor(),
    );
    // An index would be wrong if the variable has already reordered the GPUs.
    let name = |gpu: &&Agent| {
        gpu.real_uuid().map(String::from).or(gpu.gpu_index.map(|index| index.to_string()))
    };
    let is_plain = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let list: Option<Vec<String>> = discrete.iter().map(|gpu| name(gpu).filter(is_plain)).collect();
    let choice = list.map_or(" to the discrete GPUs".into(), |list| format!("={}", list.join(",")));
    let remedy = format!(
        "Set ROCR_VISIBLE_DEVICES{choice}, or switch the integrated GPU off in the firmware"
    );
    vec![Severity::Warning.finding("integrated-gpu", evidence, remedy).about(integrated)]
}

/// The driver gives each NUMA node's GPU an equal part of TTM's limit.
pub fn apu_memory(report: &Report) -> Vec<Finding> {
    let host = report.host_memory();
    let Some(per_node) = host.checked_div(report.cpus().count() as u64).filter(|_| !report.cut_off)
    else {
        return Vec::new();
    };
    let apus = report.gpus().filter(|gpu| gpu.is_apu() && gpu.memory_bytes.is_some());
    let chips = group_by(apus.map(|gpu| (gpu.real_uuid().ok_or(gpu.number), gpu)));
    let limits = chips.into_iter().map(|(_, partitions)| {
        let is_carve_out = partitions[0].shares_host_memory == Some(false);
        ((total_memory(partitions.iter().copied()), is_carve_out), partitions)
    });
    let finding = |((limit, is_carve_out), gpus): ((u64, bool), Vec<Vec<&Agent>>)| {
        let whole = if is_carve_out { per_node.saturating_add(limit) } else { per_node };
        let gpus = gpus.concat();
        let evidence = format!(
            "{} may use {} of the APU's {}",
            words::agents(gpus.iter().copied()),
            size(limit),
            size(whole)
        );
        let (cause, remedy) = if is_carve_out {
            let remedy = "To change it, set the UMA frame buffer size in the firmware. With a small one, \
                          the driver's ttm.pages_limit decides";
            ("the firmware sets that aside".into(), remedy.into())
        } else {
            ttm_advice(report, host)
        };
        let finding =
            Severity::Note.finding("apu-memory", format_args!("{evidence}: {cause}"), remedy);
        (limit < whole / 10 * 9).then(|| finding.about(gpus))
    };
    group_by(limits).into_iter().filter_map(finding).collect()
}

fn ttm_advice(report: &Report, host_memory: u64) -> (String, String) {
    let pages = host_memory / 4096 / 20 * 19;
    let (cause, setting) =
        match report.machine.as_ref().and_then(|machine| machine.ttm_limit.as_ref()) {
            Some(limit) => (
                format!(
                    "the driver's {}.pages_limit is {} pages for the whole machine",
                    limit.module, limit.pages
                ),
                format!("{}.pages_limit={pages}", limit.module),
            ),
            None => (
                "the driver's ttm.pages_limit decides that, and is half of the memory by default"
                    .into(),
                format!(
                    "ttm.pages_limit={pages} (amdttm.pages_limit with AMD's out-of-tree driver)"
                ),
            ),
        };
    let remedy = format!(
        "For 95% of the memory, boot with {setting}. Old kernels give a small APU only the \
         firmware's carve-out"
    );
    (cause, remedy)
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
