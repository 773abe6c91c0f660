//! Threads that share a stream or a buffer, as those of C and Python do.

use std::thread;

use hsa::{Error, SharedStream};

use super::{mixed, run, value};
use crate::rig::{LONG, Rig, SHORT, eventually};

tests! {
    a_wait_does_not_keep_others_from_launching,
    a_wait_keeps_its_deadline_beside_a_blocked_launch,
    a_read_comes_after_each_of_two_racing_writers,
}

fn a_wait_does_not_keep_others_from_launching() {
    let mut rig = Rig::new();
    let (mut state, mix, gate) = (rig.zeros::<u32>(1), rig.kernel("mix"), rig.hold());
    let stream = SharedStream::new(rig.queue);
    thread::scope(|scope| {
        let waiter = scope.spawn(|| stream.wait(LONG));
        thread::sleep(SHORT);
        (1..=3u32).for_each(|next| run(&mut *stream.lock(), &mix, (&mut state, next)));
        gate.open();
        waiter.join().unwrap().unwrap();
    });
    assert_eq!(value(&state), mixed(0, 1..=3));
}

fn a_wait_keeps_its_deadline_beside_a_blocked_launch() {
    let mut rig = Rig::new();
    let (nothing, gate) = (rig.kernel("nothing"), rig.hold());
    let stream = SharedStream::new(rig.queue);
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut queue = stream.lock();
            (0..100).for_each(|_| run(&mut *queue, &nothing, ()));
        });
        eventually(|| stream.try_lock().map_or(Ok(()), |_| Err("it is free")));
        assert_error!(stream.wait(SHORT), Error::Timeout { .. }, "another thread");
        gate.open();
    });
    stream.wait(LONG).unwrap();
}

fn a_read_comes_after_each_of_two_racing_writers() {
    let mut rigs = [Rig::new(), Rig::new()];
    let out = rigs[0].host_zeros(2);
    for round in 1..=50u32 {
        thread::scope(|scope| {
            for (index, rig) in rigs.iter_mut().enumerate() {
                let (out, store) = (&out, rig.kernel("store"));
                scope.spawn(move || {
                    // SAFETY: each thread has its own element, and the host reads after both.
                    let mut own = unsafe { out.slice_mut_unchecked(index..=index) }.unwrap();
                    (0..=round)
                        .for_each(|next| run(&mut rig.queue, &store, (&mut own, 0u32, next)));
                });
            }
        });
        assert_eq!(out.to_vec().unwrap(), [round; 2]);
    }
}
