//! What buffers and their sub-ranges have in common.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;
use std::ptr::NonNull;

use crate::agents::Agent;
use crate::hsa::{Wait, format_as, process};
use crate::pools::{Allocator, Block, Grain, Overwrite, Pool};
use crate::sync::{Access, Completion, WorkSet};
use crate::{Result, sync};

/// A run of elements in a block. Its holder knows their type, and who may use them.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub(super) block: NonNull<Block>,
    /// The address of the first element on the GPUs.
    pub(super) address: *mut u8,
    pub(super) len: usize,
}

// SAFETY: a block can be shared and sent, and its memory is used only under its holder's borrows.
unsafe impl Send for View {}
// SAFETY: as above.
unsafe impl Sync for View {}

/// Some or all elements of a [`Buffer`](crate::Buffer): what `[T]` is to `Vec<T>`. It has the
/// methods that copy, fill and view a buffer.
///
/// Work is tracked for the whole buffer, so a write to one [`slice`](Self::slice) is ordered with
/// the uses of every other slice. [Parts](Self::parts_mut) are tracked separately.
///
/// A call that blocks and has no `wait` argument gives up at the
/// [allocator's timeout](crate::Allocator::with_timeout). If a write fails part of the way, the
/// elements are a mixture of old and new values.
#[repr(C)]
pub struct Elements<T> {
    pub(super) view: View,
    element: PhantomData<T>,
    /// Having no fixed size, it cannot be swapped out of the buffer or the borrow that it is in.
    _unsized: [()],
}

impl<T> Elements<T> {
    /// # Safety
    ///
    /// `view` is values of `T` in a buffer that is borrowed for as long as `view` is.
    #[inline(always)]
    pub(super) unsafe fn of(view: &View) -> &Self {
        let wide = ptr::slice_from_raw_parts(ptr::from_ref(view), 0) as *const Self;
        // SAFETY: `view` is the first field, and the others take no space.
        unsafe { &*wide }
    }

    /// # Safety
    ///
    /// As for [`of`](Self::of), and that is the buffer's only borrow.
    #[inline(always)]
    pub(super) unsafe fn of_mut(view: &mut View) -> &mut Self {
        let wide = ptr::slice_from_raw_parts_mut(ptr::from_mut(view), 0) as *mut Self;
        // SAFETY: `view` is the first field, and the others take no space.
        unsafe { &mut *wide }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.view.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The size of the elements in bytes.
    pub fn size(&self) -> usize {
        self.len() * size_of::<T>()
    }

    /// The device pointer, which the host may be unable to dereference. Work that uses only this
    /// pointer is not tracked, unless the buffer is [lent](Self::lend) to it.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut T {
        self.view.address.cast()
    }

    /// The allocator that allocated, pinned, imported or borrowed the buffer's memory.
    pub fn allocator(&self) -> &Allocator {
        self.block().allocator()
    }

    /// The pool that the memory came from, unless it was pinned, imported or borrowed.
    pub fn pool(&self) -> Option<&Pool> {
        self.block().site.pool.as_ref()
    }

    /// Whether the memory is coarse-grained or fine-grained.
    pub fn grain(&self) -> Grain {
        self.block().site.grain
    }

    /// The GPUs whose kernels may use the buffer.
    pub fn gpus(&self) -> &[Agent] {
        &self.block().site.gpus
    }

    /// Waits until the work that writes the buffer has finished.
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        self.wait_before(Access::Read, wait.into())
    }

    /// Waits until all work on the buffer has finished, including work that only reads it.
    pub fn wait_idle(&self, wait: impl Into<Wait>) -> Result<()> {
        self.wait_before(Access::Write, wait.into())
    }

    fn wait_before(&self, access: Access, wait: Wait) -> Result<()> {
        self.wait_for_conflicts(access, wait)?;
        sync::release_finished();
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn addresses(&self) -> Range<u64> {
        let start = self.as_ptr().addr() as u64;
        start..start + self.size() as u64
    }

    /// The unfinished work that must finish before `access`.
    pub(crate) fn conflicts(&self, access: Access) -> Vec<Completion> {
        self.block().usage.conflicts_at(access, &self.addresses())
    }

    pub(crate) fn add_conflicts(&self, access: Access, earlier: &mut WorkSet) {
        self.block().usage.add_conflicts(access, &self.addresses(), earlier);
    }

    pub(crate) fn wait_for_conflicts(&self, access: Access, wait: Wait) -> Result<()> {
        process::check()?;
        self.conflicts(access).iter().try_for_each(|work| work.wait(wait))
    }

    /// Waits for all work, and notes that the host is about to write.
    pub(crate) fn prepare_host_write(&self, wait: Wait) -> Result<()> {
        self.wait_for_conflicts(Access::Write, wait)?;
        self.block().usage.note_host_write();
        Ok(())
    }

    /// Notes that every element is about to be replaced, so that a failed write no longer matters,
    /// unless the new write comes `after` it.
    pub(crate) fn overwrite(&mut self, after: &Completion) -> Overwrite {
        // SAFETY: `self` borrows the block's buffer.
        unsafe { Overwrite::new(self.block(), &self.addresses(), after) }
    }

    #[inline(always)]
    pub(crate) fn block(&self) -> &Block {
        // SAFETY: the buffer that owns the block is borrowed for as long as `self` is.
        unsafe { self.view.block.as_ref() }
    }

    pub(super) fn describe(&self, name: &str) -> String {
        let label = self.label().map(|label| format!("label: {label:?}, ")).unwrap_or_default();
        format!("{name} {{ {label}len: {}, memory: {} }}", self.len(), self.block().site)
    }
}

format_as!(<T> Debug for Elements<T>, |it| "{}", it.describe("Elements"));
