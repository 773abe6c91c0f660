//! One stream for many threads.

use std::ops::DerefMut;

use super::Queue;
use crate::Result;
use crate::hsa::{SpinLock, Wait, format_as};

/// A [`Queue`] or a [`Stream`](crate::Stream) behind a lock, so that several threads can use it, as
/// they can a HIP stream.
pub struct SharedStream(SpinLock<Queue>);

impl SharedStream {
    /// Shares `queue`.
    pub fn new(queue: Queue) -> Self {
        Self(SpinLock::new(queue))
    }

    /// Locks the queue. Other threads poll until the guard is dropped, so do not wait for GPU work
    /// while you hold it: use [`wait`](Self::wait).
    #[inline(always)]
    pub fn lock(&self) -> impl DerefMut<Target = Queue> {
        self.0.lock()
    }

    /// Like [`lock`](Self::lock), unless another thread has the queue.
    #[inline(always)]
    pub fn try_lock(&self) -> Option<impl DerefMut<Target = Queue>> {
        self.0.try_lock()
    }

    /// Like [`lock`](Self::lock), with a deadline. The holder may be waiting for room in the queue.
    pub fn lock_within(&self, wait: impl Into<Wait>) -> Result<impl DerefMut<Target = Queue>> {
        let mut queue = self.0.try_lock();
        if queue.is_none() {
            wait.into().outside_rocr().poll_until(&"another thread's call on a stream", || {
                queue = self.0.try_lock();
                Ok(queue.is_some())
            })?;
        }
        Ok(queue.expect("the wait ended with the lock"))
    }

    /// Like [`Queue::wait`], for the work that any thread has submitted so far. Other threads can go
    /// on submitting.
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        let wait = wait.into();
        let queue = self.lock_within(wait)?;
        let (work, channel) = (queue.work_to_wait_for()?, queue.channel.clone());
        let unfinished = queue.submitter.host_copies.iter().filter(|end| !end.is_finished());
        let host_copies = unfinished.cloned().collect();
        drop(queue);
        channel.wait(&work, &host_copies, wait)
    }
}

format_as!(Debug for SharedStream, |_| "SharedStream");
