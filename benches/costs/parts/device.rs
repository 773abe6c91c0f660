//! What only real hardware can show. The round trips in [`waits`](super::waits) are its latency.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use hsa::{Placement, Span, Wait};

use super::launches::launch;
use crate::contest::Contest;
use crate::report::{Report, Unit};
use crate::rig::{Rig, is_brief, is_simulated, sized};

pub fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    if is_simulated() && !is_brief() {
        report.skip("device time and copy bandwidth", &anyhow!("they need real hardware"));
        return Ok(());
    }
    dispatches(rig, report)?;
    copies(rig, report)
}

fn dispatches(rig: &Rig, report: &mut Report) -> Result<()> {
    let mut contest = Contest::new("Device time of a dispatch", Unit::Nanoseconds, 21);
    let (mut queue, mut saxpy) = (rig.gpu.queue()?, rig.saxpy()?);
    contest.enter_timed("dispatch", "saxpy, by its timestamps", sized(1000, 4), move |count| {
        let mut trace = rig.gpu.start_trace()?;
        launch(&mut queue, &mut saxpy, count)?;
        let timings = trace.finish(Wait::sleeping())?;
        ensure!(timings.spans().len() == count as usize, "the trace has missed some");
        Ok(timings.spans().iter().map(Span::duration).sum::<Duration>())
    });
    contest.run(report)
}

fn copies(rig: &Rig, report: &mut Report) -> Result<()> {
    let bytes: u32 = sized(128 << 20, 4096);
    let title = format!("A copy of {bytes} bytes");
    let (mut contest, len) = (Contest::new(title, Unit::GigabytesPerSecond, 11), bytes as usize);
    let (device, host) = (rig.gpu.allocator(), &rig.gpu.memory(Placement::host())?);
    for (name, label, from, to) in [
        ("upload", "from pinned host memory", host, device),
        ("download", "to pinned host memory", device, host),
        ("copy_within", "within the GPU", device, device),
    ] {
        let (from, mut to) = (from.zeros::<u8>(len)?, to.zeros::<u8>(len)?);
        contest.enter(name, label, bytes, move |_| Ok(to.copy_from(&from)?));
    }
    let (from, mut to) = (vec![1u8; len], device.zeros::<u8>(len)?);
    contest.enter("upload_pageable", "from ordinary memory", bytes, move |_| {
        Ok(to.copy_from(&from[..])?)
    });
    contest.run(report)
}
