//! The arguments that a caller passes.

use std::convert::Infallible;

use crate::dispatch::arguments::{Erased, Form, LONGEST_TUPLE};
use crate::dispatch::{
    ArgumentInfo, ArgumentKind, ArgumentLabel, Arguments, KernelInfo, LaunchError,
};
use crate::sync::Access;

/// What a caller and a kernel must agree on, in one word: a value's size, or a kind of pointer.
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
pub(crate) struct Signature {
    count: usize,
    /// In place, so that a loop of launches with a tuple checks them once.
    first: [Parameter; LONGEST_TUPLE],
    rest: Vec<Parameter>,
    /// Where the last one ends.
    size: usize,
    /// The size of a struct that holds them.
    padded_size: usize,
    takes_only_bytes: bool,
}

impl Signature {
    /// Also returns the first parameter that no [`Argument`](crate::Argument) can fill, if any.
    pub(super) fn new(kernel: &KernelInfo) -> (Self, Option<&ArgumentInfo>) {
        let mut signature = Self::default();
        for info in kernel.explicit_arguments() {
            let Some(shape) = Shape::of_parameter(info) else { return (signature, Some(info)) };
            let pointee_alignment = info.pointee_alignment.unwrap_or(1);
            let parameter = Parameter { shape, offset: info.offset, pointee_alignment };
            match signature.first.get_mut(signature.count) {
                Some(place) => *place = parameter,
                None => signature.rest.push(parameter),
            }
            signature.count += 1;
        }
        signature.size = kernel.explicit_size();
        signature.takes_only_bytes = kernel.arguments.is_empty() && signature.size > 0;
        signature.padded_size = signature.size.next_multiple_of(kernel.kernarg_alignment as usize);
        (signature, None)
    }

    /// Checks the count, kinds and sizes. Returns the end of group memory, given its first free
    /// byte.
    #[inline(always)]
    pub(super) fn check<E: From<LaunchError>>(
        &self,
        arguments: &impl Arguments,
        mut group_end: u64,
    ) -> Result<u64, E> {
        self.check_form::<E>(arguments.form())?;
        arguments.try_each(
            #[inline(always)]
            |index, argument| {
                let parameter = self.parameter(index);
                parameter.check::<E>(index, argument)?;
                if let Erased::GroupMemory(bytes) = argument {
                    parameter.place(bytes, &mut group_end);
                }
                Ok::<(), E>(())
            },
        )?;
        Ok(group_end)
    }

    /// Checks the count of separate arguments, or the length of packed ones.
    #[inline(always)]
    pub(crate) fn check_form<E: From<LaunchError>>(&self, form: Form<'_>) -> Result<(), E> {
        Err(match form {
            Form::Separate(given) if given != self.count => {
                LaunchError::ArgumentCount { expected: self.count, given }
            }
            Form::Separate(0) if self.takes_only_bytes => {
                LaunchError::ArgumentBytes { expected: self.size, given: 0 }
            }
            Form::Packed(bytes) if bytes.len() != self.size && bytes.len() != self.padded_size => {
                LaunchError::ArgumentBytes { expected: self.size, given: bytes.len() }
            }
            _ => return Ok(()),
        }
        .into())
    }

    /// Checks one argument and writes it. Group memory is taken from `group_end` on.
    ///
    /// # Safety
    ///
    /// `block` holds every parameter, and there is one at `index`.
    #[inline(always)]
    pub(crate) unsafe fn put<E: From<LaunchError>>(
        &self,
        block: *mut u8,
        index: usize,
        argument: Erased<'_>,
        group_end: &mut u64,
    ) -> Result<(), E> {
        let parameter = self.parameter(index);
        parameter.check::<E>(index, argument)?;
        // SAFETY: the argument has passed its check.
        unsafe { parameter.write(block, argument, group_end) };
        Ok(())
    }

    /// # Safety
    ///
    /// [`check_form`](Self::check_form) passed `form`, and `block` holds every parameter.
    #[inline(always)]
    pub(crate) unsafe fn write_if_packed(&self, block: *mut u8, form: Form<'_>) {
        if let Form::Packed(bytes) = form {
            // SAFETY: both have at least this size.
            unsafe { block.copy_from(bytes.as_ptr(), self.size) };
        }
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
        // SAFETY: the caller's promise.
        unsafe { self.write_if_packed(block, arguments.form()) };
        let Ok(()) = arguments.try_each(
            #[inline(always)]
            |index, argument| {
                // SAFETY: the caller's promise.
                unsafe { self.parameter(index).write(block, argument, &mut group_end) };
                Ok::<(), Infallible>(())
            },
        );
    }

    /// # Safety
    ///
    /// `block` holds every parameter.
    pub(super) unsafe fn rewrite(
        &self,
        block: *mut u8,
        index: usize,
        argument: Erased<'_>,
    ) -> Result<(), LaunchError> {
        if index >= self.count {
            return Err(LaunchError::NoSuchArgument { index, count: self.count });
        }
        let parameter = self.parameter(index);
        parameter.check::<LaunchError>(index, argument)?;
        if let Erased::GroupMemory(_) = argument {
            return Err(LaunchError::FixedGroupMemory { argument: ArgumentLabel::at(index) });
        }
        // SAFETY: the argument has passed its check.
        unsafe { parameter.write(block, argument, &mut 0) };
        Ok(())
    }

    #[inline(always)]
    fn parameter(&self, index: usize) -> &Parameter {
        if index < LONGEST_TUPLE { &self.first[index] } else { &self.rest[index - LONGEST_TUPLE] }
    }
}

impl Parameter {
    #[inline(always)]
    fn check<E: From<LaunchError>>(&self, index: usize, argument: Erased<'_>) -> Result<(), E> {
        let given = Shape::of(argument);
        if self.shape == given || given == Shape::OUTPUT && self.shape == Shape::BUFFER {
            return Ok(());
        }
        let (argument, expected, given) =
            (ArgumentLabel::at(index), self.shape.kind(), given.kind());
        Err(match expected == given {
            true => LaunchError::SharedOutput { argument }.into(),
            false => LaunchError::Argument { argument, expected, given }.into(),
        })
    }

    /// # Safety
    ///
    /// The parameter is inside `block`, and [`check`](Self::check) passed the argument.
    #[inline(always)]
    unsafe fn write(&self, block: *mut u8, argument: Erased<'_>, group_end: &mut u64) {
        // SAFETY: the argument has the parameter's size.
        unsafe {
            let to = block.add(self.offset as usize);
            match argument {
                Erased::Value(bytes) => to.copy_from(bytes.as_ptr(), bytes.len()),
                Erased::Buffer(used) => to.cast::<u64>().write_unaligned(used.address),
                Erased::Address(address) => to.cast::<u64>().write_unaligned(address),
                Erased::GroupMemory(bytes) => {
                    to.cast::<u32>().write_unaligned(self.place(bytes, group_end) as u32);
                }
            }
        }
    }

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
    /// A pointer that may be written through, or a parameter whose only use is that.
    const OUTPUT: Self = Self(usize::MAX - 1);
    const GROUP_MEMORY: Self = Self(usize::MAX - 2);

    fn of_parameter(info: &ArgumentInfo) -> Option<Self> {
        match (info.kind.as_str(), info.size) {
            ("by_value", size) => Some(Self(size as usize)),
            ("global_buffer", 8) if info.access.as_deref() == Some("write_only") => {
                Some(Self::OUTPUT)
            }
            ("global_buffer", 8) => Some(Self::BUFFER),
            ("dynamic_shared_pointer", 4) => Some(Self::GROUP_MEMORY),
            _ => None,
        }
    }

    #[inline(always)]
    fn of(argument: Erased<'_>) -> Self {
        match argument {
            Erased::Value(bytes) => Self(bytes.len()),
            Erased::Buffer(used) if used.access == Access::Read => Self::BUFFER,
            Erased::Buffer(_) | Erased::Address(_) => Self::OUTPUT,
            Erased::GroupMemory(_) => Self::GROUP_MEMORY,
        }
    }

    #[inline(always)]
    fn kind(self) -> ArgumentKind {
        match self {
            Self::BUFFER | Self::OUTPUT => ArgumentKind::Buffer,
            Self::GROUP_MEMORY => ArgumentKind::GroupMemory,
            Self(size) => ArgumentKind::Value(size),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dispatch::{CodeObject, RawArguments};

    #[test]
    fn a_kernel_that_gives_only_the_size_of_its_arguments_takes_only_bytes() {
        let code = CodeObject::parse(include_bytes!("../../kernels/objects/gfx90a.hsaco"));
        let mut kernel = code.unwrap().kernels()[0].clone();
        (kernel.arguments, kernel.kernarg_size) = (Vec::new(), 16);
        let signature = Signature::new(&kernel).0;
        assert_eq!(signature.check::<LaunchError>(&RawArguments(&[0; 16]), 0), Ok(0));
        assert_eq!(
            signature.check(&(), 0),
            Err(LaunchError::ArgumentBytes { expected: 16, given: 0 })
        );
    }
}
