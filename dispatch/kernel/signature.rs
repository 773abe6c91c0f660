//! The parameters that a caller passes arguments for.

use std::ops::RangeInclusive;
use std::sync::Arc;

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

/// The room for the arguments of a kernel that does not give their size: HIP's limit.
const UNKNOWN_SIZE: u32 = 4096;
/// A size that comes with no list of arguments may have been rounded up to a multiple of this.
const SIZE_ROUNDING: usize = 16;

/// A kernel's explicit parameters.
#[derive(Debug, Clone)]
pub(super) struct Signature {
    pub(super) parameters: Arc<[Parameter]>,
    /// Where the last parameter ends.
    size: usize,
    /// The lengths that packed arguments may have.
    lengths: RangeInclusive<usize>,
    /// How many packed bytes the kernel gets. The rest are padding, which HIP drops too.
    pub(super) room: usize,
    /// The bytes of explicit and hidden arguments.
    pub(super) kernarg_size: u32,
    /// How many of those a launch may write.
    pub(super) used: usize,
}

impl Signature {
    pub(super) fn new(kernel: &KernelInfo) -> Self {
        let parameter = |info: &ArgumentInfo| Parameter {
            shape: Shape::of_parameter(info),
            offset: info.offset,
            pointee_alignment: info.pointee_alignment.unwrap_or(1),
        };
        let parameters = kernel.explicit_arguments().map(parameter).collect();
        let is_unknown = !kernel.has_metadata && kernel.kernarg_size == 0;
        let kernarg_size = if is_unknown { UNKNOWN_SIZE } else { kernel.kernarg_size };
        let size = kernel.explicit_size();
        let hidden = kernel.arguments.iter().filter(|it| it.is_hidden()).map(|it| it.offset);
        let room = (hidden.fold(kernarg_size, u32::min) as usize).max(size);
        let lengths = match size {
            0 if kernel.arguments.is_empty() => 0..=room,
            0 => 0..=0,
            _ if kernel.arguments.is_empty() => size.saturating_sub(SIZE_ROUNDING) + 1..=usize::MAX,
            _ => size..=usize::MAX,
        };
        let ends = kernel.arguments.iter().map(|it| (it.offset + it.size) as usize);
        Self { parameters, size, lengths, room, kernarg_size, used: ends.fold(room, usize::max) }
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
            ArgumentForm::Packed(bytes) if !self.lengths.contains(&bytes.len()) => {
                let expected = if self.size > 0 { self.size } else { *self.lengths.end() };
                LaunchError::ArgumentBytes { expected, given: bytes.len() }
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
        let (argument, given) = match argument {
            Erased::Value(bytes) => (argument, Shape(bytes.len())),
            Erased::Buffer(used) if used.access == Access::Read => (argument, Shape::BUFFER),
            Erased::Buffer(_) | Erased::Address(_) => (argument, Shape::OUTPUT),
            Erased::GroupMemory(_) => (argument, Shape::GROUP_MEMORY),
            // SAFETY: the promise made to `ArgumentPointers::new`.
            Erased::Pointee(value) => (unsafe { self.read(index, value) }?, self.shape),
        };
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
                Erased::Pointee(_) => {}
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `value` is null, or leads to as many bytes as the parameter has, for `'a`.
    #[inline(always)]
    unsafe fn read<'a>(
        &self,
        index: usize,
        value: *const u8,
    ) -> Result<Erased<'a>, Box<LaunchError>> {
        if value.is_null() {
            return Err(LaunchError::NullArgument { argument: ArgumentLabel::at(index) }.into());
        }
        // SAFETY: the caller's promise.
        Ok(unsafe {
            match self.shape.kind() {
                ArgumentKind::Buffer => Erased::Address(value.cast::<u64>().read_unaligned()),
                ArgumentKind::GroupMemory => {
                    Erased::GroupMemory(value.cast::<u32>().read_unaligned())
                }
                ArgumentKind::Value(size) => Erased::Value(std::slice::from_raw_parts(value, size)),
            }
        })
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

    /// An image, a sampler, a pipe or a queue is passed as the value of its handle.
    fn of_parameter(info: &ArgumentInfo) -> Self {
        match (info.kind.as_str(), info.size) {
            ("global_buffer", 8) if info.access.as_deref() == Some("write_only") => Self::OUTPUT,
            ("global_buffer", 8) => Self::BUFFER,
            ("dynamic_shared_pointer", 4) => Self::GROUP_MEMORY,
            (_, size) => Self(size as usize),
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
