//! On a GPU that reads half of each packet as soon as the write index covers its slot.

use std::thread;

use hsa::aql::{BarrierAnd, Packet};
use hsa::{Condition, Priority, QueueOptions, SharedRawQueue, Signal};

use super::{mixed, run, value};
use crate::child::Child;
use crate::rig::{LONG, Rig, eventually, gpus};

tests! {
    launches_batches_and_replays_arrive_whole,
    the_packets_of_threads_that_share_a_raw_queue_arrive_whole,
}

fn tearing(body: impl FnOnce(Rig)) {
    let child = Child::simulated(&["--kind", "--inject", "0=torn-fetch"]);
    child.run(|| body(Rig::on(gpus().swap_remove(0), LONG)));
}

fn launches_batches_and_replays_arrive_whole() {
    tearing(|rig| {
        let (mix, mut state) = (rig.kernel("mix"), rig.zeros::<u32>(1));
        let mut queue = rig.gpu.queue_with(&QueueOptions::new().timeout(LONG)).unwrap();
        let mut recording = rig.gpu.recording().unwrap();
        (0..100u32).for_each(|n| run(&mut recording, &mix, (&mut state, n)));
        for _ in 0..30 {
            // SAFETY: nothing borrows the buffer.
            unsafe { queue.replay(&mut recording) }.unwrap();
            let mut batch = queue.batch();
            (100..105u32).for_each(|n| run(&mut batch, &mix, (&mut state, n)));
            drop(batch);
            run(&mut queue, &mix, (&mut state, 105u32));
            // An idle GPU looks at the write index most often.
            queue.wait(LONG).unwrap();
        }
        assert_eq!(value(&state), mixed(0, (0..30).flat_map(|_| 0..106)));
    });
}

/// A torn barrier packet completes the signal of the last lap's packet.
fn the_packets_of_threads_that_share_a_raw_queue_arrive_whole() {
    const BATCH: usize = 25;
    tearing(|rig| {
        let queue = SharedRawQueue::new(&rig.gpu, 64).unwrap();
        queue.set_priority(Priority::High).unwrap();
        let push_and_wait = || {
            let signals = [(); 7].map(|()| Signal::new(rig.gpu.instance(), 0).unwrap());
            for done in signals.iter().cycle().take(150) {
                done.store(BATCH as i64, hsa::Order::Release);
                let packet = Packet::from(BarrierAnd::default()).completion(done.raw().handle);
                // SAFETY: the packets complete before the signal goes.
                eventually(|| unsafe { queue.push_all(&[packet; BATCH]) });
                done.wait(Condition::Equal(0), LONG).unwrap();
            }
        };
        thread::scope(|scope| {
            scope.spawn(push_and_wait);
            push_and_wait();
        });
    });
}
