//! A second owner of a buffer's memory: a recording, or a part of the buffer.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering;

use super::{Buffer, Elements, View};
use crate::Result;
use crate::pools::{Block, BufferError};

/// Keeps some bytes of a buffer where they are, also after the buffer is dropped.
#[derive(Debug)]
pub(crate) struct Held(Buffer<u8>);

impl Held {
    /// # Safety
    ///
    /// `block` belongs to a borrowed buffer, and `addresses` are within the memory that its usage
    /// record covers.
    pub(crate) unsafe fn new(block: &Block, addresses: Range<u64>) -> Self {
        // Relaxed, as in `Arc::clone`: the borrow keeps an owner alive meanwhile.
        block.co_owners.fetch_add(1, Ordering::Relaxed);
        let address = ptr::with_exposed_provenance_mut(addresses.start as usize);
        let len = (addresses.end - addresses.start) as usize;
        // The last owner frees the block, which a pointer made from a reference may not do.
        let block = ptr::with_exposed_provenance_mut(ptr::from_ref(block).addr());
        let block = NonNull::new(block).expect("a reference is not null");
        Self(Buffer { view: View { block, address, len }, element: PhantomData })
    }

    pub(crate) fn of<T>(elements: &Elements<T>) -> Self {
        let start = elements.as_ptr().expose_provenance() as u64;
        // SAFETY: these are the elements' own block and bytes.
        unsafe { Self::new(elements.block(), start..start + elements.size() as u64) }
    }

    pub(crate) fn block(&self) -> &Block {
        self.0.block()
    }

    /// # Safety
    ///
    /// The bytes are initialised. While the result lives, no other owner's are borrowed mutably.
    pub(crate) unsafe fn bytes(&self) -> &Elements<u8> {
        &self.0
    }

    /// # Safety
    ///
    /// What is written is values of the buffer's type. While the result lives, no other owner's
    /// bytes are borrowed.
    pub(crate) unsafe fn bytes_mut(&mut self) -> &mut Elements<u8> {
        &mut self.0
    }
}

impl Clone for Held {
    fn clone(&self) -> Self {
        Self::of(&self.0)
    }
}

impl<T> Buffer<T> {
    /// Whether the block has other owners. It can gain an owner only through a borrow of `self`.
    #[inline]
    pub(super) fn is_held(&self) -> bool {
        // Acquire: the other owners' uses of the block come before the last owner's next use.
        self.block().co_owners.load(Ordering::Acquire) != 0
    }

    /// Fails unless the buffer may move or change its mappings.
    pub(crate) fn require_unheld(&self) -> Result<()> {
        match self.block() {
            block if block.is_part() => Err(BufferError::Part.into()),
            _ if self.is_held() => Err(BufferError::Recorded.into()),
            _ => Ok(()),
        }
    }

    /// Gives up this owner's share. Returns `false` if the others have all left meanwhile.
    #[cold]
    pub(super) fn leave_to_co_owners(&mut self) -> bool {
        let co_owners = &self.block().co_owners;
        co_owners.fetch_update(Ordering::Release, Ordering::Acquire, |n| n.checked_sub(1)).is_ok()
    }
}
