//! Arguments that are known only at run time.

use std::ops::Range;

use super::declared::Listed;
use super::{Argument, Arguments, BufferList, BufferUse, Buffers, Erased, Form, Sealed};

/// Any number of arguments, put together at run time and checked as a tuple's are.
///
/// A launch takes `&mut list` and leaves it as it is. A [recycled](Self::recycle) list allocates
/// only to grow. Each use of a buffer is tracked, also if there are several.
#[derive(Debug, Default)]
pub struct ArgumentList<'a> {
    entries: Vec<Entry>,
    values: Vec<u8>,
    /// Its lifetime is also that of the buffers among the entries.
    declared: BufferList<'a>,
}

#[derive(Debug)]
enum Entry {
    /// Where it lies in `values`.
    Value(Range<usize>),
    Buffer(Listed),
    Address(u64),
    GroupMemory(u32),
}

impl<'a> ArgumentList<'a> {
    /// An empty list.
    pub const fn new() -> Self {
        Self { entries: Vec::new(), values: Vec::new(), declared: BufferList::new() }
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
        let start = self.values.len();
        self.values.extend_from_slice(value);
        self.entries.push(Entry::Value(start..self.values.len()));
        self
    }

    /// Declares a buffer that is not an argument, as [`using`](Arguments::using) does.
    #[inline]
    pub fn declare(&mut self, buffers: impl Buffers + 'a) -> &mut Self {
        self.declared.push(buffers);
        self
    }

    /// Empties the list and ends its borrows. Its memory is kept, for other arguments.
    #[inline]
    #[must_use]
    pub fn recycle<'b>(self) -> ArgumentList<'b> {
        let Self { mut entries, mut values, declared } = self;
        entries.clear();
        values.clear();
        ArgumentList { entries, values, declared: declared.recycle() }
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
            let argument = match entry {
                Entry::Value(range) => Erased::Value(&self.values[range.clone()]),
                // SAFETY: `push` took a borrow that lasts as long as the list.
                Entry::Buffer(buffer) => Erased::Buffer(unsafe { buffer.get() }),
                Entry::Address(address) => Erased::Address(*address),
                Entry::GroupMemory(bytes) => Erased::GroupMemory(*bytes),
            };
            visit(index, argument)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn try_each_declared<E>(
        &self,
        visit: &mut impl FnMut(BufferUse<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.declared.try_each(visit)
    }
}
