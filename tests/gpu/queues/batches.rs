//! Many launches, one doorbell.

use std::sync::atomic::Ordering;
use std::{mem, thread};

use hsa::Submit;

use super::{mixed, run, value};
use crate::harness::machine;
use crate::rig::{Rig, SHORT, eventually};

tests! {
    a_batch_rings_the_doorbell_when_it_ends,
    a_batch_can_be_longer_than_the_ring_and_hold_copies,
    a_forgotten_batch_keeps_nobody_waiting,
}

/// Hardware may start a packet before its doorbell, and the simulator does not.
fn a_batch_rings_the_doorbell_when_it_ends() {
    machine();
    let mut rig = Rig::new();
    let (mut state, mix) = (rig.host_zeros(1), rig.kernel("mix"));
    let mut batch = rig.queue.batch();
    (1..=10u32).for_each(|next| run(&mut batch, &mix, (&mut state, next)));
    // This waits for no launch, and so rings nothing.
    let live = &state.atomics().unwrap()[0];
    thread::sleep(SHORT);
    assert_eq!(live.load(Ordering::Acquire), 0);
    drop(batch);
    eventually(|| (live.load(Ordering::Acquire) == mixed(0, 1..=10)).then_some(()).ok_or(()));
}

fn a_batch_can_be_longer_than_the_ring_and_hold_copies() {
    let mut rig = Rig::new();
    let ([mut state, mut halfway], mix) =
        ([(); 2].map(|()| rig.zeros::<u32>(1)), rig.kernel("mix"));
    let mut batch = rig.queue.batch();
    batch.fill(&mut state, 5).unwrap();
    (0..150u32).for_each(|next| run(&mut batch, &mix, (&mut state, next)));
    batch.copy(&mut halfway, &state).unwrap();
    (150..300u32).for_each(|next| run(&mut batch, &mix, (&mut state, next)));
    drop(batch);
    assert_eq!([&halfway, &state].map(value), [mixed(5, 0..150), mixed(5, 0..300)]);
}

fn a_forgotten_batch_keeps_nobody_waiting() {
    let mut rig = Rig::new();
    let (mut state, mix) = (rig.zeros::<u32>(1), rig.kernel("mix"));
    let mut batch = rig.queue.batch();
    run(&mut batch, &mix, (&mut state, 3u32));
    mem::forget(batch);
    assert_eq!(thread::spawn(move || value(&state)).join().unwrap(), 3);
}
