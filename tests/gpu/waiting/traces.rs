//! The times of dispatches and copies. A trace sees every thread's work, so each has a process.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use hsa::{Error, LaunchOptions, Span, SpanKind, Submit, Timings};

use super::{BRIEF, next_signal};
use crate::child::Child;
use crate::rig::{LONG, Rig, one, runtime};

tests! {
    copies_are_timed_on_the_hosts_clock,
    dispatches_are_timed_however_they_are_submitted,
    a_trace_that_is_full_dropped_or_failed_harms_nothing,
}

/// How far ROCr may be out in matching the GPU's clock to the host's, on a busy machine.
const CLOCK_ERROR: Duration = Duration::from_millis(2);

#[track_caller]
fn assert_between(span: &Span, earliest: Instant, latest: Instant) {
    let is_between = earliest - CLOCK_ERROR <= span.start() && span.end() <= latest + CLOCK_ERROR;
    assert!(is_between && span.start() <= span.end(), "{span:?} in {earliest:?}..{latest:?}");
}

fn json(timings: &Timings) -> Vec<serde_json::Value> {
    let mut text = Vec::new();
    timings.write_json(&mut text).unwrap();
    let file: serde_json::Value = serde_json::from_slice(&text).unwrap();
    let events = file["traceEvents"].as_array().unwrap();
    events.iter().filter(|event| event["ph"] == "X").cloned().collect()
}

fn copies_are_timed_on_the_hosts_clock() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        // ROCr copies the large one by a kernel.
        let [large, mut larger] = [(); 2].map(|()| rig.zeros::<u32>(1 << 18));
        let (mut near, mut host) = (rig.zeros::<u32>(100), rig.host_zeros(100));
        let gate = rig.gated_store(&mut near, 1);

        let mut trace = rig.gpu.start_trace().unwrap();
        assert_error!(rig.gpu.start_trace(), Error::AlreadyTraced { .. }, rig.gpu.to_string());
        host.copy_from_async(&near).unwrap();
        near.copy_from_async(&host).unwrap();
        larger.copy_from_async(&large).unwrap();
        assert_error!(trace.finish(4 * BRIEF), Error::Timeout { .. });
        near.copy_from_async(&host).unwrap();
        let opened = Instant::now();
        gate.open();
        let timings = trace.finish(LONG).unwrap();

        let span = |track| timings.spans().iter().find(|span| span.track() == track).unwrap();
        let [down, up, across] =
            ["copies to the host", "copies from the host", "copies within the GPU"].map(span);
        assert_eq!((timings.spans().len(), timings.missed()), (3, 0));
        assert!(timings.spans().iter().all(|span| span.kind() == SpanKind::Copy));
        assert_eq!([down, up, across].map(Span::bytes), [400, 400, 1 << 20].map(Some));
        assert_between(down, opened, up.start());
        assert_between(up, down.end(), Instant::now());
        assert_between(across, timings.start(), Instant::now());
        assert!(!across.duration().is_zero());

        let sizes: Vec<_> = json(&timings).iter().map(|it| it["args"]["bytes"].clone()).collect();
        assert!(
            sizes
                .iter()
                .map(|it| it.as_u64())
                .eq(timings.spans().iter().map(|it| it.bytes().map(|n| n as u64)))
        );
        assert!(trace.finish(LONG).unwrap().spans().is_empty());
    });
}

fn dispatches_are_timed_however_they_are_submitted() {
    Child::new().run(|| {
        let (mut rig, mut other) = (Rig::new(), Rig::new());
        let (mix, nothing) = (rig.kernel("mix"), rig.kernel("nothing"));
        let [mut state, mut recorded] = [(); 2].map(|()| rig.host_zeros(1));
        let mut recording = rig.gpu.recording().unwrap();
        for _ in 0..3 {
            // SAFETY: the kernel touches one element.
            unsafe { recording.launch(&mix, one(), (&mut recorded, 1u32)) }.unwrap();
        }
        // The queue is in the middle of an epoch when the trace begins.
        rig.launch("nothing", one(), ());
        let mut trace = rig.gpu.start_trace().unwrap();
        rig.launch("nothing", one(), ());

        let (launched, gate) = (Instant::now(), rig.gated_store(&mut state, 1));
        // SAFETY: the kernels touch only their own element, which the test does not borrow.
        unsafe {
            rig.queue.launch_with(&nothing, one(), (), LaunchOptions::new().independent()).unwrap();
            rig.queue.replay(&mut recording).unwrap();
            rig.queue.batch().launch(&nothing, one(), ()).unwrap();
        }
        // Many times what the ring holds, so that signals are used again.
        let (_, event) = next_signal(&rig.gpu);
        let mut signals = HashSet::new();
        for _ in 0..300 {
            other.launch("nothing", one(), ());
            signals.insert(next_signal(&rig.gpu).0);
        }
        other.queue.wait(LONG).unwrap();
        assert!((2..=65).contains(&signals.len()), "{} signals were made", signals.len());
        assert_eq!(next_signal(&rig.gpu).1, event);
        thread::sleep(2 * BRIEF);
        let opened = Instant::now();
        gate.open();
        let timings = trace.finish(LONG).unwrap();
        let finished = Instant::now();

        let gated = timings.spans().iter().find(|span| span.name() == "gated_store").unwrap();
        let (own, others): (Vec<_>, Vec<_>) =
            timings.spans().iter().partition(|span| span.track() == gated.track());
        let names: Vec<_> = own.iter().map(|span| span.name()).collect();
        assert_eq!(names, ["nothing", "gated_store", "nothing", "mix", "mix", "mix", "nothing"]);
        assert_eq!((others.len(), timings.missed()), (300, 0));
        assert!(gated.track().starts_with("queue ") && gated.bytes().is_none());
        assert_between(gated, launched, finished);
        assert!(gated.start() < opened + CLOCK_ERROR && opened < gated.end() + CLOCK_ERROR);
        assert_between(own[3], opened, finished);
        others.iter().for_each(|span| assert_between(span, launched, opened));
        assert!(
            others.windows(2).all(|pair| pair[0].start() < pair[1].start()),
            "each has its own"
        );

        let events = json(&timings);
        assert!(events.iter().map(|it| &it["name"]).eq(timings.spans().iter().map(Span::name)));
    });
}

fn a_trace_that_is_full_dropped_or_failed_harms_nothing() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let (mut state, mut copy) = (rig.zeros::<u32>(1), rig.zeros::<u32>(1));
        let mut trace = rig.gpu.start_trace_with_capacity(3).unwrap();
        (0..5).for_each(|value: u32| rig.launch("store", one(), (&mut state, 0u32, value)));
        copy.copy_from_async(&state).unwrap();
        let timings = trace.finish(LONG).unwrap();
        assert_eq!((timings.spans().len(), timings.missed()), (3, 3));
        assert_eq!(copy.to_vec().unwrap(), [4]);

        // The GPU has yet to write to the signal of this one.
        let dropped = rig.gpu.start_trace().unwrap();
        let gate = rig.gated_store(&mut state, 9);
        drop(dropped);
        let bystander = hsa::Signal::gpu_only(rig.gpu.instance(), 5).unwrap();
        gate.open();
        assert_eq!((state.to_vec().unwrap(), bystander.load(hsa::Order::Acquire)), (vec![9], 5));
        drop((rig, state, copy, trace, bystander));
        // SAFETY: the test keeps no raw handle.
        assert!(unsafe { runtime().close() }.unwrap(), "no signal is left");

        let mut rig = Rig::new();
        let mut trace = rig.gpu.start_trace().unwrap();
        rig.launch("nothing", one(), ());
        rig.queue.wait(LONG).unwrap();
        rig.launch("trap", one(), ());
        let timings = trace.finish(LONG).unwrap();
        let names: Vec<_> = timings.spans().iter().map(Span::name).collect();
        assert_eq!((names, timings.missed()), (vec!["nothing"], 1));
    });
}
