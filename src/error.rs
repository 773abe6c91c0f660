//! What can go wrong, as values that name the cause.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub use hsa_sys::LoadError;

pub use crate::agents::{ChoiceError, ListedGpu};
pub use crate::dispatch::{
    ArgumentKind, ArgumentLabel, CodeObjectError, ConversionError, HostCallError, LaunchError,
    MaskError, PrintfError,
};
use crate::hsa::format_as;
pub use crate::hsa::{Absence, StartError};
pub use crate::pools::{BufferError, Rejected, SharingError};
use crate::sync::Listing;
use crate::{Completion, Fault, InFlight, Status};

/// The result of a call to this library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any failure of this library. Its `Display` text holds the whole cause, so there is no chain of
/// sources to follow. `Debug` gives the same text, since that is what `main` and `unwrap` print.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The runtime did not start, or has no GPU.
    #[error(transparent)]
    Start(#[from] StartError),

    /// A choice of GPU is malformed, or matches no GPU or several.
    #[error(transparent)]
    Choice(#[from] ChoiceError),

    /// This process is a child of `fork`, and its parent had started ROCr.
    #[error(
        "this process was forked from one that had started ROCr, so it cannot use a GPU: fork \
         before anything uses one, or start a new program (in Python, use the spawn method)"
    )]
    Forked,

    /// Another thread has called `exit`, which runs ROCr's destructors. Only that thread, in its
    /// exit handlers, can still use the library.
    #[error("this process is exiting, so only the thread that called exit can still use a GPU")]
    Exiting,

    /// The kernel driver's list of nodes, or a saved copy of it, could not be read.
    #[error("cannot read a KFD topology from {path:?}: {error}")]
    Topology {
        /// The folder.
        path: PathBuf,
        /// Why it could not be read.
        error: io::Error,
    },

    /// ROCr could not report an attribute: ROCr is too old, or the subject lacks the attribute.
    #[error("{subject} does not report {name}: {status}")]
    #[non_exhaustive]
    Attribute {
        /// What was asked about, such as an agent or a pool.
        subject: String,
        /// The attribute's C name.
        name: &'static str,
        /// The runtime's answer.
        status: Status,
    },

    /// A call that needs a GPU was given another kind of agent.
    #[error("{agent} is not a GPU")]
    NotGpu {
        /// The agent.
        agent: String,
    },

    /// An agent lacks the kind of pool that was needed.
    #[error("{agent} has no {wanted} pool; it has {}", list(.available))]
    NoPool {
        /// The agent.
        agent: String,
        /// The kind of pool.
        wanted: &'static str,
        /// The kinds that it has.
        available: Vec<&'static str>,
    },

    /// An agent can never reach a pool's memory.
    #[error("{agent} cannot reach the {pool}")]
    Unreachable {
        /// The agent.
        agent: String,
        /// The pool and its owner.
        pool: String,
    },

    /// `HSA_ALLOCATE_QUEUE_DEV_MEM=1` puts queues in GPU memory, which a small PCIe BAR hides from
    /// the CPU.
    #[error(
        "HSA_ALLOCATE_QUEUE_DEV_MEM=1 puts queues in the memory of {agent}, which a small BAR \
         hides from the CPU. Unset it, or turn Resizable BAR on in the firmware"
    )]
    RingBehindSmallBar {
        /// The GPU.
        agent: String,
    },

    /// A pool has too little free memory, even after this library has emptied its caches.
    #[error(
        "out of memory: cannot allocate {bytes} bytes from the {pool}, which has {free} bytes \
         free{}", needed_note(*.bytes, *.needed, *.free)
    )]
    OutOfMemory {
        /// The pool and its owner.
        pool: String,
        /// The bytes that were asked for.
        bytes: usize,
        /// The bytes that the pool needed to have free, which can exceed `bytes`.
        needed: usize,
        /// The bytes that the pool has free.
        free: u64,
    },

    /// An allocation failed, although the pool does not appear to be out of memory.
    #[error("cannot allocate {bytes} bytes from the {pool}{}: {status}", free_note(*.free))]
    Allocation {
        /// The pool and its owner.
        pool: String,
        /// The bytes that were asked for.
        bytes: usize,
        /// The bytes that the pool has free. ROCr does not say before ROCm 5.3.
        free: Option<u64>,
        /// The runtime's answer, which is the same for nearly every cause.
        status: Status,
    },

    /// ROCr could not create the internal queue that a copy needs. It creates them at first use.
    #[error(
        "cannot copy {bytes} bytes on {agent}: ROCr could not create a queue for its copy engine, \
         and answered {status}. {}Its queues may all be taken, and `sudo dmesg | grep -i amdgpu` \
         may say more",
        .free.map(|free| format!("The GPU has {free} bytes free. ")).unwrap_or_default()
    )]
    CopyQueue {
        /// The GPU.
        agent: String,
        /// The size of the copy in bytes.
        bytes: usize,
        /// The bytes of memory that the GPU has free, if it says.
        free: Option<u64>,
        /// The runtime's answer.
        status: Status,
    },

    /// The host has too little memory for a `Vec` with a buffer's contents.
    #[error("cannot allocate {bytes} bytes on the host's heap")]
    HostMemory {
        /// The bytes that were asked for.
        bytes: usize,
    },

    /// A buffer would be larger than the address space.
    #[error("{len} elements of {element_size} bytes overflow the address space")]
    SizeOverflow {
        /// The number of elements.
        len: usize,
        /// The bytes in each.
        element_size: usize,
    },

    /// A buffer cannot do what was asked of it. Nothing was changed.
    #[error(transparent)]
    Buffer(#[from] BufferError),

    /// Memory could not be exported, imported or mapped.
    #[error(transparent)]
    Sharing(#[from] SharingError),

    /// The system refused to pin host memory or to map a file.
    #[error("cannot pin {subject} for {agent}: {reason}")]
    Pin {
        /// The memory or the file.
        subject: String,
        /// The GPU.
        agent: String,
        /// The system's or the runtime's answer.
        reason: String,
    },

    /// This runtime, driver, GPU or kind of memory lacks a feature, or the system is not Linux.
    #[error("{feature} is not supported: {reason}")]
    Unsupported {
        /// The feature.
        feature: &'static str,
        /// What lacks it, and what would have it.
        reason: String,
    },

    /// A code object could not be loaded, or lacks a kernel.
    #[error(transparent)]
    CodeObject(#[from] CodeObjectError),

    /// The GPU does not support the queue size that was asked for.
    #[error("a queue on {agent} needs a power of two from {min} to {max} slots, not {slots}")]
    QueueSize {
        /// The agent.
        agent: String,
        /// The size that was asked for.
        slots: u32,
        /// The agent's smallest size.
        min: u32,
        /// The agent's largest size.
        max: u32,
    },

    /// The driver allows the process no more hardware queues on a GPU. Memory is not the cause.
    #[error(
        "{agent} is out of queues: this library holds {held} there, and the runtime and its other \
         users need some too. Drop a queue, or share one"
    )]
    OutOfQueues {
        /// The GPU.
        agent: String,
        /// How many queues this library holds there, including dropped ones with unfinished work.
        held: usize,
    },

    /// The process has reached its limit of address space (`ulimit -v`). Memory may still be free.
    #[error(
        "there is no address space left for {subject}: the process has mapped {used} bytes, and \
         `ulimit -v` limits it to {limit}"
    )]
    AddressSpace {
        /// What needed the addresses.
        subject: String,
        /// The limit, in bytes.
        limit: u64,
        /// The bytes that are mapped.
        used: u64,
    },
    /// A mask of compute units was refused, and the queue keeps the units that it had.
    #[error("cannot choose a queue's compute units on {agent}: {problem}")]
    Mask {
        /// The GPU.
        agent: String,
        /// What is wrong.
        problem: MaskError,
    },

    /// A [non-blocking](crate::LaunchOptions::non_blocking) launch found the queue full. The kernel
    /// was not submitted.
    #[error("{queue} is full")]
    QueueFull {
        /// The queue.
        queue: String,
        /// The work that frees room in the queue. Wait for it, and then try again.
        until: Completion,
    },

    /// A recording has no such step, or the step is not a launch.
    #[error("step {step} is not {wanted} of this recording, which has {steps} steps")]
    NoStep {
        /// The step that was named, counting from 0.
        step: usize,
        /// The kind of step that the call needs, as the message words it.
        wanted: &'static str,
        /// How many steps the recording has.
        steps: usize,
    },

    /// The call is not allowed while the queue [captures](crate::Queue::begin_capture) its work.
    #[error("{call} is not possible while a stream captures its work")]
    Capturing {
        /// What was asked for.
        call: &'static str,
    },

    /// A recording was given to a queue of another GPU.
    #[error("a recording for {owner} cannot be replayed on {agent}")]
    ForeignRecording {
        /// The GPU that it was made for.
        owner: String,
        /// The queue's GPU.
        agent: String,
    },

    /// A launch was refused, and the kernel was not submitted.
    #[error("cannot launch kernel {kernel:?} on {agent}: {problem}")]
    Launch {
        /// The kernel's name.
        kernel: String,
        /// The queue's agent.
        agent: String,
        /// What is wrong.
        problem: Box<LaunchError>,
    },

    /// A GPU, a queue or a copy stopped for good, so its unfinished work will not finish.
    #[error("{subject} failed: {fault}")]
    Failed {
        /// The GPU, queue or copy that failed. The fault may have begun in other work that it
        /// waited for.
        subject: String,
        /// What happened.
        fault: Fault,
    },

    /// In debug mode, a kernel wrote outside a buffer. The kernel has finished, and its queue is
    /// still usable.
    #[error("{launch} went out of bounds: {damage}")]
    Overrun {
        /// The kernel, the place in the source, and the queue.
        launch: String,
        /// The buffer, and the offset of the write.
        damage: BufferError,
    },

    /// A host callback panicked. Later work still runs.
    #[error("a host callback panicked: {message:?}")]
    CallbackPanicked {
        /// The panic's message. It is empty if the payload was not a string.
        message: String,
    },

    /// The host could not serve a kernel's call, or print its output.
    #[error("cannot serve a kernel on {subject}: {problem}")]
    HostCall {
        /// The kernel's queue, or its GPU.
        subject: String,
        /// What is wrong.
        problem: Box<HostCallError>,
    },

    /// The size that was asked for a `printf` buffer is out of range.
    #[error("a printf buffer takes from {min} to {max} bytes, not {bytes}")]
    PrintfBufferSize {
        /// The size that was asked for.
        bytes: usize,
        /// The smallest size allowed, in bytes.
        min: usize,
        /// The largest size allowed, in bytes.
        max: usize,
    },

    /// The system refused a thread for futures, callbacks, host calls or a load.
    #[error("cannot start a thread to wait for the GPU: {error}")]
    Thread {
        /// The system's answer.
        error: io::Error,
    },

    /// The GPU is already being traced. It can have only one trace at a time.
    #[error("{agent} is already being traced")]
    AlreadyTraced {
        /// The GPU.
        agent: String,
    },

    /// [`Completion::wait_any`] was given an empty list.
    #[error("cannot wait for any of an empty list")]
    NothingToWaitFor,

    /// [`Completion::time_since`] cannot measure a time, as when an event has not finished.
    #[error("cannot tell the time between two events: {reason}")]
    #[non_exhaustive]
    NotTimed {
        /// What is missing.
        reason: &'static str,
    },

    /// A deadline passed. The work goes on, and can be waited for again.
    #[error(
        "timed out after {waited:.0?} waiting for {subject}{}{}",
        Listing { kernels: in_flight, copies: 0 },
        if *.after_fault { AFTER_FAULT } else { "" }
    )]
    #[non_exhaustive]
    Timeout {
        /// What was waited for.
        subject: String,
        /// How long the wait took.
        waited: Duration,
        /// The kernels on the GPU that are not known to have finished. Those of the awaited queue
        /// come first.
        in_flight: Vec<InFlight>,
        /// Whether the wait's only deadline came from
        /// [`set_timeout_after_fault`](crate::Instance::set_timeout_after_fault).
        after_fault: bool,
    },

    /// Any other call to ROCr failed.
    #[error("{call} failed for {subject}: {status}")]
    Call {
        /// The C function.
        call: &'static str,
        /// What it was called for.
        subject: String,
        /// The runtime's answer.
        status: Status,
    },
}

format_as!(Debug for Error, |error| "{error}");

const AFTER_FAULT: &str = ". This wait has had a deadline since a GPU was lost, because its work \
                           may have stopped with no report";

impl Error {
    /// The report of the GPU's error, if this is [`Failed`](Self::Failed).
    pub fn fault(&self) -> Option<&Fault> {
        if let Self::Failed { fault, .. } = self { Some(fault) } else { None }
    }

    /// If this is a timeout, sets the kernels that it lists as in flight.
    pub(crate) fn behind(mut self, kernels: impl FnOnce() -> Vec<InFlight>) -> Self {
        if let Self::Timeout { in_flight, .. } = &mut self {
            *in_flight = kernels();
        }
        self
    }
}

fn free_note(free: Option<u64>) -> String {
    free.map(|free| format!(", although it has {free} bytes free")).unwrap_or_default()
}

fn needed_note(bytes: usize, needed: usize, free: u64) -> String {
    if bytes as u64 > free { String::new() } else { format!(" and would have to give {needed}") }
}

fn list(kinds: &[&str]) -> String {
    if kinds.is_empty() { "none".to_owned() } else { kinds.join(", ") }
}
