//! What can be copied from.

use bytemuck::Pod;

use super::{Buffer, BufferError, Elements, PartMut, Slice, SliceMut};
use crate::pools::copy::Plan;

/// The source of a copy: a slice, array or `Vec` of the host's, or any range of any GPU's buffer.
pub trait Source<T>: HasOrigin<T> {}

impl<T, S: HasOrigin<T> + ?Sized> Source<T> for S {}

/// Other crates cannot name this, and so neither implement nor call it.
pub trait HasOrigin<T> {
    fn origin(&self) -> Origin<'_, T>;
}

/// A source without its type.
#[derive(Debug, Clone, Copy)]
pub enum Origin<'a, T> {
    Heap(&'a [T]),
    Buffer(&'a Elements<T>),
}

impl<T> Origin<'_, T> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Heap(data) => data.len(),
            Self::Buffer(elements) => elements.len(),
        }
    }
}

macro_rules! sources {
    ($($variant:ident: [$($generics:tt)*] $ty:ty;)*) => {$(
        impl<$($generics)*> HasOrigin<T> for $ty {
            fn origin(&self) -> Origin<'_, T> {
                Origin::$variant(self)
            }
        }
    )*};
}

sources! {
    Heap: [T] [T];
    Heap: [T, const N: usize] [T; N];
    Heap: [T] Vec<T>;
    Heap: [T] Box<[T]>;
    Buffer: [T] Elements<T>;
    Buffer: [T] Buffer<T>;
    Buffer: [T] Slice<'_, T>;
    Buffer: [T] SliceMut<'_, T>;
    Buffer: [T] PartMut<'_, T>;
}

impl<T: Pod> Origin<'_, T> {
    /// Shows `visit` the same source as bytes.
    #[inline]
    pub(crate) fn with_bytes<R>(self, visit: impl FnOnce(Origin<'_, u8>) -> R) -> R {
        match self {
            Self::Heap(data) => visit(Origin::Heap(bytemuck::cast_slice(data))),
            Self::Buffer(elements) => visit(Origin::Buffer(&elements.bytes())),
        }
    }

    /// The copy of all of it to `to`, which must be as long.
    #[inline]
    pub(crate) fn plan_to(self, to: &Elements<T>) -> Result<Plan, BufferError> {
        let (from, len) = (self.len(), to.len());
        let mismatch = BufferError::LengthMismatch { from, to: len };
        if from == len { Ok(Plan::linear(to.size())) } else { Err(mismatch) }
    }
}
