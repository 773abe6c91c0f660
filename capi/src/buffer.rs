//! Making buffers, and what they are.

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

use hsa::Buffer;

use crate::allocator::hsadrv_allocator_t;
use crate::boundary::{
    self, Failure, answer, check_flags, create, destroy, guard, required, shared,
};
use crate::ends::range;
use crate::pool::number_of;
use crate::status::hsadrv_status_t;
use crate::stream::hsadrv_stream_t;

/// Bytes that a GPU can use, with a record of the work that uses them.
///
/// Any number of threads may use it. Calls that run at once have no order with each other, and
/// later calls come after both. Only a call that says that it remaps the buffer needs it alone.
pub struct hsadrv_buffer_t {
    pub(crate) bytes: Buffer<u8>,
}

/// Flag: fills a new buffer with zeros.
pub const HSADRV_BUFFER_ZEROED: u32 = 1;
/// Flag: gives a new buffer memory of its own, so that an export need not move it.
pub const HSADRV_BUFFER_FOR_EXPORT: u32 = 2;

/// Number: the buffer's device address. Work that is given only this address is not tracked.
pub const HSADRV_BUFFER_ADDRESS: u32 = 500;
/// Number: the buffer's size in bytes.
pub const HSADRV_BUFFER_SIZE: u32 = 501;
/// Number: one of HSADRV_GRAIN_*.
pub const HSADRV_BUFFER_GRAIN: u32 = 502;
/// Number: 1 if the buffer is host-visible, so that the CPU can use it in place, and otherwise 0.
pub const HSADRV_BUFFER_IS_HOST_VISIBLE: u32 = 503;

/// Allocates `size` bytes, which may be 0. They are uninitialized unless `flags` has
/// HSADRV_BUFFER_ZEROED. It can also have HSADRV_BUFFER_FOR_EXPORT.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_buffer_create(
    allocator: Option<&hsadrv_allocator_t>,
    size: usize,
    flags: u32,
    buffer: Option<&mut *mut hsadrv_buffer_t>,
) -> hsadrv_status_t {
    create(buffer, || {
        required!(allocator);
        check_flags(flags, HSADRV_BUFFER_ZEROED | HSADRV_BUFFER_FOR_EXPORT)?;
        let uninit = match flags & HSADRV_BUFFER_FOR_EXPORT {
            0 => allocator.0.uninit(size)?,
            _ => allocator.0.uninit_for_export(size)?,
        };
        let bytes = match flags & HSADRV_BUFFER_ZEROED {
            // SAFETY: mapped memory holds some bytes, and they are only copied or given to C.
            0 => unsafe { uninit.assume_init() },
            _ => uninit.init_zeroed()?,
        };
        Ok(hsadrv_buffer_t { bytes })
    })
}

/// Allocates in stream order, like hipMallocAsync: it may reuse a destroyed buffer that the
/// stream's earlier launches still use. A loop that allocates, launches and destroys runs in
/// constant memory.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_buffer_create_on(
    allocator: Option<&hsadrv_allocator_t>,
    stream: Option<&hsadrv_stream_t>,
    size: usize,
    buffer: Option<&mut *mut hsadrv_buffer_t>,
) -> hsadrv_status_t {
    create(buffer, || {
        required!(allocator, stream);
        // SAFETY: mapped memory holds some bytes, and they are only copied or given to C.
        let bytes = unsafe { allocator.0.uninit_on(&stream.queue.lock(), size)?.assume_init() };
        Ok(hsadrv_buffer_t { bytes })
    })
}

/// The caller's memory, for as long as it is pinned.
struct CallerMemory(NonNull<[u8]>);

// SAFETY: host memory belongs to no thread.
unsafe impl Send for CallerMemory {}

impl AsMut<[u8]> for CallerMemory {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: the caller of `hsadrv_buffer_pin` keeps the memory for the buffer.
        unsafe { self.0.as_mut() }
    }
}

/// Pins the caller's writable host memory as a buffer, like hipHostRegister. The host may then
/// touch the memory only when hsadrv_buffer_view, _view_writable or _view_atomic allows.
///
/// To get the memory back, destroy the buffer's parts and the recordings that use it, call
/// hsadrv_buffer_wait with HSADRV_FOR_WRITING, and destroy the buffer. If that wait fails, the
/// memory must stay allocated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_pin(
    allocator: Option<&hsadrv_allocator_t>,
    data: *mut c_void,
    size: usize,
    buffer: Option<&mut *mut hsadrv_buffer_t>,
) -> hsadrv_status_t {
    create(buffer, || {
        required!(allocator);
        // SAFETY: the caller lends these bytes.
        let memory =
            CallerMemory(unsafe { boundary::slice_mut(data.cast(), size, "data") }?.into());
        let bytes = allocator.0.pin(memory).map_err(hsa::Error::from)?;
        Ok(hsadrv_buffer_t { bytes })
    })
}

/// Makes a buffer of memory that other code, such as HIP, allocated or pinned through ROCr. This
/// library never frees it. To get the memory back, follow the steps at hsadrv_buffer_pin.
///
/// The owner's work on the memory is not tracked, nor is work through another buffer over it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_borrow(
    allocator: Option<&hsadrv_allocator_t>,
    pointer: *mut c_void,
    size: usize,
    buffer: Option<&mut *mut hsadrv_buffer_t>,
) -> hsadrv_status_t {
    create(buffer, || {
        required!(allocator);
        boundary::check_array(pointer.cast::<u8>(), size, "pointer")?;
        // SAFETY: the caller lends these bytes.
        let bytes = unsafe { allocator.0.borrow_raw(pointer.cast(), size) }?;
        Ok(hsadrv_buffer_t { bytes })
    })
}

/// Makes a part: a buffer over `size` bytes at `offset` in `buffer`, which is tracked separately.
/// Work on parts that do not overlap can run concurrently. Work on a part is ordered with work on
/// the whole buffer and on overlapping parts, even after those are destroyed.
///
/// The part keeps the whole buffer's memory alive, so `buffer` can be destroyed first.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_buffer_part(
    buffer: Option<&hsadrv_buffer_t>,
    offset: usize,
    size: usize,
    part: Option<&mut *mut hsadrv_buffer_t>,
) -> hsadrv_status_t {
    create(part, || {
        required!(buffer);
        // SAFETY: no reference to the bytes outlives a call, and a copy looks for an overlap.
        Ok(hsadrv_buffer_t { bytes: unsafe { buffer.bytes.part_unchecked(range(offset, size)?) }? })
    })
}

/// Gives up the handle, and does not wait. The memory is reused only after its work has finished
/// and its recordings and parts are gone.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_buffer_destroy(buffer: Option<Box<hsadrv_buffer_t>>) {
    destroy(buffer)
}

/// Gets a number, by one of HSADRV_BUFFER_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_buffer_get(
    buffer: Option<&hsadrv_buffer_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(buffer);
        let bytes = &buffer.bytes;
        Ok(match key {
            HSADRV_BUFFER_ADDRESS => bytes.as_ptr().expose_provenance() as u64,
            HSADRV_BUFFER_SIZE => bytes.len() as u64,
            HSADRV_BUFFER_GRAIN => number_of(Some(bytes.grain()))?,
            HSADRV_BUFFER_IS_HOST_VISIBLE => bytes.is_host_visible().into(),
            _ => return Err(Failure::unknown("a buffer's number", key)),
        })
    })
}

/// Names the buffer, for the report of a fault.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_set_label(
    buffer: *mut hsadrv_buffer_t,
    label: *const c_char,
) -> hsadrv_status_t {
    guard(|| {
        shared!(buffer);
        // SAFETY: the caller passes null or a string.
        buffer.bytes.set_label(unsafe { boundary::text(label, "label") }?);
        Ok(())
    })
}
