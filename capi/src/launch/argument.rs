//! One argument of a launch.

use std::ffi::c_void;

use hsa::{Address, GroupMemory, Slice, SliceMut, Variable};

use crate::boundary::{Failure, Outcome, check_flags, slice};
use crate::buffer::hsadrv_buffer_t;
use crate::ends::range;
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

/// An argument as the library takes it.
pub(crate) enum Borrowed<'a> {
    Value(&'a [u8]),
    Reads(Slice<'a, u8>),
    Writes(SliceMut<'a, u8>),
    Variable(&'a Variable<u8>),
    Address(Address),
    GroupMemory(GroupMemory),
}

enum Rare<'a> {
    Variable(&'a Variable<u8>),
    Address(Address),
    GroupMemory(GroupMemory),
}

impl hsadrv_argument_t {
    /// One launch may name a buffer many times, also to write, and so may other threads' launches.
    /// A launch keeps only the buffer's usage record, which takes any number of uses at once.
    ///
    /// # Safety
    ///
    /// `object` is null or what `kind` says, and lasts for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn borrow<'a>(&self) -> Outcome<Borrowed<'a>> {
        let Self { kind, flags, object, offset, size } = *self;
        check_flags(flags, 0)?;
        let null = || Failure::null("object");
        let buffer = object.cast::<hsadrv_buffer_t>();
        // SAFETY: the caller's promise.
        Ok(unsafe {
            match (kind, offset, size) {
                (HSADRV_ARGUMENT_READS, ..) => {
                    let bytes = &buffer.as_ref().ok_or_else(null)?.bytes;
                    Borrowed::Reads(match (offset, size) {
                        (0, 0) => bytes.bytes(),
                        (_, 0) => bytes.slice(offset..)?,
                        _ => bytes.slice(range(offset, size)?)?,
                    })
                }
                (HSADRV_ARGUMENT_WRITES, ..) => {
                    let buffer = buffer.as_ref().ok_or_else(null)?;
                    Borrowed::Writes(match (offset, size) {
                        (0, 0) => buffer.whole_mut()?,
                        (_, 0) => buffer.bytes.slice_mut_unchecked(offset..)?,
                        _ => buffer.slice_mut(offset, size)?,
                    })
                }
                (HSADRV_ARGUMENT_VALUE, 0, _) => {
                    Borrowed::Value(slice(object.cast(), size, "object")?)
                }
                _ => match self.borrow_rare()? {
                    Rare::Variable(variable) => Borrowed::Variable(variable),
                    Rare::Address(address) => Borrowed::Address(address),
                    Rare::GroupMemory(memory) => Borrowed::GroupMemory(memory),
                },
            }
        })
    }

    /// With these kinds inline too, the compiler jumps through a table, which the CPU mispredicts.
    ///
    /// # Safety
    ///
    /// As for [`borrow`](Self::borrow).
    #[inline(never)]
    unsafe fn borrow_rare<'a>(&self) -> Outcome<Rare<'a>> {
        let Self { kind, object, offset, size, .. } = *self;
        Ok(match (kind, offset, size) {
            (HSADRV_ARGUMENT_VARIABLE, 0, 0) => {
                // SAFETY: the caller's promise.
                let variable = unsafe { object.cast::<hsadrv_variable_t>().as_ref() };
                Rare::Variable(&variable.ok_or_else(|| Failure::null("object"))?.0)
            }
            (HSADRV_ARGUMENT_ADDRESS, 0, 0) => Rare::Address(object.into()),
            (HSADRV_ARGUMENT_GROUP_MEMORY, 0, ..=0xffff_ffff) if object.is_null() => {
                Rare::GroupMemory(GroupMemory(size as u32))
            }
            _ => return Err(self.refusal()),
        })
    }

    #[cold]
    fn refusal(&self) -> Failure {
        let Self { kind, object, offset, size, .. } = *self;
        match kind {
            0 => Failure::invalid("`kind` is not set"),
            HSADRV_ARGUMENT_VALUE..=HSADRV_ARGUMENT_GROUP_MEMORY => Failure::invalid(format_args!(
                "kind {kind} does not take object {object:p}, offset {offset} and size {size}"
            )),
            _ => Failure::unknown("a kind of argument", kind),
        }
    }
}
