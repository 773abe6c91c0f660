//! Reports of errors on a GPU.

use std::ffi::c_char;

use hsa::{Fault, FaultKind, NearbyBuffer};

use crate::boundary::{
    Failure, Outcome, Text, answer, create_if, destroy, element, present, required,
    with_last_failure,
};
use crate::gpu::hsadrv_gpu_t;
use crate::status::hsadrv_status_t;
use crate::stream::hsadrv_stream_t;

/// The report of what stopped a queue or a GPU. Any number of threads may use it.
pub struct hsadrv_fault_t(Fault);

/// Number: one of HSADRV_CAUSE_*. Later versions add causes.
pub const HSADRV_FAULT_CAUSE: u32 = 1100;
/// Number: 1 if the process cannot use the GPU again, and 0 if only a hardware queue stopped.
pub const HSADRV_FAULT_LOSES_GPU: u32 = 1101;
/// Number: for a memory fault, the address of the page that faulted.
pub const HSADRV_FAULT_ADDRESS: u32 = 1102;
/// Number: the address of the live or freed buffer nearest to the faulting page, if one is near.
pub const HSADRV_FAULT_BUFFER_ADDRESS: u32 = 1103;
/// Number: how many kernels may still have been running. hsadrv_fault_kernel names them.
pub const HSADRV_FAULT_KERNEL_COUNT: u32 = 1104;
/// Text: the full report.
pub const HSADRV_FAULT_REPORT: u32 = 1150;
/// Text: why it happened.
pub const HSADRV_FAULT_REASON: u32 = 1151;
/// Text: the label of the nearest buffer, if it has one.
pub const HSADRV_FAULT_BUFFER_LABEL: u32 = 1152;
/// Text: what the queue's kernels last wrote to standard error, such as a failed assertion.
pub const HSADRV_FAULT_DEVICE_MESSAGE: u32 = 1153;

/// None of the others.
pub const HSADRV_CAUSE_OTHER: u64 = 0;
/// A kernel or a copy used memory that the GPU has no access to.
pub const HSADRV_CAUSE_MEMORY: u64 = 1;
/// The driver reset a GPU. The process can use none of its GPUs again.
pub const HSADRV_CAUSE_RESET: u64 = 2;
/// A kernel trapped, as a failed `assert` does.
pub const HSADRV_CAUSE_TRAP: u64 = 3;
/// A kernel ran into something that is not an instruction of this GPU.
pub const HSADRV_CAUSE_ILLEGAL_INSTRUCTION: u64 = 4;
/// A kernel used an address that no memory can have, or overran its stack.
pub const HSADRV_CAUSE_APERTURE_VIOLATION: u64 = 5;
/// The GPU refused a packet.
pub const HSADRV_CAUSE_BAD_PACKET: u64 = 6;
/// There was no memory for a kernel's stacks.
pub const HSADRV_CAUSE_OUT_OF_SCRATCH: u64 = 7;
/// A kernel called the host in a way that cannot be answered.
pub const HSADRV_CAUSE_HOST_CALL: u64 = 8;

fn cause(kind: FaultKind) -> u64 {
    match kind {
        FaultKind::Memory => HSADRV_CAUSE_MEMORY,
        FaultKind::Reset => HSADRV_CAUSE_RESET,
        FaultKind::Trap => HSADRV_CAUSE_TRAP,
        FaultKind::IllegalInstruction => HSADRV_CAUSE_ILLEGAL_INSTRUCTION,
        FaultKind::ApertureViolation => HSADRV_CAUSE_APERTURE_VIOLATION,
        FaultKind::BadPacket => HSADRV_CAUSE_BAD_PACKET,
        FaultKind::OutOfScratch => HSADRV_CAUSE_OUT_OF_SCRATCH,
        FaultKind::HostCall => HSADRV_CAUSE_HOST_CALL,
        _ => HSADRV_CAUSE_OTHER,
    }
}

fn known<T>(value: Option<T>, what: &str) -> Outcome<T> {
    present(value, "the fault", what)
}

/// Gives the report of this thread's last failure, or null if that was not HSADRV_ERROR_FAULT.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_last_fault(fault: Option<&mut *mut hsadrv_fault_t>) -> hsadrv_status_t {
    let last = || with_last_failure(|last| last.fault.clone()).flatten();
    create_if(fault, || Ok(last().map(hsadrv_fault_t)))
}

/// Gives the fault that made the GPU unusable, or null if there is none. This does not wait.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_gpu_fault(
    gpu: Option<&hsadrv_gpu_t>,
    fault: Option<&mut *mut hsadrv_fault_t>,
) -> hsadrv_status_t {
    create_if(fault, || {
        required!(gpu);
        Ok(gpu.0.fault().map(hsadrv_fault_t))
    })
}

/// The fault that stopped the stream's hardware queue, or null. This waits for no work.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_stream_fault(
    stream: Option<&hsadrv_stream_t>,
    fault: Option<&mut *mut hsadrv_fault_t>,
) -> hsadrv_status_t {
    create_if(fault, || {
        required!(stream);
        Ok(stream.queue.lock().fault().cloned().map(hsadrv_fault_t))
    })
}

/// Gives up the handle.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_fault_destroy(fault: Option<Box<hsadrv_fault_t>>) {
    destroy(fault)
}

/// Gets a number, by one of HSADRV_FAULT_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_fault_get(
    fault: Option<&hsadrv_fault_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(fault);
        let fault = &fault.0;
        Ok(match key {
            HSADRV_FAULT_CAUSE => cause(fault.kind()),
            HSADRV_FAULT_LOSES_GPU => fault.kind().loses_gpu().into(),
            HSADRV_FAULT_ADDRESS => known(fault.address(), "address")?,
            HSADRV_FAULT_BUFFER_ADDRESS => known(fault.nearby_buffer(), "buffer")?.address(),
            HSADRV_FAULT_KERNEL_COUNT => fault.in_flight().len() as u64,
            _ => return Err(Failure::unknown("a fault's number", key)),
        })
    })
}

/// Gets text, by one of HSADRV_FAULT_*.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_fault_get_text(
    fault: Option<&hsadrv_fault_t>,
    key: u32,
    text: *mut c_char,
    capacity: usize,
    length: Option<&mut usize>,
) -> hsadrv_status_t {
    let find = || {
        required!(fault);
        let fault = &fault.0;
        Ok(match key {
            HSADRV_FAULT_REPORT => fault.to_string(),
            HSADRV_FAULT_REASON => fault.reason().into(),
            HSADRV_FAULT_BUFFER_LABEL => {
                known(fault.nearby_buffer().and_then(NearbyBuffer::label), "label")?.into()
            }
            HSADRV_FAULT_DEVICE_MESSAGE => known(fault.device_message(), "message")?.into(),
            _ => return Err(Failure::unknown("a fault's text", key)),
        })
    };
    // SAFETY: the caller gives that much room.
    unsafe { Text { text, capacity, length }.answer(find) }
}

/// Gets the name of the kernel at `index`, which is below HSADRV_FAULT_KERNEL_COUNT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_fault_kernel(
    fault: Option<&hsadrv_fault_t>,
    index: usize,
    text: *mut c_char,
    capacity: usize,
    length: Option<&mut usize>,
) -> hsadrv_status_t {
    let find = || {
        required!(fault);
        Ok(&element(fault.0.in_flight(), index, "kernel")?.kernel)
    };
    // SAFETY: the caller gives that much room.
    unsafe { Text { text, capacity, length }.answer(find) }
}
