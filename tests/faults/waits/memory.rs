//! Copies, views and allocations that need the doomed work's memory.

use std::iter;

use hsa::{Error, Placement, Result};

use crate::rig::one;
use crate::scene::{NEVER, Scene, buffer};

columns! {
    pending_copy,
    pending_copy_kernel,
    full_copy_engine,
    download,
    upload,
    copy_to_other_gpu,
    copy_by_other_gpu,
    host_view,
    unpin,
    allocation,
}

/// ROCr copies this many words within a GPU by a kernel.
pub const LARGE: usize = 1 << 18;

fn pending_copy(scene: &mut Scene) {
    let mut copy = scene.rig.host_zeros(1);
    let gate = scene.doom();
    let work = copy.copy_from_async(&scene.out).unwrap();
    scene.assert_fails(gate, |scene| work.wait(scene.wait()));
    scene.trouble.assert_is_cause_of(&copy.to_vec().unwrap_err());
}

fn pending_copy_kernel(scene: &mut Scene) {
    let [out, mut copy] = [(); 2].map(|()| buffer(&scene.rig.gpu, Placement::device(), LARGE));
    scene.out = out;
    let gate = scene.doom();
    let work = copy.copy_from_async(&scene.out).unwrap();
    scene.assert_fails(gate, |scene| work.wait(scene.wait()));
    scene.trouble.assert_is_cause_of(&copy.to_vec().unwrap_err());
}

/// The library holds back a caller once too many copies wait.
fn full_copy_engine(scene: &mut Scene) {
    const IN_FLIGHT: usize = 500;
    let mut copy = scene.rig.host_zeros(1);
    let gate = scene.doom();
    let mut start = |scene: &Scene| copy.copy_from_async(&scene.out).map(drop);
    (0..IN_FLIGHT).for_each(|_| start(scene).unwrap());
    scene.assert_fails(gate, |scene| iter::repeat_with(|| start(scene)).collect::<Result<()>>());
}

fn download(scene: &mut Scene) {
    let gate = scene.doom();
    scene.assert_fails(gate, |scene| scene.out.to_vec());
}

fn upload(scene: &mut Scene) {
    let gate = scene.doom();
    if scene.assert_needs_only_end(gate, |scene| scene.out.copy_from(&[5])).is_some() {
        assert_eq!(scene.out.to_vec().unwrap(), [5]);
        scene.is_out_doomed = false;
    }
}

/// Neither GPU reaches both ends, so each does half.
fn copy_to_other_gpu(scene: &mut Scene) {
    let mut copy = buffer(&scene.other.gpu, Placement::device(), 1);
    let gate = scene.doom();
    let work = copy.copy_from_async(&scene.out).unwrap();
    scene.assert_fails(gate, |scene| work.wait(scene.wait()));
    scene.trouble.assert_is_cause_of(&copy.to_vec().unwrap_err());
}

/// The healthy GPU's engine waits for the doomed work, and must be let go.
fn copy_by_other_gpu(scene: &mut Scene) {
    scene.out = buffer(&scene.rig.gpu, Placement::host().granted_to(&scene.other.gpu), 1);
    let mut copy = buffer(&scene.other.gpu, Placement::device(), 1);
    let gate = scene.doom();
    let work = copy.copy_from_async(&scene.out).unwrap();
    scene.assert_fails(gate, |scene| work.wait(scene.wait()));
    scene.trouble.assert_is_cause_of(&copy.to_vec().unwrap_err());
}

fn host_view(scene: &mut Scene) {
    scene.out = buffer(&scene.rig.gpu, Placement::host(), 1);
    let gate = scene.doom();
    scene.assert_fails(gate, |scene| scene.out.host_slice().map(<[u32]>::to_vec));
}

/// The host never gets back what the GPU may still write.
fn unpin(scene: &mut Scene) {
    let mut pinned = scene.rig.gpu.allocator().pin(vec![0u32; 1024]).unwrap();
    let gate = scene.doom();
    scene.rig.launch("store", one(), (&mut pinned, 0u32, NEVER));
    scene.assert_fails(gate, |_| Ok(pinned.unpin::<Vec<u32>>()?));
}

/// Only a dropped buffer of the doomed work's could make room. A lost GPU never gives it back.
fn allocation(scene: &mut Scene) {
    const WORDS: usize = 2 << 20;
    let gpu = scene.rig.gpu.clone();
    let mut held = gpu.uninit::<u32>(WORDS).unwrap();
    let mut ballast = Vec::new();
    for words in (0..15).rev().map(|bits| WORDS << bits) {
        ballast.extend(iter::from_fn(|| gpu.uninit::<u32>(words).ok()));
    }
    let gate = scene.doom();
    scene.rig.launch("store", one(), (&mut held, 0u32, NEVER));
    drop(held);
    match scene.strike(gate, |_| gpu.uninit::<u32>(WORDS)) {
        outcome if scene.trouble.is_queue_error() => drop(outcome.unwrap()),
        Err(Error::OutOfMemory { .. } | Error::Allocation { .. }) if scene.trouble.loses_gpu() => {}
        outcome => scene.trouble.assert_is_cause_of(&outcome.unwrap_err()),
    }
}
