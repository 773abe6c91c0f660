//! What the rings share memory with. `tests/model` puts loom's types in the place of these.

pub(crate) use core::sync::atomic::{AtomicU32, AtomicU64, fence};

#[repr(transparent)]
pub(crate) struct UnsafeCell<T>(core::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    #[inline(always)]
    pub(crate) fn with_mut(&self, write: impl FnOnce(*mut T)) {
        write(self.0.get());
    }
}

const _: () = assert!(size_of::<crate::slot::Slot>() == 64);
