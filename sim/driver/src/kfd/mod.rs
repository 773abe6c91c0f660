//! The ioctls of `/dev/kfd`.

pub mod abi;
mod events;
mod numbers;
mod queues;
pub mod sharing;
mod smi;

use std::ffi::c_void;
use std::slice;

use bytemuck::Pod;
pub use events::Events;
pub use queues::Queues;
pub use smi::Streams;

use self::numbers::*;
use crate::driver::Driver;
use crate::{Errno, give_up, gpu_clock, memory, nanoseconds};

/// # Safety
///
/// `argument` is what `request` calls for, with valid pointers inside it.
pub unsafe fn ioctl(
    driver: &'static Driver,
    request: u32,
    argument: *mut c_void,
) -> Result<(), Errno> {
    let (number, kind, size) =
        (request & 0xff, request >> 8 & 0xff, (request >> 16 & 0x3fff) as usize);
    if kind != u32::from(b'K') {
        return Err(libc::ENOTTY);
    }
    // SAFETY: the request holds the size of its argument.
    let argument = unsafe { user_array(argument as u64, size)? };
    match number {
        GET_VERSION => with(argument, |version| {
            answer(version, abi::Version { major: 1, minor: driver.setup.machine.kfd_minor })
        }),
        CREATE_QUEUE => with(argument, |create| queues::create(driver, create)),
        DESTROY_QUEUE => {
            with(argument, |destroy: &mut abi::Id| queues::destroy(driver, destroy.id))
        }
        GET_CLOCK_COUNTERS => with(argument, read_clocks),
        UPDATE_QUEUE => with(argument, |update| queues::update(driver, update)),
        SET_CU_MASK => with(argument, |set: &mut abi::SetCuMask| {
            if set.bits == 0 || !set.bits.is_multiple_of(32) {
                return Err(libc::EINVAL);
            }
            // SAFETY: the caller's promise. The driver ignores what follows 1,024 bits.
            let mask = unsafe { user_array(set.mask, set.bits.min(1024) as usize / 32)? };
            queues::set_mask(driver, set.queue_id, mask)
        }),
        CREATE_EVENT => {
            with(argument, |create| driver.events.create(create, &driver.state().memory))
        }
        DESTROY_EVENT => with(argument, |event: &mut abi::Id| driver.events.destroy(event.id)),
        SET_EVENT => with(argument, |event: &mut abi::Id| driver.events.set(event.id)),
        RESET_EVENT => with(argument, |event: &mut abi::Id| driver.events.reset(event.id)),
        WAIT_EVENTS => with(argument, |wait: &mut abi::WaitEvents| {
            // SAFETY: the caller's promise.
            driver.events.wait(unsafe { user_array(wait.array, wait.count as usize)? }, wait)
        }),
        SMI_EVENTS => with(argument, |open: &mut abi::SmiEvents| {
            answer(&mut open.fd, driver.streams.open(driver.gpu_index(open.gpu_id)?)?)
        }),
        // HIP asks how images are tiled, used or not. From gfx9 on there are no tables for it.
        GET_TILE_CONFIG => {
            with(argument, |tiling: &mut abi::TileConfig| answer(&mut tiling.counts, [0; 2]))
        }
        GET_APERTURES => with(argument, |get: &mut abi::GetApertures| {
            // SAFETY: the caller's promise.
            let array = unsafe { user_array(get.array, get.count as usize)? };
            answer(&mut get.count, list_apertures(driver, array))
        }),
        ACQUIRE_VM => with(argument, |acquire: &mut abi::AcquireVm| {
            let gpu = driver.gpu_index(acquire.gpu_id)?;
            (driver.gpu_of_render_node(acquire.drm_fd) == Some(gpu))
                .then_some(())
                .ok_or(libc::EINVAL)
        }),
        ALLOCATE => with(argument, |allocate: &mut abi::Allocate| {
            let gpu = driver.gpu_index(allocate.gpu_id)?;
            driver.state_mut().memory.allocate(gpu, allocate)
        }),
        FREE => with(argument, |free: &mut abi::Free| driver.state_mut().memory.free(free.handle)),
        MAP | UNMAP => with(argument, |map: &mut abi::Map| {
            // SAFETY: the caller's promise.
            let ids: &[u32] = unsafe { user_array(map.gpu_ids, map.count as usize)? };
            for &id in ids.get(map.done as usize..).ok_or(libc::EINVAL)? {
                let gpu = driver.gpu_index(id)?;
                driver.state_mut().memory.set_mapped(map.handle, gpu, number == MAP)?;
                map.done += 1;
            }
            Ok(())
        }),
        GET_DMA_BUF_INFO => with(argument, |info: &mut abi::DmaBufInfo| {
            let metadata = sharing::describe(driver, info)?;
            let room = if info.metadata == 0 { 0 } else { info.metadata_size as usize };
            info.metadata_size = metadata.len() as u32;
            // SAFETY: the caller's promise.
            let buffer: &mut [u8] = unsafe { user_array(info.metadata, room)? };
            if room != 0 {
                buffer.get_mut(..metadata.len()).ok_or(libc::EINVAL)?.copy_from_slice(&metadata);
            }
            Ok(())
        }),
        IMPORT_DMA_BUF => with(argument, |import| sharing::import_dma_buf(driver, import)),
        ALLOCATE_GWS => with(argument, |gws| queues::allocate_gws(driver, gws)),
        SVM => share_virtual_memory(driver, argument),
        SET_XNACK_MODE => with(argument, |mode| set_xnack(driver, mode)),
        AVAILABLE_MEMORY => with(argument, |ask: &mut abi::AvailableMemory| {
            answer(
                &mut ask.available,
                driver.state().memory.available(driver.gpu_index(ask.gpu_id)?),
            )
        }),
        EXPORT_DMA_BUF => with(argument, |export| sharing::export_dma_buf(driver, export)),
        RUNTIME_ENABLE => {
            with(argument, |enable: &mut abi::RuntimeEnable| answer(&mut enable.capabilities, 0))
        }
        IPC_IMPORT | IPC_EXPORT if !driver.setup.ipc => Err(libc::EINVAL),
        IPC_IMPORT => with(argument, |import| sharing::import_name(driver, import)),
        IPC_EXPORT => with(argument, |export| sharing::export_name(driver, export)),
        // Cache policy, scratch backing and trap handlers change nothing that is modelled.
        SET_MEMORY_POLICY | SET_SCRATCH_BACKING | SET_TRAP_HANDLER => Ok(()),
        // No debugger is supported, and the profilers' ioctls are absent, as in a mainline kernel.
        DEBUG_TRAP => Err(libc::ENODEV),
        _ if number > DEBUG_TRAP => Err(libc::EINVAL),
        _ => give_up(format_args!("KFD ioctl {number:#x} is not modelled")),
    }
}

/// Runs a handler on a copy of the argument. As in the kernel, old clients may pass a shorter
/// struct, and new ones a longer, and the copy goes back even after an error.
pub fn with<T: Pod>(
    argument: &mut [u8],
    handler: impl FnOnce(&mut T) -> Result<(), Errno>,
) -> Result<(), Errno> {
    let (mut copy, shared) = (T::zeroed(), argument.len().min(size_of::<T>()));
    bytemuck::bytes_of_mut(&mut copy)[..shared].copy_from_slice(&argument[..shared]);
    let outcome = handler(&mut copy);
    argument[..shared].copy_from_slice(&bytemuck::bytes_of(&copy)[..shared]);
    outcome
}

fn answer<T>(field: &mut T, value: T) -> Result<(), Errno> {
    *field = value;
    Ok(())
}

/// # Safety
///
/// Unless it is 0, `address` holds `count` values that nothing else uses for `'a`.
pub unsafe fn user_array<'a, T: Pod>(address: u64, count: usize) -> Result<&'a mut [T], Errno> {
    match (address, count) {
        (_, 0) => Ok(&mut []),
        (0, _) => Err(libc::EFAULT),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { slice::from_raw_parts_mut(address as *mut T, count) }),
    }
}

fn read_clocks(clocks: &mut abi::ClockCounters) -> Result<(), Errno> {
    clocks.gpu = gpu_clock();
    clocks.cpu = nanoseconds(libc::CLOCK_MONOTONIC_RAW);
    clocks.system = nanoseconds(libc::CLOCK_BOOTTIME);
    answer(&mut clocks.system_frequency, 1_000_000_000)
}

/// Returns the number filled in or, for an empty array, the number that there are.
fn list_apertures(driver: &Driver, array: &mut [abi::Apertures]) -> u32 {
    let window = |number: u64| [number << 48, number << 48 | 0xffff_ffff];
    for (entry, gpu) in array.iter_mut().zip(driver.gpus()) {
        let gpuvm = [0x1_0000, (1 << 47) - 1];
        *entry =
            abi::Apertures { lds: window(1), scratch: window(2), gpuvm, gpu_id: gpu.id, pad: 0 };
    }
    (if array.is_empty() { driver.gpus().len() } else { array.len().min(driver.gpus().len()) })
        as u32
}

/// The attributes follow the request's fixed part.
fn share_virtual_memory(driver: &Driver, argument: &mut [u8]) -> Result<(), Errno> {
    const SET: u32 = 0;
    const GET: u32 = 1;
    let (request, rest) =
        argument.split_at_mut_checked(size_of::<abi::Svm>()).ok_or(libc::EINVAL)?;
    let request: abi::Svm = bytemuck::pod_read_unaligned(request);
    let attributes: &mut [abi::SvmAttribute] =
        bytemuck::try_cast_slice_mut(rest).or(Err(libc::EINVAL))?;
    let attributes = attributes.get_mut(..request.count as usize).ok_or(libc::EINVAL)?;
    let (pages, memory) =
        (memory::pages(request.start, request.size)?, &mut driver.state_mut().memory);
    memory.check_shareable(&pages)?;
    match request.operation {
        SET => memory.svm.set(pages, attributes),
        GET => memory.svm.get(pages, attributes),
        _ => Err(libc::EINVAL),
    }
}

/// A negative mode is a question.
fn set_xnack(driver: &Driver, mode: &mut abi::XnackMode) -> Result<(), Errno> {
    let mut state = driver.state_mut();
    let can_retry = driver.gpus().iter().all(|gpu| gpu.model.target_version / 10_000 == 9);
    match mode.enabled {
        ..=-1 => answer(&mut mode.enabled, state.memory.svm.xnack.into()),
        _ if state.queues.iter().next().is_some() => Err(libc::EBUSY),
        1.. if !can_retry => Err(libc::EPERM),
        enabled => answer(&mut state.memory.svm.xnack, enabled != 0),
    }
}
