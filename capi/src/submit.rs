//! Giving a stream its work.

use std::ffi::c_void;

use hsa::{Elements, Submit};

use crate::boundary::{Failure, guard, handle, required};
use crate::buffer::hsadrv_buffer_t;
use crate::ends::{Ends, move_bytes, range};
use crate::launch::hsadrv_launch_t;
use crate::status::hsadrv_status_t;
use crate::stream::hsadrv_stream_t;
use crate::wait::hsadrv_completion_t;
use crate::{boundary, launch};

/// A function for a stream to call. `status` says how the work before it ended, and on a failure
/// hsadrv_last_error says why. It must return: no exception or `longjmp` may leave it.
pub type hsadrv_callback_t =
    Option<unsafe extern "C" fn(user_data: *mut c_void, status: hsadrv_status_t)>;

/// Submits a kernel. It runs after the stream's earlier work, and after any work elsewhere that
/// conflicts with its buffers. The call blocks only while the queue is full, or in debug mode,
/// where it waits for the kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_launch(
    stream: Option<&mut hsadrv_stream_t>,
    launch: *const hsadrv_launch_t,
) -> hsadrv_status_t {
    guard(|| {
        required!(stream);
        // SAFETY: the caller vouches for the launch.
        unsafe { launch::submit(&mut stream.queue, launch) }
    })
}

/// Submits a copy between buffers of any GPUs. To download, copy to a host or pinned buffer.
///
/// The two may be one. If the ranges overlap, the copy takes a temporary buffer of `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_copy(
    stream: Option<&mut hsadrv_stream_t>,
    to: *mut hsadrv_buffer_t,
    to_offset: usize,
    from: *const hsadrv_buffer_t,
    from_offset: usize,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        required!(stream);
        let copy = |to: &mut Elements<u8>, from: &Elements<u8>| stream.queue.copy(to, from);
        // SAFETY: the caller passes handles, and lends `to` to this call alone.
        match unsafe { Ends::new(to, from) }? {
            Ends::Two { to, from } => move_bytes(
                &mut to.slice_mut(to_offset, size)?,
                &from.slice(from_offset, size)?,
                copy,
            ),
            Ends::One(both) => {
                let part = |offset| {
                    // SAFETY: the buffer is ours alone, and `move_bytes` looks for an overlap.
                    Ok::<_, Failure>(unsafe { both.bytes.part_unchecked(range(offset, size)?) }?)
                };
                move_bytes(&mut part(to_offset)?, &part(from_offset)?, copy)
            }
        }
    })
}

/// Submits a copy from host memory, which is read during the call. So it waits for all but the
/// last 32 MiB.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_write(
    stream: Option<&mut hsadrv_stream_t>,
    buffer: Option<&mut hsadrv_buffer_t>,
    offset: usize,
    data: *const c_void,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        required!(stream, buffer);
        // SAFETY: the caller has these bytes.
        let (mut to, from) = unsafe { buffer.upload_ends(offset, data, size) }?;
        Ok(stream.queue.copy(&mut to, from)?)
    })
}

/// Submits a fill of `size` bytes at `offset` with whole repeats of a pattern.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_fill(
    stream: Option<&mut hsadrv_stream_t>,
    buffer: Option<&mut hsadrv_buffer_t>,
    offset: usize,
    size: usize,
    pattern: *const c_void,
    pattern_size: usize,
) -> hsadrv_status_t {
    guard(|| {
        required!(stream, buffer);
        // SAFETY: the caller has these bytes.
        let (mut to, pattern) = unsafe { buffer.fill_ends(offset, size, pattern, pattern_size) }?;
        Ok(stream.queue.fill_pattern(&mut to, pattern)?)
    })
}

/// Makes the stream's later work wait, on the device, for all of `completions`. Buffers need no
/// such call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_wait_for(
    stream: Option<&mut hsadrv_stream_t>,
    completions: *const *mut hsadrv_completion_t,
    count: usize,
) -> hsadrv_status_t {
    guard(|| {
        required!(stream);
        // SAFETY: the caller has that many handles.
        let work = unsafe { boundary::handles(completions, count, "completions") }?;
        Ok(stream.queue.wait_for(&Vec::from_iter(work.map(|work| work.0.clone())))?)
    })
}

/// Calls `callback` once, on a thread of the library's, when the work so far has ended. Later work
/// waits for it. `completion`, which may be null, gets its end.
///
/// It can start before this call has returned or set `completion`, and never does if the call
/// fails. The function and its data must last until it has ended, so wait before a dlclose.
///
/// Callbacks take turns, so one must not wait for later work. It can use and copy buffers that
/// no later work has been given. The rule for threads holds there too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_call(
    stream: Option<&mut hsadrv_stream_t>,
    callback: hsadrv_callback_t,
    user_data: *mut c_void,
    mut completion: Option<&mut *mut hsadrv_completion_t>,
) -> hsadrv_status_t {
    boundary::clear(&mut completion);
    guard(|| {
        required!(stream, callback);
        let user_data = user_data.expose_provenance();
        let end = stream.queue.call(move |earlier| {
            let status = guard(|| Ok(earlier?));
            // SAFETY: the caller gave a function that takes this data on any thread.
            unsafe { callback(std::ptr::with_exposed_provenance_mut(user_data), status) }
        })?;
        if let Some(completion) = completion {
            *completion = handle(hsadrv_completion_t(end));
        }
        Ok(())
    })
}
