//! Catches the system event that would otherwise abort the process.

use std::ffi::c_void;
use std::sync::Mutex;
use std::{mem, ptr};

use hsa::sys::*;

use crate::bench::{Bench, assert_pending, poll, submit};
use crate::memory::Address;
use crate::rig::runtime;

/// An agent is given by its handle.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Event {
    Fault { agent: u64, address: Address, reasons: u32 },
    Reset { agent: u64 },
}

static EVENTS: Mutex<Vec<Event>> = Mutex::new(Vec::new());

unsafe extern "C" fn record(event: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
    // SAFETY: ROCr passes a live event, whose type says which member is set.
    let event = unsafe {
        let details = &(*event).__bindgen_anon_1;
        match (*event).event_type {
            HSA_AMD_GPU_MEMORY_FAULT_EVENT => Event::Fault {
                agent: details.memory_fault.agent.handle,
                address: Address(details.memory_fault.virtual_address),
                reasons: details.memory_fault.fault_reason_mask,
            },
            HSA_AMD_GPU_HW_EXCEPTION_EVENT => {
                Event::Reset { agent: details.hw_exception.agent.handle }
            }
            _ => return HSA_STATUS_ERROR,
        }
    };
    EVENTS.lock().unwrap().push(event);
    HSA_STATUS_SUCCESS
}

/// Does `provoke`, and waits for the event. ROCr reports only one to a process.
pub fn event_after<T>(provoke: impl FnOnce() -> T) -> (Event, T) {
    let api = runtime().api();
    // SAFETY: the handler lives for ever, and needs no data.
    must!(unsafe { api.hsa_amd_register_system_event_handler(Some(record), ptr::null_mut()) });
    let outcome = provoke();
    (poll(|| EVENTS.lock().unwrap().first().copied()), outcome)
}

pub fn events_so_far() -> usize {
    EVENTS.lock().unwrap().len()
}

/// A kernel's store to `word` faults at that page, and never completes.
#[track_caller]
pub fn assert_store_faults(mut bench: Bench, word: Address, reason: hsa_amd_memory_fault_reason_t) {
    let store = bench.store_packet(word, 1);
    let (event, done) = event_after(|| submit(&mut bench.queue, &[store]));
    let agent = bench.gpu.raw().handle;
    assert_eq!(event, Event::Fault { agent, address: word.page(), reasons: reason.0 });
    assert_pending(&done);
    // Cleaning up may need the GPU, which has stopped.
    mem::forget(bench);
}
