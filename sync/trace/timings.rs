//! What a trace recorded.

use std::io::{self, BufWriter, Write};
use std::time::Instant;

use super::{Span, json};

/// The spans of a finished [`Trace`](super::Trace).
#[derive(Debug, Clone)]
pub struct Timings {
    pub(super) gpu: String,
    pub(super) start: Instant,
    pub(super) spans: Vec<Span>,
    pub(super) missed: u64,
}

impl Timings {
    /// The dispatches and copies, in the order that they began.
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// When the trace began. It is time zero in the JSON.
    pub fn start(&self) -> Instant {
        self.start
    }

    /// How many dispatches and copies have no span: the trace was full, or they failed.
    pub fn missed(&self) -> u64 {
        self.missed
    }

    /// Writes Chrome's JSON trace format, which Perfetto opens. The output is buffered here.
    pub fn write_json(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        json::write(self, &mut out)?;
        out.flush()
    }
}
