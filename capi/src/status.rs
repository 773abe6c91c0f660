//! Status codes, and the last error of a thread.

use std::ffi::c_char;

use hsa::Error;
use hsa::error::{BufferError, ChoiceError, CodeObjectError, SharingError, StartError};

use crate::boundary::with_last_failure;

/// HSADRV_OK, or one of HSADRV_ERROR_*. Later versions add errors.
pub type hsadrv_status_t = i32;

/// The call succeeded.
pub const HSADRV_OK: hsadrv_status_t = 0;
/// A failure that has no code of its own. The message says what it is.
pub const HSADRV_ERROR_OTHER: hsadrv_status_t = 1;
/// A null pointer, text that is not UTF-8, an overflow, or a value that the call cannot take.
pub const HSADRV_ERROR_INVALID_ARGUMENT: hsadrv_status_t = 2;
/// An index or a range of bytes is past the end.
pub const HSADRV_ERROR_OUT_OF_RANGE: hsadrv_status_t = 3;
/// The machine, ROCr, this kind of memory or this version of the library does not support the call.
pub const HSADRV_ERROR_UNSUPPORTED: hsadrv_status_t = 4;
/// The object has no value for that key.
pub const HSADRV_ERROR_NOT_AVAILABLE: hsadrv_status_t = 5;
/// There is no such kernel or variable, or a folder holds no topology.
pub const HSADRV_ERROR_NOT_FOUND: hsadrv_status_t = 6;
/// Text did not fit, and was cut short.
pub const HSADRV_ERROR_TOO_SMALL: hsadrv_status_t = 7;
/// ROCr was not found, or could not be loaded.
pub const HSADRV_ERROR_NO_RUNTIME: hsadrv_status_t = 8;
/// There is no usable GPU, or none that suits the choice.
pub const HSADRV_ERROR_NO_GPU: hsadrv_status_t = 9;
/// A pool or the host has too little memory free.
pub const HSADRV_ERROR_OUT_OF_MEMORY: hsadrv_status_t = 10;
/// The system refused a queue, a thread, an allocation or a pin, for another reason.
pub const HSADRV_ERROR_OUT_OF_RESOURCES: hsadrv_status_t = 11;
/// Code cannot be read, is damaged, or is for another GPU.
pub const HSADRV_ERROR_CODE_OBJECT: hsadrv_status_t = 12;
/// The grid or the arguments do not suit the kernel or the GPU. Nothing was submitted.
pub const HSADRV_ERROR_LAUNCH: hsadrv_status_t = 13;
/// A launch with HSADRV_LAUNCH_NON_BLOCKING found the queue full. Nothing was submitted.
pub const HSADRV_ERROR_QUEUE_FULL: hsadrv_status_t = 14;
/// Time ran out. After a call that takes a hsadrv_wait_t, the work goes on and can be waited for
/// again. Any other call may have done nothing, or only a part.
pub const HSADRV_ERROR_TIMEOUT: hsadrv_status_t = 15;
/// A queue or a GPU has stopped for good. hsadrv_last_fault has the report.
pub const HSADRV_ERROR_FAULT: hsadrv_status_t = 16;
/// In debug mode, a kernel wrote outside a buffer. Its stream goes on.
pub const HSADRV_ERROR_OVERRUN: hsadrv_status_t = 17;
/// Some other call to ROCr failed.
pub const HSADRV_ERROR_ROCR: hsadrv_status_t = 18;
/// This is a child of `fork` from a process that had started ROCr. It can only destroy handles.
pub const HSADRV_ERROR_FORKED: hsadrv_status_t = 19;
/// A bug in this library. The call's handles should only be destroyed.
pub const HSADRV_ERROR_INTERNAL: hsadrv_status_t = 20;
/// Another thread has called `exit`. This thread can only destroy handles.
pub const HSADRV_ERROR_EXITING: hsadrv_status_t = 21;
/// A kernel's call to the host failed, or some of its output was lost.
pub const HSADRV_ERROR_HOST_CALL: hsadrv_status_t = 22;

pub(crate) fn status_of(error: &Error) -> hsadrv_status_t {
    use Error::*;
    match error {
        Start(StartError::NoRuntime(_)) => HSADRV_ERROR_NO_RUNTIME,
        Choice(ChoiceError::Malformed { .. } | ChoiceError::Ambiguous { .. }) => {
            HSADRV_ERROR_INVALID_ARGUMENT
        }
        Start(_) | Choice(_) => HSADRV_ERROR_NO_GPU,
        Attribute { .. } => HSADRV_ERROR_NOT_AVAILABLE,
        Buffer(BufferError::OutOfRange { .. })
        | Sharing(SharingError::OutOfRange { .. })
        | NoStep { .. } => HSADRV_ERROR_OUT_OF_RANGE,
        Buffer(BufferError::NotHostVisible { .. } | BufferError::NotCoherent { .. })
        | Sharing(SharingError::WrongMemory { .. })
        | NoPool { .. }
        | Unreachable { .. }
        | RingBehindSmallBar { .. }
        | Unsupported { .. } => HSADRV_ERROR_UNSUPPORTED,
        Buffer(BufferError::Canary { .. }) | Overrun { .. } => HSADRV_ERROR_OVERRUN,
        Sharing(SharingError::Export { .. } | SharingError::Addresses { .. }) => {
            HSADRV_ERROR_OUT_OF_RESOURCES
        }
        Buffer(_)
        | Sharing(_)
        | PrintfBufferSize { .. }
        | AlreadyTraced { .. }
        | CodeObject(CodeObjectError::Variable { .. })
        | NotGpu { .. }
        | SizeOverflow { .. }
        | QueueSize { .. }
        | Mask { .. }
        | Capturing { .. }
        | ForeignRecording { .. }
        | NotTimed { .. }
        | NothingToWaitFor => HSADRV_ERROR_INVALID_ARGUMENT,
        OutOfMemory { .. } | HostMemory { .. } => HSADRV_ERROR_OUT_OF_MEMORY,
        Allocation { .. }
        | AddressSpace { .. }
        | CopyQueue { .. }
        | Pin { .. }
        | OutOfQueues { .. }
        | Thread { .. } => HSADRV_ERROR_OUT_OF_RESOURCES,
        CodeObject(CodeObjectError::NoKernel { .. } | CodeObjectError::NoVariable { .. })
        | Topology { .. } => HSADRV_ERROR_NOT_FOUND,
        CodeObject(_) => HSADRV_ERROR_CODE_OBJECT,
        Launch { .. } => HSADRV_ERROR_LAUNCH,
        QueueFull { .. } => HSADRV_ERROR_QUEUE_FULL,
        Timeout { .. } => HSADRV_ERROR_TIMEOUT,
        Failed { .. } => HSADRV_ERROR_FAULT,
        Call { .. } => HSADRV_ERROR_ROCR,
        HostCall { .. } => HSADRV_ERROR_HOST_CALL,
        Forked => HSADRV_ERROR_FORKED,
        Exiting => HSADRV_ERROR_EXITING,
        _ => HSADRV_ERROR_OTHER,
    }
}

/// Returns a short description of any status, in static storage.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_status_text(status: hsadrv_status_t) -> *const c_char {
    let text = match status {
        HSADRV_OK => c"success",
        HSADRV_ERROR_OTHER => c"failure",
        HSADRV_ERROR_INVALID_ARGUMENT => c"invalid argument",
        HSADRV_ERROR_OUT_OF_RANGE => c"out of range",
        HSADRV_ERROR_UNSUPPORTED => c"not supported",
        HSADRV_ERROR_NOT_AVAILABLE => c"no such value",
        HSADRV_ERROR_NOT_FOUND => c"not found",
        HSADRV_ERROR_TOO_SMALL => c"too little room for the text",
        HSADRV_ERROR_NO_RUNTIME => c"no ROCr",
        HSADRV_ERROR_NO_GPU => c"no GPU",
        HSADRV_ERROR_OUT_OF_MEMORY => c"out of memory",
        HSADRV_ERROR_OUT_OF_RESOURCES => c"out of resources",
        HSADRV_ERROR_CODE_OBJECT => c"unusable code",
        HSADRV_ERROR_LAUNCH => c"launch refused",
        HSADRV_ERROR_QUEUE_FULL => c"queue full",
        HSADRV_ERROR_TIMEOUT => c"timed out",
        HSADRV_ERROR_FAULT => c"fault on a GPU",
        HSADRV_ERROR_OVERRUN => c"buffer overrun",
        HSADRV_ERROR_ROCR => c"a call to ROCr failed",
        HSADRV_ERROR_FORKED => c"no GPU after fork",
        HSADRV_ERROR_INTERNAL => c"a bug in hsadrv",
        HSADRV_ERROR_EXITING => c"the process is exiting",
        HSADRV_ERROR_HOST_CALL => c"a kernel's call to the host failed",
        _ => c"unknown status",
    };
    text.as_ptr()
}

/// The whole message of this thread's last failure, or "" if it has had none. It is valid until
/// the thread's next failure, or its exit.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_last_error() -> *const c_char {
    with_last_failure(|last| last.message.as_ptr()).unwrap_or(c"".as_ptr())
}
