//! Giving a stream its work.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering;

use hsa::{Elements, Submit};

use crate::boundary::{Failure, Outcome, guard, handle, required, shared};
use crate::buffer::hsadrv_buffer_t;
use crate::ends::range;
use crate::launch::hsadrv_launch_t;
use crate::rect::{self, hsadrv_rect_t};
use crate::status::hsadrv_status_t;
use crate::stream::{hsadrv_stream_t, on_stream};
use crate::wait::hsadrv_completion_t;
use crate::{boundary, launch};

/// A function for a stream to call. `status` says how the work before it ended, and on a failure
/// hsadrv_last_error says why. It must return: no exception or `longjmp` may leave it.
pub type hsadrv_callback_t =
    Option<unsafe extern "C" fn(user_data: *mut c_void, status: hsadrv_status_t)>;

/// `callback` with its data, as the library calls it.
pub(crate) fn closure(
    callback: hsadrv_callback_t,
    user_data: *mut c_void,
) -> Outcome<impl Fn(hsa::Result<()>) + Send + Sync + 'static> {
    required!(callback);
    let user_data = user_data.expose_provenance();
    Ok(move |earlier: hsa::Result<()>| {
        let status = guard(|| Ok(earlier?));
        // SAFETY: the caller gave a function that takes this data on any thread.
        unsafe { callback(ptr::with_exposed_provenance_mut(user_data), status) }
    })
}

/// Submits a kernel. It runs after the stream's earlier work, and after any work elsewhere that
/// conflicts with its buffers. The call blocks only while the queue is full, or in debug mode,
/// where it waits for the kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_launch(
    stream: *mut hsadrv_stream_t,
    launch: *const hsadrv_launch_t,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        // SAFETY: the caller vouches for the launch.
        unsafe {
            launch::with_parts(
                launch,
                #[inline(always)]
                |kernel, grid, arrays, options| {
                    on_stream!(stream, |target| target.launch_with(kernel, grid, arrays, options))
                },
            )
        }
    })
}

/// Submits a kernel whose workgroups all run at once, so that it can use a grid-wide barrier. A
/// grid of more workgroups than hsadrv_kernel_occupancy gives is refused, as is any flag but
/// HSADRV_LAUNCH_GROUPS.
///
/// Before gfx942, and on gfx10, a trap in the kernel aborts the process, and no other thread may be
/// making a cooperative launch on the GPU through HIP.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_launch_cooperative(
    stream: *mut hsadrv_stream_t,
    launch: *const hsadrv_launch_t,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        // SAFETY: the caller vouches for the launch.
        unsafe { launch::cooperate(&mut stream.queue.lock(), launch) }
    })
}

/// Starts a batch: the GPU is told of the stream's launches, copies and fills together, which makes
/// each cheaper. It is told when a batch ends, when anyone waits for the work, and each time that a
/// quarter of the queue fills. Batches nest, even those of different threads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_begin_batch(
    stream: *mut hsadrv_stream_t,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        let _queue = stream.queue.lock();
        stream.batches.fetch_add(1, Ordering::Relaxed);
        Ok(())
    })
}

/// Ends one batch, and tells the GPU of the work so far. Destroying the stream also tells the GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_end_batch(stream: *mut hsadrv_stream_t) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        let mut queue = stream.queue.lock();
        let left = stream.batches.load(Ordering::Relaxed).checked_sub(1);
        let left = left.ok_or_else(|| Failure::invalid("the stream has no batch to end"))?;
        stream.batches.store(left, Ordering::Relaxed);
        drop(queue.batch());
        Ok(())
    })
}

/// Submits a copy between buffers of any GPUs. To download, copy to a host or pinned buffer.
///
/// `to` may be `from`. If the ranges overlap, the copy takes a temporary buffer of `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_copy(
    stream: *mut hsadrv_stream_t,
    to: *mut hsadrv_buffer_t,
    to_offset: usize,
    from: *const hsadrv_buffer_t,
    from_offset: usize,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream, to, from);
        let submit = |to: &mut Elements<u8>, from: &Elements<u8>| {
            // SAFETY: the closure submits the copy.
            Ok(unsafe {
                on_stream!(stream, |target| to.move_with(from, |to, from| target.copy(to, from)))
            }?)
        };
        if !ptr::eq(to, from) {
            return submit(&mut to.slice_mut(to_offset, size)?, &from.slice(from_offset, size)?);
        }
        let part = |offset| {
            // SAFETY: the parts end with this call, and `move_with` looks for an overlap.
            Ok::<_, Failure>(unsafe { to.bytes.part_unchecked(range(offset, size)?) }?)
        };
        submit(&mut part(to_offset)?, &part(from_offset)?)
    })
}

/// Submits a copy of a box between two buffers that do not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_copy_rect(
    stream: *mut hsadrv_stream_t,
    to: *mut hsadrv_buffer_t,
    from: Option<&hsadrv_buffer_t>,
    rect: *const hsadrv_rect_t,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream, to);
        required!(from);
        // SAFETY: the caller passes null or a struct of its stated size.
        let rect = unsafe { rect::read(rect) }?;
        on_stream!(stream, |target| rect::copy(target, to, from, rect))
    })
}

/// Submits a copy from host memory to the buffer at `offset`. `data` can be reused when the call
/// returns. Once the thread has about 80 MiB of such copies unfinished, the call waits for some.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_write(
    stream: *mut hsadrv_stream_t,
    buffer: *mut hsadrv_buffer_t,
    offset: usize,
    data: *const c_void,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream, buffer);
        // SAFETY: the caller has these bytes.
        let (mut to, from) = unsafe { buffer.upload_ends(offset, data, size) }?;
        Ok(on_stream!(stream, |target| target.copy(&mut to, from))?)
    })
}

/// Submits a fill of `size` bytes at `offset` with whole repeats of a pattern.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_fill(
    stream: *mut hsadrv_stream_t,
    buffer: *mut hsadrv_buffer_t,
    offset: usize,
    size: usize,
    pattern: *const c_void,
    pattern_size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream, buffer);
        // SAFETY: the caller has these bytes.
        let (mut to, pattern) = unsafe { buffer.fill_ends(offset, size, pattern, pattern_size) }?;
        Ok(on_stream!(stream, |target| target.fill_pattern(&mut to, pattern))?)
    })
}

/// Makes the stream's later work wait on the GPU for all of `completions`, like hipStreamWaitEvent.
/// Tracked work on buffers is ordered without this call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_wait_for(
    stream: *mut hsadrv_stream_t,
    completions: *const *mut hsadrv_completion_t,
    count: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        // SAFETY: the caller has that many handles.
        let work = unsafe { boundary::handles(completions, count, "completions") }?;
        let work = Vec::from_iter(work.map(|work| work.0.clone()));
        Ok(stream.queue.lock().wait_for(&work)?)
    })
}

/// Calls `callback` once, on a library thread, when the stream's work so far has ended, like
/// hipStreamAddCallback. Later work waits for it. `completion`, which may be null, gets a handle
/// that finishes when the callback has returned.
///
/// The callback can start before this call has returned or set `completion`. It never runs if this
/// call fails. Its code and `user_data` must last until it returns, so wait before a dlclose.
///
/// Callbacks run one at a time, so a callback must not wait for later work. It can use and copy
/// buffers that no later work has been given. It must not use its stream while other threads could
/// fill the stream's queue.
///
/// During a capture it becomes a step, as by hsadrv_recording_call, and `completion` must be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_call(
    stream: *mut hsadrv_stream_t,
    callback: hsadrv_callback_t,
    user_data: *mut c_void,
    mut completion: Option<&mut *mut hsadrv_completion_t>,
) -> hsadrv_status_t {
    boundary::clear(&mut completion);
    guard(|| {
        shared!(stream);
        let (callback, mut queue) = (closure(callback, user_data)?, stream.queue.lock());
        if let Some(recording) = queue.capture().filter(|_| completion.is_none()) {
            recording.call(callback);
            return Ok(());
        }
        let end = queue.call(callback)?;
        if let Some(completion) = completion {
            *completion = handle(hsadrv_completion_t(end));
        }
        Ok(())
    })
}
