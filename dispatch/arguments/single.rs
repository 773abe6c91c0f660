//! One argument.

use std::ops::Range;
use std::ptr::NonNull;

use bytemuck::Pod;

use super::declared::HasBuffers;
use crate::pools::{Block, Buffer, Elements, PartMut, Slice, SliceMut};
use crate::sync::Access;

/// One argument of a launch.
///
/// | Rust | Kernel |
/// |---|---|
/// | `&Buffer<T>`, `&Elements<T>`, [`Slice`], `&`[`PartMut`] | a read-only pointer |
/// | `&mut Buffer<T>`, `&mut Elements<T>` | a writable pointer |
/// | [`SliceMut`], `&mut` [`PartMut`] | a writable pointer |
/// | [`Address`] | a pointer that the library does not track |
/// | a number, an array of plain data, [`Value`] | a value of the same size |
/// | [`GroupMemory`] | OpenCL's `local` pointer |
pub trait Argument: Erase {}

impl<A: Erase> Argument for A {}

/// Other crates cannot name this, and so neither implement nor call it.
pub trait Erase {
    fn erase(&self) -> Erased<'_>;
}

/// An argument without its type.
#[derive(Debug, Clone, Copy)]
pub enum Erased<'a> {
    Value(&'a [u8]),
    Buffer(BufferUse),
    Address(u64),
    GroupMemory(u32),
    /// The address of a value of the parameter's own size, whatever its kind.
    Pointee(*const u8),
}

impl Erased<'_> {
    /// Whether it may lead to memory that the library does not track.
    #[inline(always)]
    pub(crate) fn is_untracked(&self) -> bool {
        matches!(self, Self::Address(1..) | Self::Pointee(_))
    }
}

/// The range of a buffer that a launch uses.
///
/// It has no lifetime, so that a list of them can outlast its borrows and be filled again. Whoever
/// holds one knows for how long the buffer is borrowed or held.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BufferUse {
    block: NonNull<Block>,
    pub(crate) address: u64,
    pub(crate) size: usize,
    pub(crate) access: Access,
    /// Its position among the launch's arguments, or [`DECLARED`](Self::DECLARED).
    pub(crate) argument: u32,
}

// SAFETY: it stands for a `&Block`, and a block can be shared.
unsafe impl Send for BufferUse {}
// SAFETY: as above.
unsafe impl Sync for BufferUse {}

impl BufferUse {
    /// The position of a declared buffer, which is not an argument.
    const DECLARED: u32 = u32::MAX;

    #[inline(always)]
    pub(crate) fn new(block: &Block, address: u64, size: usize, access: Access) -> Self {
        Self { block: block.into(), address, size, access, argument: Self::DECLARED }
    }

    /// The same use, by the argument at `index`.
    #[inline(always)]
    pub(crate) fn at(self, index: usize) -> Self {
        Self { argument: index as u32, ..self }
    }

    #[inline(always)]
    pub(crate) fn of<T>(elements: &Elements<T>, access: Access) -> Self {
        Self::new(elements.block(), Address::from(elements.as_ptr()).0, elements.size(), access)
    }

    /// # Safety
    ///
    /// The buffer is borrowed or held for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn block<'a>(&self) -> &'a Block {
        // SAFETY: a buffer owns its block.
        unsafe { self.block.as_ref() }
    }

    #[inline(always)]
    pub(crate) fn range(&self) -> Range<u64> {
        self.address..self.address + self.size as u64
    }
}

/// Passes any device address as a pointer. The memory there is neither checked nor kept alive. If
/// it belongs to a buffer, [declare](crate::Arguments::using) the buffer.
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
        impl<$($generics)*> Erase for $ty {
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

        impl<T> HasBuffers for $ty {
            #[inline(always)]
            fn buffers(&self) -> impl Iterator<Item = BufferUse> {
                std::iter::once(BufferUse::of(self, Access::$access))
            }
        }
    )*)*};
}

// Lists count on each of these being a borrow, whose block outlives the value itself.
buffers! {
    Read: &Buffer<T>, &Elements<T>, Slice<'_, T>, &Slice<'_, T>, &PartMut<'_, T>;
    Write: &mut Buffer<T>, &mut Elements<T>, SliceMut<'_, T>, &mut SliceMut<'_, T>,
        &mut PartMut<'_, T>;
}
