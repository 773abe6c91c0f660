//! Loads, and a module's variables.

use std::fs;

use hsa::{CodeFile, Externals, Gpu, Placement};

use super::memory::LARGE;
use crate::kernels;
use crate::rig::SHORT;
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

/// ROCr loads code through the queue of its copy kernels, one of which waits for the doomed work.
/// The load needs no result of that work, so a queue error only lets it go on.
fn load(scene: &mut Scene) {
    if crate::rig::runtime().extension_version_minor().is_ok_and(|minor| minor > 15) {
        crate::harness::skip("after ROCm 7.2, a load does not wait behind ROCr's copies");
    }
    let [out, mut copy] = [(); 2].map(|()| buffer(&scene.rig.gpu, Placement::device(), LARGE));
    scene.out = out;
    let gate = scene.doom();
    copy.copy_from_async(&scene.out).unwrap();
    scene.assert_needs_only_end(gate, |scene| kernels::load(&scene.rig.gpu));
}
