//! Arguments that are known only at run time.

use std::marker::PhantomData;
use std::ops::Range;

use super::{Argument, ArgumentForm, Arguments, BufferUse, Erased};
use crate::dispatch::{ArgumentWriter, LaunchError};
use crate::pools::Block;

/// A list of kernel arguments that is built at run time. It is checked as a tuple of arguments is.
///
/// A launch takes `&mut list` and does not change it. A [recycled](Self::recycle) list allocates
/// only to grow. A buffer may appear several times, and each use is tracked.
#[derive(Debug, Default)]
pub struct ArgumentList<'a> {
    entries: Vec<Entry>,
    values: Vec<u8>,
    borrows: PhantomData<&'a Block>,
}

#[derive(Debug)]
enum Entry {
    /// Values of 4 and 8 bytes are stored inline, which saves a call to copy them.
    Word([u8; 4]),
    DoubleWord([u8; 8]),
    /// The range in `values` of a value of any other size.
    Value(Range<usize>),
    Buffer(BufferUse),
    Address(u64),
    GroupMemory(u32),
}

impl<'a> ArgumentList<'a> {
    /// An empty list.
    pub const fn new() -> Self {
        Self { entries: Vec::new(), values: Vec::new(), borrows: PhantomData }
    }

    /// Appends an argument.
    #[inline]
    pub fn push(&mut self, argument: impl Argument + 'a) -> &mut Self {
        self.entries.push(match argument.erase() {
            Erased::Value(bytes) => return self.push_bytes(bytes),
            Erased::Buffer(buffer) => Entry::Buffer(buffer),
            Erased::Address(address) => Entry::Address(address),
            Erased::GroupMemory(bytes) => Entry::GroupMemory(bytes),
            Erased::Pointee(_) => unreachable!("no `Argument` is a pointee"),
        });
        self
    }

    /// Appends one argument that is passed by value, as a copy of its bytes.
    #[inline]
    pub fn push_bytes(&mut self, value: &[u8]) -> &mut Self {
        self.entries.push(if let Ok(word) = value.try_into() {
            Entry::Word(word)
        } else if let Ok(double_word) = value.try_into() {
            Entry::DoubleWord(double_word)
        } else {
            let start = self.values.len();
            self.values.extend_from_slice(value);
            Entry::Value(start..self.values.len())
        });
        self
    }

    /// Empties the list and ends its borrows, but keeps its capacity for the next launch.
    #[inline]
    #[must_use]
    pub fn recycle<'b>(self) -> ArgumentList<'b> {
        let Self { mut entries, mut values, .. } = self;
        entries.clear();
        values.clear();
        ArgumentList { entries, values, borrows: PhantomData }
    }
}

/// The list may hold `&mut` borrows, which two launches must not use at once.
// SAFETY: `push` took borrows that last as long as the list.
unsafe impl Arguments for &mut ArgumentList<'_> {
    #[inline(always)]
    fn form(&self) -> ArgumentForm<'_> {
        ArgumentForm::Separate(self.entries.len())
    }

    #[inline(always)]
    fn write_to(&self, writer: &mut ArgumentWriter<'_>) -> Result<(), Box<LaunchError>> {
        for entry in &self.entries {
            // A call in each arm, so that each is compiled for its kind and size.
            match entry {
                Entry::Word(bytes) => writer.put_erased(Erased::Value(bytes)),
                Entry::DoubleWord(bytes) => writer.put_erased(Erased::Value(bytes)),
                Entry::Value(range) => {
                    writer.put_erased(Erased::Value(&self.values[range.clone()]))
                }
                Entry::Buffer(buffer) => writer.put_erased(Erased::Buffer(*buffer)),
                Entry::Address(address) => writer.put_erased(Erased::Address(*address)),
                Entry::GroupMemory(bytes) => writer.put_erased(Erased::GroupMemory(*bytes)),
            }?;
        }
        Ok(())
    }
}
