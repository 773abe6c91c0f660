//! Memory, queues and events run out.

use std::{iter, ptr};

use hsa::sys::hsa_queue_t;
use hsa::{Gpu, Signal, Status};

use crate::bench::{barrier, publish, queue, signal, submit, wait};
use crate::child::Child;
use crate::client::{alone, printed, succeeded};
use crate::harness::skip;
use crate::memory::{Address, device_pool, try_allocate};
use crate::rig::gpu;

tests! {
    device_memory_runs_out,
    queues_run_out,
    events_run_out_and_signals_go_on_without_them,
}

/// On a machine of its own, since processes share a GPU's memory.
fn device_memory_runs_out() {
    Child::simulated(&[]).run(|| {
        let pool = device_pool(&gpu());
        // Two fit, whatever the driver keeps for itself, and three do not.
        let bytes = (pool.size().unwrap() / 5 * 2).next_multiple_of(2 << 20);
        let [first, second, third] = [(); 3].map(|()| try_allocate(&pool, bytes));
        assert_eq!((second.err(), third), (None, Err(Status::OUT_OF_RESOURCES)));
        first.unwrap().free();
        assert_eq!(try_allocate(&pool, bytes).err(), None);
    });
}

/// As many queues as `gpu` gives, if that is no more than KFD allows a process. They come straight
/// from ROCr, since the library stops short of the driver's limit.
pub fn all_queues(gpu: &Gpu) -> Vec<*mut hsa_queue_t> {
    const MOST: usize = 1024;
    let create = || {
        let (mut queue, data, no_hint) = (ptr::null_mut(), ptr::null_mut(), u32::MAX);
        // SAFETY: the queue gets no packet, so it needs no callback.
        let status = unsafe {
            gpu.api().hsa_queue_create(gpu.raw(), 64, 0, None, data, no_hint, no_hint, &mut queue)
        };
        Status::check(status).ok().map(|()| queue)
    };
    let queues: Vec<_> = iter::from_fn(create).take(MOST + 1).collect();
    assert!(queues.len() <= MOST, "the queues never ran out");
    queues
}

/// Runs a child that is refused a queue, and returns what it printed.
pub fn refused_a_queue(child: Child, body: impl FnOnce()) -> String {
    let output = child.output(body);
    let stderr = printed(&output).1;
    if stderr.contains("ReleaseQueueMainScratch") && stderr.contains("Assertion") {
        skip("this ROCr fails an assertion of its own as it cleans up after a refused queue");
    }
    succeeded(output).0
}

fn queues_run_out() {
    refused_a_queue(Child::simulated(&[]), || {
        // ROCr asks for huge pages for each queue, and a thousand queues would zero 3 GiB.
        // SAFETY: this call takes no pointer.
        unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1usize, 0usize, 0usize, 0usize) };
        let gpu = gpu();
        let mut queues = all_queues(&gpu);
        // SAFETY: nothing uses the queue.
        unsafe { gpu.api().hsa_queue_destroy(queues.pop().unwrap()) };
        wait(&submit(&mut queue(&gpu), &[barrier()]));
    });
}

fn events_run_out_and_signals_go_on_without_them() {
    const EVENTS: usize = 4096;
    const MAILBOX_OFFSET: usize = 16;
    let has_event = |signal: &&Signal| {
        let mailbox = Address(signal.raw().handle).plus(MAILBOX_OFFSET);
        (mailbox.read(), mailbox.plus(4).read()) != (0, 0)
    };
    alone(|| {
        let mut queue = queue(&gpu());
        let signals: Vec<_> = iter::repeat_with(signal).take(EVENTS).collect();
        let count = signals.iter().filter(has_event).count();
        // ROCr has taken a few for itself.
        assert!((EVENTS - 64..EVENTS).contains(&count), "{count} signals have events");
        for signal in [&signals[0], &signals[EVENTS - 1]] {
            publish(&mut queue, &[barrier().completion(signal.raw().handle)]);
            wait(signal);
        }
    });
}
