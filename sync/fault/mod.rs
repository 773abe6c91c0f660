//! What stopped a queue or a GPU, and what was running then.

mod audit;
pub(crate) mod events;
mod in_flight;
mod kind;
mod nearby;
mod watch;

use std::fmt;
use std::sync::Arc;

pub use self::events::FaultPolicy;
pub use self::in_flight::InFlight;
pub(crate) use self::in_flight::Listing;
pub(crate) use self::kind::Cause;
pub use self::kind::FaultKind;
pub(crate) use self::nearby::{BufferName, REMEMBERED_BUFFERS, Registration, Visibility};
pub use self::nearby::{NearbyBuffer, PagePosition};
use crate::hsa::{Status, format_as};

/// The report of an error on a GPU. It is cheap to clone, and its text has all that is known.
///
/// All work that fails because of one error has equal faults.
#[derive(Clone)]
pub struct Fault(Arc<Report>);

struct Report {
    gpu: Arc<str>,
    cause: Cause,
    nearby_buffer: Option<NearbyBuffer>,
    work: Unfinished,
    device_message: Option<String>,
}

impl PartialEq for Fault {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Fault {}

/// The work that a fault may have come from.
#[derive(Debug, Default)]
pub(crate) struct Unfinished {
    pub(crate) kernels: Vec<InFlight>,
    pub(crate) copies: usize,
}

impl Fault {
    pub(crate) fn new(
        gpu: Arc<str>,
        cause: Cause,
        work: Unfinished,
        device_message: Option<String>,
    ) -> Self {
        let nearby_buffer = cause.address.and_then(NearbyBuffer::locate);
        Self(Arc::new(Report { gpu, cause, nearby_buffer, work, device_message }))
    }

    /// Whether the failed work has certainly stopped, and so no longer uses its memory.
    pub(crate) fn proves_a_stop(&self) -> bool {
        !matches!(self.kind(), FaultKind::Reset | FaultKind::Foreign)
    }

    /// The kind of error.
    pub fn kind(&self) -> FaultKind {
        self.0.cause.kind
    }

    /// The GPU, by the name that its agent displays.
    pub fn gpu(&self) -> &str {
        &self.0.gpu
    }

    /// Why it happened, in words.
    pub fn reason(&self) -> &str {
        &self.0.cause.reason
    }

    /// What ROCr reported to the queue. Other faults have no status.
    pub fn status(&self) -> Option<Status> {
        self.0.cause.status
    }

    /// The start of the page in which a memory fault happened. The driver does not report the exact
    /// address.
    pub fn address(&self) -> Option<u64> {
        self.0.cause.address
    }

    /// The live or recently freed buffer that was nearest to that page, if any was near.
    pub fn nearby_buffer(&self) -> Option<&NearbyBuffer> {
        self.0.nearby_buffer.as_ref()
    }

    /// The kernels that were not known to have finished, on the failed queue or on all queues that
    /// were lost. Each queue's kernels are listed in the order of their first launch.
    ///
    /// The GPU reports finished launches in groups, so this can list more kernels than the culprit,
    /// except in debug mode.
    pub fn in_flight(&self) -> &[InFlight] {
        &self.0.work.kernels
    }

    /// How many unfinished copies were lost.
    pub fn copies_in_flight(&self) -> usize {
        self.0.work.copies
    }

    /// The last text that the queue's kernels wrote to standard error, such as a failed assertion.
    pub fn device_message(&self) -> Option<&str> {
        self.0.device_message.as_deref()
    }
}

impl Unfinished {
    pub(crate) fn and(mut self, other: Self) -> Self {
        self.kernels.extend(other.kernels);
        Self { copies: self.copies + other.copies, ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.kind(), self.gpu())?;
        if let Some(address) = self.address() {
            write!(f, " at {address:#x}")?;
        }
        if let Some(buffer) = self.nearby_buffer() {
            write!(f, " ({buffer})")?;
        }
        write!(f, ": {}", self.reason())?;
        if let Some(message) = self.device_message() {
            write!(f, ". The device last said {:?}", message.trim_end())?;
        }
        write!(f, "{}", Listing { kernels: self.in_flight(), copies: self.copies_in_flight() })?;
        match self.kind() {
            FaultKind::Memory => f.write_str(". This process cannot use that GPU again"),
            FaultKind::Reset => f.write_str(". This process cannot use any GPU again"),
            _ => Ok(()),
        }
    }
}

format_as!(Debug for Fault, |fault| "Fault({fault})");

impl std::error::Error for Fault {}
