//! The patterns of a real runtime, each through Rust, through the C interface and through HIP.
//!
//! A figure counts the calls that submit a step. A step fits in the rings and starts on idle
//! queues, so those calls need not wait for the device. The wait that ends a step is shown apart:
//! it depends on the device, and on whether HIP's own thread finds a core.

use std::time::Duration;

use anyhow::Result;

use crate::compiler::compile;
use crate::contest::{Contest, timed};
use crate::peers::Client;
use crate::report::{Report, Unit};
use crate::rig::{Rig, sized};
use crate::workload::{Plan, RustSide, SOURCE, Side};

/// The launches of a side's turn, which is a whole number of steps.
const TURN: u32 = 10_240;

struct Workload {
    name: &'static str,
    title: &'static str,
    plan: fn() -> Plan,
    step: Step,
}

/// What a side does with its plan, between two waits.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Launch,
    LaunchEagerly,
    Replay,
    Record,
}

struct StepTimes {
    submitting: Duration,
    waiting: Duration,
}

/// A side, with the name and the label of its figure.
struct Contender<'a> {
    name: String,
    label: &'static str,
    side: Box<dyn Side + 'a>,
    /// The time in waits for each launch, by turn.
    waits: Vec<f64>,
}

const WORKLOADS: [Workload; 6] = [
    Workload {
        name: "same_buffers",
        title: "a launch that repeats three buffers and two scalars",
        plan: Plan::same_buffers,
        step: Step::Launch,
    },
    Workload {
        name: "model_step",
        title: "a launch in a model step",
        plan: || Plan::model_step(1),
        step: Step::Launch,
    },
    Workload {
        name: "eager",
        title: "a launch that allocates its output (HIP only launches)",
        plan: || Plan::model_step(1),
        step: Step::LaunchEagerly,
    },
    Workload {
        name: "many_streams",
        title: "a launch in model steps on eight streams",
        plan: || Plan::model_step(8),
        step: Step::Launch,
    },
    Workload {
        name: "model_replay",
        title: "a launch in a replay of the model step",
        plan: || Plan::model_step(1),
        step: Step::Replay,
    },
    Workload {
        name: "model_record",
        title: "recording a launch of the model step",
        plan: || Plan::model_step(1),
        step: Step::Record,
    },
];

pub fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    let object = match compile(rig, SOURCE) {
        Ok(object) => object,
        Err(reason) => {
            report.skip("the workloads", &reason);
            return Ok(());
        }
    };
    let client = Client::load(&rig.folder);
    if let Err(reason) = &client {
        report.skip("the C interface", reason);
    }
    for workload in &WORKLOADS {
        let plan = (workload.plan)();
        let mut contenders = Vec::new();
        let mut enter = |suffix, label, side| {
            let name = format!("{}{suffix}", workload.name);
            contenders.push(Contender { name, label, side, waits: Vec::new() });
        };
        // SAFETY: the object was compiled from `SOURCE`.
        unsafe {
            enter("", "Rust", Box::new(RustSide::open(&rig.gpu, &object, &plan)?));
            if let Ok(client) = &client {
                enter("_c", "C interface", Box::new(client.side(&object, &plan)?));
            }
            if let Ok(hip) = &rig.hip {
                enter("_hip", "HIP", Box::new(hip.side(&object, &plan)?));
            }
        }
        workload.compare(contenders, plan.launches.len() as u32, report)?;
    }
    Ok(())
}

impl Workload {
    fn compare(
        &self,
        mut contenders: Vec<Contender<'_>>,
        step_launches: u32,
        report: &mut Report,
    ) -> Result<()> {
        let (&Self { name, title, step, .. }, unit) = (self, Unit::Nanoseconds);
        let mut contest = Contest::new(format!("{name}: {title}"), unit, 41);
        for Contender { name, label, side, waits } in &mut contenders {
            if step == Step::Replay {
                side.record()?;
            }
            contest.enter_timed(name, label, sized(TURN, step_launches), |count| {
                let (mut submitting, mut waiting) = (Duration::ZERO, Duration::ZERO);
                for _ in 0..count / step_launches {
                    let times = step.time(side.as_mut())?;
                    submitting += times.submitting;
                    waiting += times.waiting;
                }
                waits.push(unit.figure(waiting, count));
                Ok(submitting)
            });
        }
        let hip = format!("{name}_hip");
        contest.ratio(&format!("{name}_vs_hip"), name, &hip);
        contest.ratio(&format!("{name}_c_vs_hip"), &format!("{name}_c"), &hip);
        contest.run(report)?;
        // Work that a side moves from its launches to its wait shows here.
        for Contender { name, label, waits, .. } in contenders {
            let label = format!("not counted: the wait, {label}");
            report.figure(&format!("{name}_wait"), &label, unit.symbol(), waits);
        }
        Ok(())
    }
}

impl Step {
    fn time(self, side: &mut dyn Side) -> Result<StepTimes> {
        match self {
            Self::Launch => submit_and_wait(side, |side| side.launch()),
            Self::LaunchEagerly => submit_and_wait(side, |side| side.launch_eagerly()),
            Self::Replay => submit_and_wait(side, |side| side.replay()),
            // A side may leave work to the first replay, as our encoding does. So a recording also
            // counts what its first replay takes beyond its second.
            Self::Record => {
                let first =
                    submit_and_wait(side, |side| side.record().and_then(|()| side.replay()))?;
                let second = Self::Replay.time(side)?;
                side.drop_recording();
                let submitting = first.submitting.saturating_sub(second.submitting);
                Ok(StepTimes { submitting, ..first })
            }
        }
    }
}

fn submit_and_wait(
    side: &mut dyn Side,
    submit: impl FnOnce(&mut dyn Side) -> Result<()>,
) -> Result<StepTimes> {
    let (submitting, ()) = timed(|| submit(side))?;
    let (waiting, ()) = timed(|| side.wait())?;
    Ok(StepTimes { submitting, waiting })
}
