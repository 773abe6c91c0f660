//! A thread that exists only while it has something to do.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

use crate::{Error, Result, lock, pin_own_module};

/// How long a thread with no work stays, so that a loop of short waits starts only one.
const LINGER: Duration = Duration::from_millis(100);

/// The `state` that a thread shares with those who give it work.
#[derive(Default)]
pub(super) struct Worker<T> {
    desk: Mutex<Desk<T>>,
    called: Condvar,
    resting: Condvar,
}

#[derive(Default)]
pub(super) struct Desk<T> {
    pub(super) state: T,
    thread: Thread,
}

#[derive(Default, PartialEq)]
enum Thread {
    #[default]
    Gone,
    Busy,
    /// It holds no object of the library's, so it keeps no runtime open.
    Resting,
}

pub(super) type Guard<'a, T> = MutexGuard<'a, Desk<T>>;

impl<T: Send + 'static> Worker<T> {
    pub(super) fn lock(&self) -> Guard<'_, T> {
        lock(&self.desk)
    }

    /// Locks the state, and starts a thread that runs `serve` unless there is one.
    pub(super) fn hire(self: &Arc<Self>, name: &str, serve: fn(Arc<Self>)) -> Result<Guard<'_, T>> {
        let mut desk = self.lock();
        if desk.thread == Thread::Gone {
            pin_own_module();
            let (worker, builder) = (self.clone(), thread::Builder::new().name(name.to_owned()));
            builder.spawn(move || serve(worker)).map_err(|error| Error::Thread { error })?;
            desk.thread = Thread::Busy;
        }
        Ok(desk)
    }

    /// Tells the thread that the state has changed.
    pub(super) fn call(&self, desk: Guard<'_, T>) {
        let is_resting = desk.thread == Thread::Resting;
        drop(desk);
        if is_resting {
            self.called.notify_one();
        }
    }

    /// Lets the thread sleep until it is called, or for `most`.
    pub(super) fn rest<'a>(&self, mut desk: Guard<'a, T>, most: Duration) -> Guard<'a, T> {
        desk.thread = Thread::Resting;
        self.resting.notify_all();
        (desk, _) = self.called.wait_timeout(desk, most).unwrap_or_else(PoisonError::into_inner);
        desk.thread = Thread::Busy;
        desk
    }

    /// Lets a thread with no work wait a little for some. If none comes, the thread must return.
    pub(super) fn linger<'a>(
        &self,
        desk: Guard<'a, T>,
        is_idle: fn(&T) -> bool,
    ) -> Option<Guard<'a, T>> {
        let mut desk = self.rest(desk, LINGER);
        if is_idle(&desk.state) {
            desk.thread = Thread::Gone;
            return None;
        }
        Some(desk)
    }

    /// Waits for the thread to let go of what it was working on.
    pub(super) fn settle(&self, most: Duration) {
        let is_busy = |desk: &mut Desk<T>| desk.thread == Thread::Busy;
        drop(self.resting.wait_timeout_while(self.lock(), most, is_busy));
    }
}

/// Runs someone else's code, and returns the message of its panic.
pub(super) fn contain<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(code)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let message = text.or(payload.downcast_ref().copied()).unwrap_or_default().to_owned();
        // The payload's drop can panic too.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(mem::forget);
        message
    })
}
