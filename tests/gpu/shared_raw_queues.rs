//! Raw queues with many producers.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use hsa::aql::{BarrierAnd, NoRoom, Packet, Registers, SharedRegisters};
use hsa::{Condition, Error, Order, Priority, SharedRawQueue, Signal};

use crate::harness::skip;
use crate::packets::{assert_completes, handle, signals};
use crate::rig::{LONG, eventually, gpu, runtime};

tests! {
    threads_and_a_foreign_producer_lose_no_packet,
    a_refused_batch_reserves_nothing,
    the_cooperative_queue_is_one_counted_object,
}

fn counting(signal: &Signal) -> Packet {
    Packet::from(BarrierAnd::default()).completion(handle(signal))
}

/// Reserves blindly, waits for the slot, and rings with its own id.
fn push_as_hip(queue: &SharedRawQueue, packet: Packet) -> u64 {
    let (api, raw, words) = (queue.agent().api(), queue.raw(), packet.words());
    // SAFETY: this is the protocol of a queue with many producers. The caller keeps the signal.
    unsafe {
        let id = api.hsa_queue_add_write_index_screlease(raw, 1);
        eventually(|| (id - queue.read_index() < queue.capacity()).then_some(()).ok_or("full"));
        let slot = (*raw).base_address.cast::<u32>().add(16 * (id & queue.capacity()) as usize);
        slot.add(1).copy_from(words[1..].as_ptr(), 15);
        AtomicU32::from_ptr(slot).store(words[0], Ordering::Release);
        api.hsa_signal_store_screlease((*raw).doorbell_signal, id as i64);
        id
    }
}

fn threads_and_a_foreign_producer_lose_no_packet() {
    const EACH: i64 = 300;
    let counts = [(); 4].map(|()| Signal::new(&runtime(), EACH).unwrap());
    let queue = SharedRawQueue::new(&gpu(), 64).unwrap();
    // SAFETY: the queue outlives it, and has only producers that reserve atomically.
    let borrowed = unsafe { SharedRawQueue::borrow_raw(&gpu(), queue.raw()) };
    let batches = |queue: &SharedRawQueue, count: &Signal, size: usize| {
        let packets = vec![counting(count); size];
        // SAFETY: the signals outlive the queue.
        let push = |_| eventually(|| unsafe { queue.push_all(&packets) });
        (0..EACH as usize / size).flat_map(push).collect::<Vec<_>>()
    };
    let first = queue.write_index();
    let mut ids = thread::scope(|scope| {
        [
            scope.spawn(|| batches(&queue, &counts[0], 1)),
            scope.spawn(|| batches(&queue, &counts[1], 5)),
            scope.spawn(|| batches(&borrowed, &counts[2], 3)),
            scope.spawn(|| (0..EACH).map(|_| push_as_hip(&queue, counting(&counts[3]))).collect()),
        ]
        .map(|thread| thread.join().unwrap())
        .concat()
    });
    ids.sort_unstable();
    assert!(ids.into_iter().eq(first..first + 4 * EACH as u64));

    drop(borrowed);
    let [last] = signals();
    // SAFETY: the packet completes before its signal goes.
    eventually(|| unsafe { queue.push(counting(&last)) });
    assert_completes(&last);
    assert_eq!(counts.each_ref().map(|count| count.load(Order::Acquire)), [0; 4]);
}

fn a_refused_batch_reserves_nothing() {
    let ([gate], count) = (signals(), Signal::new(&runtime(), 63).unwrap());
    let queue = SharedRawQueue::new(&gpu(), 64).unwrap();
    let blocked = [Packet::from(BarrierAnd::new([handle(&gate)])).completion(handle(&count)); 64];
    let first = queue.write_index();
    let push = |count: usize| {
        // SAFETY: both signals outlive the queue.
        unsafe { queue.push_all(&blocked[..count]) }.map(|ids| ids.start - first..ids.end - first)
    };
    assert_eq!(push(64), Err(NoRoom::TooMany { capacity: 63 }));
    assert_eq!([push(0), push(40), push(40)], [Ok(0..0), Ok(0..40), Err(NoRoom::Full)]);
    assert_eq!((queue.write_index() - first, push(23)), (40, Ok(40..63)));
    gate.store(0, Order::Release);
    count.wait(Condition::Equal(0), LONG).unwrap();
}

fn the_cooperative_queue_is_one_counted_object() {
    let gpu = gpu();
    if !gpu.cooperative_queues().unwrap() {
        skip("this GPU has no cooperative queue");
    }
    let [first, second] = [(); 2].map(|()| SharedRawQueue::cooperative(&gpu).unwrap());
    assert_eq!(first.raw(), second.raw());
    assert_error!(first.set_priority(Priority::High), Error::Unsupported { .. }, "other users");
    assert_error!(first.set_compute_unit_mask(&[!0]), Error::Unsupported { .. }, "other users");
    drop(first);
    let [done] = signals();
    // SAFETY: the packet completes before its signal goes.
    eventually(|| unsafe { second.push(counting(&done)) });
    assert_completes(&done);
}
