//! Collects the times of work as it finishes.
//!
//! The GPU writes the times into the work's completion signal, so each dispatch needs its own
//! signal. These signals take no interrupt event, and are reused once their times are read.
//!
//! Queues and copy engines call this under their locks, so it never waits or closes an epoch.

use std::collections::{HashMap, HashSet, VecDeque};
use std::mem;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hsa_sys::*;

use super::clock::Clock;
use super::span::{Label, Span, SpanKind};
use crate::Result;
use crate::hsa::{Instance, Order, Signal, Status, Wait, lock};
use crate::sync::{Completion, Job, push_pruning};

/// How far before its trace a span may seem to begin, through the error in matching clocks. An
/// earlier start means that the GPU never wrote the times.
const CLOCK_ERROR: Duration = Duration::from_millis(10);

/// Where queues and copy engines report their work while a trace runs.
pub(crate) struct TraceSink {
    pub(super) instance: Instance,
    agent: hsa_agent_t,
    pub(super) clock: Clock,
    state: Mutex<SinkState>,
}

#[derive(Default)]
pub(super) struct SinkState {
    /// How many more spans fit.
    room: usize,
    names: HashSet<Arc<str>>,
    /// Unfinished work by track, oldest first, so that a stalled queue delays only its own spans.
    pub(super) pending: HashMap<Arc<str>, VecDeque<Pending>>,
    /// The ends of the copies that reach the GPU only in their turn.
    expected: Vec<Completion>,
    spare_signals: Vec<Arc<Signal>>,
    pub(super) spans: Vec<Span>,
    pub(super) missed: u64,
}

pub(super) struct Pending {
    label: Label,
    pub(super) signal: Arc<Signal>,
    /// The device uses the signal until this work has finished.
    pub(super) work: Completion,
    /// Unless this copy has succeeded, a signal at zero may still hold its previous use's times.
    /// `None` for a kernel.
    engine_copy: Option<Completion>,
    /// The end that the signal held before this kernel.
    old_end: u64,
}

impl Pending {
    /// Whether a profiler has raised the kernel's signal, and has yet to lower it.
    pub(super) fn is_held_by_profiler(&self) -> bool {
        let has_run = || self.signal.end_tick() != self.old_end;
        self.engine_copy.is_none()
            && match self.signal.load(Order::Acquire) {
                1 => has_run(),
                value => value > 1,
            }
    }

    fn is_finished(&self) -> bool {
        self.work.is_finished() && !self.is_held_by_profiler()
    }
}

impl TraceSink {
    pub(super) fn new(instance: &Instance, agent: hsa_agent_t, room: usize) -> Result<Self> {
        let state = Mutex::new(SinkState { room, ..SinkState::default() });
        Ok(Self { instance: instance.clone(), agent, clock: Clock::read(instance)?, state })
    }

    /// The completion signal for a dispatch of `kernel`, which is part of the epoch `work`. It is
    /// null if the trace is full or has ended.
    pub(crate) fn dispatch(
        &self,
        kernel: &str,
        track: &str,
        work: Completion,
    ) -> Result<hsa_signal_t> {
        self.timer(SpanKind::Dispatch, [kernel, track], 0, work)
    }

    /// The same for a kernel of the library's that copies or fills so many `bytes`.
    pub(crate) fn blit(&self, track: &str, bytes: usize, work: Completion) -> Result<hsa_signal_t> {
        self.timer(SpanKind::Copy, ["copy", track], bytes, work)
    }

    fn timer(
        &self,
        kind: SpanKind,
        [name, track]: [&str; 2],
        bytes: usize,
        work: Completion,
    ) -> Result<hsa_signal_t> {
        let mut state = lock(&self.state);
        let Some(label) = self.admit(&mut state, kind, name, track) else {
            return Ok(hsa_signal_t::default());
        };
        let signal = match state.spare_signals.pop() {
            Some(signal) => signal,
            None => Arc::new(Signal::gpu_only(&self.instance, 1)?),
        };
        signal.store(1, Order::Relaxed);
        let (raw, old_end) = (signal.raw(), signal.end_tick());
        state.add(Pending {
            label: Label { bytes, ..label },
            signal,
            work,
            engine_copy: None,
            old_end,
        });
        Ok(raw)
    }

    /// Notes a copy that was given to ROCr after the trace began, with its completion `signal`.
    pub(crate) fn copy(&self, track: &str, bytes: usize, job: &Arc<Job>, signal: Arc<Signal>) {
        let mut state = lock(&self.state);
        if let Some(label) = self.admit(&mut state, SpanKind::Copy, "copy", track) {
            let label = Label { bytes, ..label };
            state.add(Pending {
                label,
                signal,
                work: job.end(),
                engine_copy: Some(job.completion()),
                old_end: 0,
            });
        }
    }

    /// Notes a copy that will be given to the GPU at some time before its `end`.
    pub(crate) fn expect_copy(&self, end: Completion) {
        let expected = &mut lock(&self.state).expected;
        push_pruning(expected, end, |end| !end.is_finished());
    }

    /// Waits for the [expected](Self::expect_copy) copies. Those that time out count as missed.
    pub(super) fn wait_for_expected(&self, wait: Wait) -> Result<()> {
        let expected = mem::take(&mut lock(&self.state).expected);
        let outcome = expected.iter().try_for_each(|end| end.wait(wait));
        lock(&self.state).missed += expected.iter().filter(|end| !end.is_finished()).count() as u64;
        outcome
    }

    /// Takes no more work, and returns the work that is not yet known to have finished.
    pub(super) fn close(&self) -> Vec<Completion> {
        let mut state = lock(&self.state);
        state.room = 0;
        state.pending.values().flatten().map(|pending| pending.work.clone()).collect()
    }

    /// Whether a profiler still holds the signal of a kernel that has finished.
    pub(super) fn awaits_profiler(&self) -> bool {
        let state = lock(&self.state);
        state.pending.values().flatten().any(|it| it.work.is_finished() && !it.is_finished())
    }

    /// Takes everything out, after reading the times of all that has finished.
    pub(super) fn take(&self) -> SinkState {
        let mut state = mem::take(&mut *lock(&self.state));
        // Copies on one track can end out of order.
        for track in state.pending.values_mut() {
            track.make_contiguous().sort_by_cached_key(|it| !it.is_finished());
        }
        self.harvest_finished(&mut state);
        state
    }

    /// Reads the times of finished work, and returns a label if another span fits the trace.
    fn admit(
        &self,
        state: &mut SinkState,
        kind: SpanKind,
        name: &str,
        track: &str,
    ) -> Option<Label> {
        self.harvest_finished(state);
        if state.room == 0 {
            state.missed += 1;
            return None;
        }
        Some(Label { kind, name: state.intern(name), track: state.intern(track), bytes: 0 })
    }

    /// Reads the finished work of every track. An idle track would otherwise keep interrupt events.
    fn harvest_finished(&self, state: &mut SinkState) {
        let mut pending = mem::take(&mut state.pending);
        pending.retain(|_, track| {
            while let Some(finished) = track.pop_front_if(|it| it.is_finished()) {
                self.harvest(state, finished);
            }
            !track.is_empty()
        });
        state.pending = pending;
    }

    fn harvest(&self, state: &mut SinkState, Pending { label, signal, engine_copy, .. }: Pending) {
        let is_kernel = engine_copy.is_none();
        match self
            .span(label, &signal, is_kernel)
            .filter(|_| engine_copy.is_none_or(|it| it.is_finished()))
        {
            Some(span) => state.spans.push(span),
            None => state.missed += 1,
        }
        state.spare_signals.extend(is_kernel.then_some(signal));
    }

    fn span(&self, label: Label, signal: &Signal, is_kernel: bool) -> Option<Span> {
        // The signal's packet was not submitted after all, or the copy failed.
        if signal.load(Order::Acquire) != 0 {
            return None;
        }
        let (api, signal) = (self.instance.api(), signal.raw());
        let (status, start, end) = match is_kernel {
            true => {
                let mut time = hsa_amd_profiling_dispatch_time_t::default();
                // SAFETY: the signal lives, and so does the agent while the runtime is open.
                let status = unsafe {
                    api.hsa_amd_profiling_get_dispatch_time(self.agent, signal, &mut time)
                };
                (status, time.start, time.end)
            }
            false => {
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

impl SinkState {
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
