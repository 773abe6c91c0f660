//! Refused launches.

use std::fmt;

/// Why a launch was refused. Arguments count from 0, and sizes are `[x, y, z]` in work-items.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    /// A dimension of the grid or the workgroup is zero.
    #[error("the grid {grid:?} or its workgroup {workgroup:?} is empty")]
    Empty {
        /// The grid.
        grid: [u64; 3],
        /// The workgroup.
        workgroup: [u64; 3],
    },

    /// The grid is larger than the GPU allows.
    #[error(
        "the grid {grid:?} is too large: with this workgroup the limits are {max:?} work-items"
    )]
    GridTooLarge {
        /// The grid.
        grid: [u64; 3],
        /// The limit of each dimension, which from gfx12 on depends on the workgroup.
        max: [u32; 3],
    },

    /// The workgroup is larger than the kernel or the GPU allows.
    #[error("the workgroup {workgroup:?} is too large: the limit is {max_total} work-items")]
    WorkgroupTooLarge {
        /// The workgroup.
        workgroup: [u64; 3],
        /// The limit of the product of its dimensions.
        max_total: u32,
    },

    /// The kernel was compiled for one workgroup size, and the launch has another.
    #[error("it requires workgroups of {required:?}, not {workgroup:?}")]
    WorkgroupMismatch {
        /// The workgroup, cut down to the grid.
        workgroup: [u32; 3],
        /// What the kernel requires.
        required: [u32; 3],
    },

    /// The grid is not a whole number of workgroups, which the kernel requires, as HIP's do.
    #[error(
        "it needs whole workgroups, and {workgroup:?} does not divide the grid {grid:?}; \
         use Grid::groups"
    )]
    PartialWorkgroup {
        /// The grid.
        grid: [u32; 3],
        /// The workgroup.
        workgroup: [u32; 3],
    },

    /// The launch needs more group memory than a workgroup has.
    #[error("it needs {bytes} bytes of group memory, and a workgroup has {max}")]
    GroupMemory {
        /// The kernel's fixed amount plus what the launch adds, in bytes.
        bytes: u64,
        /// The GPU's limit.
        max: u32,
    },

    /// Each work-item would need more private memory than the GPU can give it.
    #[error("a stack of {bytes} bytes is too large: the limit is {max} for each work-item")]
    StackTooLarge {
        /// The size that was set, or the kernel's fixed amount.
        bytes: u32,
        /// The GPU's limit.
        max: u32,
    },

    /// Too many or too few arguments.
    #[error("it takes {expected} arguments, not {given}")]
    ArgumentCount {
        /// How many explicit arguments the kernel takes.
        expected: usize,
        /// How many the launch gave.
        given: usize,
    },

    /// Raw arguments that are too short, or are given to a kernel with no room for them.
    #[error("its arguments take {expected} bytes, not {given}")]
    ArgumentBytes {
        /// The bytes that the kernel expects: up to the end of its last explicit argument.
        expected: usize,
        /// The bytes that the launch gave.
        given: usize,
    },

    /// A change to an argument that the kernel does not have.
    #[error("it takes {count} arguments, so it has no argument {index}")]
    NoSuchArgument {
        /// The position that was given.
        index: usize,
        /// How many explicit arguments the kernel takes.
        count: usize,
    },

    /// A change to the group memory of a recorded launch.
    #[error("{argument} is group memory, whose size cannot be changed once it is recorded")]
    FixedGroupMemory {
        /// Which argument it is.
        argument: ArgumentLabel,
    },

    /// An argument of the wrong kind or size.
    #[error("{argument} must be {expected}, not {given}")]
    Argument {
        /// Which argument it is.
        argument: ArgumentLabel,
        /// What the kernel takes.
        expected: ArgumentKind,
        /// What the launch gave.
        given: ArgumentKind,
    },

    /// A buffer was passed as read-only (`&`), but the compiler proved that the kernel only writes
    /// it. Pass it as `&mut`.
    #[error("{argument} is only written to, so it must be borrowed with &mut")]
    SharedOutput {
        /// Which argument it is.
        argument: ArgumentLabel,
    },

    /// One of the [`ArgumentPointers`](crate::ArgumentPointers) is null.
    #[error("the pointer to the value of {argument} is null")]
    NullArgument {
        /// Which argument it is.
        argument: ArgumentLabel,
    },

    /// The arguments are larger than the queue allows. More [slots](crate::QueueOptions::slots)
    /// raise the limit.
    #[error("its arguments take {bytes} bytes, and this queue allows {max}; give it more slots")]
    ArgumentsTooLarge {
        /// The size of the kernel's arguments.
        bytes: usize,
        /// The queue's limit, in bytes.
        max: usize,
    },

    /// A cooperative launch with more workgroups than can run at once.
    #[error("its {workgroups} workgroups must all be resident at once, and the GPU holds {max}")]
    NotResident {
        /// The grid's workgroups.
        workgroups: u64,
        /// How many of them the GPU holds, with their registers and group memory.
        max: u32,
    },

    /// A buffer that this GPU was not given access to.
    #[error("{argument} is a buffer of {owner}, which this GPU cannot reach without a grant")]
    ForeignBuffer {
        /// Which argument it is.
        argument: ArgumentLabel,
        /// The GPU that the buffer was made for.
        owner: String,
    },

    /// Like [`ForeignBuffer`](Self::ForeignBuffer), for a buffer declared beside the arguments.
    #[error("declared buffer {index} is of {owner}, which this GPU cannot reach without a grant")]
    ForeignDeclaredBuffer {
        /// Its position among the declared buffers.
        index: usize,
        /// The GPU that the buffer was made for.
        owner: String,
    },

    /// The kernel was loaded on another GPU.
    #[error("it was loaded on {owner}")]
    ForeignKernel {
        /// The GPU that the kernel was loaded on.
        owner: String,
    },

    /// The kernel asks to call the host, which takes atomics that the GPU's link does not carry.
    #[error(
        "it asks to call the host, and the link to this GPU has no atomics for that. Print with \
         -mprintf-kind=buffered, or if it never prints, asserts or allocates, use \
         Kernel::without_host_services"
    )]
    NoLinkAtomics,

    /// A caller's own implementation of [`Arguments`](crate::Arguments) refused the launch.
    #[error("its arguments were withdrawn")]
    Withdrawn,

    /// The kernel has a hidden argument that this library does not know, or aligns its arguments
    /// beyond a page.
    #[error("it needs {argument:?}, which this library does not provide")]
    Unsupported {
        /// The kind of argument, as the metadata names it, or the alignment.
        argument: String,
    },
}

impl LaunchError {
    pub(crate) fn argument_mut(&mut self) -> Option<&mut ArgumentLabel> {
        match self {
            Self::Argument { argument, .. }
            | Self::SharedOutput { argument }
            | Self::NullArgument { argument }
            | Self::FixedGroupMemory { argument }
            | Self::ForeignBuffer { argument, .. } => Some(argument),
            _ => None,
        }
    }
}

/// Which of a kernel's arguments an error is about.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArgumentLabel {
    /// Its position.
    pub index: usize,
    /// Its name, if the compiler kept it.
    pub name: Option<String>,
    /// Its type in the source language, if the compiler kept it.
    pub type_name: Option<String>,
}

impl ArgumentLabel {
    #[inline(always)]
    pub(crate) const fn at(index: usize) -> Self {
        Self { index, name: None, type_name: None }
    }
}

impl fmt::Display for ArgumentLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "argument {}", self.index)?;
        match (&self.type_name, &self.name) {
            (Some(ty), Some(name)) => write!(f, " ({} {})", ty.escape_debug(), name.escape_debug()),
            (Some(one), None) | (None, Some(one)) => write!(f, " ({})", one.escape_debug()),
            (None, None) => Ok(()),
        }
    }
}

/// What a launch and a kernel must agree on, for each argument.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArgumentKind {
    /// A value of this many bytes.
    Value(usize),
    /// A pointer to global memory.
    Buffer,
    /// A pointer to group memory.
    GroupMemory,
}

impl fmt::Display for ArgumentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Value(1) => f.write_str("a value of 1 byte"),
            Self::Value(size) => write!(f, "a value of {size} bytes"),
            Self::Buffer => f.write_str("a buffer"),
            Self::GroupMemory => f.write_str("group memory"),
        }
    }
}
