//! The library's two kinds of lock. docs/internals/architecture.md has the order in which they are taken.
//!
//! The data under each is valid between any two statements, so a panic poisons neither.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{hint, thread};

use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::process;
use crate::Error;

/// Several times as long as a launch holds the lock.
const SPINS: u32 = 128;
/// A holder that takes longer has lost its processor, perhaps to the waiting thread.
const NAP: Duration = Duration::from_micros(20);

#[inline]
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    #[cold]
    fn wait_to_lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        refuse_to_wait_after_fork();
        mutex.lock().unwrap_or_else(PoisonError::into_inner)
    }
    mutex.try_lock().unwrap_or_else(|refusal| {
        drop(refusal);
        wait_to_lock(mutex)
    })
}

/// In a child of `fork`, a lock's holder may not exist. A call that can return the error has done
/// so before it locks.
fn refuse_to_wait_after_fork() {
    assert!(!process::is_forked(), "{}", Error::Forked);
}

/// The lock of a queue and of a memory cache, which every launch and every allocation takes.
///
/// A mutex unlocks with an atomic exchange, to learn whether a thread sleeps on it. That exchange
/// waits for a launch's stores to its packet and arguments, which makes the launch a seventh
/// slower. This lock unlocks with a plain store, so a thread that finds it taken must poll.
pub(crate) struct SpinLock<T: ?Sized>(SpinMutex<T>);

impl<T> SpinLock<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(SpinMutex::new(value))
    }
}

impl<T: ?Sized> SpinLock<T> {
    #[inline(always)]
    pub(crate) fn lock(&self) -> SpinMutexGuard<'_, T> {
        self.0.try_lock().unwrap_or_else(|| self.wait_to_lock())
    }

    #[inline(always)]
    pub(crate) fn try_lock(&self) -> Option<SpinMutexGuard<'_, T>> {
        self.0.try_lock()
    }

    #[cold]
    fn wait_to_lock(&self) -> SpinMutexGuard<'_, T> {
        refuse_to_wait_after_fork();
        loop {
            for _ in 0..SPINS {
                // Only a load, so that the holder keeps the cache line.
                if !self.0.is_locked()
                    && let Some(guard) = self.0.try_lock()
                {
                    return guard;
                }
                hint::spin_loop();
            }
            // A yield would never let a holder of lower real-time priority run.
            thread::sleep(NAP);
        }
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_lose_no_count_even_behind_a_holder_that_sleeps() {
        let mut total = SpinLock::new(0);
        let count = || {
            for turn in 0..20_000 {
                let mut total = total.lock();
                let before = hint::black_box(*total);
                if turn % 5000 == 0 {
                    thread::sleep(50 * NAP);
                }
                *total = before + 1;
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(count)));
        assert_eq!(*total.get_mut(), 80_000);
    }
}
