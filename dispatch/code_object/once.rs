//! A value that is made when it is first needed, and that no thread ever waits for.
//!
//! With a `OnceLock`, a child of `fork` would wait for ever for a thread that it does not have.

use std::marker::PhantomData;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

pub(super) struct OnceBox<T> {
    /// Null, or a `Box` that stays until the drop.
    value: AtomicPtr<T>,
    /// It is `Send` and `Sync` only where a `OnceLock` is.
    owned: PhantomData<OnceLock<Box<T>>>,
}

impl<T> OnceBox<T> {
    pub(super) fn new() -> Self {
        Self { value: AtomicPtr::default(), owned: PhantomData }
    }

    pub(super) fn get(&self) -> Option<&T> {
        // SAFETY: the box lives as long as `self`, and this acquires its maker's writes.
        unsafe { self.value.load(Ordering::Acquire).as_ref() }
    }

    /// Of threads that call `make` at once, all but one drop their value.
    pub(super) fn get_or_make(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            let (own, none) = (Box::into_raw(Box::new(make())), ptr::null_mut());
            match self.value.compare_exchange(none, own, Ordering::Release, Ordering::Acquire) {
                // SAFETY: `self` now keeps the box.
                Ok(_) => unsafe { &*own },
                // SAFETY: no other thread has seen `own`. `self` keeps `first`, which is acquired.
                Err(first) => unsafe {
                    drop(Box::from_raw(own));
                    &*first
                },
            }
        })
    }
}

impl<T> Drop for OnceBox<T> {
    fn drop(&mut self) {
        let value = *self.value.get_mut();
        if !value.is_null() {
            // SAFETY: it is the box from `get_or_make`, and nothing borrows it any more.
            drop(unsafe { Box::from_raw(value) });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::thread;

    use super::*;

    #[test]
    fn a_thread_overtakes_a_slower_maker_and_both_values_are_dropped() {
        let (once, slow, fast) = (OnceBox::new(), Arc::new("slow"), Arc::new("fast"));
        let kept = once.get_or_make(|| {
            thread::scope(|scope| drop(scope.spawn(|| once.get_or_make(|| fast.clone()))));
            slow.clone()
        });
        assert_eq!((**kept, Arc::strong_count(&slow), Arc::strong_count(&fast)), ("fast", 1, 2));
        drop(once);
        assert_eq!(Arc::strong_count(&fast), 1);
    }
}
