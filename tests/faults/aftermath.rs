//! What must hold after every cell's wait has ended.

use std::sync::atomic::Ordering;

use hsa::{Error, Gpu, Module, Placement, Result};

use crate::kernels;
use crate::rig::{LONG, Rig, eventually, one};
use crate::scene::{BEFORE, Scene};
use crate::troubles::Trouble;

/// Ends by dropping everything.
pub fn check(mut scene: Scene) {
    let Scene { trouble, rig, other, .. } = &scene;
    // Work that never ends holds up the copies behind it, on any engine that waits for it.
    let can_copy = trouble.kind().is_some();
    if scene.is_out_doomed {
        trouble.assert_is_cause_of(&scene.out.to_vec().expect_err("nothing has written it"));
    }
    match scene.earlier.to_vec() {
        Ok(words) => assert_eq!(words, [BEFORE]),
        Err(error) if trouble.loses_gpu() || !can_copy => trouble.assert_is_cause_of(&error),
        Err(error) => panic!("{error}"),
    }
    for (rig, has_stopped) in [(rig, trouble.stops_gpu()), (other, trouble.stops_all())] {
        // A reset reaches the GPUs in turn.
        let is_lost = has_stopped && trouble.loses_gpu();
        eventually(|| (rig.gpu.fault().is_some() == is_lost).then_some(()).ok_or(rig.gpu.fault()));
        match has_stopped {
            false => assert_works(rig, can_copy),
            true if trouble.loses_gpu() => assert_refuses(trouble, &rig.gpu, &rig.module),
            true => {}
        }
    }
    let flag = scene.flag.atomics().unwrap()[0].load(Ordering::Acquire);
    assert_eq!(flag, 0, "a kernel has run after work that failed");
}

fn assert_works(rig: &Rig, can_copy: bool) {
    let gpu = rig.gpu.clone().with_timeout(LONG);
    let placement = if can_copy { Placement::device() } else { Placement::host() };
    let mut state = gpu.memory(placement).unwrap().upload(&[2u32]).unwrap();
    // SAFETY: the kernel uses one word.
    unsafe { gpu.queue().unwrap().launch(&rig.kernel("mix"), one(), (&mut state, 3u32)) }.unwrap();
    assert_eq!(state.to_vec().unwrap(), [65]);
}

fn assert_refuses(trouble: &Trouble, gpu: &Gpu, module: &Module) {
    let copy = || -> Result<()> {
        let [mut to, from] =
            [(); 2].map(|()| gpu.memory(Placement::host()).unwrap().zeros::<u32>(1).unwrap());
        to.copy_from_async(&from).map(drop)
    };
    let refusals: [Error; 4] = [
        gpu.queue().unwrap_err(),
        kernels::load(gpu).unwrap_err(),
        copy().unwrap_err(),
        gpu.wait(LONG).unwrap_err(),
    ];
    refusals.iter().for_each(|error| trouble.assert_is_cause_of(error));
    module.kernel("mix").expect("what is loaded can still be looked at");
}
