//! The measured speeds of copies.

use super::cell;
use crate::page::{Colour, Page};
use crate::report::{Bandwidth, GpuBandwidth, Report};
use crate::words::size;

pub fn print(report: &Report, bandwidth: &Bandwidth, page: &mut Page) {
    if bandwidth.simulated {
        page.coloured_line(
            Colour::Yellow,
            "These GPUs are simulated, so the figures are meaningless.",
        );
    }
    page.line(format_args!(
        "GB/s in copies of {}, at the best of several rounds.",
        size(bandwidth.copy_bytes)
    ));
    let listed = |index: u64| report.gpus().find(|gpu| gpu.gpu_index == Some(index));
    let gpus = Vec::from_iter(bandwidth.gpus.iter().filter(|gpu| listed(gpu.gpu_index).is_some()));
    let name = |gpu: &GpuBandwidth| format!("GPU {}", gpu.gpu_index);
    let towards = |from: &GpuBandwidth, to: u64| {
        cell(from.to_gpus.iter().find(|peer| peer.gpu_index == to).map(|peer| rate(peer.mb_per_s)))
    };

    let heading = ["GPU", "FROM HOST", "TO HOST", "BOTH AT ONCE", "WITHIN THE GPU", "PCIE LINK"];
    let rows = gpus.iter().map(|gpu| {
        let link = listed(gpu.gpu_index).and_then(|gpu| gpu.pcie.as_ref());
        let rates =
            [gpu.from_host_mb_per_s, gpu.to_host_mb_per_s, gpu.both_ways_mb_per_s].map(rate);
        let rest = [towards(gpu, gpu.gpu_index), cell(link.map(|link| link.running))];
        Vec::from_iter([name(gpu)].into_iter().chain(rates).chain(rest))
    });
    page.line("");
    page.table(&Vec::from_iter([heading.map(String::from).into()].into_iter().chain(rows)));
    if gpus.len() < 2 {
        return;
    }

    let heading =
        Vec::from_iter(["FROM \\ TO".into()].into_iter().chain(gpus.iter().map(|gpu| name(gpu))));
    let rows = gpus.iter().map(|from| {
        let cells = gpus.iter().map(|to| match to.gpu_index == from.gpu_index {
            true => "self".into(),
            false => towards(from, to.gpu_index),
        });
        Vec::from_iter([name(from)].into_iter().chain(cells))
    });
    page.line("");
    page.matrix(&Vec::from_iter([heading].into_iter().chain(rows)), &[]);
    if gpus.iter().any(|from| gpus.iter().any(|to| towards(from, to.gpu_index) == "-")) {
        page.line("");
        page.line("A - is a pair that cannot reach each other's memory.");
    }
}

fn rate(mb_per_s: u64) -> String {
    format!("{:.2}", mb_per_s as f64 / 1000.0)
}
