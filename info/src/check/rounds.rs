//! Exercises each GPU alone, and then the healthy ones in pairs, so that a broken GPU is not
//! blamed on its peers.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use super::child::{self, Ending};
use super::exercise::{DONE, ERROR, STEP};
use crate::report::{Finding, GpuCheck, Report, Severity};

/// The codes of the findings that only hardware gives.
pub const CODES: [&str; 4] = [HANG, CRASH, FAILED, UNCHECKED];
const HANG: &str = "gpu-hang";
const CRASH: &str = "gpu-crash";
const FAILED: &str = "gpu-error";
const UNCHECKED: &str = "timeout";

/// Each child starts the runtime on every GPU, which takes memory on all of them.
const CHILDREN_AT_ONCE: usize = 8;

struct Task {
    gpu: u64,
    peers: Vec<u64>,
}

struct Outcome {
    gpu: u64,
    passed: Vec<String>,
    finding: Option<Finding>,
}

pub fn run(report: &Report, gpu_timeout: Duration, end: Instant) -> (Vec<GpuCheck>, Vec<Finding>) {
    // Half of the time is kept back, so that a hung GPU leaves some for what comes after it.
    let deadline = || {
        let now = Instant::now();
        now + gpu_timeout.min(end.saturating_duration_since(now) / 2)
    };
    let indices = report.gpus().filter_map(|gpu| gpu.gpu_index);
    let mut outcomes = in_parallel(indices.map(|gpu| Task { gpu, peers: Vec::new() }), |task| {
        attempt(report, task, deadline())
    });
    let healthy =
        Vec::from_iter(outcomes.iter().filter(|it| it.finding.is_none()).map(|it| it.gpu));
    // A child copies both ways, so each pair is needed once.
    let pairs =
        healthy.iter().enumerate().map(|(at, &gpu)| Task { gpu, peers: healthy[at + 1..].into() });
    outcomes.extend(in_parallel(pairs.filter(|task| !task.peers.is_empty()), |task| {
        attempt(report, task, deadline())
    }));

    let check = |gpu_index: u64| {
        let own = outcomes.iter().filter(|outcome| outcome.gpu == gpu_index);
        let ok = own.clone().all(|outcome| outcome.finding.is_none());
        GpuCheck { gpu_index, ok, passed: own.flat_map(|outcome| outcome.passed.clone()).collect() }
    };
    let gpus = report.gpus().filter_map(|gpu| gpu.gpu_index).map(check).collect();
    (gpus, outcomes.into_iter().filter_map(|outcome| outcome.finding).collect())
}

fn in_parallel(
    tasks: impl Iterator<Item = Task> + Send,
    work: impl Fn(&Task) -> Outcome + Sync,
) -> Vec<Outcome> {
    let (tasks, outcomes) = (Mutex::new(tasks), Mutex::new(Vec::new()));
    let next = || hsa_core::lock(&tasks).next();
    let serve = || {
        while let Some(task) = next() {
            let outcome = work(&task);
            hsa_core::lock(&outcomes).push(outcome);
        }
    };
    thread::scope(|scope| {
        // If threads cannot be had, this one does it all.
        (1..CHILDREN_AT_ONCE).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, serve));
        serve();
    });
    let mut outcomes = std::mem::take(&mut *hsa_core::lock(&outcomes));
    outcomes.sort_by_key(|outcome| outcome.gpu);
    outcomes
}

fn attempt(report: &Report, task: &Task, deadline: Instant) -> Outcome {
    let numbers =
        [task.gpu].into_iter().chain(task.peers.iter().copied()).map(|index| index.to_string());
    let run = child::run(&Vec::from_iter(["exercise".into()].into_iter().chain(numbers)), deadline);
    let tagged = |tag| run.output.lines().filter_map(move |line| line.strip_prefix(tag));
    let mut steps = Vec::from_iter(tagged(STEP).map(String::from));
    let is_done = tagged(DONE).next().is_some()
        && matches!(run.ending, Ending::Exited(status) if status.success());
    let stuck_at = if is_done { None } else { steps.pop() };
    // The first step, which opens the runtime, is not the GPU's.
    let passed = Vec::from_iter(steps.into_iter().skip(1));
    if is_done {
        return Outcome { gpu: task.gpu, passed, finding: None };
    }

    let gpu = report.gpus().find(|gpu| gpu.gpu_index == Some(task.gpu));
    let place = gpu.map(|gpu| {
        format!(" ({} at {})", gpu.processor(), gpu.pci_address.as_deref().unwrap_or("?"))
    });
    let subject = format!("GPU {}{}", task.gpu, place.unwrap_or_default());
    let ending = run.describe(run.output.lines().filter(|line| !line.starts_with('@')));
    let reset = "Read `sudo dmesg | grep -i amdgpu`, drain the node, and reset the GPU or reboot";
    let (code, what, remedy) = match (&run.ending, tagged(ERROR).next()) {
        (_, Some(error)) => (
            FAILED,
            error.into(),
            "See whether a job has used up the GPU's memory or queues. If none has, read `sudo dmesg | grep -i amdgpu`, and reset the GPU or reboot",
        ),
        (Ending::Late(_), _) if stuck_at.is_some() => (HANG, format!("it {ending}"), reset),
        (Ending::Late(_), _) => {
            (UNCHECKED, format!("its process {ending}"), "Give a longer --timeout or --gpu-timeout")
        }
        _ => (CRASH, format!("its process {ending}"), reset),
    };
    let verb = stuck_at.map_or("was not checked".into(), |step| format!("failed to {step}"));
    let finding = Severity::Failure.finding(code, format_args!("{subject} {verb}: {what}"), remedy);
    Outcome { gpu: task.gpu, passed, finding: Some(finding.about(gpu)) }
}
