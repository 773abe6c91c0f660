//! A thread that exists only while it has something to do.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

use crate::hsa::{lock, pin_own_module};
use crate::{Error, Result};

/// How long a thread with no work stays, so that a loop of short waits starts only one thread.
const LINGER: Duration = Duration::from_millis(100);

/// The tasks that a thread shares with those who give it work.
pub(super) struct Worker<T: 'static> {
    name: &'static str,
    run: fn(&'static Self),
    is_idle: fn(&T) -> bool,
    state: Mutex<State<T>>,
    has_news: Condvar,
    has_paused: Condvar,
}

pub(super) struct State<T> {
    pub(super) tasks: T,
    thread: Thread,
    /// How many threads wait for it to pause. A notification is a system call even with none.
    settlers: usize,
}

#[derive(PartialEq)]
enum Thread {
    Gone,
    Busy,
    /// The thread holds no library object, so it keeps no runtime open.
    Asleep,
}

pub(super) type Guard<'a, T> = MutexGuard<'a, State<T>>;

impl<T: Send> Worker<T> {
    /// The thread will have this `name`, and call `run`. It may end while `is_idle` holds.
    pub(super) const fn new(
        name: &'static str,
        run: fn(&'static Self),
        is_idle: fn(&T) -> bool,
        tasks: T,
    ) -> Self {
        let state = Mutex::new(State { tasks, thread: Thread::Gone, settlers: 0 });
        Self { name, run, is_idle, state, has_news: Condvar::new(), has_paused: Condvar::new() }
    }

    pub(super) fn lock(&self) -> Guard<'_, T> {
        lock(&self.state)
    }

    /// Locks the state, and starts the thread unless it is running.
    pub(super) fn start(&'static self) -> Result<Guard<'static, T>> {
        let mut state = self.lock();
        if state.thread == Thread::Gone {
            pin_own_module();
            let builder = thread::Builder::new().name(self.name.to_owned());
            builder.spawn(move || (self.run)(self)).map_err(|error| Error::Thread { error })?;
            state.thread = Thread::Busy;
        }
        Ok(state)
    }

    /// Tells the thread that its tasks have changed. It counts as busy until it has seen them.
    pub(super) fn notify(&self, mut state: Guard<'_, T>) {
        if state.thread == Thread::Asleep {
            state.thread = Thread::Busy;
            drop(state);
            self.has_news.notify_one();
        }
    }

    /// Sleeps until notified, or for `most`. An idle thread sleeps for [`LINGER`] instead. If it is
    /// still idle then, this returns `None` and the thread must end.
    pub(super) fn sleep<'a>(
        &self,
        mut state: Guard<'a, T>,
        most: Duration,
    ) -> Option<Guard<'a, T>> {
        let was_idle = (self.is_idle)(&state.tasks);
        state.thread = Thread::Asleep;
        if state.settlers > 0 {
            self.has_paused.notify_all();
        }
        let most = if was_idle { LINGER } else { most };
        (state, _) =
            self.has_news.wait_timeout(state, most).unwrap_or_else(PoisonError::into_inner);
        if was_idle && (self.is_idle)(&state.tasks) {
            state.thread = Thread::Gone;
            self.has_paused.notify_all();
            return None;
        }
        state.thread = Thread::Busy;
        Some(state)
    }

    /// Waits up to `most` for the thread to drop what it was working on. An idle thread is made to
    /// end, because a child of `fork` would take it for still running.
    pub(super) fn settle(&self, most: Duration) {
        let is_unsettled = |state: &mut State<T>| match state.thread {
            Thread::Asleep if (self.is_idle)(&state.tasks) => {
                self.has_news.notify_one();
                true
            }
            _ => state.thread == Thread::Busy,
        };
        let mut state = self.lock();
        state.settlers += 1;
        let outcome = self.has_paused.wait_timeout_while(state, most, is_unsettled);
        outcome.unwrap_or_else(PoisonError::into_inner).0.settlers -= 1;
    }
}

/// Runs someone else's code, and returns the message of its panic.
pub(in crate::sync) fn catch_panic<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(code)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let message = text.or(payload.downcast_ref().copied()).unwrap_or_default().to_owned();
        // The payload's drop can panic too.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(mem::forget);
        message
    })
}
