//! A mutex that costs its usual thread no atomic instruction.
//!
//! An ordinary mutex would double the cost of a launch. So a thread that locks this one many times
//! in a row gets the *bias*, and skips the mutex until another thread comes and pays for both.
//!
//! It is Dekker's exchange. The biased thread notes the lock on its *seat* and then checks the
//! bias; the other clears the bias and then checks that seat. Each needs a full fence between its
//! two steps, and the other's `membarrier` call supplies both, by interrupting the biased thread.

mod seat;
#[cfg(test)]
mod tests;

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering, compiler_fence, fence};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use std::{hint, ptr, thread};

pub(crate) use self::seat::leave_seat;
use self::seat::{Inside, Seat, this_thread};
use crate::Error;
use crate::hsa::{lock, platform, process};

/// About as many locks as one `membarrier` costs. So threads that take turns lose at most half.
const STREAK_FOR_BIAS: u32 = 256;

/// Set if a sandbox forbids `membarrier` after it has been found to work.
static FENCE_HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// See the [module](self). As with [`lock`], poison means nothing.
#[derive(Debug)]
pub struct BiasedMutex<T: ?Sized> {
    /// A seat, or null. It changes only under `mutex`, and is null while a guard has that.
    bias: AtomicPtr<Seat>,
    mutex: Mutex<Streak>,
    can_bias: bool,
    value: UnsafeCell<T>,
}

// SAFETY: as for any mutex, one thread at a time reaches the value.
unsafe impl<T: Send + ?Sized> Sync for BiasedMutex<T> {}

/// The last thread to take the mutex, and how often in a row it has.
#[derive(Debug, Default)]
struct Streak {
    thread: usize,
    length: u32,
}

/// Access to the value of a [`BiasedMutex`].
#[expect(missing_debug_implementations, reason = "nothing keeps one")]
pub struct Guard<'a, T: ?Sized> {
    lock: &'a BiasedMutex<T>,
    way_in: WayIn<'a>,
    /// Or it would be `Sync` whenever `T` is `Send`.
    _value: PhantomData<&'a mut T>,
}

enum WayIn<'a> {
    Bias { _inside: Inside },
    Mutex(MutexGuard<'a, Streak>),
}

impl<T> BiasedMutex<T> {
    /// A lock with no bias yet.
    pub fn new(value: T) -> Self {
        let (bias, mutex, value) = (AtomicPtr::default(), Mutex::default(), UnsafeCell::new(value));
        Self { bias, mutex, can_bias: platform::can_fence_every_thread(), value }
    }
}

impl<T: ?Sized> BiasedMutex<T> {
    /// Runs `action` under the lock, if this thread has the bias and is inside no other lock by
    /// one. A child of `fork` never has it.
    #[inline(always)]
    pub fn if_biased<R>(&self, action: impl FnOnce(&mut T) -> R) -> Option<R> {
        let _inside = self.enter()?;
        // SAFETY: as for a guard, which would be larger to keep.
        Some(action(unsafe { &mut *self.value.get() }))
    }

    /// Locks. This makes a system call if another thread has the bias.
    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        let way_in = match self.enter() {
            Some(_inside) => WayIn::Bias { _inside },
            None => WayIn::Mutex(self.lock_mutex()),
        };
        Guard { lock: self, way_in, _value: PhantomData }
    }

    /// The value, which needs no lock here.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    #[inline(always)]
    fn enter(&self) -> Option<Inside> {
        let inside = Inside::enter(self.address())?;
        // The processor's half of this fence is the other thread's `membarrier`.
        compiler_fence(Ordering::SeqCst);
        // Acquire keeps the accesses to the value after this check.
        ptr::eq(self.bias.load(Ordering::Acquire), inside.seat()).then_some(inside)
    }

    #[inline(never)]
    fn lock_mutex(&self) -> MutexGuard<'_, Streak> {
        let mut streak = lock(&self.mutex);
        // SAFETY: seats are static.
        if let Some(seat) = unsafe { self.bias.load(Ordering::Relaxed).as_ref() } {
            self.revoke(seat);
        }
        let length = if streak.thread == this_thread() { streak.length } else { 0 };
        *streak = Streak { thread: this_thread(), length: length.saturating_add(1) };
        streak
    }

    /// If this panics, the bias stays, so that the next thread does not get in either.
    #[cold]
    fn revoke(&self, seat: &Seat) {
        let is_inside = || seat.is_inside(self.address());
        let is_own = ptr::eq(seat, Seat::own());
        assert!(!(is_own && is_inside()), "a thread has taken a lock twice");
        // Its thread is gone. A call that could return the error has done so before it got here.
        assert!(!(process::is_forked() && is_inside()), "{}", Error::Forked);
        self.bias.store(ptr::null_mut(), Ordering::Relaxed);
        if !is_own {
            fence_every_thread();
            wait_while(is_inside);
        }
    }

    #[inline(never)]
    fn bias_if_earned(&self, streak: &Streak) {
        if streak.length >= STREAK_FOR_BIAS
            && self.can_bias
            && !FENCE_HAS_FAILED.load(Ordering::Relaxed)
            && !process::is_forked()
            && let Some(seat) = Seat::claim()
        {
            self.bias.store(ptr::from_ref(seat).cast_mut(), Ordering::Relaxed);
        }
    }

    #[inline(always)]
    fn address(&self) -> usize {
        // Not that of `self`, which a lock inside the value could share.
        ptr::from_ref(&self.bias).addr()
    }
}

impl<T: ?Sized> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: a guard is made only when there is no other. One by the bias keeps its own thread
        // out by the seat, and others by their wait for that. One by the mutex leaves no bias.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T: ?Sized> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T: ?Sized> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if let WayIn::Mutex(streak) = &self.way_in {
            self.lock.bias_if_earned(streak);
        }
    }
}

/// Makes every thread of the process pass a full fence.
fn fence_every_thread() {
    if !platform::fence_every_thread() {
        FENCE_HAS_FAILED.store(true, Ordering::Relaxed);
        // No processor holds back a store for anywhere near this long.
        fence(Ordering::SeqCst);
        thread::sleep(Duration::from_millis(20));
    }
}

fn wait_while(holds: impl Fn() -> bool) {
    const SPINS: usize = 100;
    for turn in (0..).take_while(|_| holds()) {
        // Then a sleep, so that a thread of lower priority gets to run.
        if turn < SPINS { hint::spin_loop() } else { thread::sleep(Duration::from_micros(1)) }
    }
}
