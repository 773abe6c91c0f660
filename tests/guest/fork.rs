//! A child of `fork` gets errors, its drops do nothing, and its parent goes on.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};
use std::{panic, thread};

use hsa::aql::{Registers, SharedRegisters};
use hsa::{
    Completion, Condition, Error, Gpu, Grid, Order, Placement, PointerInfo, RawQueue, Runtime,
    Signal, Submit,
};

use crate::child::Child;
use crate::everything::Everything;
use crate::rig::{LONG, Rig, one, runtime};
use crate::{host, kernels};

tests! {
    every_call_in_a_child_fails_and_the_parent_goes_on,
    a_child_cannot_launch_into_an_open_epoch,
    locks_that_other_threads_held_do_not_hang_a_child,
    a_child_cannot_join_the_rocr_that_its_parents_host_started,
    a_child_from_the_middle_of_the_start_does_not_hang,
    a_child_from_before_the_start_has_a_gpu,
    a_child_from_after_a_shutdown_is_not_refused,
}

/// Runs `body` in a child, which ends through its exit handlers. Only the parent returns.
#[track_caller]
fn in_fork(body: impl FnOnce()) {
    let mut status = 0;
    // SAFETY: the child has only this thread, and glibc keeps `malloc` usable in it.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(LONG.as_secs() as u32);
            libc::exit(panic::catch_unwind(panic::AssertUnwindSafe(body)).is_err().into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    assert_eq!(status, 0, "the child's status is {status:#x}");
}

macro_rules! assert_refused {
    ($($call:expr;)*) => {$(
        let outcome = $call.map(drop).map_err(Error::from);
        assert!(matches!(outcome, Err(Error::Forked)), "{}: {outcome:?}", stringify!($call));
    )*};
}

fn try_it_all(all: &mut Everything, runtime: &Runtime) {
    let (gpu, signal, store) = (all.gpu.clone(), all.signal.clone(), all.store.clone());
    let (allocator, work) = (gpu.allocator(), all.queue.completion());
    assert_refused! {
        all.launch(1);
        Runtime::open();
        runtime.agents();
        runtime.gpus();
        runtime.best_gpu();
        Gpu::new(&gpu);
        gpu.name();
        gpu.pools();
        gpu.zeros::<u32>(4);
        gpu.uninit::<u32>(4);
        gpu.memory(Placement::host());
        gpu.queue();
        gpu.stream();
        gpu.shared_queue();
        gpu.recording();
        gpu.start_trace();
        gpu.wait(LONG);
        kernels::load(&gpu);
        RawQueue::new(&gpu, 64);
        Signal::new(runtime, 0);
        PointerInfo::of(runtime, all.device.as_ptr());
        allocator.pin(vec![0u8; 9]);
        allocator.allocate_raw(9);
        allocator.reserve(2 << 20);
        allocator.svm_zeros::<u8>(9);
        all.module.kernel("store");
        all.module.variable::<u32>("any");
        all.device.to_vec();
        all.device.fill(1);
        all.device.fill_async(1);
        all.device.copy_from(&[0; 4]);
        all.device.copy_from_async(&all.pinned);
        all.device.copy_within(0..1, 1);
        all.device.try_clone();
        all.device.wait_idle(LONG);
        all.device.lend(signal.clone());
        all.coherent.host_slice();
        all.coherent.atomics();
        all.pinned.host_slice_mut();
        all.queue.wait(LONG);
        all.queue.wait_for(std::slice::from_ref(&all.copy));
        all.queue.call(drop);
        all.queue.signal(signal.clone());
        all.queue.fill(&mut all.device, 1);
        all.queue.batch().copy(&mut all.device, &all.pinned);
        all.queue.mark().wait(LONG);
        all.stream.wait(LONG);
        all.shared.wait(LONG);
        all.raw.set_priority(hsa::Priority::Low);
        all.raw.dispatch_times(&signal);
        all.raw.wait_for_signal(&signal, Condition::Equal(0), LONG);
        all.recording.copy(&mut all.device, &[0; 4]);
        all.copy.poll();
        Completion::wait_any([&work, &all.copy], LONG);
        Completion::wait_all([&work, &all.copy], LONG);
        signal.wait(Condition::Equal(0), LONG);
        Signal::wait_any([(&*signal, Condition::Equal(0))], LONG);
    }
    // SAFETY: none of them gets as far as a GPU.
    unsafe {
        let arguments = (hsa::Address(0), 0u32, 0u32);
        assert_refused! {
            all.stream.launch(&store, one(), arguments);
            all.shared.launch(&store, one(), arguments);
            all.queue.launch_cooperative(&store, Grid::groups(1, 1), arguments);
            all.queue.replay(&mut all.recording);
            all.device.export_ipc();
            runtime.clone().close();
        }
    }
    if let Some((range, memory)) = all.unmapped.take() {
        assert_refused! { range.map::<u8>(0, memory); }
    }
    let polled = pin!(work.clone().into_future()).poll(&mut Context::from_waker(Waker::noop()));
    assert!(matches!(polled, Poll::Ready(Err(Error::Forked))));
    assert!(Error::Forked.to_string().contains("forked"));

    // These have no way to fail.
    assert!(gpu.fault().is_none() && !work.is_finished() && !all.raw.has_room(1));
    signal.store(9, Order::Release);
    assert_eq!([all.raw.read_index(), all.raw.write_index()], [0, 0]);
    all.raw.ring_doorbell();
    all.queue.set_label("in the child");
    gpu.memory_cache().trim();
}

fn every_call_in_a_child_fails_and_the_parent_goes_on() {
    Child::new().run(|| {
        let (mut all, runtime) = (Some(Everything::new()), runtime());
        in_fork(|| {
            try_it_all(all.as_mut().unwrap(), &runtime);
            thread::scope(|scope| _ = scope.spawn(|| try_it_all(all.as_mut().unwrap(), &runtime)));
            drop(all.take());
        });
        let mut all = all.unwrap();
        assert_eq!(all.signal.load(Order::Acquire), 1);
        assert_eq!(all.device.to_vec().unwrap(), [7, 0, 0, 0]);
        all.assert_works(8);
    });
}

fn a_child_cannot_launch_into_an_open_epoch() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        // The last leaves its epoch open.
        (0..1000).for_each(|_| rig.launch("nothing", one(), ()));
        let nothing = rig.kernel("nothing");
        // SAFETY: it touches no memory.
        in_fork(|| unsafe {
            assert_refused! { rig.queue.launch(&nothing, one(), ()); }
        });
        rig.queue.wait(LONG).unwrap();
    });
}

fn locks_that_other_threads_held_do_not_hang_a_child() {
    Child::new().run(|| {
        let (mut all, runtime, is_over) =
            (Some(Everything::new()), runtime(), AtomicBool::new(false));
        let Everything { gpu, shared, store, .. } = all.as_ref().unwrap();
        let (gpu, shared, store) = (gpu.clone(), shared.clone(), store.clone());
        let allocate = || drop((gpu.uninit::<u32>(4).unwrap(), gpu.stream().unwrap()));
        let launch = || {
            let mut out = gpu.zeros::<u32>(1).unwrap();
            // SAFETY: the buffer has an element 0.
            unsafe { shared.launch(&store, one(), (&mut out, 0u32, 1u32)) }.unwrap();
            shared.stream().call(drop).unwrap().wait(LONG).unwrap();
        };
        let jobs: [&(dyn Fn() + Sync); 3] = [&allocate, &launch, &|| drop(crate::rig::runtime())];
        thread::scope(|scope| {
            for job in jobs {
                let is_over = &is_over;
                scope.spawn(move || {
                    while !is_over.load(Ordering::Relaxed) {
                        job();
                    }
                });
            }
            let forks = panic::catch_unwind(panic::AssertUnwindSafe(|| {
                for _ in 0..25 {
                    in_fork(|| {
                        try_it_all(all.as_mut().unwrap(), &runtime);
                        drop(all.take());
                    });
                }
            }));
            is_over.store(true, Ordering::Relaxed);
            forks.unwrap();
        });
        all.unwrap().assert_works(8);
    });
}

/// As when Python forks a worker after PyTorch has used the GPU, and the worker imports us.
fn a_child_cannot_join_the_rocr_that_its_parents_host_started() {
    Child::new().run(|| {
        host::start(host::rocr());
        in_fork(|| {
            assert_refused! { Runtime::open(); Runtime::open(); }
        });
        Everything::new().assert_works(1);
    });
}

fn a_child_from_the_middle_of_the_start_does_not_hang() {
    Child::new().run(|| {
        let starter = thread::spawn(runtime);
        while hsa::sys::mapped_libraries("libhsa-runtime64").is_empty() {
            thread::yield_now();
        }
        in_fork(|| {
            assert_refused! { Runtime::open(); }
            // SAFETY: nothing is left to do, and ROCr's destructors may find it half started.
            unsafe { libc::_exit(0) }
        });
        starter.join().unwrap();
    });
}

fn a_child_from_before_the_start_has_a_gpu() {
    Child::new().run(|| {
        let api = host::rocr();
        in_fork(|| Everything::new().assert_works(1));
        // A ROCr that its own host has started is not taken for the parent's.
        in_fork(|| {
            host::start(api);
            Everything::new().assert_works(1);
        });
    });
}

fn a_child_from_after_a_shutdown_is_not_refused() {
    Child::new().run(|| {
        drop(Rig::new());
        // SAFETY: no raw handle is kept.
        assert!(unsafe { runtime().close() }.unwrap());
        in_fork(|| assert!(!matches!(Runtime::open(), Err(Error::Forked))));
    });
}
