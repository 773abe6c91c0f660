//! Timing a GPU's dispatches and copies.

use std::ffi::c_char;
use std::fs::File;
use std::sync::Mutex;

use hsa::{Span, SpanKind, Timings, Trace};

use crate::boundary::{
    self, Failure, Outcome, Text, answer, create, destroy, element, guard, lock, present, required,
    shared,
};
use crate::gpu::hsadrv_gpu_t;
use crate::status::{HSADRV_ERROR_OTHER, hsadrv_status_t};
use crate::wait::{hsadrv_wait_t, manner};

/// Times the launches and copies that any thread submits to one GPU until the trace ends. Any
/// number of threads may use it.
pub struct hsadrv_trace_t(Mutex<Trace>);

/// The spans of a finished trace, in the order that they began. Any number of threads may use it.
pub struct hsadrv_timings_t(Timings);

/// Number: how many spans there are. A span is the timing of one launch, copy or fill.
pub const HSADRV_TIMINGS_SPAN_COUNT: u32 = 1900;
/// Number: how many launches and copies have no span, because the trace was full or they failed.
pub const HSADRV_TIMINGS_MISSED: u32 = 1901;

/// Number: 1 for a copy or a fill, and 0 for a kernel.
pub const HSADRV_SPAN_IS_COPY: u32 = 1910;
/// Number: the nanoseconds from the start of the trace to the start of the span.
pub const HSADRV_SPAN_START: u32 = 1911;
/// Number: the span's duration in nanoseconds.
pub const HSADRV_SPAN_DURATION: u32 = 1912;
/// Number: the bytes of a copy.
pub const HSADRV_SPAN_BYTES: u32 = 1913;
/// Text: the kernel's name, or "copy".
pub const HSADRV_SPAN_NAME: u32 = 1950;
/// Text: the span's row in a trace viewer: the queue of a launch, or the direction of a copy.
pub const HSADRV_SPAN_TRACK: u32 = 1951;

impl hsadrv_timings_t {
    fn span(&self, index: usize) -> Outcome<&Span> {
        element(self.0.spans(), index, "span")
    }
}

/// Starts a trace that keeps up to `capacity` spans, or 1,048,576 if that is 0. A GPU has one trace
/// at a time.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_trace_start(
    gpu: Option<&hsadrv_gpu_t>,
    capacity: usize,
    trace: Option<&mut *mut hsadrv_trace_t>,
) -> hsadrv_status_t {
    create(trace, || {
        required!(gpu);
        let spans = if capacity == 0 { Trace::DEFAULT_CAPACITY } else { capacity };
        Ok(hsadrv_trace_t(gpu.0.start_trace_with_capacity(spans)?.into()))
    })
}

/// Ends the trace, and waits for the work in it. After a timeout this can be called again. After it
/// has succeeded, the trace is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_trace_finish(
    trace: *mut hsadrv_trace_t,
    wait: *const hsadrv_wait_t,
    timings: Option<&mut *mut hsadrv_timings_t>,
) -> hsadrv_status_t {
    create(timings, || {
        shared!(trace);
        // SAFETY: the caller passes null or a struct of its stated size.
        let wait = unsafe { manner(wait) }?;
        Ok(hsadrv_timings_t(lock(&trace.0).finish(wait)?))
    })
}

/// Gives up the handle. That ends the trace, and does not wait.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_trace_destroy(trace: Option<Box<hsadrv_trace_t>>) {
    destroy(trace)
}

/// Gives up the handle.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_timings_destroy(timings: Option<Box<hsadrv_timings_t>>) {
    destroy(timings)
}

/// Gets a number, by one of HSADRV_TIMINGS_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_timings_get(
    timings: Option<&hsadrv_timings_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(timings);
        match key {
            HSADRV_TIMINGS_SPAN_COUNT => Ok(timings.0.spans().len() as u64),
            HSADRV_TIMINGS_MISSED => Ok(timings.0.missed()),
            _ => Err(Failure::unknown("a number of timings", key)),
        }
    })
}

/// Writes the file `path` in Chrome's JSON trace format, which Perfetto opens.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_timings_write_json(
    timings: Option<&hsadrv_timings_t>,
    path: *const c_char,
) -> hsadrv_status_t {
    guard(|| {
        required!(timings);
        // SAFETY: the caller passes null or a string.
        let path = unsafe { boundary::path(path, "path") }?;
        let refusal = |error| {
            Failure::new(HSADRV_ERROR_OTHER, format_args!("cannot write {path:?}: {error}"))
        };
        File::create(path).and_then(|file| timings.0.write_json(file)).map_err(refusal)
    })
}

/// Gets a number of the span at `index`, by one of HSADRV_SPAN_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_span_get(
    timings: Option<&hsadrv_timings_t>,
    index: usize,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(timings);
        let span = timings.span(index)?;
        Ok(match key {
            HSADRV_SPAN_IS_COPY => (span.kind() == SpanKind::Copy).into(),
            HSADRV_SPAN_START => span.start().duration_since(timings.0.start()).as_nanos() as u64,
            HSADRV_SPAN_DURATION => span.duration().as_nanos() as u64,
            HSADRV_SPAN_BYTES => present(span.bytes(), "a kernel's span", "size")? as u64,
            _ => return Err(Failure::unknown("a span's number", key)),
        })
    })
}

/// Gets text of the span at `index`, by one of HSADRV_SPAN_*.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_span_get_text(
    timings: Option<&hsadrv_timings_t>,
    index: usize,
    key: u32,
    text: *mut c_char,
    capacity: usize,
    length: Option<&mut usize>,
) -> hsadrv_status_t {
    let find = || {
        required!(timings);
        match key {
            HSADRV_SPAN_NAME => Ok(timings.span(index)?.name()),
            HSADRV_SPAN_TRACK => Ok(timings.span(index)?.track()),
            _ => Err(Failure::unknown("a span's text", key)),
        }
    };
    // SAFETY: the caller gives that much room.
    unsafe { Text { text, capacity, length }.answer(find) }
}
