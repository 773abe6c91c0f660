//! Buffers that a kernel uses without having them as arguments.

use std::marker::PhantomData;
use std::ptr::NonNull;

use super::{Arguments, BufferUse, Erased, Form, Sealed};
use crate::pools::Block;
use crate::sync::Access;

/// What a launch can [declare](Arguments::using): a buffer, borrowed as for an
/// [`Argument`](crate::Argument), or a `&mut` [`BufferList`].
pub trait Buffers: Sealed {
    #[doc(hidden)]
    fn try_each_buffer<E>(
        &self,
        visit: &mut impl FnMut(BufferUse<'_>) -> Result<(), E>,
    ) -> Result<(), E>;
}

/// Arguments with declared buffers, from [`Arguments::using`].
#[derive(Debug)]
#[must_use]
pub struct Using<A, B> {
    arguments: A,
    buffers: B,
}

impl<A, B> Using<A, B> {
    #[inline(always)]
    pub(super) fn new(arguments: A, buffers: B) -> Self {
        Self { arguments, buffers }
    }
}

impl<A, B> Sealed for Using<A, B> {}

impl<A: Arguments, B: Buffers> Arguments for Using<A, B> {
    #[inline(always)]
    fn form(&self) -> Form<'_> {
        self.arguments.form()
    }

    #[inline(always)]
    fn try_each<E>(&self, visit: impl FnMut(usize, Erased<'_>) -> Result<(), E>) -> Result<(), E> {
        self.arguments.try_each(visit)
    }

    #[inline(always)]
    fn try_each_declared<E>(
        &self,
        visit: &mut impl FnMut(BufferUse<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.arguments.try_each_declared(visit)?;
        self.buffers.try_each_buffer(visit)
    }
}

/// Any number of borrowed buffers, to [declare](Arguments::using) for a launch.
#[derive(Debug, Default)]
pub struct BufferList<'a> {
    buffers: Vec<Listed>,
    borrows: PhantomData<&'a Block>,
}

impl<'a> BufferList<'a> {
    /// An empty list.
    pub const fn new() -> Self {
        Self { buffers: Vec::new(), borrows: PhantomData }
    }

    /// Adds a buffer: `&` if the kernel only reads it, and `&mut` if it may write.
    #[inline]
    pub fn push(&mut self, buffers: impl Buffers + 'a) -> &mut Self {
        let Ok(()) = buffers.try_each_buffer(&mut |buffer| {
            self.buffers.push(Listed::new(buffer));
            Ok::<(), std::convert::Infallible>(())
        });
        self
    }

    /// Empties the list and ends its borrows. Its memory is kept, for other buffers.
    #[inline]
    #[must_use]
    pub fn recycle<'b>(mut self) -> BufferList<'b> {
        self.buffers.clear();
        BufferList { buffers: self.buffers, borrows: PhantomData }
    }
}

impl Sealed for &mut BufferList<'_> {}

/// The list may hold `&mut` borrows, which two launches must not use at once.
impl Buffers for &mut BufferList<'_> {
    #[inline(always)]
    fn try_each_buffer<E>(
        &self,
        visit: &mut impl FnMut(BufferUse<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        // SAFETY: `push` took borrows that last as long as the list.
        self.buffers.iter().try_for_each(|buffer| visit(unsafe { buffer.get() }))
    }
}

/// A [`BufferUse`] without its lifetime, so that a list's memory can outlast its borrows.
#[derive(Debug)]
pub(super) struct Listed {
    block: NonNull<Block>,
    address: u64,
    size: usize,
    access: Access,
}

// SAFETY: it stands for a `&Block`, and a block can be shared.
unsafe impl Send for Listed {}
// SAFETY: as above.
unsafe impl Sync for Listed {}

impl Listed {
    #[inline(always)]
    pub(super) fn new(BufferUse { block, address, size, access }: BufferUse<'_>) -> Self {
        Self { block: block.into(), address, size, access }
    }

    /// # Safety
    ///
    /// The buffer is still borrowed.
    #[inline(always)]
    pub(super) unsafe fn get(&self) -> BufferUse<'_> {
        let Self { block, address, size, access } = *self;
        // SAFETY: a buffer owns its block.
        BufferUse { block: unsafe { block.as_ref() }, address, size, access }
    }
}
