//! Work that is checked once and submitted many times.

use std::ffi::c_void;

use hsa::{Recording, Submit};

use crate::boundary::{Failure, answer, create, destroy, guard, required};
use crate::buffer::hsadrv_buffer_t;
use crate::ends::{Ends, overlap};
use crate::gpu::hsadrv_gpu_t;
use crate::launch::{self, Borrowed, hsadrv_argument_t, hsadrv_launch_t};
use crate::status::{HSADRV_ERROR_UNSUPPORTED, hsadrv_status_t};
use crate::stream::hsadrv_stream_t;

/// Launches, copies and fills to replay, as steps that count from 0. It keeps the code and the
/// memory that they use. A change affects only later replays.
///
/// A call that takes it without `const`, as a replay does, must be the only call on it.
pub struct hsadrv_recording_t(Recording);

/// As a `step`: after the last. Any other number replaces that step.
// cbindgen leaves out a constant that is `usize::MAX`.
pub const HSADRV_NEW_STEP: usize = u64::MAX as usize;

/// Number: its steps.
pub const HSADRV_RECORDING_STEP_COUNT: u32 = 900;

/// Evaluates `$body` with `$place` as the `&mut impl Submit` for `$step`.
macro_rules! at_step {
    ($recording:ident, $step:ident, |$place:ident| $body:expr) => {
        if $step == HSADRV_NEW_STEP {
            let $place = &mut $recording.0;
            $body
        } else {
            let $place = &mut $recording.0.replace($step)?;
            $body
        }
    };
}

/// An empty recording, for any stream of the GPU.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_recording_create(
    gpu: Option<&hsadrv_gpu_t>,
    recording: Option<&mut *mut hsadrv_recording_t>,
) -> hsadrv_status_t {
    create(recording, || {
        required!(gpu);
        Ok(hsadrv_recording_t(gpu.0.recording()?))
    })
}

/// Gives up the handle. Its replays go on.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_recording_destroy(recording: Option<Box<hsadrv_recording_t>>) {
    destroy(recording)
}

/// Gets a number, by one of HSADRV_RECORDING_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_recording_get(
    recording: Option<&hsadrv_recording_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(recording);
        match key {
            HSADRV_RECORDING_STEP_COUNT => Ok(recording.0.len() as u64),
            _ => Err(Failure::unknown("a recording's number", key)),
        }
    })
}

/// Checks a launch, and records it at `step`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_launch(
    recording: Option<&mut hsadrv_recording_t>,
    step: usize,
    launch: *const hsadrv_launch_t,
) -> hsadrv_status_t {
    guard(|| {
        required!(recording);
        // SAFETY: the caller vouches for the launch.
        unsafe { at_step!(recording, step, |place| launch::submit(place, launch)) }
    })
}

/// Records a copy at `step`, between two buffers or between two parts of one. The ranges must not
/// overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_copy(
    recording: Option<&mut hsadrv_recording_t>,
    step: usize,
    to: *mut hsadrv_buffer_t,
    to_offset: usize,
    from: *const hsadrv_buffer_t,
    from_offset: usize,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        required!(recording);
        // SAFETY: the caller passes handles, and lends `to` to this call alone.
        let Ends::Two { to, from } = (unsafe { Ends::new(to, from) })? else {
            let message =
                "a recorded copy cannot stay within one buffer: copy between two parts of it";
            return Err(Failure::new(HSADRV_ERROR_UNSUPPORTED, message));
        };
        let (mut to, from) = (to.slice_mut(to_offset, size)?, from.slice(from_offset, size)?);
        if overlap(&to, &from) {
            return Err(Failure::new(
                HSADRV_ERROR_UNSUPPORTED,
                "the ends of a recorded copy overlap",
            ));
        }
        Ok(at_step!(recording, step, |place| place.copy(&mut to, &from))?)
    })
}

/// Records a copy from host memory at `step`. The memory is read now, and not at each replay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_write(
    recording: Option<&mut hsadrv_recording_t>,
    step: usize,
    buffer: Option<&mut hsadrv_buffer_t>,
    offset: usize,
    data: *const c_void,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        required!(recording, buffer);
        // SAFETY: the caller has these bytes.
        let (mut to, from) = unsafe { buffer.upload_ends(offset, data, size) }?;
        Ok(at_step!(recording, step, |place| place.copy(&mut to, from))?)
    })
}

/// Records a fill at `step`, with whole repeats of a pattern.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_fill(
    recording: Option<&mut hsadrv_recording_t>,
    step: usize,
    buffer: Option<&mut hsadrv_buffer_t>,
    offset: usize,
    size: usize,
    pattern: *const c_void,
    pattern_size: usize,
) -> hsadrv_status_t {
    guard(|| {
        required!(recording, buffer);
        // SAFETY: the caller has these bytes.
        let (mut to, pattern) = unsafe { buffer.fill_ends(offset, size, pattern, pattern_size) }?;
        at_step!(recording, step, |place| Ok(place.fill_pattern(&mut to, pattern)?))
    })
}

/// Changes argument `index` of the launch at `step`. For group memory, record the step again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_set_argument(
    recording: Option<&mut hsadrv_recording_t>,
    step: usize,
    index: usize,
    argument: Option<&hsadrv_argument_t>,
) -> hsadrv_status_t {
    guard(|| {
        required!(recording, argument);
        let recording = &mut recording.0;
        // SAFETY: the caller vouches for the argument.
        Ok(match unsafe { argument.borrow() }? {
            Borrowed::Reads(part) => recording.set_argument(step, index, part),
            Borrowed::Writes(part) => recording.set_argument(step, index, part),
            Borrowed::Variable(variable) => recording.set_argument(step, index, variable),
            Borrowed::Address(address) => recording.set_argument(step, index, address),
            Borrowed::GroupMemory(memory) => recording.set_argument(step, index, memory),
            Borrowed::Value(bytes) => recording.set_argument(step, index, hsa::ValueBytes(bytes)),
        }?)
    })
}

/// Submits the recording's steps. On a failure, those before it have been submitted.
///
/// For the rule on threads, this call reads and writes every buffer that the steps do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_replay(
    stream: Option<&mut hsadrv_stream_t>,
    recording: Option<&mut hsadrv_recording_t>,
) -> hsadrv_status_t {
    guard(|| {
        required!(stream, recording);
        // SAFETY: the caller vouches for the kernels, and lends the buffers to this call.
        Ok(unsafe { stream.queue.replay(&mut recording.0) }?)
    })
}
