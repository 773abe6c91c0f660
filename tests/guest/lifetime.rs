//! Failures that users of ROCr have reported, over who keeps it alive and over waits.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use hsa::{Condition, Order, Runtime, Signal};

use crate::child::Child;
use crate::everything::Everything;
use crate::host;
use crate::rig::{LONG, SHORT, eventually, noise, runtime, seeds};

tests! {
    any_object_keeps_the_runtime_alive_in_any_order_of_drops,
    closing_gives_back_the_thread_and_the_descriptors_that_no_program_inherits,
    listing_gpus_neither_loads_nor_starts_rocr,
    opening_and_closing_beside_a_profiler_leaves_its_objects_alone,
    threads_that_open_use_and_close_at_once_stay_balanced,
    a_wait_outlasts_interrupts_and_values_that_do_not_count,
}

fn close(runtime: Runtime) -> bool {
    // SAFETY: no raw handle outlives the reference of its owner.
    unsafe { runtime.close() }.unwrap()
}

fn any_object_keeps_the_runtime_alive_in_any_order_of_drops() {
    Child::new().run(|| {
        for seed in seeds(0..3) {
            let all = Everything::new();
            let (signal, work) = (all.signal.clone(), all.queue.completion());
            let mut parts = all.into_parts();
            while !parts.is_empty() {
                assert!(!close(runtime()), "seed {seed}");
                parts.swap_remove(noise(seed * 100 + parts.len()) as usize % parts.len());
            }
            work.wait(LONG).unwrap();
            assert_eq!(signal.load(Order::Relaxed), 1);
            drop((signal, work));
            assert!(close(runtime()), "seed {seed}");
        }
        assert_eq!(host::drain_references(host::rocr()), 0);
    });
}

/// The flags of each open descriptor.
fn descriptors() -> Vec<libc::c_int> {
    let names = fs::read_dir("/proc/self/fd").unwrap().flatten().map(|entry| entry.file_name());
    let numbers = names.map(|name| name.to_str().unwrap().parse().unwrap());
    // SAFETY: the call only reads a descriptor's flags.
    numbers.map(|number| unsafe { libc::fcntl(number, libc::F_GETFD) }).collect()
}

fn closing_gives_back_the_thread_and_the_descriptors_that_no_program_inherits() {
    let inheritable = || descriptors().iter().filter(|&&flags| flags == 0).count();
    let await_thread = |is_wanted: bool| {
        eventually(|| {
            let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
            let names = threads.filter_map(|it| fs::read_to_string(it.path().join("comm")).ok());
            let count = names.filter(|name| name.trim() == "hsa-faults").count();
            (count == usize::from(is_wanted)).then_some(()).ok_or(count)
        })
    };
    Child::new().run(|| {
        host::start(host::rocr());
        let inheritable_before = inheritable();
        let left = [(); 3].map(|()| {
            let ours = Runtime::open().unwrap();
            assert_eq!(inheritable(), inheritable_before);
            await_thread(true);
            let while_open = descriptors().len();
            assert!(close(ours));
            await_thread(false);
            assert!(descriptors().len() < while_open);
            descriptors().len()
        });
        // The simulator keeps its ends of the last round's streams.
        assert_eq!(left, [left[0]; 3]);
    });
}

fn listing_gpus_neither_loads_nor_starts_rocr() {
    Child::new().run(|| {
        assert!(!hsa::list_gpus().unwrap().is_empty());
        assert!(hsa::sys::mapped_libraries("libhsa-runtime64").is_empty());
    });
}

fn opening_and_closing_beside_a_profiler_leaves_its_objects_alone() {
    Child::new().run(|| {
        let (api, mut theirs) = (host::rocr(), Default::default());
        host::start(api);
        // SAFETY: ROCr is running, and an empty list of consumers is null.
        unsafe { api.hsa_signal_create(5, 0, std::ptr::null(), &mut theirs) };
        for _ in 0..3 {
            let ours = runtime();
            assert!(!ours.gpus().unwrap().is_empty());
            assert!(close(ours));
            // SAFETY: the profiler's reference keeps its signal.
            assert_eq!(unsafe { api.hsa_signal_load_relaxed(theirs) }, 5);
        }
        host::start(api);
        assert_eq!(host::drain_references(api), 2);
    });
}

fn threads_that_open_use_and_close_at_once_stay_balanced() {
    const THREADS: u32 = 8;
    Child::new().run(|| {
        let start = Barrier::new(THREADS as usize);
        let work = |value: u32| {
            start.wait();
            for _ in 0..2 {
                let mut rig = crate::rig::Rig::new();
                let mut out = rig.zeros::<u32>(1);
                rig.launch("store", crate::rig::one(), (&mut out, 0u32, value));
                assert_eq!(out.to_vec().unwrap(), [value]);
                drop((rig, out));
                close(runtime());
            }
        };
        thread::scope(|scope| (1..=THREADS).for_each(|value| _ = scope.spawn(move || work(value))));
        eventually(|| close(runtime()).then_some(()).ok_or("it is still in use"));
        assert_eq!(host::drain_references(host::rocr()), 0);
    });
}

fn a_wait_outlasts_interrupts_and_values_that_do_not_count() {
    extern "C" fn ignore(_: libc::c_int) {}
    Child::new().run(|| {
        let (signal, is_due) = (Signal::new(&runtime(), 100).unwrap(), AtomicBool::new(false));
        // SAFETY: the handler does nothing. Without `SA_RESTART`, it ends a sleep in the kernel.
        let waiter = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = ignore as *const () as usize;
            libc::sigaction(libc::SIGUSR1, &action, std::ptr::null_mut());
            libc::pthread_self()
        };
        thread::scope(|scope| {
            scope.spawn(|| {
                for value in (1..100).rev() {
                    signal.store(value, Order::Release);
                    // SAFETY: the waiter outlives this scope.
                    unsafe { libc::pthread_kill(waiter, libc::SIGUSR1) };
                    thread::sleep(Duration::from_millis(1));
                }
                thread::sleep(SHORT);
                is_due.store(true, Ordering::Relaxed);
                signal.store(0, Order::Release);
            });
            assert_eq!(signal.wait(Condition::Less(1), LONG).unwrap(), 0);
            assert!(is_due.load(Ordering::Relaxed));
        });
    });
}
