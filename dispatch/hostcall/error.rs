//! Calls from a kernel that the host could not serve.

use crate::dispatch::PrintfError;

/// What was wrong with a kernel's call to the host, or with its output.
///
/// The variants up to [`BadFree`](Self::BadFree) stop the kernel, and its queue fails. The later
/// variants only lose output.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HostCallError {
    /// The GPU's list of pending calls is corrupt: it points outside its buffer.
    #[error("its list of calls leads to packet {index}, and there are only {packets}")]
    NoSuchPacket {
        /// Where the list leads.
        index: usize,
        /// How many packets the buffer has.
        packets: usize,
    },

    /// The list of pending calls is corrupt: it has a packet for which no wavefront waits.
    #[error("its list of calls leads to packet {index}, which holds no call")]
    IdlePacket {
        /// Where the list leads.
        index: usize,
    },

    /// The list of pending calls is corrupt: it has no end.
    #[error("its list of calls runs in a circle")]
    EndlessList,

    /// The kernel rang the doorbell with no call, or wrote where neither of AMD's protocols does.
    #[error(
        "it calls the host by a protocol that this library does not know, or does not recognise \
         because its code is stripped; link it with ROCm's device libraries, and keep its symbols"
    )]
    UnknownProtocol,

    /// The kernel asked for a service other than functions, `printf` and the heap. Service 4 is the
    /// address sanitizer's.
    #[error("it called service {service}, which this library does not provide")]
    UnknownService {
        /// Its number.
        service: u32,
    },

    /// A call to something that is not, or is no longer, a registered function of this GPU.
    #[error("it called {token:#x}, which is not the token of a registered function")]
    UnknownFunction {
        /// What the kernel gave for the function.
        token: u64,
    },

    /// A registered function panicked, so the kernel has no answer.
    #[error("function {token:#x} panicked: {message:?}")]
    FunctionPanicked {
        /// The function's token.
        token: u64,
        /// The panic's message. It is empty if the payload was not a string.
        message: String,
    },

    /// A `free` of a block that the heap did not give out, or has already taken back.
    #[error("it freed {address:#x}, which is not a block of the heap")]
    BadFree {
        /// What the kernel gave.
        address: u64,
    },

    /// A message could not be printed.
    #[error(transparent)]
    Printf(#[from] PrintfError),

    /// A launch filled its `printf` buffer. The GPU does not count the output that it drops.
    #[error(
        "a launch filled its printf buffer of {bytes} bytes, so output may be missing; see \
         HostCalls::set_printf_buffer_size"
    )]
    PrintfBufferFull {
        /// The buffer's size in bytes.
        bytes: usize,
    },

    /// A launch claims to have written more than its `printf` buffer holds.
    #[error("a launch says that it put {used} bytes in its printf buffer of {bytes}")]
    PrintfBufferOverrun {
        /// The bytes that the kernel claims to have written.
        used: usize,
        /// The buffer's size in bytes.
        bytes: usize,
    },

    /// The sink returned an error.
    #[error("its output could not be written: {reason:?}")]
    SinkFailed {
        /// The error's kind.
        kind: std::io::ErrorKind,
        /// Its text.
        reason: String,
    },

    /// The sink panicked. It is still given later output.
    #[error("the sink of its output panicked: {message:?}")]
    SinkPanicked {
        /// The panic's message. It is empty if the payload was not a string.
        message: String,
    },

    /// There were more errors than are kept.
    #[error("{count} more errors were not kept")]
    Omitted {
        /// How many.
        count: u64,
    },
}
