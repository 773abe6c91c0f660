//! A stream that records what it is given.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use hsa::{Address, Error, Queue, Recording, Submit};

use super::bare::{copy, free};
use super::{mixed, run, value};
use crate::rig::{LONG, Rig, one};

tests! {
    nothing_runs_until_the_replay,
    a_replay_reads_and_writes_ordinary_memory_in_its_turn,
    the_recording_keeps_what_was_freed,
    what_cannot_be_captured_is_refused,
}

fn capture(rig: &mut Rig, work: impl FnOnce(&mut Rig)) -> Recording {
    rig.queue.begin_capture(rig.gpu.recording().unwrap()).unwrap();
    work(rig);
    rig.queue.end_capture().unwrap()
}

fn replay(queue: &mut Queue, recording: &mut Recording) {
    // SAFETY: each test keeps the recording's memory alive, and borrows none of it.
    unsafe { queue.replay(recording) }.unwrap();
}

fn nothing_runs_until_the_replay() {
    let mut rig = Rig::new();
    let (mut state, mut copied, mix) =
        (rig.zeros::<u32>(1), rig.zeros::<u32>(1), rig.kernel("mix"));
    let mut inner = capture(&mut rig, |rig| rig.launch("mix", one(), (&mut state, 3u32)));
    let mut outer = capture(&mut rig, |rig| {
        rig.queue.fill(&mut state, 1).unwrap();
        run(&mut rig.queue.batch(), &mix, (&mut state, 2u32));
        replay(&mut rig.queue, &mut inner);
        rig.queue.copy(&mut copied, &state).unwrap();
    });
    assert!(rig.queue.end_capture().is_none());
    inner.set_argument(0, 1, 9u32).unwrap();
    assert_eq!((outer.len(), value(&state)), (4, 0));
    replay(&mut rig.queue, &mut outer);
    assert_eq!(value(&copied), mixed(1, [2, 3]));
}

fn a_replay_reads_and_writes_ordinary_memory_in_its_turn() {
    let mut rig = Rig::new();
    let (state, words) = (rig.zeros::<u32>(1), Arc::new([const { AtomicU32::new(0) }; 2]));
    let mut recording = capture(&mut rig, |rig| {
        let shared = words.clone();
        rig.queue.capture().unwrap().call(move |_| _ = shared[0].fetch_add(1, Ordering::Relaxed));
        copy(&mut rig.queue, state.as_ptr(), words[0].as_ptr(), 4);
        rig.launch("mix", one(), (Address::from(state.as_ptr()), 5u32));
        copy(&mut rig.queue, words[1].as_ptr(), state.as_ptr(), 4);
    });
    let gate = rig.hold();
    (0..3).for_each(|_| replay(&mut rig.queue, &mut recording));
    gate.open();
    rig.queue.wait(LONG).unwrap();
    assert_eq!(words[1].load(Ordering::Relaxed), mixed(3, [5]));
}

fn the_recording_keeps_what_was_freed() {
    let mut rig = Rig::new();
    let (out, mut scratch) = (rig.zeros::<u32>(1), std::ptr::null_mut());
    let mut recording = capture(&mut rig, |rig| {
        scratch = rig.gpu.allocator().allocate_raw_on(&mut rig.queue, 4).unwrap().as_ptr();
        rig.launch("store", one(), (Address::from(scratch), 0u32, 8u32));
        copy(&mut rig.queue, out.as_ptr(), scratch, 4);
        free(&mut rig.queue, scratch);
    });
    let is_free = |rig: &Rig| rig.gpu.uninit::<u8>(4).unwrap().as_ptr().cast() == scratch;
    assert!(!is_free(&rig));
    let gate = rig.hold();
    replay(&mut rig.queue, &mut recording);
    drop(recording);
    assert!(!is_free(&rig));
    gate.open();
    rig.queue.wait(LONG).unwrap();
    assert_eq!(value(&out), 8);
    assert_eq!(rig.gpu.memory_cache().statistics().buffers, 1);
}

fn what_cannot_be_captured_is_refused() {
    let (mut rig, mut other) = (Rig::new(), Rig::new());
    let gate = other.hold();
    let recording = capture(&mut rig, |rig| {
        let (event, nothing) = (rig.queue.mark(), rig.kernel("nothing"));
        let outcomes = [
            rig.queue.wait(LONG),
            event.wait(LONG),
            other.queue.wait_for(std::slice::from_ref(&event)),
            rig.queue.wait_for(&[other.queue.completion()]),
            rig.queue.call(drop).map(drop),
            rig.queue.begin_capture(rig.gpu.recording().unwrap()),
            // SAFETY: the kernel does nothing.
            unsafe { rig.queue.launch_cooperative(&nothing, one(), ()) },
        ];
        outcomes.into_iter().for_each(|outcome| assert_error!(outcome, Error::Capturing { .. }));
        rig.launch("nothing", one(), ());
    });
    assert_eq!(recording.len(), 1);
    gate.open();
    other.queue.wait(LONG).unwrap();
}
