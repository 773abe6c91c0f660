//! The host's use of a buffer: copies that wait until they are done, and views in place.

use std::ffi::c_void;
use std::ptr;

use crate::boundary::{answer, guard, required, shared, slice_mut};
use crate::buffer::hsadrv_buffer_t;
use crate::ends::range;
use crate::status::hsadrv_status_t;

/// Waits for all work on the buffer, and copies `size` bytes from `data` to it at `offset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_write(
    buffer: *mut hsadrv_buffer_t,
    offset: usize,
    data: *const c_void,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(buffer);
        // SAFETY: the caller has these bytes.
        let (mut to, from) = unsafe { buffer.upload_ends(offset, data, size) }?;
        Ok(to.copy_from(from)?)
    })
}

/// Waits for the work that writes the buffer, and copies `size` bytes at `offset` to `data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_read(
    buffer: Option<&hsadrv_buffer_t>,
    offset: usize,
    data: *mut c_void,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        required!(buffer);
        let from = buffer.slice(offset, size)?;
        buffer.check_apart(data, size, "data")?;
        // SAFETY: the caller has room for these bytes, and they are not the buffer's.
        Ok(from.copy_to(unsafe { slice_mut(data.cast(), size, "data") }?)?)
    })
}

/// Copies between buffers of any GPUs, and waits. `to` may be `from`, and the ranges may overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_copy(
    to: *mut hsadrv_buffer_t,
    to_offset: usize,
    from: *const hsadrv_buffer_t,
    from_offset: usize,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(to, from);
        if ptr::eq(to, from) {
            return Ok(to.whole_mut()?.copy_within(range(from_offset, size)?, to_offset)?);
        }
        let (mut to, from) = (to.slice_mut(to_offset, size)?, from.slice(from_offset, size)?);
        // SAFETY: the closure copies.
        Ok(unsafe { to.move_with(&from, |to, from| to.copy_from(from)) }?)
    })
}

/// Fills `size` bytes at `offset` with a pattern, and waits. `pattern_size` must divide `size`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_fill(
    buffer: *mut hsadrv_buffer_t,
    offset: usize,
    size: usize,
    pattern: *const c_void,
    pattern_size: usize,
) -> hsadrv_status_t {
    guard(|| {
        shared!(buffer);
        // SAFETY: the caller has these bytes.
        let (mut to, pattern) = unsafe { buffer.fill_ends(offset, size, pattern, pattern_size) }?;
        Ok(to.fill_pattern(pattern)?)
    })
}

/// Waits for the work that writes a host-visible buffer, and sets `data` to its host address. The
/// bytes can be read until the next call that writes the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_buffer_view(
    buffer: Option<&hsadrv_buffer_t>,
    data: Option<&mut *const c_void>,
) -> hsadrv_status_t {
    answer(data, || {
        required!(buffer);
        Ok(buffer.bytes.host_slice()?.as_ptr().cast())
    })
}

/// Waits for all work on a host-visible buffer, and sets `data` to its host address. The bytes can
/// be read and written until the next call that submits work on the buffer, or copies to or from
/// it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_view_writable(
    buffer: *mut hsadrv_buffer_t,
    data: Option<&mut *mut c_void>,
) -> hsadrv_status_t {
    answer(data, || {
        shared!(buffer);
        Ok(buffer.whole_mut()?.host_slice_mut()?.as_mut_ptr().cast())
    })
}

/// Sets `data` to the host address of a fine-grained, host-visible buffer (HSADRV_PLACE_COHERENT),
/// for atomic operations that a running kernel sees. This waits for the buffer's copies, but not
/// its launches. The pointer is valid until the buffer's next copy or fill.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_view_atomic(
    buffer: *mut hsadrv_buffer_t,
    data: Option<&mut *mut c_void>,
) -> hsadrv_status_t {
    answer(data, || {
        shared!(buffer);
        let whole_words = buffer.bytes.len() / size_of::<u32>() * size_of::<u32>();
        let mut bytes = buffer.slice_mut(0, whole_words)?;
        Ok(bytes.cast_mut::<u32>()?.atomics()?.as_ptr().cast_mut().cast())
    })
}
