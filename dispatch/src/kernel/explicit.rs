//! The arguments that a caller passes.

use std::convert::Infallible;

use hsa_core::error::{ArgumentKind, LaunchError};

use crate::arguments::{Erased, MAX_ARGUMENTS};
use crate::{ArgumentInfo, Arguments};

/// What a caller and a kernel must agree on, in one word: a value's size, or one of two kinds of
/// pointer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Shape(usize);

#[derive(Debug, Clone, Copy, Default)]
struct Parameter {
    shape: Shape,
    offset: u32,
    pointee_alignment: u32,
}

/// A kernel's explicit parameters.
#[derive(Debug, Clone, Default)]
pub(super) struct Signature {
    count: usize,
    /// In place, so that a loop of launches checks them once. A longer list matches no tuple's
    /// length.
    parameters: [Parameter; MAX_ARGUMENTS],
}

impl Signature {
    /// Appends a parameter. Returns `false` if no [`Argument`](crate::Argument) can fill it.
    pub(super) fn add(&mut self, info: &ArgumentInfo) -> bool {
        let shape = match (info.kind.as_str(), info.size) {
            ("by_value", size) => Shape(size as usize),
            ("global_buffer", 8) => Shape::BUFFER,
            ("dynamic_shared_pointer", 4) => Shape::GROUP_MEMORY,
            _ => return false,
        };
        let pointee_alignment = info.pointee_alignment.unwrap_or(1);
        if let Some(parameter) = self.parameters.get_mut(self.count) {
            *parameter = Parameter { shape, offset: info.offset, pointee_alignment };
        }
        self.count += 1;
        true
    }

    /// Checks the count, kinds and sizes. Returns the end of group memory, given its first free
    /// byte.
    #[inline(always)]
    pub(super) fn check<A: Arguments, E: From<LaunchError>>(
        &self,
        arguments: &A,
        mut group_end: u64,
    ) -> Result<u64, E> {
        if self.count != A::COUNT {
            return Err(LaunchError::ArgumentCount { expected: self.count, given: A::COUNT }.into());
        }
        arguments.try_each(
            #[inline(always)]
            |index, argument| {
                let (parameter, given) = (&self.parameters[index], Shape::of(argument));
                if parameter.shape != given {
                    return Err(LaunchError::Argument {
                        index,
                        expected: parameter.shape.kind(),
                        given: given.kind(),
                    }
                    .into());
                }
                if let Erased::GroupMemory(bytes) = argument {
                    parameter.place(bytes, &mut group_end);
                }
                Ok::<(), E>(())
            },
        )?;
        Ok(group_end)
    }

    /// # Safety
    ///
    /// [`check`](Self::check) passed these arguments, and `block` holds every parameter.
    #[inline(always)]
    pub(super) unsafe fn write(
        &self,
        block: *mut u8,
        arguments: &impl Arguments,
        mut group_end: u64,
    ) {
        let Ok(()) = arguments.try_each(
            #[inline(always)]
            |index, argument| {
                // SAFETY: the parameter is inside the block, and of the argument's size.
                unsafe {
                    let parameter = &self.parameters[index];
                    let to = block.add(parameter.offset as usize);
                    match argument {
                        Erased::Value(bytes) => to.copy_from(bytes.as_ptr(), bytes.len()),
                        Erased::Buffer(_, address, _) => to.cast::<u64>().write_unaligned(address),
                        Erased::GroupMemory(bytes) => {
                            let offset = parameter.place(bytes, &mut group_end);
                            to.cast::<u32>().write_unaligned(offset as u32);
                        }
                    }
                }
                Ok::<(), Infallible>(())
            },
        );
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

impl Shape {
    const BUFFER: Self = Self(usize::MAX);
    const GROUP_MEMORY: Self = Self(usize::MAX - 1);

    #[inline(always)]
    fn of(argument: Erased<'_>) -> Self {
        match argument {
            Erased::Value(bytes) => Self(bytes.len()),
            Erased::Buffer(..) => Self::BUFFER,
            Erased::GroupMemory(_) => Self::GROUP_MEMORY,
        }
    }

    #[inline(always)]
    fn kind(self) -> ArgumentKind {
        match self {
            Self::BUFFER => ArgumentKind::Buffer,
            Self::GROUP_MEMORY => ArgumentKind::GroupMemory,
            Self(size) => ArgumentKind::Value(size),
        }
    }
}
