//! How much of an APU's memory its GPU may use, and which setting decides that.

use super::gpus::supported_cards;
use crate::report::{Agent, Finding, Report, Severity, total_memory};
use crate::words::{self, group_by, size};

const PAGE: u64 = 4096;

pub fn apu_memory(report: &Report) -> Vec<Finding> {
    let host = report.host_memory();
    // Beside a card the advice is to leave the integrated GPU out, and not to give it more.
    let is_of_interest = !report.cut_off && supported_cards(report).is_empty();
    // The driver gives each NUMA node's GPU an equal part of TTM's limit.
    let Some(per_node) = host.checked_div(report.cpus().count() as u64).filter(|_| is_of_interest)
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
        // An MI300A's allocations are the host's own, and fail when the host's would.
        let is_excessive = limit > whole && gpus[0].coherent_host_access == Some(false);
        let (cause, remedy) = match () {
            _ if is_excessive => too_much(report, host),
            _ if limit >= whole / 10 * 9 => return None,
            _ if is_carve_out => carve_out(limit, per_node),
            _ => too_little(report, host),
        };
        let share = format!("may use {} of the APU's {}", size(limit), size(whole));
        let evidence = format!("{} {share}: {cause}", words::agents(gpus.iter().copied()));
        Some(Severity::Note.finding("apu-memory", evidence, remedy).about(gpus))
    };
    group_by(limits).into_iter().filter_map(finding).collect()
}

fn carve_out(limit: u64, host: u64) -> (String, String) {
    let remedy = match limit < host / 2 {
        // A recent driver would have preferred half of the host's memory.
        true => {
            "From Linux 6.10 the driver serves it from the host's memory instead, up to \
                 ttm.pages_limit. On an older kernel, raise the UMA frame buffer size in the firmware"
        }
        false => {
            "To change it, set the UMA frame buffer size in the firmware. With a small one, \
                  the driver's ttm.pages_limit decides"
        }
    };
    ("the firmware sets that aside".into(), remedy.into())
}

fn too_little(report: &Report, host: u64) -> (String, String) {
    let remedy =
        format!("If it needs more, boot with {}, for 95% of the memory", nearly_all(report, host));
    (ttm_limit(report) + " decides that", remedy)
}

fn too_much(report: &Report, host: u64) -> (String, String) {
    let cause =
        ttm_limit(report) + " is above what the host has, so allocations can exhaust the host";
    (cause, format!("For 95% of the memory, boot with {}", nearly_all(report, host)))
}

fn ttm_limit(report: &Report) -> String {
    match report.machine.as_ref().and_then(|machine| machine.ttm_limit.as_ref()) {
        Some(limit) => format!(
            "the driver's {}.pages_limit of {} pages for the whole machine",
            limit.module, limit.pages
        ),
        None => "the driver's ttm.pages_limit".into(),
    }
}

/// The kernel's parameter that lets GPUs use 95% of the `host`'s memory.
fn nearly_all(report: &Report, host: u64) -> String {
    let pages = host / PAGE / 20 * 19;
    match report.machine.as_ref().and_then(|machine| machine.ttm_limit.as_ref()) {
        Some(limit) => format!("{}.pages_limit={pages}", limit.module),
        None => {
            format!("ttm.pages_limit={pages} (amdttm.pages_limit with AMD's out-of-tree driver)")
        }
    }
}
