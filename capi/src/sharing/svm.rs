//! Shared virtual memory: host pages that can migrate to a GPU.

use std::ffi::c_void;
use std::slice;

use hsa::sharing::{Advice, SvmAccess, SvmRange};
use hsa::{Agent, Instance};

use crate::agent::{agent_of, hsadrv_agent_t};
use crate::allocator::hsadrv_allocator_t;
use crate::boundary::{
    Failure, Outcome, answer, check_array, create, guard, required, shared, truth,
};
use crate::buffer::hsadrv_buffer_t;
use crate::pool::{grain_of, number_of};
use crate::runtime::hsadrv_runtime_t;
use crate::status::hsadrv_status_t;
use crate::stream::hsadrv_stream_t;
use crate::wait::hsadrv_completion_t;

/// Number, settable: HSADRV_AGENT_RAW of the agent where the pages should be kept, or 0 for none.
pub const HSADRV_SVM_PREFERRED_LOCATION: u32 = 2200;
/// Number: HSADRV_AGENT_RAW of the agent that the pages were last prefetched to, or 0.
pub const HSADRV_SVM_PREFETCH_LOCATION: u32 = 2201;
/// Number, settable: 1 if writes are rare, so that copies may be kept in several places.
pub const HSADRV_SVM_IS_READ_MOSTLY: u32 = 2202;
/// Number, settable: 1 if the pages should stay among the GPUs that XGMI joins.
pub const HSADRV_SVM_IS_HIVE_LOCAL: u32 = 2203;
/// Number, settable: the bytes that move at once, a power of two from 4 KiB to 1 GiB.
pub const HSADRV_SVM_MIGRATION_SIZE: u32 = 2204;
/// Number, settable: 1 if a GPU's write is a memory fault.
pub const HSADRV_SVM_IS_READ_ONLY: u32 = 2205;
/// Number, settable: one of HSADRV_GRAIN_*. For a buffer, set it with hsadrv_buffer_set_svm_grain.
pub const HSADRV_SVM_GRAIN: u32 = 2206;

/// The GPU has no access to the pages.
pub const HSADRV_SVM_ACCESS_NONE: u32 = 0;
/// The GPU has access. With XNACK (retry after a page fault) on, an access can move pages to it.
pub const HSADRV_SVM_ACCESS_MIGRATING: u32 = 1;
/// The GPU has access, and leaves the pages where they are.
pub const HSADRV_SVM_ACCESS_IN_PLACE: u32 = 2;

const ACCESSES: [(u32, SvmAccess); 3] = [
    (HSADRV_SVM_ACCESS_NONE, SvmAccess::NONE),
    (HSADRV_SVM_ACCESS_MIGRATING, SvmAccess::MIGRATING),
    (HSADRV_SVM_ACCESS_IN_PLACE, SvmAccess::IN_PLACE),
];

/// # Safety
///
/// As the header says of hsadrv_svm_set.
unsafe fn pages(instance: &Instance, pointer: *const c_void, size: usize) -> Outcome<SvmRange> {
    check_array(pointer.cast::<u8>(), size, "pointer")?;
    // SAFETY: the caller's promise.
    Ok(unsafe { SvmRange::new(instance, pointer.cast(), size) }?)
}

/// Allocates `size` zeroed bytes of shared virtual memory (SVM) for the allocator's GPUs, like
/// hipMallocManaged. It is host-visible and fine-grained, and the CPU can use
/// HSADRV_BUFFER_ADDRESS.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_buffer_create_svm(
    allocator: Option<&hsadrv_allocator_t>,
    size: usize,
    buffer: Option<&mut *mut hsadrv_buffer_t>,
) -> hsadrv_status_t {
    create(buffer, || {
        required!(allocator);
        Ok(hsadrv_buffer_t { bytes: allocator.0.svm_zeros(size)? })
    })
}

/// Makes an SVM buffer of the caller's own writable pages. To get them back, follow the steps at
/// hsadrv_buffer_pin.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_borrow_svm(
    allocator: Option<&hsadrv_allocator_t>,
    pointer: *mut c_void,
    size: usize,
    buffer: Option<&mut *mut hsadrv_buffer_t>,
) -> hsadrv_status_t {
    create(buffer, || {
        required!(allocator);
        check_array(pointer.cast::<u8>(), size, "pointer")?;
        // SAFETY: the caller lends these bytes.
        Ok(hsadrv_buffer_t { bytes: unsafe { allocator.0.borrow_svm(pointer.cast(), size) }? })
    })
}

/// Waits for the work on an SVM buffer, and sets its grain to one of HSADRV_GRAIN_*. This remaps
/// the buffer, but its address stays.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_buffer_set_svm_grain(
    buffer: Option<&mut hsadrv_buffer_t>,
    grain: u32,
) -> hsadrv_status_t {
    guard(|| {
        required!(buffer);
        Ok(buffer.bytes.set_svm_grain(grain_of(grain)?)?)
    })
}

/// Starts to move `size` bytes at `offset` of an SVM buffer to the GPU or CPU `to`. Like a copy, it
/// comes after earlier work on the buffer and before later work. `completion` must not be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_prefetch(
    buffer: *mut hsadrv_buffer_t,
    offset: usize,
    size: usize,
    to: Option<&hsadrv_agent_t>,
    completion: Option<&mut *mut hsadrv_completion_t>,
) -> hsadrv_status_t {
    create(completion, || {
        shared!(buffer);
        required!(to);
        Ok(hsadrv_completion_t(buffer.slice_mut(offset, size)?.prefetch(&to.0)?))
    })
}

/// Moves the pages of `size` bytes at `pointer` to the GPU or CPU `to`, in the stream's order. They
/// must stay mapped until then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_prefetch_raw(
    stream: *mut hsadrv_stream_t,
    pointer: *const c_void,
    size: usize,
    to: Option<&hsadrv_agent_t>,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        required!(to);
        // SAFETY: the caller keeps the pages, and no setting changes.
        let pages = unsafe { pages(to.0.instance(), pointer, size) }?;
        let mut queue = stream.queue.lock();
        if queue.capture().is_some() {
            return Err(Failure::invalid("a prefetch cannot be captured"));
        }
        let moved = pages.prefetch(&to.0, &[queue.completion()])?;
        Ok(queue.wait_for(slice::from_ref(&moved))?)
    })
}

/// Sets one of HSADRV_SVM_* for the pages that hold `size` bytes at `pointer`, like hipMemAdvise.
/// They must be SVM pages: an SVM buffer's, or any others that ROCr did not allocate. The setting
/// applies to whole pages, so it must suit all the data in them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_svm_set(
    runtime: Option<&hsadrv_runtime_t>,
    pointer: *const c_void,
    size: usize,
    key: u32,
    value: u64,
) -> hsadrv_status_t {
    guard(|| {
        required!(runtime);
        // SAFETY: the caller vouches for the setting.
        let pages = unsafe { pages(&runtime.0, pointer, size) }?;
        Ok(match key {
            HSADRV_SVM_PREFERRED_LOCATION => {
                let agent = (value != 0).then(|| agent_of(&runtime.0, value)).transpose()?;
                pages.advise(Advice::PreferredLocation(agent.as_ref()))
            }
            HSADRV_SVM_IS_READ_MOSTLY => pages.advise(Advice::ReadMostly(truth(value)?)),
            HSADRV_SVM_IS_HIVE_LOCAL => pages.advise(Advice::HiveLocal(truth(value)?)),
            HSADRV_SVM_MIGRATION_SIZE => pages.advise(Advice::MigrationSize(value as usize)),
            HSADRV_SVM_IS_READ_ONLY => pages.set_read_only(truth(value)?),
            HSADRV_SVM_GRAIN => pages.set_grain(grain_of(value)?),
            _ => return Err(Failure::unknown("a setting of shared pages", key)),
        }?)
    })
}

/// Gets one of HSADRV_SVM_* for the SVM pages that hold `size` bytes at `pointer`. If the pages
/// differ, the value is 0, except that HSADRV_SVM_GRAIN fails with HSADRV_ERROR_NOT_AVAILABLE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_svm_get(
    runtime: Option<&hsadrv_runtime_t>,
    pointer: *const c_void,
    size: usize,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(runtime);
        // SAFETY: the caller keeps the pages for the call, and no setting changes.
        let found = unsafe { pages(&runtime.0, pointer, size) }?.attributes()?;
        let raw = |agent: Option<Agent>| agent.map_or(0, |agent| agent.raw().handle);
        Ok(match key {
            HSADRV_SVM_PREFERRED_LOCATION => raw(found.preferred_location),
            HSADRV_SVM_PREFETCH_LOCATION => raw(found.prefetch_location),
            HSADRV_SVM_IS_READ_MOSTLY => found.is_read_mostly.into(),
            HSADRV_SVM_IS_HIVE_LOCAL => found.is_hive_local.into(),
            HSADRV_SVM_MIGRATION_SIZE => found.migration_size as u64,
            HSADRV_SVM_IS_READ_ONLY => found.is_read_only.into(),
            HSADRV_SVM_GRAIN => number_of(found.grain)?,
            _ => return Err(Failure::unknown("a number of shared pages", key)),
        })
    })
}

/// Sets the access of the GPU `agent` to SVM pages, to one of HSADRV_SVM_ACCESS_*. To take away its
/// access to a buffer, call hsadrv_buffer_revoke instead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_svm_set_access(
    agent: Option<&hsadrv_agent_t>,
    pointer: *const c_void,
    size: usize,
    access: u32,
) -> hsadrv_status_t {
    guard(|| {
        required!(agent);
        let known = ACCESSES.iter().find(|(number, _)| *number == access);
        let (_, access) =
            known.ok_or_else(|| Failure::unknown("an access to shared pages", access))?;
        // SAFETY: the caller vouches for the setting.
        Ok(unsafe { pages(agent.0.instance(), pointer, size) }?.set_access(&agent.0, *access)?)
    })
}

/// Gets the access of the GPU `agent` to SVM pages, as one of HSADRV_SVM_ACCESS_*.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_svm_get_access(
    agent: Option<&hsadrv_agent_t>,
    pointer: *const c_void,
    size: usize,
    access: Option<&mut u32>,
) -> hsadrv_status_t {
    answer(access, || {
        required!(agent);
        // SAFETY: the caller keeps the pages for the call, and no setting changes.
        let found = unsafe { pages(agent.0.instance(), pointer, size) }?.attributes()?.access;
        let known = ACCESSES.iter().find(|(_, how)| found.contains(&(agent.0.clone(), *how)));
        Ok(known.map_or(HSADRV_SVM_ACCESS_NONE, |(number, _)| *number))
    })
}
