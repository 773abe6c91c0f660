//! Collects the times of work as it finishes.
//!
//! The GPU writes them into the work's completion signal, so each dispatch needs one of its own.
//! Those take no interrupt event, and are used again once they have been read.
//!
//! Queues and copy engines call this under their locks, so it never waits or closes an epoch.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, mem};

use hsa_sys::*;

use super::clock::Clock;
use super::span::{Label, Span, SpanKind};
use crate::Result;
use crate::hsa::{Instance, Order, Signal, Status, lock};
use crate::sync::{Completion, Job};

/// How far before its trace a span may seem to begin, through the error in matching clocks. One
/// that is earlier still was never stamped.
const CLOCK_ERROR: Duration = Duration::from_millis(10);

/// Where queues and copy engines report their work while a trace runs.
pub(crate) struct TraceSink {
    pub(super) instance: Instance,
    agent: hsa_agent_t,
    pub(super) clock: Clock,
    books: Mutex<Books>,
}

#[derive(Default)]
pub(super) struct Books {
    /// How many more spans fit.
    room: usize,
    names: HashSet<Arc<str>>,
    /// By track and oldest first, so that a queue which is held up delays only its own.
    pub(super) pending: HashMap<Arc<str>, VecDeque<Pending>>,
    spare_signals: Vec<Arc<Signal>>,
    pub(super) spans: Vec<Span>,
    pub(super) missed: u64,
}

pub(super) struct Pending {
    label: Label,
    pub(super) signal: Arc<Signal>,
    /// The device uses the signal until this has finished.
    pub(super) work: Completion,
    /// Without this, a signal that has fallen may have the times of its last use.
    success: Completion,
}

impl TraceSink {
    pub(super) fn new(instance: &Instance, agent: hsa_agent_t, room: usize) -> Result<Self> {
        let books = Mutex::new(Books { room, ..Books::default() });
        Ok(Self { instance: instance.clone(), agent, clock: Clock::read(instance)?, books })
    }

    /// The completion signal for a dispatch of `kernel`, which is part of the epoch `work`. It is
    /// null if the trace is full or has ended.
    pub(crate) fn dispatch(
        &self,
        kernel: &str,
        track: &str,
        work: Completion,
    ) -> Result<hsa_signal_t> {
        let mut books = lock(&self.books);
        let Some(label) = self.admit(&mut books, SpanKind::Dispatch, kernel, track) else {
            return Ok(hsa_signal_t::default());
        };
        let signal = match books.spare_signals.pop() {
            Some(signal) => signal,
            None => Arc::new(Signal::gpu_only(&self.instance, 1)?),
        };
        signal.store(1, Order::Relaxed);
        let raw = signal.raw();
        books.add(Pending { label, signal, work, success: Completion::finished() });
        Ok(raw)
    }

    /// Notes a copy that was given to ROCr after the trace began, with its completion `signal`.
    pub(crate) fn copy(&self, track: &str, bytes: usize, job: &Arc<Job>, signal: Arc<Signal>) {
        let mut books = lock(&self.books);
        if let Some(label) = self.admit(&mut books, SpanKind::Copy, "copy", track) {
            let label = Label { bytes, ..label };
            books.add(Pending { label, signal, work: job.end(), success: job.completion() });
        }
    }

    /// Takes no more work, and returns all that is not yet known to have finished.
    pub(super) fn close(&self) -> Vec<Completion> {
        let mut books = lock(&self.books);
        books.room = 0;
        books.pending.values().flatten().map(|pending| pending.work.clone()).collect()
    }

    /// Takes everything out, after reading the times of all that has finished.
    pub(super) fn take(&self) -> Books {
        let mut books = mem::take(&mut *lock(&self.books));
        // Copies on one track can end out of order.
        for track in books.pending.values_mut() {
            track.make_contiguous().sort_by_cached_key(|it| !it.work.is_finished());
        }
        self.harvest_finished(&mut books);
        books
    }

    /// Reads the times of finished work, and gives a label if there is room for more.
    fn admit(&self, books: &mut Books, kind: SpanKind, name: &str, track: &str) -> Option<Label> {
        self.harvest_finished(books);
        if books.room == 0 {
            books.missed += 1;
            return None;
        }
        Some(Label { kind, name: books.intern(name), track: books.intern(track), bytes: 0 })
    }

    /// This takes in every track: one that gets no more work would keep its interrupt events.
    fn harvest_finished(&self, books: &mut Books) {
        let mut pending = mem::take(&mut books.pending);
        pending.retain(|_, track| {
            while let Some(finished) = track.pop_front_if(|it| it.work.is_finished()) {
                self.harvest(books, finished);
            }
            !track.is_empty()
        });
        books.pending = pending;
    }

    fn harvest(&self, books: &mut Books, Pending { label, signal, success, .. }: Pending) {
        let kind = label.kind;
        match self.span(label, &signal).filter(|_| success.is_finished()) {
            Some(span) => books.spans.push(span),
            None => books.missed += 1,
        }
        books.spare_signals.extend((kind == SpanKind::Dispatch).then_some(signal));
    }

    fn span(&self, label: Label, signal: &Signal) -> Option<Span> {
        // Its packet was not submitted after all, or the copy failed.
        if signal.load(Order::Acquire) != 0 {
            return None;
        }
        let (api, signal) = (self.instance.api(), signal.raw());
        let (status, start, end) = match label.kind {
            SpanKind::Dispatch => {
                let mut time = hsa_amd_profiling_dispatch_time_t::default();
                // SAFETY: the signal lives, and so does the agent while the runtime is open.
                let status = unsafe {
                    api.hsa_amd_profiling_get_dispatch_time(self.agent, signal, &mut time)
                };
                (status, time.start, time.end)
            }
            SpanKind::Copy => {
                let mut time = hsa_amd_profiling_async_copy_time_t::default();
                // SAFETY: the signal lives.
                let status =
                    unsafe { api.hsa_amd_profiling_get_async_copy_time(signal, &mut time) };
                (status, time.start, time.end)
            }
        };
        Status::check(status).ok()?;
        let (start, end, origin) =
            (self.clock.instant(start)?, self.clock.instant(end)?, self.clock.origin);
        let start =
            (origin.saturating_duration_since(start) < CLOCK_ERROR).then(|| start.max(origin))?;
        Some(Span { label, start, end: end.max(start) })
    }
}

impl Books {
    fn add(&mut self, pending: Pending) {
        self.room -= 1;
        self.pending.entry(pending.label.track.clone()).or_default().push_back(pending);
    }

    fn intern(&mut self, name: &str) -> Arc<str> {
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            self.names.insert(name.clone());
            name
        })
    }
}

impl fmt::Debug for TraceSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TraceSink").finish_non_exhaustive()
    }
}
