//! The arguments that a caller passes.

use std::fmt;

use hsa_core::error::LaunchError;

use crate::arguments::Erased;
use crate::{ArgumentInfo, Checked, refuse};

/// What a caller and a kernel must agree on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Shape {
    Value(usize),
    Buffer,
    GroupMemory,
}

#[derive(Debug, Clone, Copy)]
struct Parameter {
    shape: Shape,
    offset: u32,
    pointee_alignment: u32,
}

/// A kernel's explicit parameters.
#[derive(Debug, Clone, Default)]
pub(super) struct Signature(Vec<Parameter>);

impl Signature {
    /// Appends a parameter. Returns `false` if no [`Argument`](crate::Argument) can fill it.
    pub(super) fn add(&mut self, info: &ArgumentInfo) -> bool {
        let shape = match (info.kind.as_str(), info.size) {
            ("by_value", size) => Shape::Value(size as usize),
            ("global_buffer", 8) => Shape::Buffer,
            ("dynamic_shared_pointer", 4) => Shape::GroupMemory,
            _ => return false,
        };
        let pointee_alignment = info.pointee_alignment.unwrap_or(1);
        self.0.push(Parameter { shape, offset: info.offset, pointee_alignment });
        true
    }

    /// Checks the count, kinds and sizes. Returns the end of group memory, given its first free byte.
    #[inline(always)]
    pub(super) fn check(&self, arguments: &[Erased<'_>], mut group_end: u64) -> Checked<u64> {
        if arguments.len() != self.0.len() {
            return refuse(LaunchError::ArgumentCount {
                expected: self.0.len(),
                given: arguments.len(),
            });
        }
        for (index, (argument, parameter)) in arguments.iter().zip(&self.0).enumerate() {
            let given = match *argument {
                Erased::Value(bytes) => Shape::Value(bytes.len()),
                Erased::Buffer(..) => Shape::Buffer,
                Erased::GroupMemory(bytes) => {
                    parameter.place(bytes, &mut group_end);
                    Shape::GroupMemory
                }
            };
            if given != parameter.shape {
                return Err(mismatch(index, parameter.shape, given));
            }
        }
        Ok(group_end)
    }

    /// # Safety
    ///
    /// [`check`](Self::check) passed these arguments, and `block` holds every parameter.
    #[inline(always)]
    pub(super) unsafe fn write(
        &self,
        block: *mut u8,
        arguments: &[Erased<'_>],
        mut group_end: u64,
    ) {
        for (index, argument) in arguments.iter().enumerate() {
            // SAFETY: there is a parameter for each argument, of the argument's size.
            unsafe {
                let parameter = self.0.get_unchecked(index);
                let to = block.add(parameter.offset as usize);
                match *argument {
                    Erased::Value(bytes) => {
                        to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
                    }
                    Erased::Buffer(buffer, _) => to.cast::<u64>().write_unaligned(buffer.address()),
                    Erased::GroupMemory(bytes) => to
                        .cast::<u32>()
                        .write_unaligned(parameter.place(bytes, &mut group_end) as u32),
                }
            }
        }
    }
}

impl Parameter {
    /// Takes `bytes` of group memory from `end` on, and returns where they start.
    #[inline(always)]
    fn place(&self, bytes: u32, end: &mut u64) -> u64 {
        let start = end.next_multiple_of(self.pointee_alignment.into());
        *end = start + u64::from(bytes);
        start
    }
}

#[cold]
fn mismatch(index: usize, expected: Shape, given: Shape) -> Box<LaunchError> {
    Box::new(LaunchError::Argument {
        index,
        expected: expected.to_string(),
        given: given.to_string(),
    })
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(size) => write!(f, "a value of {size} bytes"),
            Self::Buffer => f.write_str("a buffer"),
            Self::GroupMemory => f.write_str("group memory"),
        }
    }
}
