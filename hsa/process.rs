//! The two events in a process's life after which ROCr must be left alone.
//!
//! **A child of `fork`** has ROCr's bookkeeping, but not its mappings, its threads or its driver.
//! It also has every lock that another thread held, for good. So calls fail before they take one.
//!
//! **At exit** ROCr's static destructors run while the program's other threads go on. They destroy
//! its table of ISAs, its map of IPC signals, the allocator of its queues and signals, and some
//! mutexes. The runtime itself, with its queues, signals and memory, stays. An exit handler of ours
//! runs first: it refuses other threads' new calls, and waits for their calls in progress. The
//! exiting thread can go on in later handlers, and so can the library's threads, which serve it.
//!
//! In both cases a drop gives nothing back, and leaves it all to the operating system.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::hsa::{pin_own_module, platform};
use crate::{Error, Result};

const FORKED: u8 = 1;
const EXITING: u8 = 2;

/// How long exit waits for calls in progress. ROCr's loader never returns from a GPU that hangs.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// The names of the library's threads that the exiting thread may wait for.
const SERVICE_THREADS: [&str; 8] = [
    "hsa-callbacks",
    "hsa-cooperative",
    "hsa-copies",
    "hsa-hostcall",
    "hsa-loader",
    "hsa-printf",
    "hsa-reactor",
    "hsa-recovery",
];

/// `FORKED` and `EXITING`, which are never cleared. They guard no data, so loads can be relaxed.
static STATE: AtomicU8 = AtomicU8::new(0);
static CLAIMS: AtomicUsize = AtomicUsize::new(0);
static CALLS: AtomicUsize = AtomicUsize::new(0);
static HAS_STARTED_ROCR: AtomicBool = AtomicBool::new(false);
static IS_DESTROYED: AtomicBool = AtomicBool::new(false);

// It has no destructor, so it outlives the thread-locals that `exit` destroys.
thread_local!(static IS_EXITING_THREAD: Cell<bool> = const { Cell::new(false) });

/// Whether this process is a child of `fork` from one in which ROCr was running.
#[inline(always)]
pub(crate) fn is_forked() -> bool {
    STATE.load(Ordering::Relaxed) & FORKED != 0
}

/// Fails in such a child. Unlike [`check`], it gives every thread the same answer.
#[inline(always)]
pub(crate) fn check_not_forked() -> Result<()> {
    if is_forked() { Err(Error::Forked) } else { Ok(()) }
}

/// Fails if this thread must not use ROCr: in a child of `fork`, or while another thread exits.
#[inline(always)]
pub(crate) fn check() -> Result<()> {
    match STATE.load(Ordering::Relaxed) {
        0 => Ok(()),
        state if state & FORKED != 0 => Err(Error::Forked),
        _ if serves_the_exit() => Ok(()),
        _ => Err(Error::Exiting),
    }
}

#[cold]
fn serves_the_exit() -> bool {
    IS_EXITING_THREAD.get() || SERVICE_THREADS.contains(&&*platform::thread_name())
}

/// Whether a drop must leave what it owns as it is. Once this holds it always does, so what a
/// skipped drop would have waited for is not freed either.
#[inline(always)]
pub(crate) fn leaks_on_drop() -> bool {
    STATE.load(Ordering::Relaxed) != 0
}

/// A call into ROCr that is in progress, and that exit waits for. Loads, stores and waits on
/// signals and queue indices need none, since they use nothing that ROCr's destructors destroy.
#[must_use]
pub(crate) struct Call(());

impl Call {
    /// Fails as [`check`] does.
    pub(crate) fn begin() -> Result<Self> {
        // `wait_for_calls` changes the count too. If it does so later, it sees this call. If it did
        // so earlier, this acquires the flag that was set before it.
        CALLS.fetch_add(1, Ordering::Acquire);
        let call = Self(());
        check().map(|()| call)
    }

    /// Begins a call that frees something, unless [drops leak](leaks_on_drop).
    pub(crate) fn begin_in_drop() -> Option<Self> {
        Self::begin().ok().filter(|_| !leaks_on_drop())
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        CALLS.fetch_sub(1, Ordering::Release);
    }
}

/// Waits, for a bounded time, until no [`Call`] is in progress. A call that begins later sees what
/// this thread has written before.
pub(crate) fn wait_for_calls() {
    let deadline = Instant::now() + EXIT_TIMEOUT;
    // A child of `fork` inherits the count, but not the threads.
    while CALLS.fetch_add(0, Ordering::AcqRel) > 0 && !is_forked() && Instant::now() < deadline {
        thread::sleep(Duration::from_micros(100));
    }
}

/// While a claim lives, a child of `fork` counts as [forked](is_forked). The running ROCr holds a
/// claim, and so does each call that opens or closes ROCr, whose lock a child would inherit.
pub(crate) struct Claim(());

impl Claim {
    pub(crate) fn new() -> Self {
        extern "C" fn in_child() {
            if CLAIMS.load(Ordering::Relaxed) > 0 {
                set_forked();
            }
        }
        // Not a `Once`, which a child could inherit half run. A second handler does no harm.
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        if !IS_WATCHING.load(Ordering::Acquire) {
            platform::run_in_forked_children(in_child);
            IS_WATCHING.store(true, Ordering::Release);
        }
        CLAIMS.fetch_add(1, Ordering::Relaxed);
        Self(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMS.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(crate) fn set_forked() {
    STATE.fetch_or(FORKED, Ordering::Relaxed);
}

/// Exit handlers run in reverse, so this must follow whatever registers ROCr's destructors. Up to
/// ROCm 6.2 that is loading it, and in later releases also the first `hsa_init`.
pub(crate) fn watch_for_exit() {
    extern "C" fn begin_exit() {
        IS_EXITING_THREAD.set(true);
        if STATE.fetch_or(EXITING, Ordering::Relaxed) & EXITING == 0 {
            wait_for_calls();
        }
    }
    at_exit(begin_exit);
}

/// Call this before ROCr is loaded, so that the handler runs just after ROCr's destructors.
pub(crate) fn watch_for_destruction() {
    extern "C" fn note_destruction() {
        IS_DESTROYED.store(HAS_STARTED_ROCR.load(Ordering::Relaxed), Ordering::Relaxed);
    }
    at_exit(note_destruction);
}

/// Otherwise someone else started ROCr earlier, and its destructors run at a time that is unknown.
pub(crate) fn note_first_start() {
    HAS_STARTED_ROCR.store(true, Ordering::Relaxed);
}

/// Fails once exit has destroyed ROCr's table of ISAs, which also has the names of GPUs.
pub(crate) fn check_isas() -> Result<()> {
    if IS_DESTROYED.load(Ordering::Relaxed) { Err(Error::Exiting) } else { Ok(()) }
}

/// Has `handler` run at exit, before the handlers and destructors that are registered so far.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    pin_own_module();
    // SAFETY: the function stays mapped.
    unsafe { libc::atexit(handler) };
}
