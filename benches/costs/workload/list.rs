//! The workloads, which the host's timings, the device's timings and the packet counts all run.

use anyhow::Result;

use super::{Operation, Plan, Side};

pub struct Workload {
    pub name: &'static str,
    pub title: &'static str,
    pub plan: fn() -> Plan,
    pub step: Step,
}

/// What a side does with its plan, between two waits.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Launch,
    LaunchEagerly,
    LaunchWith(Operation),
    Replay,
    /// Makes a recording, and replays it once.
    Record,
}

pub const WORKLOADS: [Workload; 14] = [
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
        name: "pm4_replay",
        title: "a launch in a replay of the model step as PM4",
        plan: || Plan { is_pm4: true, ..Plan::model_step(1) },
        step: Step::Replay,
    },
    Workload {
        name: "dataflow",
        title: "a launch in dataflow order, in a model step with fans",
        plan: Plan::fans,
        step: Step::Launch,
    },
    Workload {
        name: "fans_replay",
        title: "a launch in a replay of that step, in dataflow order",
        plan: Plan::fans,
        step: Step::Replay,
    },
    Workload {
        name: "model_record",
        title: "recording a launch of the model step",
        plan: || Plan::model_step(1),
        step: Step::Record,
    },
    Workload {
        name: "fill",
        title: "a fill of 4 KiB and a launch",
        plan: Plan::same_buffers,
        step: Step::LaunchWith(Operation::Fill),
    },
    Workload {
        name: "copy",
        title: "a copy of 4 KiB within the GPU and a launch",
        plan: Plan::same_buffers,
        step: Step::LaunchWith(Operation::Copy),
    },
    Workload {
        name: "write",
        title: "a copy of 64 bytes from the heap and a launch",
        plan: Plan::same_buffers,
        step: Step::LaunchWith(Operation::Write),
    },
    Workload {
        name: "event",
        title: "an event and a launch",
        plan: Plan::same_buffers,
        step: Step::LaunchWith(Operation::Event),
    },
    Workload {
        name: "read_back",
        title: "a launch and a blocking read of 4 bytes",
        plan: Plan::same_buffers,
        step: Step::LaunchWith(Operation::ReadBack),
    },
];

/// The workloads that differ in what the GPU is given. Recording is only the host's work.
pub fn device_workloads() -> impl Iterator<Item = &'static Workload> {
    WORKLOADS.iter().filter(|workload| workload.step != Step::Record)
}

impl Step {
    /// Does what a new side needs before its first step.
    pub fn prepare(self, side: &mut dyn Side) -> Result<()> {
        if self == Self::Replay { side.record() } else { Ok(()) }
    }

    pub fn submit(self, side: &mut dyn Side) -> Result<()> {
        match self {
            Self::Launch => side.launch(),
            Self::LaunchEagerly => side.launch_eagerly(),
            Self::LaunchWith(operation) => side.launch_with(operation),
            Self::Replay => side.replay(),
            Self::Record => side.record().and_then(|()| side.replay()),
        }
    }
}
