//! The writer that receives [`Arguments`], and the passes that the library makes over them.

use super::encode::Encoder;
use crate::dispatch::arguments::{BufferUse, Erased};
use crate::dispatch::{Argument, Arguments, Buffers, LaunchError};
use crate::hsa::format_as;

/// Takes the [`Arguments`] of one launch, and checks each against the kernel's metadata.
pub struct ArgumentWriter<'a>(Pass<'a>);

/// Each pass is compiled into its caller, so for a tuple nothing of the other pass is left.
enum Pass<'a> {
    /// Checks and writes each argument.
    Encode(Encoder<'a>),
    /// Lists the buffers. `count` arguments have been put.
    List { buffers: &'a mut Vec<BufferUse>, count: usize, has_untracked: bool },
}

impl<'a> ArgumentWriter<'a> {
    /// Checks and writes the next argument.
    #[inline(always)]
    pub fn put(&mut self, argument: &impl Argument) -> Result<(), Box<LaunchError>> {
        self.put_erased(argument.erase())
    }

    /// Declares buffers that are not arguments, as [`Arguments::using`] does.
    #[inline(always)]
    pub fn declare(&mut self, buffers: &impl Buffers) -> Result<(), Box<LaunchError>> {
        for used in buffers.buffers() {
            self.declare_use(used)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn declare_use(&mut self, used: BufferUse) -> Result<(), Box<LaunchError>> {
        match &mut self.0 {
            Pass::Encode(encoder) => encoder.declare(used)?,
            Pass::List { buffers, .. } => buffers.push(used),
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn put_erased(&mut self, argument: Erased<'_>) -> Result<(), Box<LaunchError>> {
        match (&mut self.0, argument) {
            (Pass::Encode(encoder), _) => encoder.put(argument)?,
            (Pass::List { buffers, count, has_untracked }, _) => {
                *has_untracked |= argument.is_untracked();
                if let Erased::Buffer(used) = argument {
                    buffers.push(used.at(*count));
                }
                *count += 1;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn encode(
        arguments: &(impl Arguments + ?Sized),
        encoder: Encoder<'a>,
    ) -> Result<Encoder<'a>, Box<LaunchError>> {
        let mut writer = Self(Pass::Encode(encoder));
        arguments.write_to(&mut writer)?;
        let Pass::Encode(encoder) = writer.0 else { unreachable!("`write_to` changed the pass") };
        Ok(encoder)
    }

    /// Replaces `buffers` with the buffers of `arguments`, which have been encoded. Returns whether
    /// they may also lead to untracked memory.
    #[inline(always)]
    pub(crate) fn list_buffers(
        arguments: &(impl Arguments + ?Sized),
        buffers: &'a mut Vec<BufferUse>,
    ) -> bool {
        buffers.clear();
        let mut writer = Self(Pass::List { buffers, count: 0, has_untracked: false });
        // Arguments are the same in each pass, and this pass refuses none.
        let _ = arguments.write_to(&mut writer);
        let Pass::List { buffers, has_untracked, .. } = writer.0 else {
            unreachable!("`write_to` changed the pass")
        };
        has_untracked || buffers.is_empty() && arguments.form().is_packed()
    }
}

format_as!(Debug for ArgumentWriter<'_>, |_| "ArgumentWriter");
