//! Arguments that are known only at run time.

use std::marker::PhantomData;
use std::ops::Range;

use super::declared::Listed;
use super::{Argument, Arguments, Erased, Form, Sealed};
use crate::pools::Block;

/// Any number of arguments, put together at run time and checked as a tuple's are.
///
/// A launch takes `&mut list` and leaves it as it is. A [recycled](Self::recycle) list allocates
/// only to grow. Each use of a buffer is tracked, also if there are several.
#[derive(Debug, Default)]
pub struct ArgumentList<'a> {
    entries: Vec<Entry>,
    values: Vec<u8>,
    borrows: PhantomData<&'a Block>,
}

#[derive(Debug)]
enum Entry {
    /// The usual values are kept in place, which saves a call to copy them.
    Word([u8; 4]),
    DoubleWord([u8; 8]),
    /// Where any other lies in `values`.
    Value(Range<usize>),
    Buffer(Listed),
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
            Erased::Buffer(buffer) => Entry::Buffer(Listed::new(buffer)),
            Erased::Address(address) => Entry::Address(address),
            Erased::GroupMemory(bytes) => Entry::GroupMemory(bytes),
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

    /// Empties the list and ends its borrows. Its memory is kept, for other arguments.
    #[inline]
    #[must_use]
    pub fn recycle<'b>(self) -> ArgumentList<'b> {
        let Self { mut entries, mut values, .. } = self;
        entries.clear();
        values.clear();
        ArgumentList { entries, values, borrows: PhantomData }
    }
}

impl Sealed for &mut ArgumentList<'_> {}

/// The list may hold `&mut` borrows, which two launches must not use at once.
impl Arguments for &mut ArgumentList<'_> {
    #[inline(always)]
    fn form(&self) -> Form<'_> {
        Form::Separate(self.entries.len())
    }

    #[inline(always)]
    fn try_each<E>(
        &self,
        mut visit: impl FnMut(usize, Erased<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        for (index, entry) in self.entries.iter().enumerate() {
            // A call in each arm, so that each is compiled for its kind and size.
            match entry {
                Entry::Word(bytes) => visit(index, Erased::Value(bytes)),
                Entry::DoubleWord(bytes) => visit(index, Erased::Value(bytes)),
                Entry::Value(range) => visit(index, Erased::Value(&self.values[range.clone()])),
                // SAFETY: `push` took a borrow that lasts as long as the list.
                Entry::Buffer(buffer) => visit(index, Erased::Buffer(unsafe { buffer.get() })),
                Entry::Address(address) => visit(index, Erased::Address(*address)),
                Entry::GroupMemory(bytes) => visit(index, Erased::GroupMemory(*bytes)),
            }?;
        }
        Ok(())
    }
}
