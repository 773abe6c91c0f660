//! Lets a binding end a thread's waits early, as Python must at Ctrl-C.

use std::cell::Cell;
use std::ptr::NonNull;

use super::Wait;

type Check = NonNull<dyn Fn() -> bool>;

thread_local!(static CHECK: Cell<Option<Check>> = const { Cell::new(None) });

/// Puts back the check from before, also after a panic.
struct Restore(Option<Check>);

impl Drop for Restore {
    fn drop(&mut self) {
        CHECK.set(self.0);
    }
}

impl Wait {
    /// Runs `body`, and lets `should_stop` end its waits, for example on Ctrl-C. Each wait of this
    /// thread calls `should_stop` about 20 times a second, and times out if it returns `true`.
    ///
    /// This includes the waits inside other calls, such as for room in a queue or for the work that
    /// writes a buffer.
    pub fn interruptibly<R>(should_stop: &dyn Fn() -> bool, body: impl FnOnce() -> R) -> R {
        // SAFETY: only the lifetime changes, and `_restore` removes the pointer before that ends.
        let check = unsafe { std::mem::transmute::<&dyn Fn() -> bool, Check>(should_stop) };
        let _restore = Restore(CHECK.replace(Some(check)));
        body()
    }
}

/// For waits that must not be given up, and are short.
pub(crate) fn uninterrupted<R>(body: impl FnOnce() -> R) -> R {
    let _restore = Restore(CHECK.take());
    body()
}

pub(super) fn is_requested() -> bool {
    // SAFETY: the call of `interruptibly` that stored the pointer is still running.
    CHECK.get().is_some_and(|check| uninterrupted(|| unsafe { check.as_ref() }()))
}
