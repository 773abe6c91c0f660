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
pub use crate::hsa::{Absence, StartError};
pub use crate::pools::{BufferError, Rejected, SharingError};
use crate::sync::Listing;
use crate::{Completion, Fault, InFlight, Status};

/// The result of a call to this library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any failure of this library. Its text holds the whole cause, with no chain of sources.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The runtime did not start, or has no GPU.
    #[error(transparent)]
    Start(#[from] StartError),

    /// A choice of GPU named none, or several.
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
        /// What is wrong.
        error: io::Error,
    },

    /// The runtime refused an attribute: it is too old, or the subject has no such thing.
    #[error("{subject} does not report {name}: {status}")]
    #[non_exhaustive]
    Attribute {
        /// What was asked.
        subject: String,
        /// The attribute's C name.
        name: &'static str,
        /// The runtime's answer.
        status: Status,
    },

    /// Something that only a GPU does was asked of another kind of agent.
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

    /// The environment puts queues in device memory that the CPU cannot write to.
    #[error(
        "HSA_ALLOCATE_QUEUE_DEV_MEM=1 puts queues in the memory of {agent}, which a small BAR \
         hides from the CPU. Unset it, or turn Resizable BAR on in the firmware"
    )]
    RingBehindSmallBar {
        /// The GPU.
        agent: String,
    },

    /// A pool has less memory free than was needed, even with every cache given back.
    #[error(
        "out of memory: cannot allocate {bytes} bytes from the {pool}, which has {free} bytes \
         free{}", needed_note(*.bytes, *.needed, *.free)
    )]
    OutOfMemory {
        /// The pool and its owner.
        pool: String,
        /// The bytes that were asked for.
        bytes: usize,
        /// The bytes that the pool would have had to give for them.
        needed: usize,
        /// The bytes that it has free.
        free: u64,
    },

    /// A pool refused memory, and nothing shows that it has run out.
    #[error("cannot allocate {bytes} bytes from the {pool}{}: {status}", free_note(*.free))]
    Allocation {
        /// The pool and its owner.
        pool: String,
        /// The bytes that were asked for.
        bytes: usize,
        /// The bytes that it has free. ROCr does not say before ROCm 5.3.
        free: Option<u64>,
        /// The runtime's answer, which is the same for nearly every cause.
        status: Status,
    },

    /// ROCr could not get a queue for a copy. It makes its own queues at their first use.
    #[error(
        "cannot copy {bytes} bytes on {agent}: ROCr could not create a queue for its copy engine, \
         and answered {status}. {}Its queues may all be taken, and `sudo dmesg | grep -i amdgpu` \
         may say more",
        .free.map(|free| format!("The GPU has {free} bytes free. ")).unwrap_or_default()
    )]
    CopyQueue {
        /// The GPU.
        agent: String,
        /// The size of the copy.
        bytes: usize,
        /// The bytes of memory that the GPU has free, if it says.
        free: Option<u64>,
        /// The runtime's answer.
        status: Status,
    },

    /// The heap has no room for a copy of a buffer.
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

    /// A queue size that the agent does not offer.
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

    /// The driver gives the process no more queues on a GPU, although it has memory for them.
    #[error(
        "{agent} is out of queues: this library holds {held} there, and the runtime and its other \
         users need some too. Drop a queue, or share one"
    )]
    OutOfQueues {
        /// The GPU.
        agent: String,
        /// This library's queues on it, among them dropped ones whose work has not finished.
        held: usize,
    },

    /// The process may map no more memory, however much of it is free.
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

    /// A launch that must not block found no room, and the kernel was not submitted.
    #[error("{queue} is full")]
    QueueFull {
        /// The queue.
        queue: String,
        /// The work whose end gives room back. Try again after it.
        until: Completion,
    },

    /// A recording has no such step, or the step is not a launch.
    #[error("step {step} is not {wanted} of this recording, which has {steps} steps")]
    NoStep {
        /// The step that was named, counting from 0.
        step: usize,
        /// What it had to be.
        wanted: &'static str,
        /// How many there are.
        steps: usize,
    },

    /// A stream was asked for something that it cannot [capture](crate::Queue::begin_capture).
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
        /// What the call needed. The fault may have begun in work that this waited for.
        subject: String,
        /// What happened.
        fault: Fault,
    },

    /// In debug mode, a kernel has finished and is found to have written outside a buffer. Its
    /// queue goes on.
    #[error("{launch} went out of bounds: {damage}")]
    Overrun {
        /// The kernel, the place in the source, and the queue.
        launch: String,
        /// The buffer, and the offset of the write.
        damage: BufferError,
    },

    /// A host callback panicked. The work behind it still runs.
    #[error("a host callback panicked: {message:?}")]
    CallbackPanicked {
        /// The panic's message, or nothing if it was not text.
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

    /// A size that a `printf` buffer cannot have.
    #[error("a printf buffer takes from {min} to {max} bytes, not {bytes}")]
    PrintfBufferSize {
        /// The size that was asked for.
        bytes: usize,
        /// The smallest.
        min: usize,
        /// The largest.
        max: usize,
    },

    /// The system refused a thread for futures, callbacks, host calls or a load.
    #[error("cannot start a thread to wait for the GPU: {error}")]
    Thread {
        /// The system's answer.
        error: io::Error,
    },

    /// A GPU has one trace at a time.
    #[error("{agent} is already being traced")]
    AlreadyTraced {
        /// The GPU.
        agent: String,
    },

    /// [`Completion::wait_any`] was given an empty list.
    #[error("cannot wait for any of an empty list")]
    NothingToWaitFor,

    /// [`Completion::time_since`] has no time to give.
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
        /// The kernels on that GPU which are not known to have finished, the awaited queue's first.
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
