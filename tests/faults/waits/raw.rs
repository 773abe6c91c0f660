//! Packets that the library knows nothing of.

use std::mem;

use hsa::aql::{KernelDispatch, Packet};
use hsa::{Condition, Error, Fault, Pool, RawQueue, Signal, Wait};

use crate::rig::{Gate, LONG, Rig, runtime};
use crate::scene::{BRIEF, NEVER, Scene};
use crate::troubles::{CUE, Culprit};

columns! {
    raw_queue,
    bare_signal,
}

const DONE: Condition = Condition::Less(1);

/// One work-item of a kernel whose explicit arguments are these words.
pub fn dispatch(rig: &Rig, name: &str, words: &[u64]) -> KernelDispatch {
    let (gpu, kernel) = (&rig.gpu, rig.kernel(name));
    let mut block = [0; 64];
    block[..words.len()].copy_from_slice(words);
    let arguments = gpu.memory(Pool::for_kernargs(gpu).unwrap()).unwrap().upload(&block).unwrap();
    let packet = KernelDispatch {
        dimensions: 1,
        workgroup: [1; 3],
        grid: [1; 3],
        private_segment_size: kernel.info().private_segment_size,
        group_segment_size: kernel.info().group_segment_size,
        kernel_object: kernel.raw(),
        kernarg_address: arguments.as_ptr() as u64,
    };
    // The packet may never complete.
    mem::forget((arguments, kernel));
    packet
}

/// A raw queue with the culprit behind a gate, and then a packet that would lower the signal.
fn doom(scene: &mut Scene) -> (Gate, Signal, RawQueue) {
    let (mut gate, mut queue) = (scene.rig.gate(), RawQueue::new(&scene.rig.gpu, 64).unwrap());
    let [word, flag] = [&*gate.buffer(), &scene.flag].map(|buffer| buffer.as_ptr() as u64);
    let mut packets = vec![dispatch(&scene.rig, "gated_store", &[word, word, 1])];
    match scene.trouble.culprit {
        Culprit::StoreTo(address) => packets.push(dispatch(&scene.rig, "store", &[address])),
        Culprit::Trap => packets.push(dispatch(&scene.rig, "trap", &[])),
        Culprit::Cue(_) => packets.push(dispatch(&scene.rig, CUE, &[])),
        // No packet of a queue's makes a copy, so this queue only stands by.
        Culprit::CueAndCopy(_) => mem::forget(mem::replace(&mut gate, scene.doom())),
        Culprit::Gate => {}
    }
    let done = Signal::new(scene.rig.gpu.instance(), 1).unwrap();
    let last = Packet::from(dispatch(&scene.rig, "store", &[flag, u64::from(NEVER) << 32]));
    for packet in packets.into_iter().map(Packet::from).chain([last.completion(done.raw().handle)])
    {
        // SAFETY: the GPU is simulated, and refuses the wrong store. The host uses the gate and the
        // flag as atomics, and callers drop the queue before the signal.
        unsafe { queue.push(packet) }.unwrap();
    }
    queue.ring_doorbell();
    (gate, done, queue)
}

fn raw_queue(scene: &mut Scene) {
    let (gate, done, queue) = doom(scene);
    let outcome = scene.strike(gate, |scene| queue.wait_for_signal(&done, DONE, scene.wait()));
    scene.trouble.assert_is_cause_of(&outcome.unwrap_err());
    assert_eq!(queue.fault().map(Fault::kind), scene.trouble.kind());
}

/// A signal belongs to no queue, so only a deadline ends the wait. A lost GPU brings one.
fn bare_signal(scene: &mut Scene) {
    let (gate, done, queue) = doom(scene);
    let is_lost = scene.trouble.loses_gpu();
    let outcome = if is_lost {
        runtime().set_timeout_after_fault(Some(BRIEF));
        let outcome = scene.strike(gate, |_| done.wait(DONE, Wait::sleeping()));
        runtime().set_timeout_after_fault(Some(LONG));
        outcome
    } else {
        let stop = scene.strike(gate, |scene| queue.wait_for_signal(&done, DONE, scene.wait()));
        scene.trouble.assert_is_cause_of(&stop.unwrap_err());
        done.wait(DONE, BRIEF)
    };
    let error = outcome.unwrap_err();
    assert!(
        matches!(error, Error::Timeout { after_fault, .. } if after_fault == is_lost),
        "{error}"
    );
}
