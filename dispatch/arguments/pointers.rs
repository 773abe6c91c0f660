//! Arguments as HIP's `kernelParams` has them.

use std::ffi::c_void;

use super::{ArgumentForm, Arguments, Erased};
use crate::dispatch::{ArgumentWriter, LaunchError};

/// An array with the address of each argument's value, like HIP's `kernelParams`. The kernel's
/// metadata gives the sizes.
///
/// Only the count is checked. Pointer arguments are not tracked, so
/// [declare](crate::Arguments::using) their buffers. For OpenCL's `local` pointer, the value is its
/// size in bytes, as a `u32`.
#[doc(alias = "kernelParams")]
#[derive(Debug, Clone, Copy)]
pub struct ArgumentPointers<'a>(&'a [*const c_void]);

impl<'a> ArgumentPointers<'a> {
    /// Wraps an array with one pointer for each argument.
    ///
    /// # Safety
    ///
    /// For each launch that gets the result, each pointer is null or leads to as many bytes as the
    /// kernel's parameter has.
    #[inline(always)]
    pub unsafe fn new(pointers: &'a [*const c_void]) -> Self {
        Self(pointers)
    }
}

// SAFETY: it has no buffer.
unsafe impl Arguments for ArgumentPointers<'_> {
    #[inline(always)]
    fn form(&self) -> ArgumentForm<'_> {
        ArgumentForm::Separate(self.0.len())
    }

    #[inline(always)]
    fn write_to(&self, writer: &mut ArgumentWriter<'_>) -> Result<(), Box<LaunchError>> {
        // An iterator's adapter would not be inlined, and would force the writer into memory.
        for value in self.0 {
            writer.put_erased(Erased::Pointee(value.cast()))?;
        }
        Ok(())
    }
}
