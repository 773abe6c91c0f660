//! What can be passed to a kernel.

mod declared;
mod list;
mod pointers;
mod single;

pub(crate) use self::declared::HasBuffers;
pub use self::declared::{BufferList, Buffers, Using};
pub use self::list::ArgumentList;
pub use self::pointers::ArgumentPointers;
pub use self::single::{Address, Argument, GroupMemory, Value, ValueBytes};
pub(crate) use self::single::{BufferUse, Erase, Erased};
use crate::dispatch::{ArgumentWriter, LaunchError};

/// The arguments of a launch.
///
/// | Type | For |
/// |---|---|
/// | a tuple of up to 24 [`Argument`]s | arguments that are known when the program is compiled |
/// | `&mut` [`ArgumentList`] | any number that are known only at run time |
/// | [`ArgumentPointers`] | the address of each value, as HIP takes them |
/// | [`RawArguments`] | bytes that are already laid out for the kernel |
///
/// A runtime that has its arguments in a form of its own can implement the trait, and so save
/// copying them to a list. The C interface does.
///
/// # Safety
///
/// The library can call [`write_to`](Self::write_to) several times for one launch, as when the
/// launch has to wait for room or for other work.
///
/// - Every call must give the same arguments and declare the same buffers, in the same order.
/// - The calls run under the queue's lock, so `write_to` must not submit, wait, or drop anything of
///   this library's.
/// - Each buffer that it gives the writer must stay borrowed, for the access that it is given with,
///   for as long as `self` lives.
pub unsafe trait Arguments {
    /// How the arguments are given.
    fn form(&self) -> ArgumentForm<'_>;

    /// Gives `writer` each separate argument, in order, and declares the buffers that are not
    /// arguments. It can be called several times for one launch: see the trait's
    /// [safety contract](Arguments#safety).
    ///
    /// To refuse the launch for a reason of its own, it returns [`LaunchError::Withdrawn`].
    fn write_to(&self, writer: &mut ArgumentWriter<'_>) -> Result<(), Box<LaunchError>>;

    /// Declares buffers that are not arguments, but that the kernel reaches through a pointer:
    /// inside a value, in an [`Address`], or stored in another buffer. They are checked and tracked
    /// as arguments are: `&` to read, `&mut` to write.
    #[inline(always)]
    fn using<B: Buffers>(self, buffers: B) -> Using<Self, B>
    where
        Self: Sized,
    {
        Using { arguments: self, buffers }
    }
}

/// How [`Arguments`] are given.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum ArgumentForm<'a> {
    /// As this many separate arguments.
    Separate(usize),
    /// As [bytes](RawArguments) that are already laid out for the kernel.
    Packed(&'a [u8]),
}

impl ArgumentForm<'_> {
    /// Pointers among packed bytes are untracked, unless the caller declares their buffers.
    #[inline(always)]
    pub(crate) fn is_packed(self) -> bool {
        matches!(self, Self::Packed([_, ..]))
    }
}

/// A kernel's explicit arguments as bytes, each at its [`offset`](crate::ArgumentInfo::offset).
///
/// Only the length is checked: the bytes must reach the end of the last argument, and any amount of
/// padding may follow. The library adds the hidden arguments. Declare the buffers whose addresses
/// are among the bytes with [`using`](Arguments::using).
#[derive(Debug, Clone, Copy)]
pub struct RawArguments<'a>(pub &'a [u8]);

// SAFETY: it has no buffer.
unsafe impl Arguments for RawArguments<'_> {
    #[inline(always)]
    fn form(&self) -> ArgumentForm<'_> {
        ArgumentForm::Packed(self.0)
    }

    #[inline(always)]
    fn write_to(&self, _: &mut ArgumentWriter<'_>) -> Result<(), Box<LaunchError>> {
        Ok(())
    }
}

macro_rules! tuples {
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($name:ident)*) => {
        // SAFETY: each argument that is a buffer is a borrow of it.
        unsafe impl<$($name: Argument),*> Arguments for ($($name,)*) {
            #[inline(always)]
            fn form(&self) -> ArgumentForm<'_> {
                ArgumentForm::Separate(const { <[&str]>::len(&[$(stringify!($name)),*]) })
            }

            #[inline(always)]
            #[allow(non_snake_case, unused)]
            fn write_to(&self, writer: &mut ArgumentWriter<'_>) -> Result<(), Box<LaunchError>> {
                let ($($name,)*) = self;
                $(writer.put($name)?;)*
                Ok(())
            }
        }
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X);
