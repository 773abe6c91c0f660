//! Loads, and a module's variables.

use std::{fs, thread};

use hsa::{CodeFile, Externals, Gpu, Order, Placement, Signal, Status};

use super::memory::LARGE;
use crate::kernels;
use crate::rig::{LONG, SHORT};
use crate::scene::{BEFORE, Scene, buffer};

columns! {
    variable,
    load,
}

/// It comes after every launch of its module.
fn variable(scene: &mut Scene) {
    let (gpu, mut externals) = (&scene.rig.gpu, Externals::new());
    externals.define("counter", buffer(gpu, Placement::device(), 1));
    let bytes = fs::read(kernels::object(gpu).unwrap()).unwrap();
    let file = CodeFile::new(&bytes).unwrap();
    let load = |gpu: Gpu| {
        // SAFETY: the object is clang's output.
        unsafe { gpu.load_with(&file, &mut externals) }.ok()
    };
    // The variable's timeout is also the load's.
    let mut handles = (0..12).map(|doublings| match scene.trouble.kind() {
        None => gpu.clone().with_timeout(SHORT * (1 << doublings)),
        Some(_) => gpu.clone(),
    });
    scene.rig.module = handles.find_map(load).unwrap();
    let counter = scene.rig.module.variable::<u32>("counter").unwrap();
    let gate = scene.doom();
    let read = scene.assert_needs_only_end(gate, |_| counter.to_vec());
    assert!(read.is_none_or(|values| values == [BEFORE]));
}

/// ROCr loads code through the queue of its copy kernels, where another runtime's copy waits for the
/// doomed work.
/// The load needs no result of that work, so a queue error only lets it go on.
fn load(scene: &mut Scene) {
    if crate::rig::runtime().extension_version_minor().is_ok_and(|minor| minor > 15) {
        crate::harness::skip("after ROCm 7.2, a load does not wait behind ROCr's copies");
    }
    let gpu = scene.rig.gpu.clone();
    let ends = Box::leak(Box::new([(); 2].map(|()| buffer(&gpu, Placement::device(), LARGE))));
    let [held, done] =
        &*Box::leak(Box::new([1, 1].map(|it| Signal::new(gpu.instance(), it).unwrap())));
    let ([to, from], agent) = (ends.each_ref().map(|end| end.as_ptr().cast()), gpu.raw());
    let (gate, bytes) = (scene.doom(), ends[0].size());
    // SAFETY: the buffers have that size, nothing else uses them, and they and the signals leak.
    let status = unsafe {
        gpu.api().hsa_amd_memory_async_copy(
            to,
            agent,
            from,
            agent,
            bytes,
            1,
            &held.raw(),
            done.raw(),
        )
    };
    Status::check(status).unwrap();
    if scene.trouble.is_queue_error() {
        let doomed = scene.rig.queue.completion();
        thread::spawn(move || doomed.wait(LONG).inspect_err(|_| held.store(0, Order::Release)));
    }
    match scene.strike(gate, |scene| kernels::load(&scene.rig.gpu)) {
        outcome if scene.trouble.is_queue_error() => drop(outcome.unwrap()),
        outcome => scene.trouble.assert_is_cause_of(&outcome.unwrap_err()),
    }
}
