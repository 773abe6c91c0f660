//! Hazards that only some hosts and tools bring, and that an option therefore turns on.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use hsa::aql::{BarrierAnd, Packet, Registers};
use hsa::{Condition, Order};

use crate::bench::{Bench, barrier, poll, publish, signal, wait};
use crate::child::Child;
use crate::client::{Conduct, PATIENCE, TRIALS};
use crate::injection::{broken, first_gpu};
use crate::rig::{LONG, SHORT};

tests! {
    a_profiler_raises_a_dispatchs_signal_until_it_has_run,
    a_profiler_lowers_a_signal_that_the_host_has_zeroed,
    a_fetch_tears_if_the_index_precedes_the_body,
    other_gpus_forgive_that_order,
}

fn a_profiler_raises_a_dispatchs_signal_until_it_has_run() {
    Child::simulated(&["--profiler"]).run(|| {
        let mut bench = Bench::new();
        let (out, [gate, stored, passed]) = (bench.fine(), [(); 3].map(|()| signal()));
        let packets = [
            Packet::from(BarrierAnd::new([gate.raw().handle])),
            barrier().completion(passed.raw().handle),
            bench.store_packet(out, 1).completion(stored.raw().handle),
        ];
        publish(&mut bench.queue, &packets);
        stored.wait(Condition::Equal(2), LONG).unwrap();
        assert_eq!(passed.load(Order::Acquire), 1);
        gate.store(0, Order::Release);
        wait(&stored);
        assert_eq!((out.read(), passed.load(Order::Acquire)), (1, 0));
    });
}

fn a_profiler_lowers_a_signal_that_the_host_has_zeroed() {
    Child::simulated(&["--profiler"]).run(|| {
        let (mut bench, [never, done]) = (Bench::new(), [(); 2].map(|()| signal()));
        let dispatch = bench.store_packet(bench.fine(), 1).completion(done.raw().handle);
        publish(&mut bench.queue, &[BarrierAnd::new([never.raw().handle]).into(), dispatch]);
        done.wait(Condition::Equal(2), LONG).unwrap();
        done.store(0, Order::Release);
        done.wait(Condition::Equal(-1), LONG).unwrap();
        drop(bench);
    });
}

/// Writes a barrier packet by hand, and says whether it completes its own signal.
fn push_by_hand(bench: &Bench, id: u64, conduct: Conduct) -> bool {
    let (queue, done) = (&bench.queue, signal());
    let words = barrier().completion(done.raw().handle).words();
    // SAFETY: the queue is idle and has no other producer, and the signal outlives the packet. The
    // body is cleared again, so that a torn packet of the next lap completes no signal.
    unsafe {
        let slot = (*queue.raw()).base_address.cast::<u32>().add(16 * (id % 64) as usize);
        if conduct == Conduct::Wrong {
            queue.set_write_index(id + 1);
            thread::sleep(SHORT / 10);
        }
        slot.add(1).copy_from(words[1..].as_ptr(), 15);
        queue.set_write_index(id + 1);
        AtomicU32::from_ptr(slot).store(words[0], Ordering::Release);
        Registers::ring_doorbell(&**queue, id);
        // The read index passes this one only when the first has completed.
        let next = (*queue.raw()).base_address.cast::<u32>().add(16 * ((id + 1) % 64) as usize);
        AtomicU32::from_ptr(next).store(barrier().words()[0], Ordering::Release);
        queue.set_write_index(id + 2);
        Registers::ring_doorbell(&**queue, id + 1);
        poll(|| (queue.read_index() == id + 2).then_some(()));
        slot.add(1).write_bytes(0, 15);
    }
    done.load(Order::Acquire) == 0
}

fn a_fetch_tears_if_the_index_precedes_the_body() {
    broken("torn-fetch").run(|| {
        let (bench, mut ids) = (Bench::on(first_gpu()), (0..).step_by(2));
        let mut is_whole = |conduct| push_by_hand(&bench, ids.next().unwrap(), conduct);
        assert!((0..TRIALS).all(|_| is_whole(Conduct::Corrected)), "the corrected client failed");
        assert!((0..PATIENCE).any(|_| !is_whole(Conduct::Wrong)), "the wrong one was not caught");
    });
}

/// HIP and ROCr have that order.
fn other_gpus_forgive_that_order() {
    Child::simulated(&[]).run(|| {
        let bench = Bench::new();
        assert!((0..TRIALS as u64).all(|trial| push_by_hand(&bench, 2 * trial, Conduct::Wrong)));
    });
}
