//! Choosing a GPU, and its cache of memory.

use std::ffi::c_char;
use std::time::Duration;

use hsa::{Error, Gpu, GpuChoice};

use crate::agent::hsadrv_agent_t;
use crate::boundary::{
    self, Extensible, Failure, Outcome, answer, check_flags, create, destroy, guard, required,
};
use crate::runtime::hsadrv_runtime_t;
use crate::status::hsadrv_status_t;

/// A GPU, with a cache of memory and the hardware queues of its streams. Any number of threads may
/// use it.
pub struct hsadrv_gpu_t(pub(crate) Gpu);

/// How to open a GPU.
#[repr(C)]
pub struct hsadrv_gpu_options_t {
    /// The size of this struct.
    pub struct_size: u32,
    /// HSADRV_GPU_DEBUG, or 0.
    pub flags: u32,
    /// The timeout in nanoseconds for blocking calls that take no hsadrv_wait_t, on this handle and
    /// all that is made from it. 0 means none, as HSADRV_NO_TIMEOUT does.
    pub timeout_ns: u64,
}

// SAFETY: it starts with its size, and is integers with no padding.
unsafe impl Extensible for hsadrv_gpu_options_t {
    const FIRST_SIZE: usize = 16;
}

/// Flag: debug mode. Launches run one at a time and buffers are guarded, so a launch that overruns
/// a buffer returns an error.
pub const HSADRV_GPU_DEBUG: u32 = 1;

/// Number: how many live buffers came from the GPU handle's memory cache.
pub const HSADRV_GPU_BUFFER_COUNT: u32 = 400;
/// Number: the bytes that the cache's live buffers take, after their sizes are rounded up.
pub const HSADRV_GPU_BYTES_IN_USE: u32 = 401;
/// Number: the bytes of destroyed buffers that are kept for reuse.
pub const HSADRV_GPU_BYTES_CACHED: u32 = 402;
/// Number: all the bytes that are held from ROCr for buffers.
pub const HSADRV_GPU_BYTES_RESERVED: u32 = 403;
/// Number, settable: the most bytes that the cache keeps, not counting live buffers.
pub const HSADRV_GPU_CACHE_LIMIT: u32 = 404;
/// Number: the highest that HSADRV_GPU_BYTES_IN_USE has been.
pub const HSADRV_GPU_PEAK_BYTES_IN_USE: u32 = 405;
/// Number, settable: 1 if destroyed buffers are kept for reuse, and otherwise 0.
pub const HSADRV_GPU_CACHE_IS_ENABLED: u32 = 406;
/// Number, settable: the limit in bytes of the heap that a kernel's `malloc` uses, or UINT64_MAX
/// for none. Past it, `malloc` returns null. All handles of one GPU share the limit.
pub const HSADRV_GPU_HEAP_LIMIT: u32 = 407;
/// Number: the bytes that count against HSADRV_GPU_HEAP_LIMIT now.
pub const HSADRV_GPU_HEAP_SIZE: u32 = 408;
/// Number, settable: the bytes of output that one launch can hold, if its `printf` is buffered
/// (OpenCL, or HIP with -mprintf-kind=buffered).
pub const HSADRV_GPU_PRINTF_BUFFER_SIZE: u32 = 409;

impl hsadrv_gpu_options_t {
    fn apply(&self, mut gpu: Gpu) -> Outcome<hsadrv_gpu_t> {
        check_flags(self.flags, HSADRV_GPU_DEBUG)?;
        if ![0, crate::wait::HSADRV_NO_TIMEOUT].contains(&self.timeout_ns) {
            gpu = gpu.with_timeout(Duration::from_nanos(self.timeout_ns));
        }
        let debugs = self.flags & HSADRV_GPU_DEBUG != 0;
        Ok(hsadrv_gpu_t(if debugs { gpu.with_debug_mode()? } else { gpu }))
    }
}

/// Opens the GPU that `choice` names: an index such as "0", a UUID, a PCI address, "nearest" to
/// this thread's CPUs, or "best". Null is "best": discrete before integrated, then the most compute
/// units.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_gpu_open(
    runtime: Option<&hsadrv_runtime_t>,
    choice: *const c_char,
    options: *const hsadrv_gpu_options_t,
    gpu: Option<&mut *mut hsadrv_gpu_t>,
) -> hsadrv_status_t {
    create(gpu, || {
        required!(runtime);
        // SAFETY: the caller passes null or a struct of its stated size.
        let options = unsafe { boundary::options(options) }?;
        let choice = match choice.is_null() {
            true => GpuChoice::Best,
            // SAFETY: the caller passes a string.
            false => unsafe { boundary::text(choice, "choice") }?.parse().map_err(Error::from)?,
        };
        options.apply(runtime.0.gpu(choice)?)
    })
}

/// Opens the GPU that is `agent`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_gpu_open_agent(
    agent: Option<&hsadrv_agent_t>,
    options: *const hsadrv_gpu_options_t,
    gpu: Option<&mut *mut hsadrv_gpu_t>,
) -> hsadrv_status_t {
    create(gpu, || {
        required!(agent);
        // SAFETY: the caller passes null or a struct of its stated size.
        unsafe { boundary::options(options) }?.apply(Gpu::new(&agent.0)?)
    })
}

/// Gives up the handle. Its work goes on.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_gpu_destroy(gpu: Option<Box<hsadrv_gpu_t>>) {
    destroy(gpu)
}

/// Gives a new handle to the GPU's agent, for queries such as hsadrv_agent_get.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_gpu_agent(
    gpu: Option<&hsadrv_gpu_t>,
    agent: Option<&mut *mut hsadrv_agent_t>,
) -> hsadrv_status_t {
    create(agent, || {
        required!(gpu);
        Ok(hsadrv_agent_t(gpu.0.agent().clone()))
    })
}

/// Gets a number, by one of HSADRV_GPU_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_gpu_get(
    gpu: Option<&hsadrv_gpu_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(gpu);
        let (cache, calls) = (gpu.0.memory_cache(), gpu.0.host_calls());
        Ok(match key {
            HSADRV_GPU_BUFFER_COUNT => cache.statistics().buffers,
            HSADRV_GPU_BYTES_IN_USE => cache.statistics().in_use,
            HSADRV_GPU_BYTES_CACHED => cache.statistics().cached,
            HSADRV_GPU_BYTES_RESERVED => cache.statistics().reserved,
            HSADRV_GPU_CACHE_LIMIT => cache.limit(),
            HSADRV_GPU_PEAK_BYTES_IN_USE => cache.statistics().peak_in_use,
            HSADRV_GPU_CACHE_IS_ENABLED => cache.is_enabled().into(),
            HSADRV_GPU_HEAP_LIMIT => calls.heap_limit().unwrap_or(usize::MAX),
            HSADRV_GPU_HEAP_SIZE => calls.heap_size(),
            HSADRV_GPU_PRINTF_BUFFER_SIZE => calls.printf_buffer_size(),
            _ => return Err(Failure::unknown("a GPU's number", key)),
        } as u64)
    })
}

/// Sets a number, by one of HSADRV_GPU_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_gpu_set(
    gpu: Option<&hsadrv_gpu_t>,
    key: u32,
    value: u64,
) -> hsadrv_status_t {
    guard(|| {
        required!(gpu);
        let (cache, calls, bytes) = (gpu.0.memory_cache(), gpu.0.host_calls(), value as usize);
        match key {
            HSADRV_GPU_CACHE_LIMIT => cache.set_limit(bytes),
            HSADRV_GPU_CACHE_IS_ENABLED => cache.set_enabled(boundary::truth(value)?),
            HSADRV_GPU_HEAP_LIMIT => calls.set_heap_limit((value != u64::MAX).then_some(bytes)),
            HSADRV_GPU_PRINTF_BUFFER_SIZE => calls.set_printf_buffer_size(bytes)?,
            _ => return Err(Failure::unknown("a GPU's setting", key)),
        }
        Ok(())
    })
}

/// Returns the GPU handle's cached memory to ROCr. Call it before another library needs much
/// memory.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_gpu_trim(gpu: Option<&hsadrv_gpu_t>) -> hsadrv_status_t {
    guard(|| {
        required!(gpu);
        gpu.0.memory_cache().trim();
        Ok(())
    })
}
