//! Buffers that a kernel uses without having them as arguments.

use std::marker::PhantomData;

use super::{ArgumentForm, Arguments, BufferUse};
use crate::dispatch::{ArgumentWriter, LaunchError};
use crate::pools::Block;

/// What a launch can [declare](Arguments::using): a buffer, borrowed as for an
/// [`Argument`](crate::Argument), or a `&mut` [`BufferList`].
pub trait Buffers: HasBuffers {}

impl<B: HasBuffers> Buffers for B {}

/// Other crates cannot name this, and so neither implement nor call it.
pub trait HasBuffers {
    /// Each buffer stays borrowed for as long as `self` lives.
    fn buffers(&self) -> impl Iterator<Item = BufferUse>;
}

/// Arguments with declared buffers, from [`Arguments::using`].
#[derive(Debug)]
#[must_use]
pub struct Using<A, B> {
    pub(super) arguments: A,
    pub(super) buffers: B,
}

// SAFETY: both fields keep their buffers borrowed.
unsafe impl<A: Arguments, B: Buffers> Arguments for Using<A, B> {
    #[inline(always)]
    fn form(&self) -> ArgumentForm<'_> {
        self.arguments.form()
    }

    #[inline(always)]
    fn write_to(&self, writer: &mut ArgumentWriter<'_>) -> Result<(), Box<LaunchError>> {
        self.arguments.write_to(writer)?;
        writer.declare(&self.buffers)
    }
}

/// Any number of borrowed buffers, to [declare](Arguments::using) for a launch.
#[derive(Debug, Default)]
pub struct BufferList<'a> {
    buffers: Vec<BufferUse>,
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
        self.buffers.extend(buffers.buffers());
        self
    }

    /// Empties the list and ends its borrows, but keeps its capacity for the next launch.
    #[inline]
    #[must_use]
    pub fn recycle<'b>(mut self) -> BufferList<'b> {
        self.buffers.clear();
        BufferList { buffers: self.buffers, borrows: PhantomData }
    }
}

/// The list may hold `&mut` borrows, which two launches must not use at once.
impl HasBuffers for &mut BufferList<'_> {
    #[inline(always)]
    fn buffers(&self) -> impl Iterator<Item = BufferUse> {
        self.buffers.iter().copied()
    }
}
