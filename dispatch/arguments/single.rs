//! One argument.

use std::ops::Range;

use bytemuck::Pod;

use super::{Buffers, Sealed};
use crate::pools::{Block, Buffer, Elements, Slice, SliceMut};
use crate::sync::Access;

/// One argument of a launch.
///
/// | Rust | Kernel |
/// |---|---|
/// | `&Buffer<T>`, `&Elements<T>`, [`Slice`] | a pointer that it only reads through |
/// | `&mut Buffer<T>`, `&mut Elements<T>`, [`SliceMut`] | a pointer that it may write through |
/// | [`Address`] | a pointer that the library does not track |
/// | a number, an array of plain data, [`Value`] | a value of the same size |
/// | [`GroupMemory`] | OpenCL's `local` pointer |
pub trait Argument: Sealed {
    #[doc(hidden)]
    fn erase(&self) -> Erased<'_>;
}

/// An argument without its type.
#[derive(Debug, Clone, Copy)]
pub enum Erased<'a> {
    Value(&'a [u8]),
    Buffer(BufferUse<'a>),
    Address(u64),
    GroupMemory(u32),
}

/// The part of a buffer that a launch has borrowed.
#[derive(Debug, Clone, Copy)]
pub struct BufferUse<'a> {
    pub(crate) block: &'a Block,
    pub(crate) address: u64,
    pub(crate) size: usize,
    pub(crate) access: Access,
}

impl<'a> BufferUse<'a> {
    #[inline(always)]
    fn of<T>(elements: &'a Elements<T>, access: Access) -> Self {
        let address = Address::from(elements.as_ptr()).0;
        Self { block: elements.block(), address, size: elements.size(), access }
    }

    #[inline(always)]
    pub(crate) fn range(&self) -> Range<u64> {
        self.address..self.address + self.size as u64
    }
}

/// Passes any device address as a pointer. Nothing checks what it leads to, or keeps that alive: if
/// it is a buffer's, [declare](crate::Arguments::using) the buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Address(pub u64);

impl Address {
    /// The null pointer.
    pub const NULL: Self = Self(0);
}

impl<T> From<*const T> for Address {
    #[inline(always)]
    fn from(pointer: *const T) -> Self {
        Self(pointer.expose_provenance() as u64)
    }
}

impl<T> From<*mut T> for Address {
    #[inline(always)]
    fn from(pointer: *mut T) -> Self {
        pointer.cast_const().into()
    }
}

/// Passes any plain data by value, such as a `#[repr(C)]` struct.
#[derive(Debug, Clone, Copy)]
pub struct Value<T>(pub T);

/// The bytes of a value whose type is known only at run time.
#[derive(Debug, Clone, Copy)]
pub struct ValueBytes<'a>(pub &'a [u8]);

/// Gives each workgroup this many bytes of group memory, and passes their address.
#[derive(Debug, Clone, Copy)]
pub struct GroupMemory(pub u32);

macro_rules! argument {
    ($([$($generics:tt)*] $ty:ty: |$this:ident| $erased:expr;)*) => {$(
        impl<$($generics)*> Sealed for $ty {}

        impl<$($generics)*> Argument for $ty {
            #[inline(always)]
            fn erase(&self) -> Erased<'_> {
                let $this = self;
                $erased
            }
        }
    )*};
}

argument! {
    [] Address: |address| Erased::Address(address.0);
    [T: Pod] Value<T>: |value| Erased::Value(bytemuck::bytes_of(&value.0));
    [] ValueBytes<'_>: |bytes| Erased::Value(bytes.0);
    [T: Pod, const N: usize] [T; N]: |array| Erased::Value(bytemuck::bytes_of(array));
    [] GroupMemory: |memory| Erased::GroupMemory(memory.0);
    [] bool: |flag| Erased::Value(bytemuck::bytes_of(flag));
}

macro_rules! numbers {
    ($($ty:ty),*) => {
        argument! { $([] $ty: |number| Erased::Value(bytemuck::bytes_of(number));)* }
    };
}
numbers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64);

macro_rules! buffers {
    ($($access:ident: $($ty:ty),*;)*) => {$($(
        argument! { [T] $ty: |buffer| Erased::Buffer(BufferUse::of(buffer, Access::$access)); }

        impl<T> Buffers for $ty {
            #[inline(always)]
            fn try_each_buffer<E>(
                &self,
                visit: &mut impl FnMut(BufferUse<'_>) -> Result<(), E>,
            ) -> Result<(), E> {
                visit(BufferUse::of(self, Access::$access))
            }
        }
    )*)*};
}

// Lists count on each of these being a borrow, whose block outlives the value itself.
buffers! {
    Read: &Buffer<T>, &Elements<T>, Slice<'_, T>, &Slice<'_, T>;
    Write: &mut Buffer<T>, &mut Elements<T>, SliceMut<'_, T>, &mut SliceMut<'_, T>;
}
