//! Having a stream record its work in place of running it.

use crate::boundary::{Failure, create, guard, shared};
use crate::recording::hsadrv_recording_t;
use crate::status::hsadrv_status_t;
use crate::stream::hsadrv_stream_t;

/// Makes the stream record, instead of run, the launches, copies, fills, callbacks and replays that
/// any thread gives it, until hsadrv_stream_end_capture.
///
/// Allocations happen at once, and memory passed to hsadrv_stream_free_raw lives as long as the
/// recording. Waits, signals, prefetches and cooperative launches are refused, and so is a wait for
/// a hsadrv_stream_mark made during the capture. The capture goes on after an error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_begin_capture(
    stream: *mut hsadrv_stream_t,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        let recording = stream.gpu.recording()?;
        Ok(stream.queue.lock().begin_capture(recording)?)
    })
}

/// Ends the capture, and gives its recording.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_end_capture(
    stream: *mut hsadrv_stream_t,
    recording: Option<&mut *mut hsadrv_recording_t>,
) -> hsadrv_status_t {
    create(recording, || {
        shared!(stream);
        let captured = stream.queue.lock().end_capture();
        let captured =
            captured.ok_or_else(|| Failure::invalid("the stream has no capture to end"))?;
        Ok(hsadrv_recording_t(captured.into()))
    })
}
