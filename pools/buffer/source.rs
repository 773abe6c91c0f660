//! What can be copied from.

use super::{Buffer, Elements, Slice, SliceMut};

/// The source of a copy: a slice, array or `Vec` of the host's, or any part of any GPU's buffer.
pub trait Source<T> {
    #[doc(hidden)]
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
        impl<$($generics)*> Source<T> for $ty {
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
}
