//! The device time between two marks.

use std::thread;
use std::time::{Duration, Instant};

use hsa::{Completion, Error, Submit};

use crate::child::Child;
use crate::harness::machine;
use crate::rig::{FOR_AN_ENGINE, LONG, Rig, SHORT, one, two_gpus};

tests! {
    events_time_the_work_between_them,
    an_event_after_a_large_copy_is_timed,
    events_of_two_gpus_share_a_clock,
    only_finished_marks_have_a_time,
    kept_events_hold_no_interrupt_events,
}

/// Asserts that the events lie around a pause of [`SHORT`], and within the time since `before`.
#[track_caller]
fn assert_spans_the_pause(before: Instant, start: &Completion, end: &Completion) {
    Completion::wait_all([start, end], LONG).unwrap();
    let (elapsed, clock_error) = (end.time_since(start).unwrap(), Duration::from_millis(2));
    assert!(
        SHORT - clock_error <= elapsed && elapsed <= before.elapsed() + clock_error,
        "{elapsed:?}"
    );
    assert_eq!(start.time_since(end).unwrap(), Duration::ZERO);
}

fn events_time_the_work_between_them() {
    let mut rig = Rig::new();
    for starts_idle in [true, false] {
        let before = Instant::now();
        let first = (!starts_idle).then(|| rig.hold());
        let start = rig.queue.mark();
        let gate = rig.hold();
        let end = rig.queue.mark();
        drop(first);
        start.wait(LONG).unwrap();
        thread::sleep(SHORT);
        gate.open();
        assert_spans_the_pause(before, &start, &end);

        // Later epochs reuse the events' signals.
        let elapsed = end.time_since(&start).unwrap();
        for _ in 0..20 {
            rig.launch("nothing", one(), ());
            rig.queue.wait(LONG).unwrap();
        }
        assert!(end.time_since(&start).unwrap().abs_diff(elapsed) < Duration::from_millis(2));
    }
}

fn an_event_after_a_large_copy_is_timed() {
    let (mut rig, before) = (Rig::new(), Instant::now());
    let (mut from, mut to) = (rig.zeros::<u32>(FOR_AN_ENGINE), rig.host_zeros(FOR_AN_ENGINE));
    let start = rig.queue.mark();
    let gate = rig.gated_store(&mut from, 1);
    rig.queue.copy(&mut to, &from).unwrap();
    let end = rig.queue.mark();
    thread::sleep(SHORT);
    gate.open();
    assert_spans_the_pause(before, &start, &end);
}

fn events_of_two_gpus_share_a_clock() {
    let (before, [mut first, mut second]) =
        (Instant::now(), two_gpus().map(|it| Rig::on(it, LONG)));
    let gates = [first.hold(), second.hold()];
    let (start, end, [early, late]) = (first.queue.mark(), second.queue.mark(), gates);
    early.open();
    start.wait(LONG).unwrap();
    thread::sleep(SHORT);
    late.open();
    assert_spans_the_pause(before, &start, &end);
}

fn only_finished_marks_have_a_time() {
    let mut rig = Rig::new();
    let (start, gate) = (rig.queue.mark(), rig.hold());
    let (end, plain) = (rig.queue.mark(), rig.queue.completion());
    assert_error!(end.time_since(&start), Error::NotTimed { .. }, "has not finished");
    gate.open();
    plain.wait(LONG).unwrap();
    assert_error!(plain.time_since(&start), Error::NotTimed { .. }, "not from a mark");
    drop(rig);
    end.time_since(&start).unwrap();
}

/// A process has 4,096, and a signal with none has no mailbox.
fn kept_events_hold_no_interrupt_events() {
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        rig.queue = rig.gpu.queue_with(&hsa::QueueOptions::new().slots(16 << 10)).unwrap();
        let (gate, nothing) = (rig.hold(), rig.kernel("nothing"));
        let launch_and_mark = |_| {
            // SAFETY: it touches nothing.
            unsafe { rig.queue.launch(&nothing, one(), ()) }.unwrap();
            rig.queue.mark()
        };
        let events = Vec::from_iter((0..4200).map(launch_and_mark));
        let signal = hsa::Signal::new(rig.gpu.instance(), 0).unwrap();
        // SAFETY: a signal's handle is the address of its `amd_signal_t`.
        assert_ne!(unsafe { ((signal.raw().handle + 16) as *const u64).read() }, 0);
        gate.open();
        events[4199].wait(LONG).unwrap();
        assert!(events[4199].time_since(&events[0]).unwrap() > Duration::ZERO);
    });
}
