//! Waits for many things, futures, callbacks and traces.

mod callbacks;
mod completions;
mod events;
mod futures;
pub mod idle;
mod signals;
mod traces;

use std::fs;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use hsa::{Completion, CompletionFuture, Gpu, Signal};

use crate::harness::Test;
use crate::rig::{Gate, LONG, Rig};

pub const MODULES: [&[Test]; 7] = [
    callbacks::TESTS,
    completions::TESTS,
    events::TESTS,
    futures::TESTS,
    idle::TESTS,
    signals::TESTS,
    traces::TESTS,
];

/// For waits that must time out.
const BRIEF: Duration = Duration::from_millis(3);

/// Work that finishes when the gate opens.
fn held(rig: &mut Rig) -> (Gate, Completion) {
    (rig.hold(), rig.queue.completion())
}

/// The handle and the interrupt event that the next signal gets. ROCr hands out the last that it
/// got back, so these change when any signal is made and kept.
fn next_signal(gpu: &Gpu) -> (u64, u32) {
    let signal = Signal::new(gpu.instance(), 0).unwrap();
    let handle = signal.raw().handle;
    // SAFETY: a handle is the address of an `amd_signal_t`, which has its event's id at byte 24.
    (handle, unsafe { *((handle + 24) as *const u32) })
}

fn threads_named(name: &str) -> usize {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
    names.filter(|known| known.trim() == name).count()
}

fn has_thread(name: &str) -> bool {
    threads_named(name) > 0
}

fn poll(future: &mut CompletionFuture, waker: &Arc<impl Wake + Send + Sync + 'static>) -> Poll<()> {
    Pin::new(future).poll(&mut Context::from_waker(&Waker::from(waker.clone()))).map(Result::unwrap)
}

/// The waker of an executor that runs on the thread that made it.
struct Wakes {
    count: AtomicUsize,
    thread: Thread,
}

impl Wakes {
    fn new() -> Arc<Self> {
        Arc::new(Self { count: AtomicUsize::new(0), thread: thread::current() })
    }

    fn count(&self) -> usize {
        self.count.load(Ordering::Acquire)
    }

    fn wait_for(&self, count: usize) {
        let end = Instant::now() + LONG;
        while self.count() < count {
            assert!(Instant::now() < end, "only {} of {count} wakes came", self.count());
            thread::park_timeout(LONG);
        }
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.count.fetch_add(1, Ordering::Release);
        self.thread.unpark();
    }
}
