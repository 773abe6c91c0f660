//! What can be passed to a kernel.

mod declared;
mod list;
mod single;

pub use self::declared::{BufferList, Buffers, Using};
pub use self::list::ArgumentList;
pub use self::single::{Address, Argument, GroupMemory, Value, ValueBytes};
pub(crate) use self::single::{BufferUse, Erased};

/// The arguments of a launch.
///
/// | Type | For |
/// |---|---|
/// | a tuple of up to 24 [`Argument`]s | arguments that are known when the program is compiled |
/// | `&mut` [`ArgumentList`] | any number that are known only at run time |
/// | [`RawArguments`] | bytes that are already laid out for the kernel |
pub trait Arguments: Sealed {
    /// Declares buffers that the kernel reaches by an address inside a value, an [`Address`] or
    /// another buffer. They are checked and tracked as arguments are: `&` to read, `&mut` to write.
    #[inline(always)]
    fn using<B: Buffers>(self, buffers: B) -> Using<Self, B>
    where
        Self: Sized,
    {
        Using::new(self, buffers)
    }

    #[doc(hidden)]
    fn form(&self) -> Form<'_>;

    /// Calls `visit` with each argument and its position. For a tuple no loop is left and every
    /// kind is a constant, so its launch compiles to straight-line code.
    #[doc(hidden)]
    fn try_each<E>(&self, visit: impl FnMut(usize, Erased<'_>) -> Result<(), E>) -> Result<(), E>;

    #[doc(hidden)]
    #[inline(always)]
    fn try_each_declared<E>(
        &self,
        _visit: &mut impl FnMut(BufferUse<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        Ok(())
    }
}

/// Keeps other crates from implementing traits that a launch trusts, or that will grow.
pub trait Sealed {}

/// How arguments are given.
#[derive(Debug, Clone, Copy)]
pub enum Form<'a> {
    /// One by one, and this many.
    Separate(usize),
    /// As bytes that are laid out.
    Packed(&'a [u8]),
}

/// A kernel's explicit arguments as bytes, each at its [`offset`](crate::ArgumentInfo::offset).
///
/// Only the length is checked. The bytes end with the last argument, or with the padding that a
/// `#[repr(C)]` struct of the arguments has after it. The library adds the hidden arguments.
/// Declare the buffers whose addresses are among the bytes with [`using`](Arguments::using).
#[derive(Debug, Clone, Copy)]
pub struct RawArguments<'a>(pub &'a [u8]);

impl Sealed for RawArguments<'_> {}

impl Arguments for RawArguments<'_> {
    #[inline(always)]
    fn form(&self) -> Form<'_> {
        Form::Packed(self.0)
    }

    #[inline(always)]
    fn try_each<E>(&self, _: impl FnMut(usize, Erased<'_>) -> Result<(), E>) -> Result<(), E> {
        Ok(())
    }
}

/// The length of the longest tuple.
pub(crate) const LONGEST_TUPLE: usize = 24;

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($name:ident)*) => {
        impl<$($name),*> Sealed for ($($name,)*) {}

        impl<$($name: Argument),*> Arguments for ($($name,)*) {
            #[inline(always)]
            fn form(&self) -> Form<'_> {
                Form::Separate(const { <[&str]>::len(&[$(stringify!($name)),*]) })
            }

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
