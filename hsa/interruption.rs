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
    /// Runs `body`, in which every wait of this thread asks `should_stop` about 20 times a second.
    /// If that returns `true`, the wait ends as it would at its deadline.
    ///
    /// That covers the waits inside any call, such as for room in a queue or for a buffer's writer.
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
