//! Completions, and the host's waits for work.

use std::time::Duration;

use hsa::{Completion, Wait};

use crate::boundary::{
    self, Extensible, Failure, Outcome, answer, check_flags, create, destroy, guard, required,
};
use crate::buffer::hsadrv_buffer_t;
use crate::gpu::hsadrv_gpu_t;
use crate::status::hsadrv_status_t;
use crate::stream::hsadrv_stream_t;

/// The end of some submitted work, like a hipEvent_t. Any number of threads may use it.
pub struct hsadrv_completion_t(pub(crate) Completion);

/// No limit, until a GPU is lost: see HSADRV_RUNTIME_TIMEOUT_AFTER_FAULT.
pub const HSADRV_NO_TIMEOUT: u64 = u64::MAX;

/// Wait for the work that writes the buffer.
pub const HSADRV_FOR_READING: u32 = 0;
/// Wait for all work on the buffer.
pub const HSADRV_FOR_WRITING: u32 = 1;

/// How to wait. A null pointer means a sleeping wait with HSADRV_NO_TIMEOUT. A fault ends every
/// wait for the work that it stopped.
#[repr(C)]
pub struct hsadrv_wait_t {
    /// The size of this struct.
    pub struct_size: u32,
    /// Reserved. Must be 0.
    pub flags: u32,
    /// The timeout in nanoseconds, or HSADRV_NO_TIMEOUT. With 0 the call only polls.
    pub timeout_ns: u64,
    /// The nanoseconds to busy-wait before sleeping. Even with 0, a wait spins for about 200 us.
    pub spin_ns: u64,
}

// SAFETY: it starts with its size, and is integers with no padding.
unsafe impl Extensible for hsadrv_wait_t {
    const FIRST_SIZE: usize = 24;
}

/// # Safety
///
/// `wait` is null, or a struct of its stated size.
pub(crate) unsafe fn manner(wait: *const hsadrv_wait_t) -> Outcome<Wait> {
    if wait.is_null() {
        return Ok(Wait::sleeping());
    }
    // SAFETY: the caller's promise.
    let wait = unsafe { boundary::extensible(wait, "wait") }?;
    check_flags(wait.flags, 0)?;
    let endless = Wait::spinning_for(Duration::from_nanos(wait.spin_ns));
    Ok(match wait.timeout_ns {
        HSADRV_NO_TIMEOUT => endless,
        timeout => endless.timeout(Duration::from_nanos(timeout)),
    })
}

/// Records an event, like hipEventRecord: `completion` finishes with the stream's work so far, and
/// holds the time. A wait for it never includes later work. Other waits can, because launches are
/// reported in groups, so also call this before launching a kernel that waits for the host.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_stream_mark(
    stream: Option<&hsadrv_stream_t>,
    completion: Option<&mut *mut hsadrv_completion_t>,
) -> hsadrv_status_t {
    create(completion, || {
        required!(stream);
        Ok(hsadrv_completion_t(stream.queue.lock().mark()))
    })
}

/// Gives up the handle. The work goes on.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_completion_destroy(completion: Option<Box<hsadrv_completion_t>>) {
    destroy(completion)
}

/// Sets `finished` without waiting, like hipEventQuery. If the work has failed, returns its error.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_completion_poll(
    completion: Option<&hsadrv_completion_t>,
    finished: Option<&mut bool>,
) -> hsadrv_status_t {
    answer(finished, || {
        required!(completion);
        Ok(completion.0.poll()?)
    })
}

/// The device time from `start` to `end`, or 0 if `end` came first. Both come from
/// hsadrv_stream_mark, on any streams, and must have finished.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_completion_elapsed(
    start: Option<&hsadrv_completion_t>,
    end: Option<&hsadrv_completion_t>,
    nanoseconds: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(nanoseconds, || {
        required!(start, end);
        Ok(end.0.time_since(&start.0)?.as_nanos() as u64)
    })
}

/// Waits until the work has finished, and its writes are visible to every agent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_completion_wait(
    completion: Option<&hsadrv_completion_t>,
    wait: *const hsadrv_wait_t,
) -> hsadrv_status_t {
    guard(|| {
        required!(completion);
        // SAFETY: the caller passes null or a struct of its stated size.
        Ok(completion.0.wait(unsafe { manner(wait) }?)?)
    })
}

/// Waits until all of `completions` have finished, or one has failed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_completion_wait_all(
    completions: *const *mut hsadrv_completion_t,
    count: usize,
    wait: *const hsadrv_wait_t,
) -> hsadrv_status_t {
    // SAFETY: the caller has that many handles, and passes null or a struct of its stated size.
    guard(|| unsafe {
        let list = boundary::handles(completions, count, "completions")?;
        Ok(Completion::wait_all(list.map(|work| &work.0), manner(wait)?)?)
    })
}

/// Waits until one of `completions` has finished or failed, and takes the first such in the array.
/// If it finished, `index` gets its index. If it failed, the call returns its error, and
/// hsadrv_completion_poll tells which completion failed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_completion_wait_any(
    completions: *const *mut hsadrv_completion_t,
    count: usize,
    wait: *const hsadrv_wait_t,
    index: Option<&mut usize>,
) -> hsadrv_status_t {
    // SAFETY: the caller has that many handles, and passes null or a struct of its stated size.
    answer(index, || unsafe {
        let list = boundary::handles(completions, count, "completions")?;
        Ok(Completion::wait_any(list.map(|work| &work.0), manner(wait)?)?)
    })
}

/// Waits for the work that any thread has given the stream so far. Others can go on submitting.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_wait(
    stream: Option<&hsadrv_stream_t>,
    wait: *const hsadrv_wait_t,
) -> hsadrv_status_t {
    guard(|| {
        required!(stream);
        // SAFETY: the caller passes null or a struct of its stated size.
        Ok(stream.queue.wait(unsafe { manner(wait) }?)?)
    })
}

/// Waits for the work that any thread has given the GPU so far, like hipDeviceSynchronize. That
/// includes the destructors of destroyed modules. A failure is reported to the first caller, and
/// once to each thread that had submitted some of the lost work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_gpu_wait(
    gpu: Option<&hsadrv_gpu_t>,
    wait: *const hsadrv_wait_t,
) -> hsadrv_status_t {
    guard(|| {
        required!(gpu);
        // SAFETY: the caller passes null or a struct of its stated size.
        Ok(gpu.0.wait(unsafe { manner(wait) }?)?)
    })
}

/// Waits until the buffer is ready for `purpose`: HSADRV_FOR_READING or HSADRV_FOR_WRITING.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_wait(
    buffer: Option<&hsadrv_buffer_t>,
    purpose: u32,
    wait: *const hsadrv_wait_t,
) -> hsadrv_status_t {
    guard(|| {
        required!(buffer);
        // SAFETY: the caller passes null or a struct of its stated size.
        let wait = unsafe { manner(wait) }?;
        match purpose {
            HSADRV_FOR_READING => Ok(buffer.bytes.wait(wait)?),
            HSADRV_FOR_WRITING => Ok(buffer.bytes.wait_idle(wait)?),
            _ => Err(Failure::unknown("a purpose of a wait", purpose)),
        }
    })
}
