//! Requests that a buffer refuses.

use std::ops::Range;

use crate::sync::BufferName;

/// Why a buffer refused a request. Lengths count elements, unless they say bytes.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BufferError {
    /// The source and the destination of a copy differ in length.
    #[error("cannot copy {from} elements to {to}")]
    LengthMismatch {
        /// The source's length.
        from: usize,
        /// The destination's length.
        to: usize,
    },

    /// A range is backwards, or goes past the end.
    #[error("the range {start}..{end} is not within {len} elements")]
    OutOfRange {
        /// Its first element.
        start: u128,
        /// The element after its last.
        end: u128,
        /// The number of elements that there are.
        len: usize,
    },

    /// The region of a 2D or 3D copy does not fit its source or its destination.
    #[error("cannot copy a box of {extent:?} elements: at its {end}, {reason}")]
    Rect {
        /// Its width, height and depth.
        extent: [usize; 3],
        /// `source` or `destination`.
        end: &'static str,
        /// What does not fit.
        reason: String,
    },

    /// A fill's pattern does not repeat a whole number of times.
    #[error("a pattern of {pattern} bytes does not fill {bytes} bytes evenly")]
    Pattern {
        /// The pattern's size in bytes.
        pattern: usize,
        /// The bytes to fill.
        bytes: usize,
    },

    /// The alignment is not a power of two.
    #[error("an alignment must be a power of two, not {alignment}")]
    Alignment {
        /// What was asked for.
        alignment: usize,
    },

    /// Memory is not a whole number of aligned elements of a type.
    #[error(
        "{bytes} bytes at {address:#x} are not an array of {element}, which has size {size} and \
         alignment {alignment}"
    )]
    Cast {
        /// The memory's address.
        address: usize,
        /// Its size in bytes.
        bytes: usize,
        /// The type's name.
        element: &'static str,
        /// The type's size.
        size: usize,
        /// The type's alignment.
        alignment: usize,
    },

    /// The call needs a [host-visible](crate::Elements::is_host_visible) buffer.
    #[error(
        "the CPU has no coherent way to the {memory}; use inspect or modify, which copy where \
         they must, or Placement::host"
    )]
    NotHostVisible {
        /// The buffer's pool and its owner.
        memory: String,
    },

    /// The call needs memory that the host and a running kernel can share: fine-grained and
    /// host-visible.
    #[error(
        "atomics need fine-grained memory that the CPU reaches, and this buffer is in the \
         {memory}; use Placement::coherent"
    )]
    NotCoherent {
        /// The buffer's pool and its owner.
        memory: String,
    },

    /// [`unpin`](crate::Buffer::unpin) asked for a type of owner that the buffer was not pinned
    /// from.
    #[error("this buffer does not hold a pinned {owner}")]
    NotPinned {
        /// The type's name.
        owner: &'static str,
    },

    /// The call would move or unmap memory that a recording refers to.
    #[error(
        "a recording or a part refers to this buffer; do this before either is made, or drop it"
    )]
    Recorded,

    /// A part of a buffer cannot be granted, exported, remapped or unpinned.
    #[error("this is a part of a buffer; do this to the whole buffer, before it is split")]
    Part,

    /// Two of the ranges that a buffer was to be split into overlap.
    #[error("the parts {first:?} and {second:?} overlap")]
    Overlap {
        /// The range that starts first.
        first: Range<usize>,
        /// The other range.
        second: Range<usize>,
    },

    /// In debug mode, something wrote to the canaries, the known bytes before and after a buffer.
    /// They have been restored.
    #[error(
        "a canary shows a write {} {}, at byte offset {offset}",
        if *offset < 0 { "before the start of" } else { "past the end of" },
        BufferName { label: label.as_deref(), address: *address as u64, size: *size }
    )]
    Canary {
        /// The buffer's label.
        label: Option<String>,
        /// Its address.
        address: usize,
        /// Its size in bytes.
        size: usize,
        /// The first changed byte, counted from the buffer's start. It is negative for a write
        /// before the buffer.
        offset: isize,
    },

    /// A raw pointer is not one that the call can take.
    #[error("the pointer {address:#x} {reason}")]
    Pointer {
        /// The pointer.
        address: usize,
        /// What is wrong with it.
        reason: String,
    },
}
