//! Variables that the host defines, constructors and destructors.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{iter, mem};

use hsa::error::CodeObjectError;
use hsa::{Address, CodeFile, Error, Externals, FaultKind, Module, RawQueue};

use super::own_object;
use super::toolchain::{self, bundle};
use crate::child::Child;
use crate::harness::machine;
use crate::recipes::Recipe;
use crate::rig::{LONG, Rig, eventually, gpu, one, two_gpus};

tests! {
    the_destructor_follows_the_work_and_a_drop_does_not_wait,
    each_translation_unit_is_constructed_and_destroyed,
    debug_mode_runs_each_of_them_once,
    a_wait_for_the_gpu_has_the_destructor_and_its_trap,
    destructors_share_one_queue_that_is_theirs_when_the_others_run_out,
    the_module_keeps_a_defined_buffer_and_lends_it,
    a_bad_definition_is_named_and_the_buffers_stay,
    a_buffer_of_another_gpu_is_refused,
}

pub const RECIPE: Recipe = Recipe::new("lifetime", toolchain::lifetime);

pub fn code() -> &'static [u8] {
    static CODE: OnceLock<Vec<u8>> = OnceLock::new();
    CODE.get_or_init(|| RECIPE.object(&gpu()))
}

fn load(code: &[u8], externals: &mut Externals) -> hsa::Result<Module> {
    // SAFETY: it is clang's output, and the tests define `history` and `digits` at their sizes.
    unsafe { gpu().load_with(&CodeFile::new(code)?, externals) }
}

/// The digits that the constructor, the kernel and the destructor have written. Code may outlive a
/// failed test, so it is never freed.
struct History(&'static AtomicU32, Address);

impl History {
    fn new(rig: &Rig) -> Self {
        let buffer = Box::leak(Box::new(rig.host_zeros(1)));
        let address = buffer.as_ptr().into();
        Self(&buffer.atomics().unwrap()[0], address)
    }

    fn load(&self, code: &[u8], digits: [u32; 3]) -> Module {
        let mut externals = Externals::new();
        externals.define("digits", gpu().upload(&digits).unwrap());
        // SAFETY: the buffer stays, and the code uses it atomically.
        unsafe { externals.define_raw("history", self.1) };
        load(code, &mut externals).unwrap()
    }

    fn now(&self) -> u32 {
        self.0.load(Ordering::Acquire)
    }

    /// Any wait lets go of what has finished.
    fn becomes(&self, rig: &Rig, digits: u32) {
        eventually(|| {
            rig.queue.wait(None).unwrap();
            Some(self.now()).filter(|&now| now != digits).map_or(Ok(()), Err)
        });
    }
}

fn the_destructor_follows_the_work_and_a_drop_does_not_wait() {
    let mut rig = Rig::new();
    let (history, mut gate) = (History::new(&rig), rig.gate());
    let kernel = history.load(code(), [1, 2, 3]).kernel("gated_work").unwrap();
    assert_eq!(history.now(), 1);
    // SAFETY: it reads the gate.
    unsafe { rig.queue.launch(&kernel, one(), (gate.buffer(),)) }.unwrap();
    drop(kernel);
    assert_eq!(history.now(), 1);
    gate.open();
    history.becomes(&rig, 123);
}

fn each_translation_unit_is_constructed_and_destroyed() {
    let rig = Rig::new();
    let history = History::new(&rig);
    let module = history.load(&bundle(&[(&rig.gpu.name().unwrap(), code())]).repeat(2), [1, 2, 3]);
    assert_eq!(history.now(), 11);
    drop(module);
    history.becomes(&rig, 1133);
}

fn debug_mode_runs_each_of_them_once() {
    Child::new()
        .env("HSA_DRIVER_DEBUG", "1")
        .run(each_translation_unit_is_constructed_and_destroyed);
}

fn destructors_share_one_queue_that_is_theirs_when_the_others_run_out() {
    machine();
    Child::new().run(|| {
        let rig = Rig::new();
        let history = History::new(&rig);
        let modules: Vec<_> = (0..3).map(|_| history.load(code(), [0, 0, 1])).collect();
        let others: Vec<_> = iter::from_fn(|| RawQueue::new(&rig.gpu, 64).ok()).collect();
        // The rig has one, the destructors have one, and so do copies that the CPU cannot make.
        let all = others.len() + 2 + usize::from(!rig.zeros::<u8>(1).is_host_visible());
        assert_error!(rig.gpu.queue(), Error::OutOfQueues { held, .. } if *held == all);
        drop(modules);
        history.becomes(&rig, 111);
        eventually(|| rig.queue.wait(None).and_then(|()| rig.gpu.queue()));
        // Destroying them takes longer than all the rest.
        mem::forget(others);
    });
}

fn the_module_keeps_a_defined_buffer_and_lends_it() {
    let mut rig = Rig::new();
    let mut history = rig.host_zeros(1);
    rig.launch("store", one(), (&mut history, 0u32, 9u32));
    let mut externals = Externals::new();
    externals.define("history", history).define("digits", rig.gpu.upload(&[1u32, 2, 3]).unwrap());
    rig.module = load(code(), &mut externals).unwrap();
    drop(externals);

    rig.module.variable("digits").unwrap().copy_from(&[4u32, 5, 6]).unwrap();
    let mut gate = rig.gate();
    rig.launch("gated_work", one(), (gate.buffer(),));
    gate.open();
    assert_eq!(rig.module.variable::<u32>("history").unwrap().to_vec().unwrap(), [915]);
}

fn a_bad_definition_is_named_and_the_buffers_stay() {
    use CodeObjectError::{Undefined, Variable};
    let (gpu, mut externals) = (gpu(), Externals::new());
    externals.define("digits", gpu.upload(&[1u32, 2, 3]).unwrap());
    assert_error!(
        load(code(), &mut externals),
        Error::CodeObject(Undefined { .. }),
        r#"["history"]"#
    );
    externals.define("history", gpu.zeros::<u32>(0).unwrap());
    assert_error!(
        load(code(), &mut externals),
        Error::CodeObject(Variable { .. }),
        "\"history\"",
        "empty"
    );
    externals.define("history", gpu.zeros::<u32>(1).unwrap());
    let module = load(code(), &mut externals).unwrap();
    assert_eq!(module.variable::<u32>("history").unwrap().to_vec().unwrap(), [1]);
}

fn a_buffer_of_another_gpu_is_refused() {
    let (other, mut externals) =
        (two_gpus().into_iter().find(|it| **it != *gpu()), Externals::new());
    externals.define("digits", other.unwrap().zeros::<u32>(3).unwrap());
    assert_error!(
        load(&own_object(), &mut externals),
        Error::CodeObject(_),
        "\"digits\"",
        "cannot use"
    );
}

fn a_wait_for_the_gpu_has_the_destructor_and_its_trap() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let history = History::new(&rig);
        for (last, expected) in [(3, 123), (9, 123_129), (4, 123_129_124)] {
            let mut gate = rig.gate();
            let kernel = history.load(code(), [1, 2, last]).kernel("gated_work").unwrap();
            // SAFETY: it reads the gate.
            unsafe { rig.queue.launch(&kernel, one(), (gate.buffer(),)) }.unwrap();
            drop(kernel);
            gate.open();
            if last == 9 {
                assert_error!(
                    rig.gpu.wait(LONG),
                    Error::Failed { fault, .. } if fault.kind() == FaultKind::Trap,
                    "amdgcn.device.fini"
                );
            }
            rig.gpu.wait(LONG).unwrap();
            assert_eq!(history.now(), expected);
        }
    });
}
