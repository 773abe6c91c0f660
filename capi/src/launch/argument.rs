//! One argument of a launch.

use std::ffi::c_void;
use std::hint::black_box;

use hsa::{Address, Argument, Buffers, GroupMemory, ValueBytes};

use crate::boundary::{Failure, array, check_array, check_flags, required};
use crate::buffer::hsadrv_buffer_t;
use crate::variable::hsadrv_variable_t;

/// The `size` bytes at `object`, by value. They are read during the call.
pub const HSADRV_ARGUMENT_VALUE: u32 = 1;
/// A pointer to byte `offset` of the buffer `object`, through which the kernel only reads. The
/// kernel must stay within `size` bytes, or within the rest of the buffer if `size` is 0.
pub const HSADRV_ARGUMENT_READS: u32 = 2;
/// Like HSADRV_ARGUMENT_READS, but the kernel may also write.
pub const HSADRV_ARGUMENT_WRITES: u32 = 3;
/// A pointer to the variable `object`, which the kernel may write through.
pub const HSADRV_ARGUMENT_VARIABLE: u32 = 4;
/// The pointer `object` itself, which is neither checked nor tracked, and may be null.
pub const HSADRV_ARGUMENT_ADDRESS: u32 = 5;
/// OpenCL's `local` pointer, to `size` bytes of group memory.
pub const HSADRV_ARGUMENT_GROUP_MEMORY: u32 = 6;

/// One argument. The functions at the end of this header make each kind. Its layout is final.
#[repr(C)]
pub struct hsadrv_argument_t {
    /// One of HSADRV_ARGUMENT_*, which says what the other fields mean. Unused fields must be 0.
    pub kind: u32,
    /// Reserved. Must be 0.
    pub flags: u32,
    /// The value's address, the buffer's or variable's handle, or the raw pointer.
    pub object: *const c_void,
    /// In bytes.
    pub offset: usize,
    /// In bytes.
    pub size: usize,
}

/// Takes an argument as the Rust type that its kind stands for.
pub(crate) trait Receiver: Sized {
    type Output;

    fn take(self, argument: impl Argument) -> Self::Output;

    /// Takes a buffer or a variable.
    #[inline(always)]
    fn take_tracked(self, argument: impl Argument + Buffers) -> Self::Output {
        self.take(argument)
    }
}

impl hsadrv_argument_t {
    /// Returns `None` if this is no valid argument. [`refusal`](Self::refusal) then says why.
    ///
    /// One launch may name a buffer many times, also to write, and so may other threads' launches.
    /// A launch keeps only the buffer's usage record, which takes any number of uses at once.
    ///
    /// # Safety
    ///
    /// `object` is null or what `kind` says, and lasts for as long as `receiver` uses it.
    #[inline(always)]
    pub(crate) unsafe fn give<R: Receiver>(&self, receiver: R) -> Option<R::Output> {
        let Self { kind, flags, object, offset, size } = *self;
        if flags != 0 {
            return None;
        }
        // SAFETY: the caller's promise.
        unsafe {
            if kind == HSADRV_ARGUMENT_READS || kind == HSADRV_ARGUMENT_WRITES {
                let bytes = &object.cast::<hsadrv_buffer_t>().as_ref()?.bytes;
                let mut range = match (offset, size) {
                    (_, 0) => bytes.slice_mut_unchecked(offset..).ok()?,
                    _ => bytes.slice_mut_unchecked(offset..offset.checked_add(size)?).ok()?,
                };
                return Some(match kind {
                    HSADRV_ARGUMENT_READS => receiver.take_tracked(&*range),
                    _ => receiver.take_tracked(&mut *range),
                });
            }
            if kind == HSADRV_ARGUMENT_VALUE && offset == 0 {
                return Some(receiver.take(ValueBytes(array(object.cast(), size)?)));
            }
            // Otherwise the compiler jumps through a table of all kinds, which the CPU mispredicts.
            Some(match (black_box(kind), offset, size) {
                (HSADRV_ARGUMENT_ADDRESS, 0, 0) => receiver.take(Address::from(object)),
                (HSADRV_ARGUMENT_VARIABLE, 0, 0) => {
                    receiver.take_tracked(&object.cast::<hsadrv_variable_t>().as_ref()?.0)
                }
                (HSADRV_ARGUMENT_GROUP_MEMORY, 0, _) if object.is_null() => {
                    receiver.take(GroupMemory(size.try_into().ok()?))
                }
                _ => return None,
            })
        }
    }

    /// Why [`give`](Self::give) has refused this argument.
    ///
    /// # Safety
    ///
    /// As for `give`.
    #[cold]
    pub(crate) unsafe fn refusal(&self) -> Failure {
        let Self { kind, flags, object, offset, size } = *self;
        let check = || {
            check_flags(flags, 0)?;
            match (kind, offset, size) {
                (HSADRV_ARGUMENT_READS | HSADRV_ARGUMENT_WRITES, ..) => {
                    // SAFETY: the caller's promise.
                    let object = unsafe { object.cast::<hsadrv_buffer_t>().as_ref() };
                    required!(object);
                    match size {
                        0 => Ok(object.bytes.slice(offset..).map(drop)?),
                        _ => object.slice(offset, size).map(drop),
                    }
                }
                (HSADRV_ARGUMENT_VALUE, 0, _) => check_array(object.cast::<u8>(), size, "object"),
                (HSADRV_ARGUMENT_VARIABLE, 0, 0) => Err(Failure::null("object")),
                (0, ..) => Err(Failure::invalid("`kind` is not set")),
                (..=HSADRV_ARGUMENT_GROUP_MEMORY, ..) => Ok(()),
                _ => Err(Failure::unknown("a kind of argument", kind)),
            }
        };
        check().err().unwrap_or_else(|| {
            Failure::invalid(format_args!(
                "kind {kind} does not take object {object:p}, offset {offset} and size {size}"
            ))
        })
    }
}
