//! Refusals to export, import or map memory.

use crate::hsa::Status;

/// Why memory could not be exported, imported or mapped. Sizes and offsets are in bytes.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SharingError {
    /// The call does not work on this kind of memory.
    #[error("this needs {wanted}, and the memory is the {memory}")]
    WrongMemory {
        /// The kind of memory that the call needs.
        wanted: &'static str,
        /// The memory and its owner.
        memory: String,
    },

    /// Bytes are not those of an IPC handle.
    #[error("this is not an IPC handle: {reason}")]
    BadHandle {
        /// What is wrong with them.
        reason: String,
    },

    /// A process tried to import an IPC handle that it exported itself.
    #[error("this process exported the IPC handle, so it cannot import it; use the buffer itself")]
    OwnHandle,

    /// An import failed.
    #[error("cannot import {subject} for {agent}: {reason}")]
    Import {
        /// The handle or the file.
        subject: String,
        /// The GPU.
        agent: String,
        /// The cause, or the possible ones where the runtime does not tell them apart.
        reason: String,
    },

    /// The system refused something that an export needs.
    #[error("cannot export {bytes} bytes of the {memory}: {reason}")]
    Export {
        /// The size of the buffer.
        bytes: usize,
        /// Its pool and the owner.
        memory: String,
        /// The system's or the runtime's answer.
        reason: String,
    },

    /// A range goes past the end of a dma-buf or a reservation.
    #[error("{bytes} bytes at offset {offset} do not fit a {within} of {size} bytes")]
    OutOfRange {
        /// Where the range starts.
        offset: usize,
        /// Its size.
        bytes: usize,
        /// `dma-buf` or `reservation`.
        within: &'static str,
        /// The size of the dma-buf or the reservation.
        size: usize,
    },

    /// A size or an offset is not in whole granules, or a size is 0.
    #[error("{what} cannot be {value}: memory is mapped in whole granules of {granule} bytes")]
    Granule {
        /// Which size or offset.
        what: &'static str,
        /// What was asked for.
        value: usize,
        /// The granule.
        granule: usize,
    },

    /// A new mapping would overlap another in its reservation.
    #[error(
        "cannot map {bytes} bytes at offset {offset}: the reservation has a mapping at {taken:?}, \
         which stays until its buffer is gone and the work on that has finished"
    )]
    Overlap {
        /// Where the new mapping would start.
        offset: usize,
        /// Its size.
        bytes: usize,
        /// The offsets of the mapping in its way.
        taken: std::ops::Range<usize>,
    },

    /// ROCr could not reserve the addresses. This does not mean that a GPU is short of memory.
    #[error(
        "cannot reserve {bytes} bytes of addresses, aligned to {alignment}: {status}. ROCr 6 \
         reserves no more than the host has memory"
    )]
    Addresses {
        /// The size that was asked for.
        bytes: usize,
        /// The alignment.
        alignment: usize,
        /// The runtime's answer.
        status: Status,
    },
}
