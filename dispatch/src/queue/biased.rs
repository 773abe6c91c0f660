//! A mutex that costs its owner no atomic instruction.
//!
//! Locking and unlocking an uncontended `Mutex` would add about a fifth to a launch. Other threads
//! come rarely, and only when they are about to wait anyway, so they pay instead.
//!
//! It is Dekker's exchange. The owner raises `inside` and then checks the bias; a visitor clears
//! the bias and then checks `inside`. Each needs a full fence between its two steps, and the
//! visitor's `membarrier` call supplies both, by interrupting the owner.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering, compiler_fence};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use std::{ptr, thread};

use hsa_core::{lock, process};

const NOBODY: usize = 0;

pub(super) struct BiasedMutex<T> {
    /// The thread that may skip `mutex` when it is the owner. It changes only under `mutex`.
    bias: AtomicUsize,
    /// Whether the owner has skipped `mutex`, or is about to.
    inside: AtomicBool,
    mutex: Mutex<()>,
    can_bias: bool,
    value: UnsafeCell<T>,
}

// SAFETY: as for any mutex, one thread at a time reaches the value.
unsafe impl<T: Send> Sync for BiasedMutex<T> {}

pub(super) struct Guard<'a, T> {
    value: &'a UnsafeCell<T>,
    _mutex: MutexGuard<'a, ()>,
}

impl<T> BiasedMutex<T> {
    /// Without `has_one_owner` it is a plain mutex, and any number of threads may act as its owner.
    pub(super) fn new(value: T, has_one_owner: bool) -> Self {
        let (bias, inside) = (AtomicUsize::new(NOBODY), AtomicBool::new(false));
        Self {
            bias,
            inside,
            mutex: Mutex::new(()),
            can_bias: has_one_owner && hsa_core::platform::can_fence_every_thread(),
            value: UnsafeCell::new(value),
        }
    }

    /// Runs `action` as the owner, if this thread has the bias, which a child of `fork` does not
    /// inherit. `action` must not panic.
    ///
    /// # Safety
    ///
    /// As for [`lock_as_owner`](Self::lock_as_owner).
    #[inline(always)]
    pub(super) unsafe fn if_biased<R>(&self, action: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.inside.store(true, Ordering::Relaxed);
        // The processor's half of this fence is the visitor's `membarrier`.
        compiler_fence(Ordering::SeqCst);
        // Acquire keeps the accesses of `action` after this check.
        let result = if self.bias.load(Ordering::Acquire) == this_thread() && !process::is_forked()
        {
            // SAFETY: no other thread has been in since we took the bias, and a visitor now waits
            // for us.
            Some(action(unsafe { &mut *self.value.get() }))
        } else {
            None
        };
        self.inside.store(false, Ordering::Release);
        result
    }

    /// Locks as the owner, which can be a different thread each time, and gives this thread the
    /// bias.
    ///
    /// # Safety
    ///
    /// If it has one owner, that one's calls happen one after another. This thread holds no guard.
    pub(super) unsafe fn lock_as_owner(&self) -> Guard<'_, T> {
        let _mutex = lock(&self.mutex);
        self.bias.store(if self.can_bias { this_thread() } else { NOBODY }, Ordering::Relaxed);
        Guard { value: &self.value, _mutex }
    }

    /// Locks as a visitor. This makes a system call if another thread has the bias.
    ///
    /// # Safety
    ///
    /// This thread is not inside [`if_biased`](Self::if_biased).
    pub(super) unsafe fn lock(&self) -> Guard<'_, T> {
        let _mutex = lock(&self.mutex);
        if ![NOBODY, this_thread()].contains(&self.bias.load(Ordering::Relaxed)) {
            self.bias.store(NOBODY, Ordering::Relaxed);
            fence_every_thread();
            // Acquire pairs with the release with which the owner leaves.
            while self.inside.load(Ordering::Acquire) {
                // A sleep, so that an owner of lower priority gets to run.
                thread::sleep(Duration::from_micros(1));
            }
        }
        Guard { value: &self.value, _mutex }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: a guard has the mutex, and was made when no other thread could skip it.
        unsafe { &*self.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.value.get() }
    }
}

/// A number that no other living thread has.
#[inline(always)]
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| ptr::from_ref(mark).addr())
}

/// Makes every thread of the process pass a full fence.
fn fence_every_thread() {
    if !hsa_core::platform::fence_every_thread() {
        // A sandbox has since forbidden the call. No processor holds back a store for anywhere near
        // this long.
        std::sync::atomic::fence(Ordering::SeqCst);
        thread::sleep(Duration::from_millis(20));
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    /// Not atomic, and slow enough that two at once lose a count.
    fn count(total: &mut u64) {
        let before = black_box(*total);
        (0..20).for_each(|step| _ = black_box(step));
        *total = before + 1;
    }

    fn visit(lock: &BiasedMutex<u64>) {
        // SAFETY: `count` does not visit.
        count(&mut *unsafe { lock.lock() });
    }

    fn own(lock: &BiasedMutex<u64>) {
        // SAFETY: each owner is joined before the next starts, and no guard outlives its statement.
        unsafe { lock.if_biased(count).unwrap_or_else(|| count(&mut lock.lock_as_owner())) }
    }

    #[test]
    fn a_moving_owner_and_its_visitors_lose_no_count() {
        let (lock, owners_are_done) = (BiasedMutex::new(0, true), AtomicBool::new(false));
        let visitor = || {
            let mut visits = 0;
            while !owners_are_done.load(Ordering::Relaxed) {
                visit(&lock);
                visits += 1;
                thread::sleep(Duration::from_micros(20));
            }
            visits
        };
        let owner =
            || (0..250_000).for_each(|n| if n % 100 == 0 { visit(&lock) } else { own(&lock) });
        let visits: u64 = thread::scope(|scope| {
            let visitors = [scope.spawn(visitor), scope.spawn(visitor)];
            (0..4).for_each(|_| scope.spawn(owner).join().unwrap());
            owners_are_done.store(true, Ordering::Relaxed);
            visitors.map(|visitor| visitor.join().unwrap()).iter().sum()
        });
        assert_eq!(lock.value.into_inner(), 1_000_000 + visits);
    }
}
