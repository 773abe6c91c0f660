//! The parameters that a caller passes arguments for.

use crate::dispatch::arguments::Erased;
use crate::dispatch::{
    ArgumentForm, ArgumentInfo, ArgumentKind, ArgumentLabel, KernelInfo, LaunchError,
};
use crate::sync::Access;

/// What a caller and a kernel must agree on, in one word: a value's size, or a kind of pointer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Shape(usize);

#[derive(Debug, Clone, Copy)]
pub(super) struct Parameter {
    shape: Shape,
    offset: u32,
    pointee_alignment: u32,
}

/// A kernel's explicit parameters.
#[derive(Debug, Clone, Default)]
pub(super) struct Signature {
    pub(super) parameters: Vec<Parameter>,
    /// Where the last parameter ends.
    pub(super) size: usize,
    /// The size of a struct that holds the parameters.
    padded_size: usize,
}

impl Signature {
    /// Also returns the first parameter that no [`Argument`](crate::Argument) can fill, if any.
    pub(super) fn new(kernel: &KernelInfo) -> (Self, Option<&ArgumentInfo>) {
        let mut parameters = Vec::new();
        for info in kernel.explicit_arguments() {
            let Some(shape) = Shape::of_parameter(info) else {
                return (Self::default(), Some(info));
            };
            let pointee_alignment = info.pointee_alignment.unwrap_or(1);
            parameters.push(Parameter { shape, offset: info.offset, pointee_alignment });
        }
        let size = kernel.explicit_size();
        let padded_size = size.next_multiple_of(kernel.kernarg_alignment as usize);
        (Self { parameters, size, padded_size }, None)
    }

    /// Checks the count of separate arguments, or the length of packed ones.
    #[inline(always)]
    pub(super) fn check_form(&self, form: ArgumentForm<'_>) -> Result<(), Box<LaunchError>> {
        let expected = self.parameters.len();
        Err(Box::new(match form {
            ArgumentForm::Separate(given) if given != expected => {
                LaunchError::ArgumentCount { expected, given }
            }
            // The metadata gives only the size of the arguments.
            ArgumentForm::Separate(0) if self.size > 0 => {
                LaunchError::ArgumentBytes { expected: self.size, given: 0 }
            }
            ArgumentForm::Packed(bytes)
                if ![self.size, self.padded_size].contains(&bytes.len()) =>
            {
                LaunchError::ArgumentBytes { expected: self.size, given: bytes.len() }
            }
            _ => return Ok(()),
        }))
    }
}

impl Parameter {
    /// Checks the argument at `index`, and writes it. Group memory is taken from `group_end` on.
    ///
    /// # Safety
    ///
    /// The parameter is inside `block`.
    #[inline(always)]
    pub(super) unsafe fn write(
        &self,
        block: *mut u8,
        index: usize,
        argument: Erased<'_>,
        group_end: &mut u64,
    ) -> Result<(), Box<LaunchError>> {
        let given = Shape::of(argument);
        if self.shape != given && !(given == Shape::OUTPUT && self.shape == Shape::BUFFER) {
            return Err(self.mismatch(index, given));
        }
        // SAFETY: the argument has the parameter's size.
        unsafe {
            let to = block.add(self.offset as usize);
            match argument {
                // A copy of a size that is not a constant takes a call.
                Erased::Value(bytes) if bytes.len() == 4 => to.copy_from(bytes.as_ptr(), 4),
                Erased::Value(bytes) if bytes.len() == 8 => to.copy_from(bytes.as_ptr(), 8),
                Erased::Value(bytes) => to.copy_from(bytes.as_ptr(), bytes.len()),
                Erased::Buffer(used) => to.cast::<u64>().write_unaligned(used.address),
                Erased::Address(address) => to.cast::<u64>().write_unaligned(address),
                Erased::GroupMemory(bytes) => {
                    let start = group_end.next_multiple_of(self.pointee_alignment.into());
                    *group_end = start + u64::from(bytes);
                    to.cast::<u32>().write_unaligned(start as u32);
                }
            }
        }
        Ok(())
    }

    pub(super) fn is_group_memory(&self) -> bool {
        self.shape == Shape::GROUP_MEMORY
    }

    #[cold]
    fn mismatch(&self, index: usize, given: Shape) -> Box<LaunchError> {
        let (argument, expected, given) =
            (ArgumentLabel::at(index), self.shape.kind(), given.kind());
        Box::new(match expected == given {
            true => LaunchError::SharedOutput { argument },
            false => LaunchError::Argument { argument, expected, given },
        })
    }
}

impl Shape {
    const BUFFER: Self = Self(usize::MAX);
    /// A pointer argument that may be written through, or a parameter that is write-only.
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
    use crate::dispatch::CodeObject;

    #[test]
    fn a_kernel_that_gives_only_the_size_of_its_arguments_takes_only_bytes() {
        let code = CodeObject::parse(include_bytes!("../../kernels/objects/gfx90a.hsaco"));
        let mut kernel = code.unwrap().kernels()[0].clone();
        (kernel.arguments, kernel.kernarg_size) = (Vec::new(), 16);
        let signature = Signature::new(&kernel).0;
        assert_eq!(signature.check_form(ArgumentForm::Packed(&[0; 16])), Ok(()));
        assert_eq!(
            signature.check_form(ArgumentForm::Separate(0)),
            Err(LaunchError::ArgumentBytes { expected: 16, given: 0 }.into())
        );
    }
}
