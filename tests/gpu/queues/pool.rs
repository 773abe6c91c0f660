//! Hardware queues are reused, and run out only when all are in use.

use std::collections::HashSet;
use std::{fs, hint, thread};

use hsa::aql::{BarrierAnd, Packet};
use hsa::{Error, Order, Priority, QueueOptions, RawQueue, Runtime, SharedRawQueue, Stream};

use super::{await_fault, doom, run, value};
use crate::child::Child;
use crate::harness::machine;
use crate::memory::shortage::{assert_ran_out, exhaust};
use crate::packets::{handle, signals};
use crate::raw_queues::{assert_works, queues_until_refused};
use crate::rig::{LONG, Rig, SHORT, gpu, one};

tests! {
    memory_can_run_out_after_queues_of_every_kind_are_dropped,
    a_reused_queue_is_as_good_as_new,
    a_dropped_raw_queue_runs_nothing_more,
    a_new_queue_waits_for_a_dropped_one,
    idle_and_failed_queues_make_room_for_new_ones,
    every_handle_has_the_same_queues_for_its_streams,
    streams_spread_again_after_a_shortage,
    a_limit_on_address_space_is_named,
}

fn hardware_queues<'a>(streams: impl IntoIterator<Item = &'a Stream>) -> usize {
    HashSet::<_>::from_iter(streams.into_iter().map(Stream::raw)).len()
}

/// ROCr walks every queue that it has ever made when memory runs out.
fn memory_can_run_out_after_queues_of_every_kind_are_dropped() {
    machine();
    Child::new().run(|| {
        let (mut rig, gpu) = (Rig::new(), gpu());
        let mut lost = rig.host_zeros(1);
        doom(&mut rig, &mut lost).open();
        await_fault(&rig.queue);
        drop((rig, gpu.queue(), RawQueue::new(&gpu, 128), SharedRawQueue::cooperative(&gpu)));
        let scribbles = Vec::from_iter((1..5000).map(|len| vec![0xa5u8; len]));
        exhaust(&gpu);
        assert_ran_out(&gpu, gpu.uninit::<u8>(1 << 30), 1 << 30);
        hint::black_box(scribbles);
    });
}

fn a_reused_queue_is_as_good_as_new() {
    let output = Child::simulated(&["--trace"]).output(|| {
        let gpu = gpu();
        let mut first = RawQueue::new(&gpu, 64).unwrap();
        let (raw, name, all) = (first.raw(), first.to_string(), first.compute_unit_mask().unwrap());
        first.set_priority(Priority::Low).unwrap();
        first.set_compute_unit_mask(&[0xff]).unwrap();
        first.set_label("old");
        assert_works(&mut first);
        drop(first);
        let mut second = RawQueue::new(&gpu, 64).unwrap();
        assert_eq!((second.raw(), second.to_string()), (raw, name));
        assert_eq!(second.compute_unit_mask().unwrap(), all);
        (0..200).for_each(|_| drop(assert_works(&mut second)));
    });
    let trace = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{trace}");
    let mut lines = trace.lines();
    for piece in ["priority=0 ", "mask=[0xff,", "priority=7 ", "mask=[0xffffffff,", "barrier"] {
        assert!(lines.any(|line| line.contains(piece)), "{piece} is missing from {trace}");
    }
}

fn a_dropped_raw_queue_runs_nothing_more() {
    let (gpu, [gate, done]) = (gpu(), signals());
    let mut stuck = RawQueue::new(&gpu, 64).unwrap();
    // SAFETY: the signals outlive the queue.
    unsafe { stuck.push(Packet::from(BarrierAnd::new([handle(&gate)])).completion(handle(&done))) }
        .unwrap();
    stuck.ring_doorbell();
    drop(stuck);
    assert_works(&mut RawQueue::new(&gpu, 64).unwrap());
    gate.store(0, Order::Release);
    thread::sleep(SHORT);
    assert_eq!(done.load(Order::Acquire), 1);
}

fn a_new_queue_waits_for_a_dropped_one() {
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (gpu, mix, mut state) = (rig.gpu.clone(), rig.kernel("mix"), rig.host_zeros(1));
        let (_others, _) = queues_until_refused(&gpu);
        let gate = rig.gated_store(&mut state, 0);
        drop(rig);
        let options = QueueOptions::new().slots(64);
        assert_error!(gpu.queue_with(&options.clone().timeout(SHORT)), Error::OutOfQueues { .. });
        thread::spawn(|| (thread::sleep(SHORT), gate.open()));
        (0..300u32)
            .for_each(|n| run(&mut gpu.queue_with(&options).unwrap(), &mix, (&mut state, n)));
        assert_eq!(value(&state), super::mixed(0, 0..300));
    });
}

fn idle_and_failed_queues_make_room_for_new_ones() {
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (gpu, mut lost) = (rig.gpu.clone(), rig.host_zeros(1));
        let (mut others, _) = queues_until_refused(&gpu);
        doom(&mut rig, &mut lost).open();
        await_fault(&rig.queue);
        let mut after_failure = RawQueue::new(&gpu, 256).unwrap();
        others.pop();
        assert_works(&mut RawQueue::new(&gpu, 128).unwrap());
        assert_works(&mut after_failure);
    });
}

fn every_handle_has_the_same_queues_for_its_streams() {
    let stream = |_| Runtime::open().unwrap().best_gpu().unwrap().stream().unwrap();
    Child::new().run(|| assert_eq!(hardware_queues(&Vec::from_iter((0..300).map(stream))), 4));
}

fn streams_spread_again_after_a_shortage() {
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (mut others, _) = queues_until_refused(&rig.gpu);
        others.pop();
        let streams = [(); 4].map(|()| rig.gpu.stream().unwrap());
        assert_eq!(hardware_queues(&streams), 1);
        drop(others);
        let busy = streams.map(|stream| {
            rig.queue = stream;
            (rig.hold(), std::mem::replace(&mut rig.queue, rig.gpu.stream().unwrap()))
        });
        assert_eq!(hardware_queues(busy.iter().map(|(_, stream)| stream)), 4);
    });
}

fn a_limit_on_address_space_is_named() {
    Child::new().run_short_of_queues(|| {
        let mut rig = Rig::new();
        let pages = fs::read_to_string("/proc/self/statm").unwrap();
        let pages: u64 = pages.split(' ').next().unwrap().parse().unwrap();
        let limit = libc::rlimit { rlim_cur: pages * 4096 + (256 << 20), rlim_max: u64::MAX };
        // SAFETY: the limit is read during the call.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
        let (_queues, error) = queues_until_refused(&rig.gpu);
        let named = limit.rlim_cur.to_string();
        assert_error!(Err::<(), _>(error), Error::AddressSpace { .. }, "ulimit -v", named);
        assert_error!(rig.gpu.uninit::<u8>(1 << 30), Error::AddressSpace { .. }, named);
        rig.launch("nothing", one(), ());
        rig.queue.wait(LONG).unwrap();
    });
}
