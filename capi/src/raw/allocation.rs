//! Allocating and freeing bare pointers.

use std::ffi::c_void;
use std::ptr::NonNull;

use crate::allocator::hsadrv_allocator_t;
use crate::boundary::{Outcome, answer, clear, guard, required, shared};
use crate::status::hsadrv_status_t;
use crate::stream::hsadrv_stream_t;

/// Stores what `make` gives, or null after a failure.
fn allocate(
    mut pointer: Option<&mut *mut c_void>,
    make: impl FnOnce() -> Outcome<NonNull<u8>>,
) -> hsadrv_status_t {
    clear(&mut pointer);
    answer(pointer, || Ok(make()?.as_ptr().cast()))
}

/// Allocates `size` uninitialized bytes from the GPU's cache, like hipMalloc. Each call gives a
/// distinct address, even for 0 bytes. Work on the memory is not tracked: only streams order it.
/// Free it with hsadrv_free_raw or hsadrv_stream_free_raw.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_allocate_raw(
    allocator: Option<&hsadrv_allocator_t>,
    size: usize,
    pointer: Option<&mut *mut c_void>,
) -> hsadrv_status_t {
    allocate(pointer, || {
        required!(allocator);
        Ok(allocator.0.allocate_raw(size)?)
    })
}

/// Allocates in stream order, like hipMallocAsync: it may reuse memory that `stream` has freed and
/// still uses. Other work may use the result only after the stream's work so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_allocate_raw_on(
    allocator: Option<&hsadrv_allocator_t>,
    stream: *mut hsadrv_stream_t,
    size: usize,
    pointer: Option<&mut *mut c_void>,
) -> hsadrv_status_t {
    allocate(pointer, || {
        required!(allocator);
        shared!(stream);
        Ok(allocator.0.allocate_raw_on(&mut stream.queue.lock(), size)?)
    })
}

/// Allocates `rows` rows of `width` bytes, like hipMallocPitch. `pitch` gets the bytes from one row
/// to the next, so that each row starts a cache line.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_allocate_pitched_raw(
    allocator: Option<&hsadrv_allocator_t>,
    width: usize,
    rows: usize,
    pointer: Option<&mut *mut c_void>,
    pitch: Option<&mut usize>,
) -> hsadrv_status_t {
    allocate(pointer, || {
        required!(allocator, pitch);
        let start;
        (start, *pitch) = allocator.0.allocate_pitched_raw(width, rows)?;
        Ok(start)
    })
}

/// Frees a raw allocation from any allocator, like hipFree, but returns at once. The memory is
/// freed after all work so far on the GPUs that can use it. Null does nothing. A pointer that no
/// hsadrv_allocate_* call gave is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_free_raw(
    allocator: Option<&hsadrv_allocator_t>,
    pointer: *mut c_void,
) -> hsadrv_status_t {
    guard(|| {
        required!(allocator);
        let Some(pointer) = NonNull::new(pointer.cast()) else { return Ok(()) };
        // SAFETY: the caller gives no later work this memory.
        Ok(unsafe { allocator.0.free_raw_after_all(pointer) }?)
    })
}

/// Frees a raw allocation after the stream's work so far, like hipFreeAsync. This does not wait,
/// and is cheaper than hsadrv_free_raw. No other work may still use the memory, unless the stream
/// has waited for that work. Null does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_free_raw(
    stream: *mut hsadrv_stream_t,
    pointer: *mut c_void,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        let Some(pointer) = NonNull::new(pointer.cast()) else { return Ok(()) };
        // SAFETY: the caller says that only the stream's work so far uses this memory.
        Ok(unsafe { stream.queue.lock().free_raw(pointer) }?)
    })
}
