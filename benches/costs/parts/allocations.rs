//! A cached allocation with its drop.

use std::hint::black_box;

use anyhow::Result;
use hsa::Gpu;

use crate::contest::Contest;
use crate::report::{Report, Unit};
use crate::rig::{BYTES, Rig, sized};

pub fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    let title = format!("An allocation of {BYTES} bytes, and its free");
    let (mut contest, count) = (Contest::new(title, Unit::Nanoseconds, 41), sized(20_000, 10));
    for (name, live) in [("alloc", sized(10_000, 10)), ("alloc_crowded", sized(100_000, 100))] {
        // A handle of its own has a cache of its own.
        let gpu = Gpu::new(&rig.gpu)?;
        let others = (0..live).map(|_| gpu.uninit::<u8>(BYTES)).collect::<Result<Vec<_>, _>>()?;
        contest.enter(name, &format!("cached, among {live} buffers"), count, move |count| {
            black_box(&others);
            for _ in 0..count {
                black_box(gpu.uninit::<u8>(black_box(BYTES))?);
            }
            Ok(())
        });
    }
    let queue = rig.gpu.queue()?;
    contest.enter("alloc_ordered", "cached, in a queue's order", count, move |count| {
        for _ in 0..count {
            black_box(rig.gpu.allocator().uninit_on::<u8>(&queue, black_box(BYTES))?);
        }
        Ok(())
    });
    contest.enter("alloc_hsa", "ROCr's own", count, |count| rig.raw.allocate(&rig.gpu, count));
    if let Ok(hip) = &rig.hip {
        contest.enter("alloc_hip", "hipMalloc, hipFree", count, |count| hip.allocate(count));
        let stream = hip.saxpy()?;
        match hip.keep_pooled_memory().and_then(|()| stream.allocate_in_order(1)) {
            Ok(()) => {
                let label = "hipMallocAsync, hipFreeAsync";
                contest.enter("alloc_hip_async", label, sized(500, 10), move |count| {
                    stream.allocate_in_order(count)
                });
            }
            Err(reason) => report.skip("hipMallocAsync", &reason),
        }
    }
    contest.ratio("alloc_vs_hsa", "alloc", "alloc_hsa");
    contest.ratio("alloc_vs_hip", "alloc", "alloc_hip");
    contest.ratio("alloc_vs_hip_async", "alloc_ordered", "alloc_hip_async");
    contest.run(report)
}
