//! Waits for a launch: the host's, and another queue's.

use anyhow::Result;
use hsa::Wait;

use super::launches::launch_on_hip;
use crate::contest::Contest;
use crate::report::{Report, Unit};
use crate::rig::{Rig, elements, sized};

pub fn round_trips(rig: &Rig, report: &mut Report) -> Result<()> {
    let mut contest = Contest::new("A launch and the wait for it", Unit::Nanoseconds, 41);
    let (count, n) = (sized(4096, 4), elements());
    for (name, how, spins) in [("wait", "spinning", true), ("sleep", "sleeping", false)] {
        let wait = if spins { Wait::spinning() } else { Wait::sleeping() };
        let (mut queue, mut saxpy) = (rig.gpu.queue()?, rig.saxpy()?);
        contest.enter(name, &format!("checked, {how}"), count, move |count| {
            for index in 0..count {
                saxpy.launch(&mut queue, index as f32, n)?;
                queue.wait(wait)?;
            }
            Ok(())
        });
        let (mut raw, peer) = (rig.raw.queue(rig.saxpy()?)?, format!("{name}_c"));
        contest.enter(&peer, &format!("C on raw HSA, {how}"), count, move |count| {
            raw.round_trips(count, spins)
        });
        contest.ratio(&format!("{name}_vs_c"), name, &peer);
    }
    if let Ok(hip) = &rig.hip {
        let saxpy = hip.saxpy()?;
        contest.enter("wait_hip", "hipStreamSynchronize", count, move |count| {
            (0..count).try_for_each(|_| launch_on_hip(&saxpy, 1))
        });
    }
    contest.ratio("wait_vs_hip", "wait", "wait_hip");
    contest.run(report)
}

/// Two queues take turns, each waiting on the device for the other's last launch.
pub fn dependencies(rig: &Rig, report: &mut Report) -> Result<()> {
    let mut contest = Contest::new("A launch that waits for another queue", Unit::Nanoseconds, 21);
    let (count, n) = (sized(4096, 4), elements());
    let (mut queues, mut saxpy) = ([rig.gpu.queue()?, rig.gpu.queue()?], rig.saxpy()?);
    contest.enter("dependency", "by the buffer that both write", count, move |count| {
        (0..count as usize).try_for_each(|turn| saxpy.launch(&mut queues[turn % 2], 1.0, n))?;
        Ok(queues.iter().try_for_each(|queue| queue.wait(Wait::sleeping()))?)
    });
    if let Ok(hip) = &rig.hip {
        let streams = [hip.saxpy()?, hip.saxpy()?];
        contest.enter(
            "dependency_hip",
            "hipEventRecord, hipStreamWaitEvent",
            count,
            move |count| {
                for turn in 0..count as usize {
                    streams[turn % 2].follow(&streams[1 - turn % 2])?;
                    streams[turn % 2].launch(1)?;
                }
                streams.iter().try_for_each(|stream| stream.wait())
            },
        );
    }
    contest.ratio("dependency_vs_hip", "dependency", "dependency_hip");
    contest.run(report)
}
