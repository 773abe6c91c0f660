//! The workloads' time on a real GPU, between an event before a step and an event after it.
//!
//! The C interface gives the GPU the same packets as Rust, so it is left out.

use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::contest::Contest;
use crate::report::{Report, Unit};
use crate::rig::{Rig, is_brief, is_simulated, sized};
use crate::sides::{HIP, Naming, RUST, Sides};
use crate::workload::{Step, Stopwatch, Workload, device_workloads};

/// The launches of a step in a brief run, where the simulator may have to interpret them.
const BRIEF_STEP: usize = 16;

pub fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    let sides = match is_simulated() && !is_brief() {
        true => Err(anyhow!("it needs real hardware")),
        false => Sides::new(rig),
    };
    let Ok(sides) = sides.inspect_err(|it| report.skip("the workloads' device time", it)) else {
        return Ok(());
    };
    device_workloads().try_for_each(|workload| compare(workload, &sides, report))
}

fn compare(workload: &Workload, sides: &Sides<'_>, report: &mut Report) -> Result<()> {
    let (&Workload { name, title, step, .. }, mut plan) = (workload, (workload.plan)());
    if sides.check(&plan).inspect_err(|reason| report.skip(name, reason)).is_err() {
        return Ok(());
    }
    plan.launches.truncate(sized(usize::MAX, BRIEF_STEP));
    let (mut rust, mut hip) = (sides.rust(&plan)?, sides.hip(&plan)?);
    let mut contenders: Vec<(_, &mut dyn Stopwatch)> = vec![(RUST, &mut rust)];
    if let Some(hip) = &mut hip {
        contenders.push((HIP, hip));
    }
    let mut contest = Contest::new(format!("{name}, device time: {title}"), Unit::Nanoseconds, 41);
    let figure = |naming: Naming| format!("{name}_device{}", naming.suffix);
    for (naming, side) in contenders {
        step.prepare(side)?;
        let launches = plan.launches.len() as u32;
        contest.enter_timed(&figure(naming), naming.label, launches, move |_| time(step, side));
    }
    contest.ratio(&format!("{name}_device_vs_hip"), &figure(RUST), &figure(HIP));
    contest.run(report)
}

fn time(step: Step, side: &mut dyn Stopwatch) -> Result<Duration> {
    side.start()?;
    step.submit(side)?;
    side.stop()
}
