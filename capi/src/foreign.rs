//! Other runtimes' code, and order between their work and ours.

use hsa::sys::hsa_executable_t;
use hsa::{Completion, Kernel, Module};

use crate::boundary::{create, guard, required, shared};
use crate::buffer::hsadrv_buffer_t;
use crate::gpu::hsadrv_gpu_t;
use crate::kernel::hsadrv_kernel_t;
use crate::module::hsadrv_module_t;
use crate::signal::hsadrv_signal_t;
use crate::status::hsadrv_status_t;
use crate::stream::hsadrv_stream_t;
use crate::wait::hsadrv_completion_t;

/// Makes a module from `raw`, the handle of another owner's frozen `hsa_executable_t`. The
/// executable, and the bytes that it was loaded from, must last until the module's handles are
/// destroyed and their work has finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_borrow(
    gpu: Option<&hsadrv_gpu_t>,
    raw: u64,
    module: Option<&mut *mut hsadrv_module_t>,
) -> hsadrv_status_t {
    create(module, || {
        let raw = (raw != 0).then_some(hsa_executable_t { handle: raw });
        required!(gpu, raw);
        // SAFETY: the caller's promise.
        Ok(hsadrv_module_t(unsafe { Module::borrow_raw(gpu.0.allocator(), raw) }?))
    })
}

/// Makes a kernel from `raw`, the descriptor address (`kernel_object`) of another owner's kernel.
/// Its code must last as for hsadrv_module_borrow. Its launches are checked like any other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_kernel_borrow(
    gpu: Option<&hsadrv_gpu_t>,
    raw: u64,
    kernel: Option<&mut *mut hsadrv_kernel_t>,
) -> hsadrv_status_t {
    create(kernel, || {
        required!(gpu);
        // SAFETY: the caller's promise.
        Ok(hsadrv_kernel_t::new(unsafe { Kernel::borrow_raw(gpu.0.allocator(), raw) }?))
    })
}

/// Makes a completion for another runtime's work, which finishes when `signal` is 0. The signal
/// must then stay at 0 until a host wait for the completion has succeeded, and all work that waits
/// for it has finished. Submit the other runtime's work before any work here that waits for it.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_completion_of_signal(
    signal: Option<&hsadrv_signal_t>,
    completion: Option<&mut *mut hsadrv_completion_t>,
) -> hsadrv_status_t {
    create(completion, || {
        required!(signal);
        Ok(hsadrv_completion_t(Completion::of_signal(signal.0.clone())))
    })
}

/// Has the GPU subtract 1 from `signal` once the stream's work so far has finished and is visible
/// to every agent. If that work fails, the signal stays as it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_stream_signal(
    stream: *mut hsadrv_stream_t,
    signal: Option<&hsadrv_signal_t>,
) -> hsadrv_status_t {
    guard(|| {
        shared!(stream);
        required!(signal);
        Ok(stream.queue.lock().signal(signal.0.clone())?)
    })
}

/// Declares that other code reads the buffer until `done` falls to 0, so this library's writes wait
/// until then. The other code must itself wait for earlier writes. `done` follows the rules of
/// hsadrv_completion_of_signal: it is read, and must stay at 0, until hsadrv_buffer_wait with
/// HSADRV_FOR_WRITING has succeeded.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_buffer_lend(
    buffer: Option<&hsadrv_buffer_t>,
    done: Option<&hsadrv_signal_t>,
) -> hsadrv_status_t {
    guard(|| {
        required!(buffer, done);
        Ok(buffer.bytes.lend(done.0.clone()).map(drop)?)
    })
}

/// Like hsadrv_buffer_lend, for code that may write, so this library's reads wait too. The other
/// code must wait for all earlier work on the buffer, and release its writes at system scope before
/// `done` falls to 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_buffer_lend_writable(
    buffer: *mut hsadrv_buffer_t,
    done: Option<&hsadrv_signal_t>,
) -> hsadrv_status_t {
    guard(|| {
        shared!(buffer);
        required!(done);
        Ok(buffer.whole_mut()?.lend_mut(done.0.clone()).map(drop)?)
    })
}
