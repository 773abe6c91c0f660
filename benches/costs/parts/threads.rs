//! Two threads that launch at once. A figure is the time over the launches of both.

use std::thread;

use anyhow::Result;

use super::launches::{launch, launch_on_hip, turn};
use crate::contest::Contest;
use crate::report::{Report, Unit};
use crate::rig::{Rig, is_simulated};

/// Gives each thread its own side, and half of `count`.
fn in_two<T: Send>(
    sides: &mut [T; 2],
    count: u32,
    work: impl Fn(&mut T, u32) -> Result<()> + Sync,
) -> Result<()> {
    let [own, other] = sides;
    thread::scope(|scope| {
        let other = scope.spawn(|| work(other, count / 2));
        work(own, count / 2).and(other.join().expect("a launch does not panic"))
    })
}

pub fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    // The simulated device is a third thread that never rests.
    let is_crowded = thread::available_parallelism()?.get() < 2 + usize::from(is_simulated());
    let caveat = if is_crowded { " (short of cores, so they mostly take turns)" } else { "" };
    let title = format!("A launch among two threads{caveat}");
    let mut contest = Contest::new(title, Unit::Nanoseconds, 21);
    let (count, shared) = (2 * turn(false), rig.gpu.shared_queue()?);
    for (name, label, [first, second]) in [
        ("two_queues", "checked, a queue each", [rig.gpu.queue()?, rig.gpu.queue()?]),
        ("shared_queue", "checked, a shared queue", [shared.stream(), shared.stream()]),
    ] {
        let mut sides = [(first, rig.saxpy()?), (second, rig.saxpy()?)];
        contest.enter(name, label, count, move |count| {
            in_two(&mut sides, count, |(queue, saxpy), count| launch(queue, saxpy, count))
        });
    }
    let mut raw = [rig.raw.queue(rig.saxpy()?)?, rig.raw.queue(rig.saxpy()?)?];
    contest.enter("two_queues_c", "C on raw HSA, a queue each", count, move |count| {
        in_two(&mut raw, count, |queue, count| queue.launch(count).map(drop))
    });
    if let Ok(hip) = &rig.hip {
        for (name, label, streams) in [
            ("two_queues_hip", "HIP, a stream each", vec![hip.saxpy()?, hip.saxpy()?]),
            ("shared_queue_hip", "HIP, a shared stream", vec![hip.saxpy()?]),
        ] {
            contest.enter(name, label, turn(true), move |count| {
                in_two(&mut [&streams[0], &streams[streams.len() - 1]], count, |saxpy, count| {
                    hip.enter().and_then(|()| launch_on_hip(saxpy, count))
                })
            });
        }
    }
    contest.ratio("two_queues_vs_c", "two_queues", "two_queues_c");
    contest.ratio("two_queues_vs_hip", "two_queues", "two_queues_hip");
    contest.ratio("shared_queue_vs_hip", "shared_queue", "shared_queue_hip");
    contest.run(report)
}
