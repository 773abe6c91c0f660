//! What a launch touches, as far as its arguments tell.

use std::mem::MaybeUninit;

use crate::dispatch::arguments::BufferUse;

/// Room on the stack for a launch's buffers. A launch with more lists them on the heap.
pub(crate) type BufferRoom = [MaybeUninit<BufferUse>; 32];

#[derive(Clone, Copy)]
pub(crate) struct Footprint<'a> {
    pub(crate) buffers: &'a [BufferUse],
    /// Whether it may also reach memory that is not tracked.
    pub(crate) has_untracked: bool,
    /// Whether it is given a variable, which its module's launches use unlisted.
    pub(crate) has_variable: bool,
}

impl<'a> Footprint<'a> {
    /// # Safety
    ///
    /// The buffers are borrowed or held.
    pub(crate) unsafe fn new(buffers: &'a [BufferUse], has_untracked: bool) -> Self {
        // SAFETY: the caller's promise.
        let has_variable = buffers.iter().any(|used| unsafe { used.block() }.usage.is_shared());
        Self { buffers, has_untracked, has_variable }
    }
}
