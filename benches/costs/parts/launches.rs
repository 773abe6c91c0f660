//! Launches on one thread, sustained over many laps of the ring.

use std::fs;

use anyhow::{Context, Result};
use hsa::{Queue, Wait};

use crate::contest::Contest;
use crate::peers::HipSaxpy;
use crate::report::{Report, Unit};
use crate::rig::{Rig, SLOTS, Saxpy, elements, is_simulated, sized};

const RECORDED: u32 = 100;

/// The launches of a turn. A real GPU takes microseconds for each, and so does HIP.
pub fn turn(is_slow: bool) -> u32 {
    sized(if is_slow || !is_simulated() { 32 } else { 256 }, 1) * SLOTS
}

#[inline(never)]
pub fn launch(queue: &mut Queue, saxpy: &mut Saxpy, count: u32) -> Result<()> {
    let n = elements();
    for index in 0..count {
        saxpy.launch(queue, index as f32, n)?;
    }
    Ok(queue.wait(Wait::sleeping())?)
}

pub fn launch_on_hip(saxpy: &HipSaxpy<'_>, count: u32) -> Result<()> {
    saxpy.launch(count).and_then(|()| saxpy.wait())
}

pub fn sustained(rig: &Rig, report: &mut Report) -> Result<()> {
    let (mut raw, mut stalls) = (rig.raw.queue(rig.saxpy()?)?, Vec::new());
    let mut contest =
        Contest::new("A launch with two buffers and two scalars", Unit::Nanoseconds, 41);
    let (mut queue, mut saxpy) = (rig.gpu.queue()?, rig.saxpy()?);
    contest.enter("launch", "checked, on a queue", turn(false), move |count| {
        launch(&mut queue, &mut saxpy, count)
    });
    contest.enter("launch_c", "C on raw HSA", turn(false), |count| {
        raw.launch(count).map(|share| stalls.push(100.0 * share))
    });
    contest.run(report)?;
    // A device that holds the C loop up would flatter the library.
    report.figure("launch_c_stalls", "epochs at which C waited for the device", "%", stalls);
    Ok(())
}

pub fn replayed(rig: &Rig, report: &mut Report) -> Result<()> {
    let title = format!("A launch in a replay of {RECORDED}");
    let mut contest = Contest::new(title, Unit::Nanoseconds, 41);
    let count = turn(false) / RECORDED * RECORDED;
    let (mut queue, mut saxpy) = (rig.gpu.queue()?, rig.saxpy()?);
    let mut recording = rig.gpu.recording()?;
    (0..RECORDED).try_for_each(|index| saxpy.launch(&mut recording, index as f32, elements()))?;
    contest.enter("replay", "a recording", count, move |count| {
        // SAFETY: nothing else uses the buffers.
        (0..count / RECORDED).try_for_each(|_| unsafe { queue.replay(&mut recording) })?;
        Ok(queue.wait(Wait::sleeping())?)
    });
    contest.run(report)
}

pub fn memory(rig: &Rig, report: &mut Report) -> Result<()> {
    let (mut queue, mut saxpy) = (rig.gpu.queue()?, rig.saxpy()?);
    // The first lap touches the rings' pages.
    launch(&mut queue, &mut saxpy, turn(false))?;
    let (before, count) = (resident_kib()?, sized(10_000_000, SLOTS));
    launch(&mut queue, &mut saxpy, count)?;
    let growth = resident_kib()? - before;
    report.heading(&format!("Memory over {count} launches"));
    report.figure("memory_growth", "growth of the resident set", "KiB", vec![growth]);
    Ok(())
}

/// Counted from the page tables: the figure in `status` is an estimate.
fn resident_kib() -> Result<f64> {
    let summary = fs::read_to_string("/proc/self/smaps_rollup")?;
    let line = summary.lines().find_map(|line| line.strip_prefix("Rss:"));
    Ok(line.context("the kernel gives no Rss")?.trim_end_matches("kB").trim().parse()?)
}
