//! Reserving addresses, and mapping memory into them.

use std::{mem, ptr};

use hsa::error::Rejected;
use hsa::sharing::{PhysicalMemory, Reservation};

use crate::agent::hsadrv_agent_t;
use crate::allocator::hsadrv_allocator_t;
use crate::boundary::{
    Failure, Outcome, answer, check_flags, create, create_if, destroy, guard, handle, required,
};
use crate::buffer::{HSADRV_BUFFER_ZEROED, hsadrv_buffer_t};
use crate::status::hsadrv_status_t;

/// A range of addresses to map physical memory into. Any number of threads may use it.
pub struct hsadrv_reservation_t(Reservation);

/// GPU memory with no address, as from hipMemCreate. It keeps its contents between mappings.
pub struct hsadrv_physical_t(PhysicalMemory);

/// Number: its first address.
pub const HSADRV_RESERVATION_ADDRESS: u32 = 2100;
/// Number: the reservation's size in bytes.
pub const HSADRV_RESERVATION_SIZE: u32 = 2101;

/// Number: its `hsa_amd_vmem_alloc_handle_t`'s handle.
pub const HSADRV_PHYSICAL_RAW: u32 = 2110;
/// Number: the physical memory's size in bytes.
pub const HSADRV_PHYSICAL_SIZE: u32 = 2111;

/// Gives the memory of the handle in `slot` to `map`. The slot is then null, unless `map` refuses.
///
/// # Safety
///
/// The slot holds null, or a handle that nothing else uses.
unsafe fn consume<T>(
    slot: Option<&mut *mut hsadrv_physical_t>,
    map: impl FnOnce(PhysicalMemory) -> Result<T, Rejected<PhysicalMemory>>,
) -> Outcome<T> {
    let slot = slot.filter(|slot| !slot.is_null()).ok_or_else(|| Failure::null("memory"))?;
    // SAFETY: the caller's promise, and a handle is a box.
    let memory = unsafe { Box::from_raw(mem::replace(slot, ptr::null_mut())) };
    map(memory.0).map_err(|rejected| {
        let failure = Failure::of(rejected.error());
        *slot = handle(hsadrv_physical_t(rejected.into_value()));
        failure
    })
}

/// Reserves `size` bytes of addresses, a multiple of HSADRV_POOL_GRANULE, for the allocator's GPUs.
/// `alignment` is a power of two, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_reservation_create(
    allocator: Option<&hsadrv_allocator_t>,
    size: usize,
    alignment: usize,
    reservation: Option<&mut *mut hsadrv_reservation_t>,
) -> hsadrv_status_t {
    create(reservation, || {
        required!(allocator);
        Ok(hsadrv_reservation_t(allocator.0.reserve_aligned(size, alignment.max(1))?))
    })
}

/// Gives up the handle. The addresses stay reserved until their buffers are gone.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_reservation_destroy(reservation: Option<Box<hsadrv_reservation_t>>) {
    destroy(reservation)
}

/// Gets a number, by one of HSADRV_RESERVATION_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_reservation_get(
    reservation: Option<&hsadrv_reservation_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(reservation);
        match key {
            HSADRV_RESERVATION_ADDRESS => Ok(reservation.0.as_ptr().expose_provenance() as u64),
            HSADRV_RESERVATION_SIZE => Ok(reservation.0.size() as u64),
            _ => Err(Failure::unknown("a reservation's number", key)),
        }
    })
}

/// Allocates `size` bytes of a GPU's own memory, a multiple of HSADRV_POOL_GRANULE. `flags` is
/// HSADRV_BUFFER_ZEROED, or 0 to leave them uninitialized.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_physical_create(
    allocator: Option<&hsadrv_allocator_t>,
    size: usize,
    flags: u32,
    memory: Option<&mut *mut hsadrv_physical_t>,
) -> hsadrv_status_t {
    create(memory, || {
        required!(allocator);
        check_flags(flags, HSADRV_BUFFER_ZEROED)?;
        Ok(hsadrv_physical_t(match flags & HSADRV_BUFFER_ZEROED {
            // SAFETY: mapped memory holds some bytes, and they are only copied or given to C.
            0 => unsafe { allocator.0.physical_uninit(size) }?,
            _ => allocator.0.physical_zeros(size)?,
        }))
    })
}

/// Gives up the handle, and frees the memory.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_physical_destroy(memory: Option<Box<hsadrv_physical_t>>) {
    destroy(memory)
}

/// Gets a number, by one of HSADRV_PHYSICAL_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_physical_get(
    memory: Option<&hsadrv_physical_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(memory);
        match key {
            HSADRV_PHYSICAL_RAW => Ok(memory.0.raw().handle),
            HSADRV_PHYSICAL_SIZE => Ok(memory.0.size() as u64),
            _ => Err(Failure::unknown("a number of physical memory", key)),
        }
    })
}

/// Maps `*memory` at `offset` in the reservation, like hipMemMap, and gives a buffer over it.
/// `offset` is a multiple of HSADRV_POOL_GRANULE. The buffer then owns the memory, and `*memory` is
/// null. After a failure `*memory` is still the caller's, but may be a new handle.
///
/// Destroying the buffer unmaps and frees the memory once its tracked work has finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_reservation_map(
    reservation: Option<&hsadrv_reservation_t>,
    offset: usize,
    memory: Option<&mut *mut hsadrv_physical_t>,
    buffer: Option<&mut *mut hsadrv_buffer_t>,
) -> hsadrv_status_t {
    create(buffer, || {
        required!(reservation);
        // SAFETY: the caller gives up this handle.
        let bytes = unsafe { consume(memory, |memory| reservation.0.map(offset, memory)) }?;
        Ok(hsadrv_buffer_t { bytes })
    })
}

/// Waits for the work on a mapped buffer, and maps `*memory` at its end, as hsadrv_reservation_map
/// does. This remaps the buffer, but its address and its contents stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_grow(
    buffer: Option<&mut hsadrv_buffer_t>,
    memory: Option<&mut *mut hsadrv_physical_t>,
) -> hsadrv_status_t {
    guard(|| {
        required!(buffer);
        // SAFETY: the caller gives up this handle.
        unsafe { consume(memory, |memory| buffer.bytes.grow(memory)) }
    })
}

/// Waits for the work on a mapped buffer, and unmaps its last piece of physical memory. `*memory`
/// gets that piece, or null if the buffer had none left. This remaps the buffer.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_buffer_shrink(
    buffer: Option<&mut hsadrv_buffer_t>,
    memory: Option<&mut *mut hsadrv_physical_t>,
) -> hsadrv_status_t {
    create_if(memory, || {
        required!(buffer);
        Ok(buffer.bytes.shrink()?.map(hsadrv_physical_t))
    })
}

/// Waits for the work on a mapped buffer, and lets the GPU `agent` only read it, or write it again.
/// That GPU is granted the buffer if need be. This remaps the buffer.
///
/// ROCr may not enforce the setting, so the caller must keep to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_set_read_only(
    buffer: Option<&mut hsadrv_buffer_t>,
    agent: Option<&hsadrv_agent_t>,
    is_read_only: bool,
) -> hsadrv_status_t {
    guard(|| {
        required!(buffer, agent);
        // SAFETY: by the header, the caller keeps to the setting.
        Ok(unsafe { buffer.bytes.set_read_only(&agent.0, is_read_only) }?)
    })
}
