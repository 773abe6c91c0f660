//! How much a thread that runs ahead of its GPU can take, and what a cache keeps of the heap.

use std::collections::VecDeque;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hsa::{Gpu, Statistics};

use super::MIB;
use crate::child::Child;
use crate::rig::{Gate, LONG, Rig, SHORT, gpu, one};

tests! {
    a_loop_of_large_buffers_keeps_a_few_in_flight,
    so_does_one_whose_sizes_vary_or_whose_cache_is_off,
    staging_is_bounded_when_a_stream_runs_ahead,
    a_kernel_that_waits_for_the_host_stops_no_allocation,
    a_thread_waits_for_no_other_threads_work,
    dropped_buffers_give_the_heap_back,
}

/// With a queue that is too long to hold a loop back, and an APU's limit on any GPU.
fn rig() -> Rig {
    let rig = Rig::new();
    rig.gpu.memory_cache().set_limit(64 * MIB);
    Rig { queue: rig.gpu.queue().unwrap(), ..rig }
}

/// Starts a thread that opens the oldest gate whenever no new one has come for a while. It returns
/// the most gates that were closed at once.
pub fn open_when_the_host_waits() -> (Sender<Gate>, JoinHandle<usize>) {
    let (sender, gates) = mpsc::channel();
    let pace = move || {
        let (mut closed, mut most_closed) = (VecDeque::new(), 0);
        loop {
            match gates.recv_timeout(SHORT) {
                Ok(gate) => closed.push_back(gate),
                Err(RecvTimeoutError::Timeout) => drop(closed.pop_front()),
                Err(RecvTimeoutError::Disconnected) => return most_closed,
            }
            most_closed = most_closed.max(closed.len());
        }
    };
    (sender, thread::spawn(pace))
}

/// Repeats `step` on a GPU that finishes a step only when the host has stopped to wait. Asserts
/// that `figure` stays within `bound`, and that steps overlap.
fn run_ahead(
    rig: &mut Rig,
    figure: fn(Statistics) -> usize,
    bound: usize,
    mut step: impl FnMut(&mut Rig, usize),
) {
    const STEPS: usize = 32;
    let (sender, pacer) = open_when_the_host_waits();
    let (mut peak, mut longest) = (0, Duration::ZERO);
    for number in 0..STEPS {
        let start = Instant::now();
        sender.send(rig.hold()).unwrap();
        step(rig, number);
        peak = peak.max(figure(rig.gpu.memory_cache().statistics()));
        longest = longest.max(start.elapsed());
    }
    drop(sender);
    assert!(pacer.join().unwrap() >= 3, "the loop was serial");
    rig.gpu.wait(LONG).unwrap();
    // The bound doubles for each second that a busy machine has stopped the GPU.
    assert!(peak <= bound << longest.as_secs(), "{} MiB", peak / MIB);
}

fn use_and_drop(rig: &mut Rig, bytes: usize) {
    let mut buffer = rig.gpu.uninit::<u32>(bytes / 4).unwrap();
    rig.launch("store", one(), (&mut buffer, 0u32, 1u32));
}

fn a_loop_of_large_buffers_keeps_a_few_in_flight() {
    Child::new().run(|| {
        let step = |rig: &mut Rig, _| use_and_drop(rig, 128 * MIB);
        run_ahead(&mut rig(), |all| all.reserved, (64 + 3 * 128) * MIB, step);
    });
}

fn so_does_one_whose_sizes_vary_or_whose_cache_is_off() {
    Child::new().run(|| {
        let mut rig = rig();
        for is_enabled in [true, false] {
            rig.gpu.memory_cache().set_enabled(is_enabled);
            let step = |rig: &mut Rig, number| use_and_drop(rig, (32 + 3 * number) * MIB);
            run_ahead(&mut rig, |all| all.reserved, (64 + 3 * 128) * MIB, step);
        }
    });
}

fn staging_is_bounded_when_a_stream_runs_ahead() {
    Child::new().run(|| {
        let (mut rig, mut data) = (rig(), vec![0u32; 2 * MIB]);
        let mut buffer = rig.gpu.upload(&data).unwrap();
        run_ahead(
            &mut rig,
            |all| all.staging,
            128 * MIB,
            |rig, number| {
                rig.launch("mix", one(), (&mut buffer, 1u32));
                data[0] = number as u32;
                buffer.copy_from_async(&data).unwrap();
            },
        );
        assert!(buffer.to_vec().unwrap() == data);
    });
}

fn a_kernel_that_waits_for_the_host_stops_no_allocation() {
    Child::new().run(|| {
        let mut rig = rig();
        let gate = rig.hold();
        (0..8).for_each(|_| use_and_drop(&mut rig, 128 * MIB));
        // A timeout ends the wait for the backlog, and is no error.
        rig.gpu = rig.gpu.clone().with_timeout(Duration::ZERO);
        (0..8).for_each(|_| use_and_drop(&mut rig, 128 * MIB));
        gate.open();
        rig.queue.wait(LONG).unwrap();
        assert!(rig.gpu.memory_cache().statistics().reserved <= 68 * MIB);
    });
}

/// To get past the backlog of the first thread, the second would have to sleep for seconds.
fn a_thread_waits_for_no_other_threads_work() {
    fn sleeps() -> i64 {
        // SAFETY: the call only writes the record, for which zeros are valid.
        unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
            usage.ru_nvcsw
        }
    }
    let sleeps_to_allocate = |gpu: &Gpu| {
        let before = sleeps();
        drop(gpu.uninit::<u8>(128 * MIB).unwrap());
        sleeps() - before
    };
    Child::new().run(|| {
        let mut rig = rig();
        let (patient, _gate) = (rig.gpu.clone(), rig.hold());
        rig.gpu = rig.gpu.clone().with_timeout(Duration::ZERO);
        (0..24).for_each(|_| use_and_drop(&mut rig, 128 * MIB));
        let count = thread::scope(|scope| scope.spawn(|| sleeps_to_allocate(&patient)).join());
        assert!(count.unwrap() < 100);
    });
}

fn dropped_buffers_give_the_heap_back() {
    const COUNT: usize = 150_000;
    fn heap() -> usize {
        // SAFETY: the call has no conditions.
        let figures = unsafe { libc::mallinfo() };
        figures.uordblks as usize + figures.hblkhd as usize
    }
    Child::new().run(|| {
        let gpu = gpu();
        let before = heap();
        let buffers = Vec::from_iter((0..COUNT).map(|_| gpu.uninit::<u8>(1).unwrap()));
        assert!(heap() > before + 32 * MIB);
        drop(buffers);
        let kept = heap() - before;
        assert!(kept < 8 * MIB, "{} MiB", kept / MIB);
    });
}
