//! The patterns of a real runtime, each through Rust, through the C interface and through HIP.
//!
//! A figure counts the calls that submit a step. A step fits in the rings and starts on idle
//! queues, so those calls need not wait for the device. The wait that ends a step is shown apart:
//! it depends on the device, and on whether HIP's own thread finds a core. Only a
//! read-back waits within a step, and that wait counts.

use std::time::Duration;

use anyhow::Result;

use crate::contest::{Contest, timed};
use crate::report::{Report, Unit};
use crate::rig::{Rig, sized};
use crate::sides::{Naming, Sides};
use crate::workload::{Plan, Side, Step, WORKLOADS};

/// The launches of a side's turn, which is a whole number of steps.
const TURN: u32 = 10_240;

struct StepTimes {
    submitting: Duration,
    waiting: Duration,
}

pub fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    let Some(sides) = Sides::with_c_if_built(rig, report) else { return Ok(()) };
    WORKLOADS
        .iter()
        .try_for_each(|it| compare((it.name, it.title, it.step, &it.plan), 41, &sides, report))
}

/// Times a `step` of the plan on every side.
pub fn compare(
    (name, title, step, make_plan): (&str, &str, Step, &dyn Fn() -> Plan),
    rounds: usize,
    sides: &Sides<'_>,
    report: &mut Report,
) -> Result<()> {
    if !Contest::has_any_of(name) {
        return Ok(());
    }
    let plan = make_plan();
    if sides.check(&plan).inspect_err(|reason| report.skip(name, reason)).is_err() {
        return Ok(());
    }
    let (title, launches) = (format!("{name}: {title}"), plan.launches.len() as u32);
    race((name, &title, step, launches), rounds, sides.all(&plan)?, report)?;
    if !plan.is_dataflow {
        return Ok(());
    }
    // These two get a contest of their own, since whoever follows HIP finds the CPU's caches cold.
    let in_order = Plan { is_dataflow: false, ..make_plan() };
    let pair: Contenders<'_> = vec![
        (Naming { suffix: "_unordered", label: "Rust" }, Box::new(sides.rust(&plan)?)),
        (Naming { suffix: "_ordered", label: "Rust, in order" }, Box::new(sides.rust(&in_order)?)),
    ];
    race((name, &title, step, launches), rounds, pair, report)
}

type Contenders<'a> = Vec<(Naming, Box<dyn Side + 'a>)>;

fn race(
    (name, title, step, step_launches): (&str, &str, Step, u32),
    rounds: usize,
    mut contenders: Contenders<'_>,
    report: &mut Report,
) -> Result<()> {
    let unit = Unit::Nanoseconds;
    // For each contender, the time in waits for each launch, by turn.
    let mut waits = vec![Vec::new(); contenders.len()];
    let mut contest = Contest::new(title, unit, rounds);
    for ((naming, side), waits) in contenders.iter_mut().zip(&mut waits) {
        step.prepare(side.as_mut())?;
        let figure = format!("{name}{}", naming.suffix);
        contest.enter_timed(
            &figure,
            naming.label,
            sized(TURN.next_multiple_of(step_launches), step_launches),
            |count| {
                let (mut submitting, mut waiting) = (Duration::ZERO, Duration::ZERO);
                for _ in 0..count / step_launches {
                    let times = time(step, side.as_mut())?;
                    submitting += times.submitting;
                    waiting += times.waiting;
                }
                waits.push(unit.figure(waiting, count));
                Ok(submitting)
            },
        );
    }
    contest.shares_of_hip(name);
    let [ratio, ours, peer] =
        ["vs_ordered", "unordered", "ordered"].map(|it| format!("{name}_{it}"));
    contest.ratio(&ratio, &ours, &peer);
    contest.run(report)?;
    // Work that a side moves from its launches to its wait shows here.
    for ((naming, _), waits) in contenders.iter().zip(waits) {
        let label = format!("not counted: the wait, {}", naming.label);
        report.figure(&format!("{name}{}_wait", naming.suffix), &label, unit.symbol(), waits);
    }
    Ok(())
}

fn time(step: Step, side: &mut dyn Side) -> Result<StepTimes> {
    let (mut submitting, ()) = timed(|| step.submit(side))?;
    let (waiting, ()) = timed(|| side.wait())?;
    // A side may leave work to the first replay, as our encoding does. So a recording also counts
    // what its first replay takes beyond its second.
    if step == Step::Record {
        submitting = submitting.saturating_sub(time(Step::Replay, side)?.submitting);
        side.drop_recording();
    }
    Ok(StepTimes { submitting, waiting })
}
