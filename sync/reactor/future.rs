//! A completion as a future, on any executor.

use std::mem;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use super::{Watch, drop_after};
use crate::Result;
use crate::hsa::{format_as, lock};
use crate::sync::Completion;

/// The future that `.await` makes of a [`Completion`]. Its output is what [`Completion::wait`]
/// would return.
///
/// It runs on any executor, and takes no signal or thread of its own. Dropping it does not cancel
/// the work.
#[must_use = "a future does nothing unless it is awaited"]
pub struct CompletionFuture {
    work: Completion,
    waiter: Option<Waiter>,
}

struct Waiter {
    mailbox: Arc<Mutex<Mailbox>>,
    _watch: Watch,
}

struct Mailbox {
    waker: Option<Waker>,
    /// Stored here, because the work itself does not record a timeout.
    outcome: Option<Result<()>>,
}

impl IntoFuture for Completion {
    type Output = Result<()>;
    type IntoFuture = CompletionFuture;

    fn into_future(self) -> CompletionFuture {
        self.close();
        CompletionFuture { work: self, waiter: None }
    }
}

impl IntoFuture for &Completion {
    type Output = Result<()>;
    type IntoFuture = CompletionFuture;

    fn into_future(self) -> CompletionFuture {
        self.clone().into_future()
    }
}

impl CompletionFuture {
    fn wake_at_end(&mut self, waker: &Waker) -> Result<()> {
        if let Some(waiter) = &self.waiter {
            let waker = waker.clone();
            let _dropped_unlocked = lock(&waiter.mailbox).waker.replace(waker);
            return Ok(());
        }
        let mailbox = Arc::new(Mutex::new(Mailbox { waker: Some(waker.clone()), outcome: None }));
        let shared = mailbox.clone();
        let watch = self.work.watch(move |outcome| {
            let told = Mailbox { waker: None, outcome: Some(outcome) };
            let Mailbox { waker, .. } = mem::replace(&mut *lock(&shared), told);
            if let Some(waker) = waker {
                waker.wake_by_ref();
                // The last waker of a task drops the task, which must not hold up the reactor.
                drop_after(Vec::new(), Box::new(waker));
            }
        })?;
        self.waiter = watch.map(|watch| Waiter { mailbox, _watch: watch });
        Ok(())
    }
}

impl Future for CompletionFuture {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let mut outcome = self.work.outcome();
        if outcome.is_none() {
            self.wake_at_end(context.waker())?;
            // The reactor may have woken the previous waker, and left the outcome.
            let told = || lock(&self.waiter.as_ref()?.mailbox).outcome.take();
            outcome = self.work.outcome().or_else(told);
        }
        let Some(outcome) = outcome else { return Poll::Pending };
        self.waiter = None;
        Poll::Ready(outcome)
    }
}

format_as!(Debug for CompletionFuture, |future| "CompletionFuture({:?})", future.work);
