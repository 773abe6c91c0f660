//! Nobody waits, and the program ends.

use std::{mem, process, thread};

use hsa::{Submit, Wait};

use crate::rig::{LONG, Rig, runtime};
use crate::scene::Scene;

columns! {
    dropping,
    exit,
}

/// The queue, the module, a trace and buffers with a pending copy all go before the fault strikes.
fn dropping(scene: &mut Scene) {
    let (spare, trace) = (Rig::on(scene.rig.gpu.clone(), LONG), scene.rig.gpu.start_trace());
    let mut copy = scene.rig.host_zeros(1);
    let gate = scene.doom();
    scene.rig.queue.copy(&mut copy, &scene.out).unwrap();
    drop((mem::replace(&mut scene.rig, spare), copy, trace.unwrap()));
    scene.assert_fails(gate, |scene| scene.rig.gpu.wait(scene.wait()));
    // SAFETY: the scene's handles keep ROCr open.
    assert!(!unsafe { runtime().close() }.unwrap());
}

/// Nothing is dropped, and a copy, a callback and another thread may still be waiting.
fn exit(scene: &mut Scene) {
    let mut copy = scene.rig.host_zeros(1);
    let gate = scene.doom();
    scene.rig.queue.copy(&mut copy, &scene.out).unwrap();
    let call = scene.rig.queue.call(drop).unwrap();
    thread::spawn(move || call.wait(Wait::sleeping().forever()));
    scene.assert_fails(gate, |scene| scene.rig.queue.wait(scene.wait()));
    process::exit(0);
}
