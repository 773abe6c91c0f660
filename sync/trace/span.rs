//! One dispatch or copy, with its times.

use std::sync::Arc;
use std::time::{Duration, Instant};

/// What a [`Span`] times.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SpanKind {
    /// A kernel.
    Dispatch,
    /// A copy or a fill, by a built-in kernel or a copy engine. A staged copy can have several
    /// spans.
    Copy,
}

/// When the GPU began and ended one dispatch or copy, on the host's clock.
#[derive(Debug, Clone)]
pub struct Span {
    pub(super) label: Label,
    pub(super) start: Instant,
    pub(super) end: Instant,
}

/// What is known of a span before it has run.
#[derive(Debug, Clone)]
pub(super) struct Label {
    pub(super) kind: SpanKind,
    pub(super) name: Arc<str>,
    pub(super) track: Arc<str>,
    pub(super) bytes: usize,
}

impl Span {
    /// Whether it is a dispatch or a copy.
    pub fn kind(&self) -> SpanKind {
        self.label.kind
    }

    /// The kernel's name, or `copy`.
    pub fn name(&self) -> &str {
        &self.label.name
    }

    /// The queue of a dispatch, or the direction of a copy.
    pub fn track(&self) -> &str {
        &self.label.track
    }

    /// When it began, after the work that it waited for.
    pub fn start(&self) -> Instant {
        self.start
    }

    /// When it ended.
    pub fn end(&self) -> Instant {
        self.end
    }

    /// The time from its start to its end.
    pub fn duration(&self) -> Duration {
        self.end - self.start
    }

    /// The size of a copy in bytes. `None` for a dispatch.
    pub fn bytes(&self) -> Option<usize> {
        (self.kind() == SpanKind::Copy).then_some(self.label.bytes)
    }
}
