//! The writer that receives [`Arguments`], and the passes that the library makes over them.

use super::encode::Encoder;
use crate::dispatch::arguments::{BufferUse, Erased};
use crate::dispatch::queue::{Footprint, Notes};
use crate::dispatch::{Argument, ArgumentForm, Arguments, Buffers, LaunchError};
use crate::hsa::format_as;
use crate::sync::Producer;

/// Takes the [`Arguments`] of one launch, and checks each against the kernel's metadata.
pub struct ArgumentWriter<'a>(Pass<'a>);

/// Each pass is compiled into its caller, so for a tuple nothing of the other passes is left.
enum Pass<'a> {
    /// Checks and writes each argument.
    Encode(Encoder<'a>),
    /// Records each buffer in the open epoch of a producer that has all their permits.
    Record(&'a Producer),
    /// Notes each buffer for the launches that this one might overlap, and records it if there is
    /// such a producer.
    Note(Notes<'a>, Option<&'a Producer>),
    /// Lists the buffers. `count` arguments have been put.
    List { buffers: &'a mut Vec<BufferUse>, count: usize, has_untracked: bool },
}

impl<'a> ArgumentWriter<'a> {
    /// Checks and writes the next argument.
    #[inline(always)]
    pub fn put(&mut self, argument: &impl Argument) -> Result<(), Box<LaunchError>> {
        self.put_erased(argument.erase())
    }

    /// Checks buffers that are not arguments, as [`Arguments::using`] declares them.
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
            Pass::Record(producer) => record(producer, used),
            Pass::Note(notes, producer) => {
                // SAFETY: the argument that `used` came from still borrows the buffer.
                unsafe { notes.add(used) };
                if let Some(producer) = producer {
                    record(producer, used);
                }
            }
            Pass::List { buffers, .. } => buffers.push(used),
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn put_erased(&mut self, argument: Erased<'_>) -> Result<(), Box<LaunchError>> {
        match (&mut self.0, argument) {
            (Pass::Encode(encoder), _) => encoder.put(argument)?,
            (Pass::Record(_) | Pass::Note(..), Erased::Buffer(used)) => self.declare_use(used)?,
            (Pass::Record(_), _) => {}
            (Pass::Note(notes, _), _) => notes.footprint.has_untracked |= argument.is_untracked(),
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

    /// Records the buffers of `arguments` in the open epoch. Encoding them has found their permits.
    #[inline(always)]
    pub(crate) fn record_buffers(arguments: &(impl Arguments + ?Sized), producer: &'a Producer) {
        // Arguments are the same in each pass, and this pass refuses none.
        let _ = arguments.write_to(&mut Self(Pass::Record(producer)));
    }

    /// Takes `notes` of `arguments`, which have been encoded. With a `producer`, this also does the
    /// work of [`record_buffers`](Self::record_buffers).
    #[inline(always)]
    pub(crate) fn note_buffers(
        arguments: &(impl Arguments + ?Sized),
        notes: Notes<'a>,
        producer: Option<&'a Producer>,
    ) -> Footprint {
        let mut writer = Self(Pass::Note(notes, producer));
        // Arguments are the same in each pass, and this pass refuses none.
        let _ = arguments.write_to(&mut writer);
        let Pass::Note(Notes { mut footprint, .. }, _) = writer.0 else {
            unreachable!("`write_to` changed the pass")
        };
        footprint.has_untracked |= !footprint.has_buffers() && is_packed(arguments);
        footprint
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
        has_untracked || buffers.is_empty() && is_packed(arguments)
    }
}

/// Pointers among packed bytes are untracked, unless the caller declares their buffers.
#[inline(always)]
fn is_packed(arguments: &(impl Arguments + ?Sized)) -> bool {
    matches!(arguments.form(), ArgumentForm::Packed([_, ..]))
}

#[inline(always)]
fn record(producer: &Producer, used: BufferUse) {
    // SAFETY: the argument that `used` came from still borrows the buffer.
    producer.record_permitted(&unsafe { used.block() }.usage, used.access);
}

format_as!(Debug for ArgumentWriter<'_>, |_| "ArgumentWriter");
