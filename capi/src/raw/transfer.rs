//! Copies and fills on bare pointers, for streams and for recordings.

use std::ffi::c_void;

use hsa::Submit;

use crate::boundary::{Outcome, check_array, guard, lock, shared, slice};
use crate::recording::{at_step, hsadrv_recording_t};
use crate::rect::{self, hsadrv_rect_t};
use crate::status::hsadrv_status_t;
use crate::stream::{hsadrv_stream_t, on_stream};

/// # Safety
///
/// As the header says of hsadrv_stream_copy_raw.
unsafe fn copy(
    target: &mut impl Submit,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
) -> Outcome {
    if size > 0 {
        check_array(to.cast::<u8>(), size, "to")?;
        check_array(from.cast::<u8>(), size, "from")?;
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { target.copy_raw(to.cast(), from.cast(), size) }?)
}

/// # Safety
///
/// As the header says of hsadrv_stream_copy_rect_raw.
unsafe fn copy_rect(
    target: &mut impl Submit,
    to: *mut c_void,
    from: *const c_void,
    rect: *const hsadrv_rect_t,
) -> Outcome {
    check_array(to, 0, "to")?;
    check_array(from, 0, "from")?;
    // SAFETY: the caller's promise.
    Ok(unsafe { target.copy_rect_raw(to.cast(), from.cast(), rect::read(rect)?) }?)
}

/// # Safety
///
/// As the header says of hsadrv_stream_fill_raw.
unsafe fn fill(
    target: &mut impl Submit,
    to: *mut c_void,
    size: usize,
    pattern: *const c_void,
    pattern_size: usize,
) -> Outcome {
    if size > 0 {
        check_array(to.cast::<u8>(), size, "to")?;
    }
    // SAFETY: the caller's promise.
    Ok(unsafe {
        target.fill_raw(to.cast(), size, slice(pattern.cast(), pattern_size, "pattern")?)
    }?)
}

/// # Safety
///
/// As the header says of hsadrv_stream_fill_rect_raw.
unsafe fn fill_rect(
    target: &mut impl Submit,
    to: *mut c_void,
    rect: *const hsadrv_rect_t,
    pattern: *const c_void,
    pattern_size: usize,
) -> Outcome {
    check_array(to, 0, "to")?;
    // SAFETY: the caller's promise.
    unsafe {
        let pattern = slice(pattern.cast(), pattern_size, "pattern")?;
        Ok(target.fill_rect_raw(to.cast(), rect::read(rect)?, pattern)?)
    }
}

/// Submits a copy, like hipMemcpyAsync. `to` and `from` must not overlap, and must stay allocated
/// until the copy has ended. Each can be memory of any GPU, pinned memory or ordinary host memory.
///
/// An ordinary `to` is written in stream order, so wait for the stream before reading it. An
/// ordinary `from` is read during the call, unless an unfinished copy will write some of it. The
/// call can wait for earlier work once 80 MiB are on their way from ordinary memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_copy_raw(
    stream: *mut hsadrv_stream_t,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        // SAFETY: the caller vouches for the memory.
        unsafe { on_stream!(stream, |target| copy(target, to, from, size)) }
    })
}

/// Like hsadrv_stream_copy_raw, for a box.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_copy_rect_raw(
    stream: *mut hsadrv_stream_t,
    to: *mut c_void,
    from: *const c_void,
    rect: *const hsadrv_rect_t,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        // SAFETY: the caller vouches for the memory.
        unsafe { on_stream!(stream, |target| copy_rect(target, to, from, rect)) }
    })
}

/// Submits a fill of `size` bytes with whole repeats of a pattern. A GPU must have access to `to`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_fill_raw(
    stream: *mut hsadrv_stream_t,
    to: *mut c_void,
    size: usize,
    pattern: *const c_void,
    pattern_size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        // SAFETY: the caller vouches for the memory.
        unsafe { on_stream!(stream, |target| fill(target, to, size, pattern, pattern_size)) }
    })
}

/// Like hsadrv_stream_fill_raw, for each row of a box.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_fill_rect_raw(
    stream: *mut hsadrv_stream_t,
    to: *mut c_void,
    rect: *const hsadrv_rect_t,
    pattern: *const c_void,
    pattern_size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        // SAFETY: the caller vouches for the memory.
        unsafe { on_stream!(stream, |target| fill_rect(target, to, rect, pattern, pattern_size)) }
    })
}

/// Records hsadrv_stream_copy_raw at `step`. Each replay reads `from` and writes `to` in stream
/// order, so both must stay allocated until it ends. A copy or a fill of 0 bytes records nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_copy_raw(
    recording: *mut hsadrv_recording_t,
    step: usize,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording);
        // SAFETY: the caller vouches for the memory.
        unsafe { at_step!(recording, step, |place| copy(place, to, from, size)) }
    })
}

/// Records hsadrv_stream_copy_rect_raw at `step`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_copy_rect_raw(
    recording: *mut hsadrv_recording_t,
    step: usize,
    to: *mut c_void,
    from: *const c_void,
    rect: *const hsadrv_rect_t,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording);
        // SAFETY: the caller vouches for the memory.
        unsafe { at_step!(recording, step, |place| copy_rect(place, to, from, rect)) }
    })
}

/// Records hsadrv_stream_fill_raw at `step`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_fill_raw(
    recording: *mut hsadrv_recording_t,
    step: usize,
    to: *mut c_void,
    size: usize,
    pattern: *const c_void,
    pattern_size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording);
        // SAFETY: the caller vouches for the memory.
        unsafe { at_step!(recording, step, |place| fill(place, to, size, pattern, pattern_size)) }
    })
}

/// Records hsadrv_stream_fill_rect_raw at the end of the recording, as up to three steps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_recording_fill_rect_raw(
    recording: *mut hsadrv_recording_t,
    to: *mut c_void,
    rect: *const hsadrv_rect_t,
    pattern: *const c_void,
    pattern_size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(recording);
        // SAFETY: the caller vouches for the memory.
        unsafe { fill_rect(&mut *lock(&recording.0), to, rect, pattern, pattern_size) }
    })
}
