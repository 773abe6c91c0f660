//! When dispatches and copies ran, on the host's clock.

mod clock;
mod json;
mod sink;
mod span;
mod timings;

use std::mem;
use std::sync::Arc;

use super::epoch_signals::PROFILER_TIMEOUT;
use crate::agents::Agent;
use crate::hsa::{Wait, call, format_as, process};
use crate::sync::Activity;
use crate::{Error, Result, sync};
pub(super) use clock::Clock;
pub(crate) use sink::TraceSink;
pub use span::{Span, SpanKind};
pub use timings::Timings;

/// Times the launches and copies that any thread submits to one GPU, from
/// [`Gpu::start_trace`](crate::Gpu::start_trace) until [`finish`](Self::finish).
///
/// Dropping it ends the trace, and does not wait.
pub struct Trace {
    gpu: String,
    activity: Arc<Activity>,
    sink: Arc<TraceSink>,
    is_running: bool,
}

impl Trace {
    /// The spans that a trace has room for by default. They take 80 MiB.
    pub const DEFAULT_CAPACITY: usize = 1 << 20;

    /// Starts a trace of `agent`, which is a GPU, that keeps at most `room` spans.
    pub(crate) fn start(agent: &Agent, room: usize) -> Result<Self> {
        let (instance, gpu) = (agent.instance(), agent.to_string());
        // Profiling stays on after the trace, since the switch is shared with HIP and profilers.
        // SAFETY: the runtime is open.
        unsafe { call!(instance, hsa_amd_profiling_async_copy_enable(true))? };
        let activity = agent.activity();
        let sink = Arc::new(TraceSink::new(instance, agent.raw(), room)?);
        if !activity.start_trace(sink.clone()) {
            return Err(Error::AlreadyTraced { agent: gpu });
        }
        Ok(Self { gpu, activity, sink, is_running: true })
    }

    /// Ends the trace, waits for the traced work, and returns its timings.
    ///
    /// Work that fails is left out, and counted in [`Timings::missed`]. After an
    /// [`Error::Timeout`] this can be called again. After it has succeeded, the trace is empty.
    pub fn finish(&mut self, wait: impl Into<Wait>) -> Result<Timings> {
        process::check()?;
        let wait = wait.into();
        let expected = self.sink.wait_for_expected(wait);
        self.stop();
        expected?;
        for work in self.sink.close() {
            if let Err(timeout @ Error::Timeout { .. }) = work.wait(wait) {
                return Err(timeout);
            }
        }
        // A profiler that is stuck costs only the spans whose signals it holds.
        let _ =
            Wait::from(PROFILER_TIMEOUT).poll_until(&self.gpu, || Ok(!self.sink.awaits_profiler()));
        Ok(self.collect())
    }

    fn stop(&mut self) {
        if mem::take(&mut self.is_running) {
            self.activity.end_trace();
        }
    }

    /// Empties the sink, and keeps the signals that the device may still write to.
    fn collect(&self) -> Timings {
        let state = self.sink.take();
        let (mut spans, mut missed) = (state.spans, state.missed);
        for pending in state.pending.into_values().flatten() {
            if pending.is_held_by_profiler() {
                // Nothing tells when the profiler has made its last write to the signal.
                mem::forget(pending.signal.clone());
            }
            sync::release_after(vec![pending.work], pending.signal);
            missed += 1;
        }
        spans.sort_by_key(Span::start);
        Timings { gpu: self.gpu.clone(), start: self.sink.clock.origin, spans, missed }
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        self.stop();
        self.collect();
    }
}

format_as!(Debug for Trace, |trace| "Trace({})", trace.gpu);
