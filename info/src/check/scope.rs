//! What a check has tested, so that nobody takes a pass for more.

use super::exercise::{IN_POOL, WITH_PEER};
use crate::report::{Agent, GpuCheck, Report};
use crate::words::{self, count};

pub const NOT_TESTED: &str =
    "sustained load, most of the memory, and speed, for which see --bandwidth";

pub fn tested(report: &Report, gpus: &[GpuCheck]) -> Vec<String> {
    let steps =
        |gpu: &GpuCheck, start| gpu.passed.iter().filter(|step| step.starts_with(start)).count();
    let passed = gpus.iter().filter(|gpu| gpu.ok);
    let by_pools = words::group_by(passed.map(|gpu| (steps(gpu, IN_POOL), gpu.gpu_index)));
    let mut lines = Vec::from_iter(by_pools.into_iter().map(|(pools, indices)| {
        let (gpus, pools) = (words::ranges(indices), count(pools, "memory pool"));
        format!("GPU {gpus}: a queue, a packet, and a fill and copies in {pools}")
    }));
    let pairs: usize = gpus.iter().map(|gpu| steps(gpu, WITH_PEER)).sum();
    if pairs > 0 {
        lines.push(format!("copies both ways between {} of GPUs", count(pairs, "pair")));
    }
    let read = |gpu: &Agent| {
        let facts = [
            ("PCIe link", gpu.pcie.is_some()),
            ("BAR size", gpu.bar_bytes.is_some()),
            ("ECC errors", gpu.uncorrected_errors.is_some()),
        ];
        Vec::from_iter(facts.into_iter().filter_map(|(name, is_known)| is_known.then_some(name)))
    };
    for (facts, gpus) in words::group_by(report.gpus().map(|gpu| (read(gpu), gpu))) {
        if !facts.is_empty() {
            lines.push(format!("{}: {}, from sysfs", words::agents(gpus), facts.join(", ")));
        }
    }
    if report.machine.is_some() {
        lines.push(
            "the device files, the copies of ROCr, and the variables that choose GPUs".into(),
        );
    }
    lines
}
