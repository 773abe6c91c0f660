//! Work that is checked once and submitted many times.

use std::cmp::Ordering;
use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Mutex;

use hsa::{Recording, ReplayForm, Submit};

use crate::boundary::{
    Failure, Text, answer, create, destroy, guard, lock, required, shared, truth,
};
use crate::buffer::hsadrv_buffer_t;
use crate::gpu::hsadrv_gpu_t;
use crate::launch::{self, Receiver, hsadrv_argument_t, hsadrv_launch_t};
use crate::rect::{self, hsadrv_rect_t};
use crate::status::hsadrv_status_t;
use crate::stream::hsadrv_stream_t;
use crate::submit::{closure, hsadrv_callback_t};

/// A list of launches, copies, fills and callbacks to replay, like a HIP graph. Each is a step,
/// numbered from 0. It keeps their code and buffers alive. A change affects only later replays.
///
/// Any number of threads may use it. Their changes and replays take turns.
pub struct hsadrv_recording_t(pub(crate) Mutex<Recording>);

/// Pass this as `step` to add a step at the end of a recording. An index replaces that step.
// cbindgen leaves out a constant that is `usize::MAX`.
pub const HSADRV_NEW_STEP: usize = u64::MAX as usize;

/// Number: how many steps the recording has.
pub const HSADRV_RECORDING_STEP_COUNT: u32 = 900;
/// Setting: 1 to replay in dataflow order, under the rules of HSADRV_STREAM_DATAFLOW, or 0 not to.
/// In dataflow order, launches that do not conflict are reordered to run together.
pub const HSADRV_RECORDING_DATAFLOW: u32 = 901;
/// Setting: 1 to replay launches as PM4, the GPU's low-level commands, and 0 to send an AQL packet
/// for each launch. The default is 0, unless the environment has HSA_DRIVER_REPLAY=pm4. This PM4 is
/// untested on real GPUs, so the first replay on a GPU checks it, which can take five seconds, and
/// falls back to AQL if it is wrong.
pub const HSADRV_RECORDING_PM4: u32 = 902;

/// Evaluates `$body` with `$place` as the `&mut impl Submit` for `$step`.
macro_rules! at_step {
    ($recording:ident, $step:ident, |$place:ident| $body:expr) => {{
        let mut recording = $crate::boundary::lock(&$recording.0);
        if $step == $crate::recording::HSADRV_NEW_STEP {
            let $place = &mut *recording;
            $body
        } else {
            let $place = &mut recording.replace($step)?;
            $body
        }
    }};
}
pub(crate) use at_step;

/// Creates an empty recording, which any stream of the GPU can replay.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_recording_create(
    gpu: Option<&hsadrv_gpu_t>,
    recording: Option<&mut *mut hsadrv_recording_t>,
) -> hsadrv_status_t {
    create(recording, || {
        required!(gpu);
        Ok(hsadrv_recording_t(gpu.0.recording()?.into()))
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
            HSADRV_RECORDING_STEP_COUNT => Ok(lock(&recording.0).len() as u64),
            _ => Err(Failure::unknown("a recording's number", key)),
        }
    })
}

/// Changes a setting for later replays, by one of HSADRV_RECORDING_*.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_set(
    recording: *mut hsadrv_recording_t,
    key: u32,
    value: u64,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording);
        let mut recording = lock(&recording.0);
        match key {
            // SAFETY: the setting is the caller's promise.
            HSADRV_RECORDING_DATAFLOW => unsafe { recording.set_dataflow(truth(value)?) },
            HSADRV_RECORDING_PM4 if truth(value)? => recording.set_form(ReplayForm::Pm4),
            HSADRV_RECORDING_PM4 => recording.set_form(ReplayForm::Aql),
            _ => return Err(Failure::unknown("a recording's setting", key)),
        }
        Ok(())
    })
}

/// Gets text that says why `step` would replay as an AQL packet and not as PM4 (see
/// HSADRV_RECORDING_PM4). The text is empty if the step would replay as PM4.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_why_aql(
    recording: *mut hsadrv_recording_t,
    step: usize,
    text: *mut c_char,
    capacity: usize,
    length: Option<&mut usize>,
) -> hsadrv_status_t {
    let reason = || {
        shared!(recording);
        Ok(lock(&recording.0).why_aql(step)?.map(|it| it.to_string()).unwrap_or_default())
    };
    // SAFETY: the caller has that much room.
    unsafe { Text { text, capacity, length }.answer(reason) }
}

/// Checks a launch, and records it at `step`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_launch(
    recording: *mut hsadrv_recording_t,
    step: usize,
    launch: *const hsadrv_launch_t,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording);
        // SAFETY: the caller vouches for the launch.
        unsafe {
            launch::with_parts(launch, |kernel, grid, arrays, options| {
                at_step!(recording, step, |place| place.launch_with(kernel, grid, arrays, options))
            })
        }
    })
}

/// Records a copy at `step`, between two buffers or between two parts of one. The ranges must not
/// overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_copy(
    recording: *mut hsadrv_recording_t,
    step: usize,
    to: *mut hsadrv_buffer_t,
    to_offset: usize,
    from: *const hsadrv_buffer_t,
    from_offset: usize,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording, to, from);
        if ptr::eq(to, from) {
            let message =
                "a recorded copy cannot stay within one buffer: copy between two parts of it";
            return Err(Failure::unsupported(message));
        }
        let (mut to, from) = (to.slice_mut(to_offset, size)?, from.slice(from_offset, size)?);
        if to.overlaps(&from) {
            return Err(Failure::unsupported("the ends of a recorded copy overlap"));
        }
        Ok(at_step!(recording, step, |place| place.copy(&mut to, &from))?)
    })
}

/// Records a copy of a box at `step`, between two buffers that do not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_copy_rect(
    recording: *mut hsadrv_recording_t,
    step: usize,
    to: *mut hsadrv_buffer_t,
    from: Option<&hsadrv_buffer_t>,
    rect: *const hsadrv_rect_t,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording, to);
        required!(from);
        // SAFETY: the caller passes null or a struct of its stated size.
        let rect = unsafe { rect::read(rect) }?;
        at_step!(recording, step, |place| rect::copy(place, to, from, rect))
    })
}

/// Records a copy from host memory at `step`. The memory is read now, and not at each replay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_write(
    recording: *mut hsadrv_recording_t,
    step: usize,
    buffer: *mut hsadrv_buffer_t,
    offset: usize,
    data: *const c_void,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording, buffer);
        // SAFETY: the caller has these bytes.
        let (mut to, from) = unsafe { buffer.upload_ends(offset, data, size) }?;
        Ok(at_step!(recording, step, |place| place.copy(&mut to, from))?)
    })
}

/// Records a fill at `step`, with whole repeats of a pattern.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_fill(
    recording: *mut hsadrv_recording_t,
    step: usize,
    buffer: *mut hsadrv_buffer_t,
    offset: usize,
    size: usize,
    pattern: *const c_void,
    pattern_size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording, buffer);
        // SAFETY: the caller has these bytes.
        let (mut to, pattern) = unsafe { buffer.fill_ends(offset, size, pattern, pattern_size) }?;
        at_step!(recording, step, |place| Ok(place.fill_pattern(&mut to, pattern)?))
    })
}

/// Adds a step that calls `callback` at each replay, as hsadrv_stream_call does. The function and
/// its data must last until the last replay has ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_call(
    recording: *mut hsadrv_recording_t,
    callback: hsadrv_callback_t,
    user_data: *mut c_void,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording);
        lock(&recording.0).call(closure(callback, user_data)?);
        Ok(())
    })
}

/// Adds a copy of the steps of `other` at the end. Later changes to either do not affect the other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_append(
    recording: *mut hsadrv_recording_t,
    other: *const hsadrv_recording_t,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording, other);
        // In the order of their addresses, since another thread may be appending the other way.
        let (mut to, from) = match ptr::from_ref(recording).cmp(&ptr::from_ref(other)) {
            Ordering::Equal => {
                return Err(Failure::invalid("a recording cannot be appended to itself"));
            }
            Ordering::Less => (lock(&recording.0), lock(&other.0)),
            Ordering::Greater => {
                let from = lock(&other.0);
                (lock(&recording.0), from)
            }
        };
        Ok(to.append(&from)?)
    })
}

struct SetArgument<'a> {
    recording: &'a mut Recording,
    step: usize,
    index: usize,
}

impl Receiver for SetArgument<'_> {
    type Output = hsa::Result<()>;

    fn take(self, argument: impl hsa::Argument) -> hsa::Result<()> {
        self.recording.set_argument(self.step, self.index, argument)
    }
}

/// Changes argument `index` of the launch at `step`. To change its group memory, record it again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_set_argument(
    recording: *mut hsadrv_recording_t,
    step: usize,
    index: usize,
    argument: Option<&hsadrv_argument_t>,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording);
        required!(argument);
        let recording = &mut lock(&recording.0);
        // SAFETY: the caller vouches for the argument.
        let set = unsafe {
            argument.give(SetArgument { recording, step, index }).ok_or_else(|| argument.refusal())
        };
        Ok(set??)
    })
}

/// Submits the recording's steps, like hipGraphLaunch. If a step fails to be submitted, the steps
/// before it have been submitted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_replay(
    stream: *mut hsadrv_stream_t,
    recording: *mut hsadrv_recording_t,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream, recording);
        // First, since threads that wait for a stream spin.
        let mut recording = lock(&recording.0);
        // SAFETY: the caller vouches for the kernels, and no reference to a buffer's bytes is held.
        Ok(unsafe { stream.queue.lock().replay(&mut recording) }?)
    })
}
