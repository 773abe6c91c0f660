//! Which faults the library keeps from aborting the process.

use std::ffi::{CString, c_void};
use std::process::Output;
use std::sync::Barrier;
use std::{env, fs, ptr};

use hsa::aql::BarrierAnd;
use hsa::sys::{HSA_QUEUE_TYPE_MULTI, HSA_STATUS_ERROR, Library, hsa_amd_event_t, hsa_status_t};
use hsa::{FaultKind, FaultPolicy, Gpu, SharedRawQueue, Status};

use super::lose_gpu;
use crate::child::{Child, is_child};
use crate::rig::{LONG, Rig, SHORT, eventually, gpus, one, runtime};

tests! {
    alone_every_fault_is_claimed,
    an_adopted_runtime_aborts_for_the_work_of_others,
    an_adopted_runtime_lives_through_our_own_fault,
    our_own_fault_is_claimed_although_its_work_has_failed_already,
    hip_that_comes_later_still_gets_its_abort,
    a_policy_overrides_the_default,
}

/// The packet after our `nothing` and its closing barrier faults.
fn machine() -> Child {
    Child::simulated(&["--inject", "0=fault:2@nothing"])
}

fn start_rocr_first() {
    // SAFETY: no path is given, and `hsa_init` has no conditions.
    Status::check(unsafe { Library::load(None).unwrap().api().hsa_init() }).unwrap();
}

/// Finishes some work of ours on the first GPU, and has another user of ROCr fault there.
fn fault_as_another_user() {
    let mut rig = Rig::on(gpus().remove(0), LONG);
    rig.launch("nothing", one(), ());
    rig.queue.wait(LONG).unwrap();
    let (gpu, mut raw): (&Gpu, _) = (&rig.gpu, ptr::null_mut());
    let (kind, data, no_hint) = (HSA_QUEUE_TYPE_MULTI.0, ptr::null_mut(), u32::MAX);
    // SAFETY: the queue is never destroyed, and the packet refers to nothing.
    unsafe {
        let made =
            gpu.api().hsa_queue_create(gpu.raw(), 64, kind, None, data, no_hint, no_hint, &mut raw);
        Status::check(made).unwrap();
        SharedRawQueue::borrow_raw(gpu, raw).push(BarrierAnd::default()).unwrap();
    }
    assert_eq!(eventually(|| gpu.fault().ok_or("no fault")).kind(), FaultKind::Memory);
}

/// The same, and gives ROCr all the time that it needs to abort.
fn await_the_abort() {
    fault_as_another_user();
    std::thread::sleep(LONG);
}

#[track_caller]
fn assert_rocr_aborted(output: Output) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(128 + libc::SIGABRT), "{message}");
    assert!(message.contains("Memory access fault by GPU"), "{message}");
}

fn alone_every_fault_is_claimed() {
    machine().run(|| {
        assert_eq!(runtime().fault_policy(), FaultPolicy::Automatic);
        fault_as_another_user();
        std::thread::sleep(SHORT);
    });
}

fn an_adopted_runtime_aborts_for_the_work_of_others() {
    assert_rocr_aborted(machine().output(|| {
        start_rocr_first();
        await_the_abort();
    }));
}

fn an_adopted_runtime_lives_through_our_own_fault() {
    Child::faulting().run(|| {
        start_rocr_first();
        assert_eq!(lose_gpu(&mut Rig::new()).kind(), FaultKind::Memory);
        std::thread::sleep(SHORT);
    });
}

/// ROCr calls its handlers in turn, so a slow one ahead of ours lets the driver's event come first.
fn our_own_fault_is_claimed_although_its_work_has_failed_already() {
    static HAS_FAILED: Barrier = Barrier::new(2);
    extern "C" fn linger(_: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
        HAS_FAILED.wait();
        HSA_STATUS_ERROR
    }
    Child::faulting().run(|| {
        start_rocr_first();
        // SAFETY: no path is given, ROCr is running, and the handler needs no data.
        let status = unsafe {
            let api = Library::load(None).unwrap();
            api.api().hsa_amd_register_system_event_handler(Some(linger), ptr::null_mut())
        };
        Status::check(status).unwrap();
        let mut rig = Rig::new();
        lose_gpu(&mut rig);
        HAS_FAILED.wait();
        std::thread::sleep(10 * SHORT);
    });
}

/// Only the name of HIP's library counts, so a copy of a harmless one stands in for it.
fn hip_that_comes_later_still_gets_its_abort() {
    const PATH: &str = "HSA_TEST_STAND_IN";
    let folder = (!is_child()).then(|| tempfile::tempdir().unwrap());
    let path = folder.as_ref().map(|folder| folder.path().join("libamdhip64-0a1b.so"));
    if let Some(path) = &path {
        fs::copy(&hsa::sys::mapped_libraries("libgcc_s")[0], path).unwrap();
    }
    assert_rocr_aborted(machine().env(PATH, path.unwrap_or_default()).output(|| {
        runtime();
        let path = CString::new(env::var(PATH).unwrap()).unwrap();
        // SAFETY: the library is already in the process, under its own name.
        assert!(!unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) }.is_null());
        await_the_abort();
    }));
}

fn a_policy_overrides_the_default() {
    machine().run(|| {
        start_rocr_first();
        runtime().set_fault_policy(FaultPolicy::All);
        fault_as_another_user();
        std::thread::sleep(SHORT);
    });
}
