//! Arguments as HIP's `kernelParams` has them.

use std::ffi::c_void;

use super::{ArgumentForm, Arguments, Erased};
use crate::dispatch::{ArgumentWriter, LaunchError};

/// An array that has the address of each argument's value. The kernel's metadata gives the sizes.
///
/// Only the count is checked. The value of a pointer is not tracked, as an
/// [`Address`](crate::Address) is not, and that of OpenCL's `local` pointer is its size as a `u32`.
#[doc(alias = "kernelParams")]
#[derive(Debug, Clone, Copy)]
pub struct ArgumentPointers<'a>(&'a [*const c_void]);

impl<'a> ArgumentPointers<'a> {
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
        self.0.iter().try_for_each(|value| writer.put_erased(Erased::Pointee(value.cast())))
    }
}
