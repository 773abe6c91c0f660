//! What can be copied from.

use super::{Buffer, Elements, PartMut, Slice, SliceMut};

/// The source of a copy: a slice, array or `Vec` of the host's, or any range of any GPU's buffer.
pub trait Source<T>: HasOrigin<T> {}

impl<T, S: HasOrigin<T> + ?Sized> Source<T> for S {}

/// Other crates cannot name this, and so neither implement nor call it.
pub trait HasOrigin<T> {
    fn origin(&self) -> Origin<'_, T>;
}

/// A source without its type.
#[derive(Debug)]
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
