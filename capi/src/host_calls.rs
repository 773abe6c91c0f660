//! What the host does for running kernels: their output, and the caller's functions.

use std::ffi::{c_char, c_void};
use std::ptr;

use hsa::{HostFunction, StandardStream};

use crate::boundary::{Failure, answer, create, destroy, guard, message_of, required};
use crate::gpu::hsadrv_gpu_t;
use crate::status::{HSADRV_ERROR_HOST_CALL, hsadrv_status_t};

/// A host function that the kernels of one GPU can call. Any number of threads may use it.
pub struct hsadrv_host_function_t(HostFunction);

/// Number: what a kernel gives `__ockl_call_host_function` in place of the function's address.
pub const HSADRV_HOST_FUNCTION_TOKEN: u32 = 1800;

/// Receives the whole text of one work-item's `printf`: `size` bytes with no NUL, which need not be
/// UTF-8. `descriptor` is 1 for standard output, and 2 for standard error. No exception or
/// `longjmp` may leave the function.
pub type hsadrv_sink_t = Option<
    unsafe extern "C" fn(user_data: *mut c_void, descriptor: i32, text: *const c_char, size: usize),
>;

/// Takes the seven `arguments` of one work-item, and stores two `results` for it. No exception or
/// `longjmp` may leave the function.
pub type hsadrv_host_call_t =
    Option<unsafe extern "C" fn(user_data: *mut c_void, arguments: *const u64, results: *mut u64)>;

/// Sends the later `printf` output of the GPU's kernels to `sink`. Null restores standard output
/// and error. A launch finishes only after the sink has received its output.
///
/// The sink runs on library threads, one call at a time, and must not wait for the GPU. Its code
/// and `user_data` must last until it has been replaced and the launches so far have ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_gpu_set_sink(
    gpu: Option<&hsadrv_gpu_t>,
    sink: hsadrv_sink_t,
    user_data: *mut c_void,
) -> hsadrv_status_t {
    guard(|| {
        required!(gpu);
        let (calls, user_data) = (gpu.0.host_calls(), user_data.expose_provenance());
        match sink {
            None => calls.reset_sink(),
            Some(sink) => calls.set_sink(move |stream, text| {
                let descriptor = if stream == StandardStream::Output { 1 } else { 2 };
                let user_data = ptr::with_exposed_provenance_mut(user_data);
                // SAFETY: the caller gave a function that takes this data on any thread.
                unsafe { sink(user_data, descriptor, text.as_ptr().cast(), text.len()) };
                Ok(())
            }),
        }
        Ok(())
    })
}

/// Fails with HSADRV_ERROR_HOST_CALL if the GPU's kernels have lost output or made bad calls to the
/// host since this was last called. The message has a line for each.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_gpu_check_host_calls(gpu: Option<&hsadrv_gpu_t>) -> hsadrv_status_t {
    guard(|| {
        required!(gpu);
        let errors = Vec::from_iter(gpu.0.host_calls().take_errors().iter().map(message_of));
        match errors.is_empty() {
            true => Ok(()),
            false => Err(Failure::new(HSADRV_ERROR_HOST_CALL, errors.join("\n"))),
        }
    })
}

/// Lets the GPU's kernels call `call`. It runs on threads of the library's while the kernel waits,
/// so it must not wait for the GPU. Kernels of different streams can call it at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_host_function_create(
    gpu: Option<&hsadrv_gpu_t>,
    call: hsadrv_host_call_t,
    user_data: *mut c_void,
    function: Option<&mut *mut hsadrv_host_function_t>,
) -> hsadrv_status_t {
    create(function, || {
        required!(gpu, call);
        let user_data = user_data.expose_provenance();
        Ok(hsadrv_host_function_t(gpu.0.host_calls().register(move |arguments| {
            let (user_data, mut results) = (ptr::with_exposed_provenance_mut(user_data), [0; 2]);
            // SAFETY: the caller gave a function that takes this data on any thread.
            unsafe { call(user_data, arguments.as_ptr(), results.as_mut_ptr()) };
            results
        })))
    })
}

/// Gives up the handle. First wait for the kernels that call the function: a later call is a fault
/// that stops their queue.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_host_function_destroy(function: Option<Box<hsadrv_host_function_t>>) {
    destroy(function)
}

/// Gets a number, by one of HSADRV_HOST_FUNCTION_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_host_function_get(
    function: Option<&hsadrv_host_function_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(function);
        match key {
            HSADRV_HOST_FUNCTION_TOKEN => Ok(function.0.token()),
            _ => Err(Failure::unknown("a host function's number", key)),
        }
    })
}
