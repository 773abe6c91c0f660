//! Work that queues up behind the doomed work, and must never run.

use hsa::{Address, Queue, QueueOptions, Result};

use crate::harness::skip;
use crate::rig::{Gate, one};
use crate::scene::{NEVER, Scene, submit_doomed};

columns! {
    full_queue,
    other_queue,
    queue_of_other_gpu,
    queue_behind_a_copy,
    stream,
    shared_queue,
    replay,
    cooperative_launch,
    launch_in_debug_mode,
}

fn full_queue(scene: &mut Scene) {
    let gate = scene.doom();
    let (store, flag) = (scene.rig.kernel("store"), Address::from(scene.flag.as_ptr()));
    scene.assert_fails(gate, |scene| -> Result<()> {
        loop {
            // SAFETY: it stores one word, which the host reads as an atomic.
            unsafe { scene.rig.queue.launch(&store, one(), (flag, 0u32, NEVER))? };
        }
    });
}

/// The buffer is all that orders the two.
fn other_queue(scene: &mut Scene) {
    let (mut queue, mut copy) = (scene.queue(), scene.rig.host_zeros(1));
    let gate = scene.doom();
    // SAFETY: it copies one word.
    unsafe { queue.launch(&scene.rig.kernel("copy"), one(), (&mut copy, &scene.out)) }.unwrap();
    scene.forbid(&scene.rig, &mut queue).unwrap();
    scene.assert_fails(gate, |scene| queue.wait(scene.wait()));
}

/// A queue of the second GPU, which reaches the flag.
fn foreign_queue(scene: &mut Scene) -> Queue {
    scene.flag = scene.other.host_zeros(1);
    scene.other.gpu.queue().unwrap()
}

/// A timeout names only the kernels of its own GPU.
fn assert_foreign_queue_fails(scene: &mut Scene, gate: Gate, mut queue: Queue) {
    scene.forbid(&scene.other, &mut queue).unwrap();
    let outcome = scene.strike(gate, |scene| queue.wait(scene.wait()));
    scene.trouble.assert_is_cause_of(&outcome.unwrap_err());
}

fn queue_of_other_gpu(scene: &mut Scene) {
    let mut queue = foreign_queue(scene);
    let gate = scene.doom();
    queue.wait_for(&[scene.rig.queue.completion()]).unwrap();
    assert_foreign_queue_fails(scene, gate, queue);
}

/// The second GPU waits for a copy that the first was to make.
fn queue_behind_a_copy(scene: &mut Scene) {
    let (mut queue, mut copy) = (foreign_queue(scene), scene.rig.host_zeros(1));
    let gate = scene.doom();
    queue.wait_for(&[copy.copy_from_async(&scene.out).unwrap()]).unwrap();
    assert_foreign_queue_fails(scene, gate, queue);
}

/// It has only the hardware queue in common with the doomed stream.
fn stream(scene: &mut Scene) {
    let shared = scene.rig.gpu.shared_queue().unwrap();
    let mut neighbour = shared.stream();
    scene.rig.queue = shared.stream();
    let gate = scene.doom();
    scene.forbid(&scene.rig, &mut neighbour).unwrap();
    scene.assert_fails(gate, |scene| neighbour.wait(scene.wait()));
}

fn shared_queue(scene: &mut Scene) {
    let shared = scene.rig.gpu.shared_queue().unwrap();
    scene.rig.queue = shared.stream();
    let gate = scene.doom();
    scene.assert_fails(gate, |scene| shared.wait(scene.wait()));
}

/// The culprit is in the recording.
fn replay(scene: &mut Scene) {
    let mut recording = scene.rig.gpu.recording().unwrap();
    scene.is_out_doomed = true;
    let Scene { trouble, rig, out, copied, .. } = scene;
    submit_doomed(trouble.culprit, &rig.module, &mut recording, out, copied);
    let gate = rig.hold();
    // SAFETY: nothing borrows its buffers.
    unsafe { rig.queue.replay(&mut recording) }.unwrap();
    scene.assert_fails(gate, |scene| scene.rig.queue.wait(scene.wait()));
}

fn cooperative_launch(scene: &mut Scene) {
    if !scene.rig.gpu.cooperative_queues().unwrap() {
        skip("this GPU has no cooperative queue");
    }
    let (store, flag) = (scene.rig.kernel("store"), Address::from(scene.flag.as_ptr()));
    let gate = scene.doom();
    // SAFETY: it stores one word, which the host reads as an atomic. It does not trap.
    unsafe { scene.rig.queue.launch_cooperative(&store, one(), (flag, 0u32, NEVER)) }.unwrap();
    scene.assert_fails(gate, |scene| scene.rig.queue.wait(scene.wait()));
}

/// The call itself waits, first of all for what the launch needs.
fn launch_in_debug_mode(scene: &mut Scene) {
    let mut queue = scene.rig.gpu.queue_with(&QueueOptions::new().debug_mode()).unwrap();
    queue.set_timeout(scene.rig.gpu.allocator().timeout());
    let (kernel, flag) = (scene.rig.kernel("copy"), Address::from(scene.flag.as_ptr()));
    let gate = scene.doom();
    // SAFETY: it copies one word, which the host reads as an atomic.
    scene.assert_fails(gate, |scene| unsafe { queue.launch(&kernel, one(), (flag, &scene.out)) });
}
