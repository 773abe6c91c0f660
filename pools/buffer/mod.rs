//! Typed memory that knows which work is using it.

mod alias;
mod elements;
mod error;
mod grant;
mod held;
mod host;
mod label;
mod lend;
mod parts;
mod slice;
mod source;
mod uninit;

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::Pod;

pub use self::elements::Elements;
use self::elements::View;
pub use self::error::BufferError;
pub(crate) use self::held::Held;
pub use self::host::AtomicInteger;
pub use self::parts::PartMut;
pub use self::slice::{Slice, SliceMut};
pub(crate) use self::source::Origin;
pub use self::source::Source;
use crate::Result;
use crate::hsa::{format_as, process};
use crate::pools::{Allocator, Block, Rejected};

/// An array of plain data that a GPU can use. It dereferences to its [`Elements`], as a `Vec` does
/// to a slice.
///
/// A launch reads a buffer that it gets as `&buffer`, and may write one that it gets as
/// `&mut buffer`. The buffer tracks its launches and copies, so later reads and writes wait for
/// those that they conflict with. Dropping it does not block: the memory is freed or reused only
/// after that work.
///
/// The GPU reports finished launches in groups, so a wait for the buffer may also wait for later
/// launches on the same queue.
pub struct Buffer<T> {
    /// A whole block. The buffer owns the block as a box would, but shares it with any [`Held`].
    view: View,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// # Safety
    ///
    /// The block starts with `len` aligned values of `T`, and the GPU of `allocator` reaches it. If
    /// a heap made the block, the heap belongs to the cache of `allocator`.
    #[inline(always)]
    pub(crate) unsafe fn from_block(
        mut block: Box<Block>,
        allocator: &Allocator,
        len: usize,
    ) -> Self {
        let address = block.address.as_ptr();
        block.allocator = Some(allocator.clone());
        block.registration.occupy(len * size_of::<T>());
        let block = NonNull::from(Box::leak(block));
        // For `Held`, which rebuilds the pointer from its address.
        block.expose_provenance();
        Self { view: View { block, address, len }, element: PhantomData }
    }

    pub(crate) fn into_block(self) -> Box<Block> {
        assert!(!self.is_held());
        // SAFETY: the block came from a box and has no other owner, and `self` is not dropped.
        unsafe { Box::from_raw(ManuallyDrop::new(self).view.block.as_ptr()) }
    }

    pub(crate) fn block_mut(&mut self) -> &mut Block {
        assert!(!self.is_held());
        // SAFETY: the buffer alone owns the block, and every other way to it borrows the buffer.
        unsafe { self.view.block.as_mut() }
    }

    /// # Safety
    ///
    /// The block starts with `len` values of `T`.
    pub(crate) unsafe fn set_len(&mut self, len: usize) {
        self.view.len = len;
        self.block().registration.resize(self.size());
    }

    /// # Safety
    ///
    /// The buffer's bytes are `len` aligned values of `U`, by the time that they are read.
    #[inline]
    unsafe fn retype<U>(self, len: usize) -> Buffer<U> {
        Buffer { view: View { len, ..ManuallyDrop::new(self).view }, element: PhantomData }
    }
}

impl<T: Pod> Buffer<T> {
    /// Reinterprets the buffer as elements of `U`, with no copy. Its size must be a multiple of the
    /// size of `U`, and its address aligned for `U`.
    pub fn into_cast<U: Pod>(self) -> Result<Buffer<U>, Rejected<Self>> {
        match self.cast::<U>().map(|slice| slice.len()) {
            // SAFETY: `cast` has checked the layout, and any bytes are plain data.
            Ok(len) => Ok(unsafe { self.retype(len) }),
            Err(error) => Err(Rejected::new(self, error)),
        }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = Elements<T>;

    #[inline(always)]
    fn deref(&self) -> &Elements<T> {
        // SAFETY: the buffer owns these elements.
        unsafe { Elements::of(&self.view) }
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Elements<T> {
        // SAFETY: the buffer owns these elements.
        unsafe { Elements::of_mut(&mut self.view) }
    }
}

impl<T> Drop for Buffer<T> {
    #[inline]
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        if self.is_held() && self.leave_to_co_owners() {
            return;
        }
        // SAFETY: the block came from a box, and nothing owns or borrows it any more.
        let mut block = unsafe { Box::from_raw(self.view.block.as_ptr()) };
        let allocator = block.allocator.take().expect("a buffer's block has its allocator");
        block.registration.vacate();
        allocator.give(block);
    }
}

format_as!(<T> Debug for Buffer<T>, |it| "{}", it.describe("Buffer"));
