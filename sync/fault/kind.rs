//! ROCr's codes for what went wrong on a GPU, in words.

use std::fmt;

use hsa_sys::*;

use crate::hsa::Status;

/// What kind of error a [`Fault`](super::Fault) is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// A kernel or a copy used memory that the GPU may not access. The GPU is lost.
    Memory,
    /// The driver reset the GPU. That can stop the process on all its GPUs, so all are lost.
    Reset,
    /// A kernel trapped, as a failed `assert` and `abort` do.
    Trap,
    /// A kernel ran into something that is not an instruction of this GPU.
    IllegalInstruction,
    /// A kernel used an address that no memory can have, or overran its stack.
    ApertureViolation,
    /// The GPU refused a packet.
    BadPacket,
    /// There was no memory for a kernel's stacks.
    OutOfScratch,
    /// A kernel called the host in a way that cannot be answered, so its queue was stopped.
    HostCall,
    /// Another runtime's work left its [signal](crate::Completion::of_signal) negative.
    Foreign,
    /// Anything else. The reason says what.
    Other,
}

impl FaultKind {
    /// Whether all of the process's work on the GPU has stopped for good, and not just one queue.
    pub const fn loses_gpu(self) -> bool {
        matches!(self, Self::Memory | Self::Reset)
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Memory => "memory fault",
            Self::Reset => "reset",
            Self::Trap => "trap",
            Self::IllegalInstruction => "illegal instruction",
            Self::ApertureViolation => "aperture violation",
            Self::BadPacket => "bad packet",
            Self::OutOfScratch => "out of scratch memory",
            Self::HostCall => "bad host call",
            Self::Foreign | Self::Other => "error",
        })
    }
}

const MEMORY_REASONS: [(hsa_amd_memory_fault_reason_t, &str); 8] = [
    (HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT, "the page is not mapped for this GPU"),
    (HSA_AMD_MEMORY_FAULT_READ_ONLY, "the page is read-only"),
    (HSA_AMD_MEMORY_FAULT_NX, "the page holds no code"),
    (HSA_AMD_MEMORY_FAULT_HOST_ONLY, "only the host may use the page"),
    (HSA_AMD_MEMORY_FAULT_DRAMECC, "the memory has an uncorrectable error"),
    (HSA_AMD_MEMORY_FAULT_SRAMECC, "a cache has an uncorrectable error"),
    (HSA_AMD_MEMORY_FAULT_HANG, "the GPU hung"),
    (HSA_AMD_MEMORY_FAULT_IMPRECISE, "the address may not be exact"),
];

/// What the runtime says of a fault.
#[derive(Debug)]
pub(crate) struct Cause {
    pub(super) kind: FaultKind,
    pub(super) reason: String,
    pub(super) status: Option<Status>,
    pub(super) address: Option<u64>,
}

impl Cause {
    pub(crate) fn new(kind: FaultKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into(), status: None, address: None }
    }

    pub(super) fn of_memory_fault(address: u64, reasons: u32) -> Self {
        let known = MEMORY_REASONS.iter().filter(|(bit, _)| reasons & bit.0 != 0);
        let mut words: Vec<_> = known.map(|&(_, words)| words).collect();
        if reasons & !HSA_AMD_MEMORY_FAULT_IMPRECISE.0 == 0 || words.is_empty() {
            words.insert(0, "the driver gives no reason, as it often does for an unmapped page");
        }
        Self { address: Some(address), ..Self::new(FaultKind::Memory, words.join(", and ")) }
    }

    pub(super) fn of_reset(is_for_ecc: bool) -> Self {
        let reason = match is_for_ecc {
            true => "its memory had an uncorrectable error",
            false => "it hung, in the work of this process or of another",
        };
        Self::new(FaultKind::Reset, reason)
    }

    pub(crate) fn of_queue_error(status: Status) -> Self {
        use FaultKind::*;
        let (kind, words) = match status {
            Status::EXCEPTION => (Trap, "a kernel aborted or failed an assertion"),
            Status::ILLEGAL_INSTRUCTION => {
                (IllegalInstruction, "a kernel is built for another GPU, or jumped out of its code")
            }
            Status::MEMORY_APERTURE_VIOLATION => {
                (ApertureViolation, "a kernel used a wild pointer, or overran its stack")
            }
            Status::OUT_OF_RESOURCES => (OutOfScratch, "the stacks of a kernel's waves do not fit"),
            Status::INCOMPATIBLE_ARGUMENTS => (BadPacket, "its dimensions are not valid"),
            Status::INVALID_ALLOCATION => (BadPacket, "it asks for too much group memory"),
            Status::INVALID_ARGUMENT => (BadPacket, "its workgroup size is not valid"),
            Status::INVALID_CODE_OBJECT => (BadPacket, "it does not lead to a kernel"),
            Status::INVALID_PACKET_FORMAT => (BadPacket, "its header is not valid"),
            Status::INVALID_ISA | Status::OUT_OF_REGISTERS => {
                (BadPacket, "its workgroups need more registers than there are")
            }
            _ => (Other, "the queue stopped"),
        };
        Self { status: Some(status), ..Self::new(kind, format!("{words}; ROCr says {status}")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mask_of_a_memory_fault_has_words() {
        let reason = |mask| Cause::of_memory_fault(0, mask).reason;
        assert_eq!(reason(2), "the page is read-only");
        assert_eq!(reason(6), "the page is read-only, and the page holds no code");
        assert!(reason(0).starts_with("the driver gives no reason"));
        assert_eq!(reason(1 << 20), reason(0));
        let imprecise = reason(HSA_AMD_MEMORY_FAULT_IMPRECISE.0);
        assert_eq!(imprecise, reason(0) + ", and the address may not be exact");
    }
}
