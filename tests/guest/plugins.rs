//! `examples/plugin.rs`, which has a copy of the library of its own, in a host that has another.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::{env, fs, mem, thread};

use hsa::{Address, FaultKind};

use crate::child::Child;
use crate::everything::Everything;
use crate::harness::skip;
use crate::host::{self, Loaded};
use crate::rig::{LONG, Rig, one, runtime};

tests! {
    a_plugin_that_comes_and_goes_takes_nothing_more_each_time,
    three_copies_of_the_library_work_at_once,
    one_copys_close_leaves_the_other_working,
    a_fault_after_an_unload_finds_the_plugins_handler_mapped,
}

fn plugin() -> PathBuf {
    env::var_os("HSA_TEST_PLUGIN").unwrap_or_else(|| skip("use `cargo xtask test`")).into()
}

type Saxpy = unsafe extern "C" fn(*mut f32, *const f32, f32, u32) -> bool;

fn load_use_and_unload(path: &Path, a: f32) {
    let (loaded, mut y) = (Loaded::new(path), [1.0, 2.0]);
    // SAFETY: that is the function's type, and both arrays have two elements.
    unsafe {
        let saxpy = mem::transmute::<*mut c_void, Saxpy>(loaded.symbol(c"plugin_saxpy"));
        assert!(saxpy(y.as_mut_ptr(), [10.0, 20.0].as_ptr(), a, 2));
    }
    assert_eq!(y, [1.0 + 10.0 * a, 2.0 + 20.0 * a]);
    loaded.unload();
}

fn a_plugin_that_comes_and_goes_takes_nothing_more_each_time() {
    let path = plugin();
    let held = || ["/proc/self/task", "/proc/self/fd"].map(|it| fs::read_dir(it).unwrap().count());
    Child::new().run(|| {
        (0..10).for_each(|round| load_use_and_unload(&path, round as f32));
        let before = held();
        (10..200).for_each(|round| load_use_and_unload(&path, round as f32));
        // Helper threads come and go, so a few more prove nothing. One for each round would.
        assert!(held().iter().zip(before).all(|(&now, before)| now < before + 10), "{:?}", held());
        assert_eq!(host::drain_references(host::rocr()), 1);
    });
}

fn three_copies_of_the_library_work_at_once() {
    let path = plugin();
    Child::new().run(|| {
        let folder = tempfile::tempdir().unwrap();
        let twin = folder.path().join("libtwin.so");
        fs::copy(&path, &twin).unwrap();
        thread::scope(|scope| {
            for path in [&path, &twin] {
                scope.spawn(move || (0..20).for_each(|a| load_use_and_unload(path, a as f32)));
            }
            let mut all = Everything::new();
            (0..20).for_each(|value| all.assert_works(value));
            mem::forget(all);
        });
        assert_eq!(host::drain_references(host::rocr()), 3);
    });
}

fn one_copys_close_leaves_the_other_working() {
    let path = plugin();
    Child::new().run(|| {
        for round in 0..2 {
            let ours = runtime();
            load_use_and_unload(&path, round as f32);
            // SAFETY: the plug-in has a reference of its own.
            assert!(unsafe { ours.close() }.unwrap());
            load_use_and_unload(&path, 5.0);
        }
    });
}

fn a_fault_after_an_unload_finds_the_plugins_handler_mapped() {
    let path = plugin();
    Child::faulting().run(|| {
        load_use_and_unload(&path, 1.0);
        let mut rig = Rig::new();
        rig.launch("store", one(), (Address(0x2000), 0u32, 1u32));
        assert_eq!(rig.queue.wait(LONG).unwrap_err().fault().unwrap().kind(), FaultKind::Memory);
    });
}
