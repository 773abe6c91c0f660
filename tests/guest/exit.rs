//! Objects that are dropped, or still at work, while the process ends.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{mem, thread};

use hsa::{Error, Grid, Priority, RawQueue, Runtime, Signal, Submit};

use crate::child::Child;
use crate::everything::Everything;
use crate::rig::{LONG, Rig, SHORT, gpu, is_allocated, one, runtime};
use crate::{host, kernels};

tests! {
    a_drop_after_rocrs_own_destructors_frees_nothing,
    a_drop_before_them_is_an_ordinary_one,
    exit_does_not_wait_for_kernels_or_threads,
    other_threads_are_refused_once_exit_has_begun,
    the_librarys_threads_serve_the_exiting_thread,
    exit_waits_a_bounded_time_for_a_call_inside_rocr,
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
        // ROCr has freed its table of ISAs.
        for error in [gpu.name().err(), gpu.isas().err(), kernels::load(&gpu).err()] {
            assert!(matches!(error, Some(Error::Exiting)), "{error:?}");
        }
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
        thread::sleep(SHORT);
    });
}

/// Exit handlers run in reverse, so `handler` runs after those that are registered from now on.
fn run_at_exit(handler: extern "C" fn()) {
    // SAFETY: the function is in the program.
    unsafe { libc::atexit(handler) };
}

fn other_threads_are_refused_once_exit_has_begun() {
    static DESTRUCTORS_HAVE_RUN: Barrier = Barrier::new(2);
    static OTHER: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
    extern "C" fn last_of_all() {
        DESTRUCTORS_HAVE_RUN.wait();
        OTHER.lock().unwrap().take().unwrap().join().unwrap();
        say_dropped();
    }
    assert_ends_with_a_drop(|| {
        run_at_exit(last_of_all);
        let mut all = Everything::new();
        let isa = all.gpu.isas().unwrap().remove(0);
        *OTHER.lock().unwrap() = Some(thread::spawn(move || {
            DESTRUCTORS_HAVE_RUN.wait();
            for (call, error) in [
                // ROCr has freed its table of ISAs.
                ("an ISA's name", isa.name().err()),
                ("an attribute", all.gpu.name().err()),
                ("a list", all.gpu.isas().err()),
                ("open", Runtime::open().err()),
                ("a signal", Signal::new(all.gpu.instance(), 1).err()),
                ("an allocation", all.gpu.zeros::<u8>(64 << 20).err()),
                ("a queue", all.gpu.queue().err()),
                ("a priority", all.raw.set_priority(Priority::High).err()),
                ("a launch", all.launch(1).err()),
                ("a download", all.device.to_vec().err()),
            ] {
                assert!(matches!(error, Some(Error::Exiting)), "{call} gave {error:?}");
            }
        }));
    });
}

/// The reactor, the callbacks' thread, the loader and the reader of `printf` all take part.
fn the_librarys_threads_serve_the_exiting_thread() {
    static RIG: Mutex<Option<(Rig, RawQueue)>> = Mutex::new(None);
    extern "C" fn last_of_all() {
        let (mut rig, raw) = RIG.lock().unwrap().take().unwrap();
        // ROCr has freed the table in which it looks up priorities.
        raw.set_priority(Priority::High).unwrap();

        let (mut out, mut copy) = (rig.zeros::<u32>(1), rig.host_zeros(1));
        let gate = rig.gated_store(&mut out, 6);
        let gpu = rig.gpu.clone();
        let called =
            rig.queue.call(move |_| drop(Signal::new(gpu.instance(), 1).unwrap())).unwrap();
        rig.queue.copy(&mut copy, &out).unwrap();
        gate.open();
        called.wait(LONG).unwrap();
        assert_eq!(copy.to_vec().unwrap(), [6]);

        let has_printed = Arc::new(AtomicBool::new(false));
        let sink = has_printed.clone();
        rig.gpu.host_calls().set_sink(move |_, _| {
            sink.store(true, Ordering::Relaxed);
            Ok(())
        });
        rig.module = kernels::load_printf(&rig.gpu).unwrap();
        rig.launch("greet", Grid::items(1), (&rig.gpu.upload(&[1f32]).unwrap(),));
        rig.queue.wait(LONG).unwrap();
        assert!(has_printed.load(Ordering::Relaxed));
        say_dropped();
    }
    assert_ends_with_a_drop(|| {
        // The handler runs after the library has seen the exit, and before the destructors of what
        // ROCr makes at its start, without which it cannot load code.
        host::start(host::rocr());
        run_at_exit(last_of_all);
        let raw = RawQueue::new(&gpu(), 64).unwrap();
        raw.set_priority(Priority::Low).unwrap();
        *RIG.lock().unwrap() = Some((Rig::new(), raw));
    });
}

/// ROCr's loader waits without end for a GPU that hangs, on a thread that the library leaves there.
fn exit_waits_a_bounded_time_for_a_call_inside_rocr() {
    static EXIT_BEGAN: OnceLock<Instant> = OnceLock::new();
    extern "C" fn last_of_all() {
        let waited = EXIT_BEGAN.get().unwrap().elapsed();
        assert!((Duration::from_secs(1)..LONG).contains(&waited), "{waited:?}");
    }
    Child::simulated(&["--inject=0=hang@store"]).run(|| {
        run_at_exit(last_of_all);
        let mut rig = Rig::new();
        let mut out = rig.zeros::<u32>(1);
        rig.launch("store", one(), (&mut out, 0u32, 1u32));
        out.wait(SHORT).unwrap_err();
        let loaded = kernels::load(&rig.gpu.clone().with_timeout(SHORT));
        assert!(matches!(loaded, Err(Error::Timeout { .. })), "{loaded:?}");
        mem::forget((rig, out));
        EXIT_BEGAN.set(Instant::now()).unwrap();
    });
}
