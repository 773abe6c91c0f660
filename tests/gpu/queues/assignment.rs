//! Which hardware queue a stream gets, and what its work then waits for and fails with.

use std::num::NonZeroUsize;
use std::{mem, thread};

use hsa::{Error, QueueOptions, Stream, Streams, Submit};

use super::{assert_trapped, await_fault, mixed, packets_of, packets_so_far, run, value};
use crate::child::Child;
use crate::rig::{Gate, LONG, Rig, SHORT, eventually, one};

tests! {
    a_stream_takes_an_idle_queue,
    a_queue_whose_work_nobody_awaited_is_found_idle,
    a_stream_takes_its_label_along,
    a_label_does_not_rename_another_streams_work,
    work_from_before_a_queue_was_shared_waits_for_no_later_work,
    any_streams_mark_protects_the_work_before_it,
    busy_streams_share_with_no_signal_on_each_launch,
    a_trap_spares_the_streams_that_had_no_work,
    a_trap_spares_a_result_that_was_finished_on_a_shared_queue,
    consumers_wait_for_no_later_kernel_of_their_producer,
    a_pipeline_takes_one_barrier_for_each_round,
    streams_on_one_queue_overlap_unless_they_conflict,
    a_stream_that_waits_for_room_is_spared_by_the_trap_of_that_queue,
    a_refused_launch_ties_its_stream_to_no_queue,
}

fn streams(rig: &Rig, queues: usize) -> Streams {
    let options = QueueOptions::new().slots(64).timeout(LONG);
    Streams::new(&rig.gpu, NonZeroUsize::new(queues).unwrap(), &options)
}

/// Launches a kernel on `stream` that waits for the host.
fn hold(rig: &mut Rig, stream: &mut Stream) -> Gate {
    mem::swap(&mut rig.queue, stream);
    let gate = rig.hold();
    mem::swap(&mut rig.queue, stream);
    gate
}

fn a_stream_takes_an_idle_queue() {
    let mut rig = Rig::new();
    let (pool, mix, mut state) = (streams(&rig, 4), rig.kernel("mix"), rig.host_zeros(1));
    let mut all = [(); 15].map(|()| pool.stream().unwrap());
    let [first, second, rest @ ..] = &mut all;
    let gates = [
        hold(&mut rig, first),
        hold(&mut rig, second),
        hold(&mut rig, &mut pool.stream().unwrap()),
    ];
    for (n, stream) in (0u32..).zip(rest.iter_mut().chain([&mut pool.stream().unwrap()])) {
        run(stream, &mix, (&mut state, n));
        stream.wait(LONG).unwrap();
    }
    assert_eq!(value(&state), mixed(0, 0..14));
    drop(gates);
}

/// Without a signal behind it, finished work cannot be told from a kernel that still runs.
fn a_queue_whose_work_nobody_awaited_is_found_idle() {
    let mut rig = Rig::new();
    let (pool, store, mut out) = (streams(&rig, 2), rig.kernel("store"), rig.host_zeros(1));
    let [mut held, mut unawaited, mut late] = [(); 3].map(|()| pool.stream().unwrap());
    let gate = hold(&mut rig, &mut held);
    run(&mut unawaited, &store, (&mut out, 0u32, 1u32));
    let launched = packets_so_far(&unawaited);
    // Any wait would close the epoch itself.
    eventually(|| (packets_so_far(&unawaited) > launched).then_some(()).ok_or("still open"));
    out.wait(LONG).unwrap();
    run(&mut late, &store, (&mut out, 0u32, 2u32));
    assert_eq!(value(&out), 2);
    gate.open();
}

fn a_label_does_not_rename_another_streams_work() {
    let mut rig = Rig::new();
    let pool = streams(&rig, 1);
    let [mut busy, idle] = [(); 2].map(|()| pool.stream().unwrap());
    busy.set_label("busy");
    for _ in 0..2 {
        let gate = hold(&mut rig, &mut busy);
        idle.set_label("during");
        assert_error!(busy.wait(SHORT), Error::Timeout { .. }, "`busy`");
        drop(gate);
        busy.wait(LONG).unwrap();
        idle.set_label("between");
    }
}

fn a_stream_takes_its_label_along() {
    let mut rig = Rig::new();
    let pool = streams(&rig, 2);
    let [mut plain, _other, mut named] = [(); 3].map(|()| pool.stream().unwrap());
    named.set_label("reader");
    let gates = [hold(&mut rig, &mut plain), hold(&mut rig, &mut named)];
    let [plain, named] = [plain, named].map(|stream| match stream.wait(SHORT) {
        Err(Error::Timeout { subject, .. }) => subject.contains("`reader`"),
        outcome => panic!("{outcome:?}"),
    });
    assert!(named && !plain);
    drop(gates);
}

/// The streams of a shared queue have no thread that closes their epochs.
fn work_from_before_a_queue_was_shared_waits_for_no_later_work() {
    let mut rig = Rig::new();
    let shared = rig.gpu.shared_queue().unwrap();
    let (mut first, mut second) = (shared.stream(), shared.stream());
    let [mut out, mut copied] = [(); 2].map(|()| rig.zeros::<u32>(1));
    for round in 1..4u32 {
        run(&mut first, &rig.kernel("store"), (&mut out, 0u32, round));
        let gate = hold(&mut rig, &mut second);
        rig.launch("copy", one(), (&mut copied, &out));
        assert_eq!([&copied, &out].map(value), [round; 2]);
        gate.open();
        second.wait(LONG).unwrap();
    }
}

fn any_streams_mark_protects_the_work_before_it() {
    let mut rig = Rig::new();
    let (shared, mix, mut state) =
        (rig.gpu.shared_queue().unwrap(), rig.kernel("mix"), rig.host_zeros(1));
    let [mut first, mut second, mut third] = [(); 3].map(|()| shared.stream());
    let early = hold(&mut rig, &mut first);
    run(&mut second, &mix, (&mut state, 1u32));
    third.mark();
    let late = hold(&mut rig, &mut third);
    early.open();
    assert_eq!(value(&state), 1);
    late.open();
}

fn busy_streams_share_with_no_signal_on_each_launch() {
    let mut rig = Rig::new();
    let shared = rig.gpu.shared_queue_with(&QueueOptions::new().slots(64)).unwrap();
    let nothing = rig.kernel("nothing");
    rig.queue = shared.stream();
    let packets =
        packets_of(&mut rig, |_| (0..12).for_each(|_| run(&mut shared.stream(), &nothing, ())));
    assert_eq!(packets, [&["launch system agent"][..], &["overlap system agent"; 11]].concat());
}

fn a_trap_spares_the_streams_that_had_no_work() {
    Child::faulting().run(|| {
        let rig = Rig::new();
        let (mix, mut state) = (rig.kernel("mix"), rig.host_zeros(1));
        let mut all = [(); 16].map(|()| rig.gpu.stream().unwrap());
        let [doomed, rest @ ..] = &mut all;
        for stream in &mut rest[..7] {
            run(stream, &rig.kernel("nothing"), ());
            stream.wait(LONG).unwrap();
        }
        run(doomed, &rig.kernel("trap"), ());
        assert_trapped(doomed.wait(LONG));
        for (n, stream) in (0u32..).zip(rest) {
            assert!(stream.fault().is_none());
            stream.wait(LONG).unwrap();
            run(stream, &mix, (&mut state, n));
        }
        assert_eq!(value(&state), mixed(0, 0..15));
        // SAFETY: the kernel does nothing.
        assert_trapped(unsafe { doomed.launch(&rig.kernel("nothing"), one(), ()) });
        assert!(doomed.fault().is_some());
    });
}

fn a_trap_spares_a_result_that_was_finished_on_a_shared_queue() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let (pool, mix, mut state) = (streams(&rig, 1), rig.kernel("mix"), rig.host_zeros(1));
        let [mut doomed, mut other] = [(); 2].map(|()| pool.stream().unwrap());
        let gate = hold(&mut rig, &mut doomed);
        run(&mut other, &mix, (&mut state, 1u32));
        std::thread::sleep(10 * SHORT);
        run(&mut doomed, &rig.kernel("trap"), ());
        gate.open();
        await_fault(&doomed);
        run(&mut other, &mix, (&mut state, 2u32));
        assert_eq!(value(&state), mixed(0, [1, 2]));
    });
}

/// It holds a copy engine.
fn consumers_wait_for_no_later_kernel_of_their_producer() {
    Child::new().run(|| {
        let (mut producer, mut consumer) = (Rig::new(), Rig::new());
        let [mut made, mut by_kernel, mut by_copy, mut read] =
            [(); 4].map(|()| producer.zeros::<u32>(1));
        let early = producer.gated_store(&mut made, 4);
        producer.launch("mix", one(), (&mut made, 1u32));
        producer.launch("copy", one(), (&mut by_copy, &read));
        let produced = producer.queue.completion();
        let late = producer.hold();
        consumer.launch("copy", one(), (&mut by_kernel, &made));
        consumer.launch("store", one(), (&mut read, 0u32, 2u32));
        consumer.queue.wait_for(&[produced]).unwrap();
        consumer.queue.copy(&mut by_copy, &made).unwrap();
        assert_error!(consumer.queue.wait(SHORT), Error::Timeout { .. });
        early.open();
        assert_eq!([&by_kernel, &by_copy, &read].map(value), [mixed(4, [1]), mixed(4, [1]), 2]);
        late.open();
    });
}

/// The consumer is always a round behind, so it waits for epochs that later ones already follow.
fn a_pipeline_takes_one_barrier_for_each_round() {
    let (mut producer, mut consumer) = (Rig::new(), Rig::new());
    let mut earlier = hsa::Completion::finished();
    let packets = packets_of(&mut producer, |producer| {
        for _ in 0..8 {
            producer.launch("nothing", one(), ());
            let made = mem::replace(&mut earlier, producer.queue.completion());
            consumer.queue.wait_for(&[made]).unwrap();
        }
    });
    assert_eq!(packets, ["launch system agent", "barrier(0) none system signal"].repeat(8));
    consumer.queue.wait(LONG).unwrap();
}

fn streams_on_one_queue_overlap_unless_they_conflict() {
    let mut rig = Rig::new();
    let shared = rig.gpu.shared_queue_with(&QueueOptions::new().slots(64)).unwrap();
    let ([mut left, mut right], mix) = ([(); 2].map(|()| rig.zeros::<u32>(1)), rig.kernel("mix"));
    let [mut first, mut second] = [(); 2].map(|()| shared.stream());
    rig.queue = shared.stream();
    let packets = packets_of(&mut rig, |_| {
        for next in 1..=2u32 {
            run(&mut first, &mix, (&mut left, next));
            run(&mut second, &mix, (&mut right, next));
        }
        run(&mut shared.stream(), &mix, (&mut left, 3u32));
        // SAFETY: it writes one element.
        unsafe { shared.launch(&mix, one(), (&mut right, 3u32)) }.unwrap();
        run(&mut shared.stream(), &mix, (&mut left, 4u32));
    });
    let kinds = Vec::from_iter(packets.iter().map(|packet| packet.split(' ').next().unwrap()));
    assert_eq!(kinds, ["launch", "overlap", "launch", "overlap", "launch", "launch", "launch"]);
    assert_eq!([&left, &right].map(value), [mixed(0, 1..=4), mixed(0, 1..=3)]);
}

fn a_stream_that_waits_for_room_is_spared_by_the_trap_of_that_queue() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let (pool, mix, mut state) = (streams(&rig, 1), rig.kernel("mix"), rig.host_zeros(1));
        let mut bystander = pool.stream().unwrap();
        rig.queue = pool.stream().unwrap();
        rig.queue.set_timeout(Some(SHORT));
        let gate = rig.hold();
        while rig.try_launch("trap", one(), ()).is_ok() {}
        thread::scope(|scope| {
            scope.spawn(|| run(&mut bystander, &mix, (&mut state, 1u32)));
            thread::sleep(SHORT);
            gate.open();
        });
        assert_trapped(rig.queue.wait(LONG));
        assert_eq!(value(&state), 1);
    });
}

fn a_refused_launch_ties_its_stream_to_no_queue() {
    let mut rig = Rig::new();
    let (pool, mix, mut state) = (streams(&rig, 2), rig.kernel("mix"), rig.host_zeros(1));
    let [mut first, mut second, mut third] = [(); 3].map(|()| pool.stream().unwrap());
    let mut gates = vec![hold(&mut rig, &mut first), hold(&mut rig, &mut second)];
    // SAFETY: it is refused.
    assert_error!(unsafe { third.launch(&mix, one(), ()) }, Error::Launch { .. });
    let other = usize::from(third.raw() == first.raw());
    gates.remove(other).open();
    [&first, &second][other].wait(LONG).unwrap();
    run(&mut third, &mix, (&mut state, 1u32));
    assert_eq!(value(&state), 1);
}
