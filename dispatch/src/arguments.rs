//! What can be passed to a kernel.

use bytemuck::Pod;
use hsa_core::tracking::Access;
use hsa_pools::{Block, Buffer, Elements, Slice, SliceMut};

/// One argument of a launch.
///
/// | Rust | Kernel |
/// |---|---|
/// | `&Buffer<T>`, `&Elements<T>`, [`Slice`] | a pointer that it only reads through |
/// | `&mut Buffer<T>`, `&mut Elements<T>`, [`SliceMut`] | a pointer that it may write through |
/// | a number, an array of plain data, [`Value`] | a value of the same size |
/// | [`GroupMemory`] | OpenCL's `local` pointer |
pub trait Argument: Sealed {
    #[doc(hidden)]
    fn erase(&self) -> Erased<'_>;
}

/// The arguments of a launch: a tuple of up to 24 [`Argument`]s.
pub trait Arguments: Sealed {
    #[doc(hidden)]
    const COUNT: usize;

    /// Calls `visit` with each argument and its position. With no loop left, and every kind a
    /// constant, a launch compiles to straight-line code.
    #[doc(hidden)]
    fn try_each<E>(&self, visit: impl FnMut(usize, Erased<'_>) -> Result<(), E>) -> Result<(), E>;
}

/// The length of the longest tuple.
pub(crate) const MAX_ARGUMENTS: usize = 24;

/// A launch trusts these traits, so other crates cannot implement them.
pub trait Sealed {}

/// An argument without its type.
#[derive(Debug, Clone, Copy)]
pub enum Erased<'a> {
    Value(&'a [u8]),
    /// With the address of the part that is passed.
    Buffer(&'a Block, u64, Access),
    GroupMemory(u32),
}

impl<'a> Erased<'a> {
    #[inline(always)]
    fn buffer<T>(elements: &'a Elements<T>, access: Access) -> Self {
        Self::Buffer(elements.block(), elements.as_ptr().expose_provenance() as u64, access)
    }
}

/// Passes any plain data by value, such as a `#[repr(C)]` struct.
#[derive(Debug, Clone, Copy)]
pub struct Value<T>(pub T);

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
    [T] &Buffer<T>: |buffer| Erased::buffer(buffer, Access::Read);
    [T] &Elements<T>: |elements| Erased::buffer(elements, Access::Read);
    [T] Slice<'_, T>: |slice| Erased::buffer(slice, Access::Read);
    [T] &Slice<'_, T>: |slice| Erased::buffer(slice, Access::Read);
    [T] &mut Buffer<T>: |buffer| Erased::buffer(buffer, Access::Write);
    [T] &mut Elements<T>: |elements| Erased::buffer(elements, Access::Write);
    [T] SliceMut<'_, T>: |slice| Erased::buffer(slice, Access::Write);
    [T] &mut SliceMut<'_, T>: |slice| Erased::buffer(slice, Access::Write);
    [T: Pod] Value<T>: |value| Erased::Value(bytemuck::bytes_of(&value.0));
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

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($name:ident)*) => {
        impl<$($name),*> Sealed for ($($name,)*) {}

        impl<$($name: Argument),*> Arguments for ($($name,)*) {
            const COUNT: usize = <[&str]>::len(&[$(stringify!($name)),*]);

            #[inline(always)]
            #[allow(non_snake_case, unused)]
            fn try_each<Error>(
                &self,
                mut visit: impl FnMut(usize, Erased<'_>) -> Result<(), Error>,
            ) -> Result<(), Error> {
                let (($($name,)*), mut index) = (self, 0);
                $(
                    visit(index, $name.erase())?;
                    index += 1;
                )*
                Ok(())
            }
        }
    };
}
tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X);
