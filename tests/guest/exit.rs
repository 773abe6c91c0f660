//! Objects that are dropped, or still at work, while the process ends.

use std::cell::RefCell;
use std::sync::Mutex;
use std::{mem, thread};

use crate::child::Child;
use crate::everything::Everything;
use crate::rig::{Rig, gpu, is_allocated, runtime};

tests! {
    a_drop_after_rocrs_own_destructors_frees_nothing,
    a_drop_before_them_is_an_ordinary_one,
    exit_does_not_wait_for_kernels_or_threads,
}

static KEPT: Mutex<Option<Everything>> = Mutex::new(None);

#[track_caller]
fn assert_ends_with_a_drop(body: impl FnOnce()) {
    let output = Child::new().output(body);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    assert_eq!(output.stdout, b"dropped\n");
}

fn say_dropped() {
    // SAFETY: the text has that many bytes. Rust's own output may be gone by now.
    unsafe { libc::write(1, c"dropped\n".as_ptr().cast(), 8) };
}

/// As the destructor of a C++ static does, in a program that loads ROCr later.
fn a_drop_after_rocrs_own_destructors_frees_nothing() {
    extern "C" fn last_of_all() {
        let mut all = KEPT.lock().unwrap().take().unwrap();
        let (runtime, gpu) = (runtime(), all.gpu.clone());
        let large = all.gpu.zeros::<u8>(8 << 20).unwrap().as_ptr();
        all.launch(5).unwrap();
        let device = mem::replace(&mut all.device, all.gpu.zeros(1).unwrap());
        drop(all);
        assert_eq!(device.to_vec().unwrap()[0], 5, "its queue is dropped with the epoch open");
        drop(device);
        gpu.memory_cache().trim();
        drop(gpu);
        assert!(is_allocated(large));
        // SAFETY: no raw handle is kept.
        assert!(!unsafe { runtime.close() }.unwrap());
        say_dropped();
    }
    assert_ends_with_a_drop(|| {
        // SAFETY: the function is in the program.
        unsafe { libc::atexit(last_of_all) };
        *KEPT.lock().unwrap() = Some(Everything::new());
    });
}

fn a_drop_before_them_is_an_ordinary_one() {
    struct Checked(Option<Everything>);
    impl Drop for Checked {
        fn drop(&mut self) {
            let mut all = self.0.take().unwrap();
            all.assert_works(3);
            let address = all.gpu.zeros::<u8>(8 << 20).unwrap().as_ptr();
            drop(all);
            gpu().memory_cache().trim();
            if !is_allocated(address) {
                say_dropped();
            }
        }
    }
    thread_local!(static LOCAL: RefCell<Checked> = const { RefCell::new(Checked(None)) });
    assert_ends_with_a_drop(|| LOCAL.with_borrow_mut(|it| it.0 = Some(Everything::new())));
}

fn exit_does_not_wait_for_kernels_or_threads() {
    Child::faulting().run(|| {
        let (mut all, mut rig) = (Everything::new(), Rig::new());
        mem::forget(rig.hold());
        rig.queue.call(drop).unwrap();
        let waiter = rig.queue.completion();
        thread::spawn(move || waiter.wait(None));
        thread::spawn(move || (0..u32::MAX).for_each(|value| all.assert_works(value)));
        thread::sleep(crate::rig::SHORT);
    });
}
