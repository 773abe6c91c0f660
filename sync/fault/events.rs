//! Handles ROCr's system events, and decides whether a fault aborts the process.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, OnceLock};
use std::{panic, ptr};

use hsa_sys::*;

use super::{Cause, Fault, FaultKind, Unfinished};
use crate::agents::Agent;
use crate::hsa::{Instance, Status, attribute, deadline, lock, pin_own_module, process};
use crate::sync::Activity;
use crate::{Error, Result};

/// ROCr's functions, and whether it was running before we opened it. ROCr cannot unregister a
/// handler, so our handler claims no event while this is `None`.
static LISTENING: Mutex<Option<(&Api, bool)>> = Mutex::new(None);
static POLICY: Mutex<FaultPolicy> = Mutex::new(FaultPolicy::Automatic);
/// The work of each GPU, by its handle.
static ACTIVITIES: Mutex<BTreeMap<u64, Arc<Activity>>> = Mutex::new(BTreeMap::new());
/// The first reset. It is never cleared, since ROCr is not shut down once a GPU is lost.
static RESET: OnceLock<Fault> = OnceLock::new();

/// Which memory faults and resets this library *claims*. ROCr aborts the process if no handler
/// claims a fault. HIP 6 relies on that: after a claimed fault, its waits on that GPU hang.
///
/// The GPU is reported as lost in any case, should another handler keep the process alive. Errors
/// that stop only one of our queues are always ours.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultPolicy {
    /// [`OwnWork`](Self::OwnWork) if ROCr was running before this library opened it, or if HIP is
    /// in the process when the fault comes. Otherwise [`All`](Self::All).
    #[default]
    Automatic,
    /// Claim every fault.
    All,
    /// Claim the faults on a GPU where this library has a raw queue, or launches or copies that are
    /// not known to have finished. ROCr does not say whose work faulted.
    OwnWork,
    /// Claim no fault.
    Never,
}

/// Starts to handle the system events of the running ROCr, which `was_running` before we opened it.
pub(crate) fn listen(api: &'static Api, was_running: bool) -> Result<(), Status> {
    *lock(&LISTENING) = Some((api, was_running));
    pin_own_module();
    // A shut-down drops ROCr's handlers, so register at every open. A second copy does no harm.
    // SAFETY: the handler stays mapped, and needs no data.
    let status =
        unsafe { api.hsa_amd_register_system_event_handler(Some(on_event), ptr::null_mut()) };
    Status::check(status).inspect_err(|_| stop_listening())
}

/// Forgets the GPUs, whose handles die with ROCr.
pub(crate) fn stop_listening() {
    *lock(&LISTENING) = None;
    *lock(&POLICY) = FaultPolicy::default();
    lock(&ACTIVITIES).clear();
}

/// The fault of each GPU that is lost.
pub(crate) fn losses() -> Vec<Fault> {
    lock(&ACTIVITIES).values().filter_map(|gpu| gpu.loss().cloned()).collect()
}

/// Fails if a reset may have wiped device memory.
#[inline]
pub(crate) fn check_device_memory() -> Result<()> {
    let lost =
        |fault: &Fault| Error::Failed { subject: "device memory".into(), fault: fault.clone() };
    RESET.get().map_or(Ok(()), |fault| Err(lost(fault)))
}

fn activity(api: &Api, gpu: hsa_agent_t) -> Arc<Activity> {
    let new = || {
        let activity = Activity::new(attribute::name_of_agent(api, gpu));
        RESET.get().inspect(|fault| activity.lose(fault));
        activity
    };
    lock(&ACTIVITIES).entry(gpu.handle).or_insert_with(new).clone()
}

/// Fails the work that `event` has stopped. Returns whether the event is claimed.
fn handle(event: &hsa_amd_event_t) -> bool {
    let Some((api, was_running)) = *lock(&LISTENING) else { return false };
    let (gpu, cause) = match event.event_type {
        HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
            // SAFETY: the type says which member is set.
            let fault = unsafe { event.__bindgen_anon_1.memory_fault };
            let (address, reasons) = (fault.virtual_address, fault.fault_reason_mask);
            (fault.agent, Cause::of_memory_fault(address, reasons))
        }
        HSA_AMD_GPU_HW_EXCEPTION_EVENT => {
            // SAFETY: the type says which member is set.
            let reset = unsafe { event.__bindgen_anon_1.hw_exception };
            (reset.agent, Cause::of_reset(reset.reset_cause))
        }
        // The driver refused to free memory. If the event is claimed, the memory only leaks.
        HSA_AMD_GPU_MEMORY_ERROR_EVENT => return claims(was_running, false),
        _ => return false,
    };
    let activity = activity(api, gpu);
    let is_claimed = claims(was_running, activity.may_be_working());
    deadline::bring_into_force();
    match cause.kind {
        FaultKind::Reset => lose_all(&activity, cause),
        _ => activity.lose(&Fault::new(activity.name.clone(), cause, activity.unfinished(), None)),
    }
    is_claimed
}

fn claims(was_running: bool, has_work: bool) -> bool {
    let policy = *lock(&POLICY);
    match policy {
        FaultPolicy::Automatic => has_work || !(was_running || is_hip_loaded()),
        FaultPolicy::All => true,
        FaultPolicy::OwnWork => has_work,
        FaultPolicy::Never => false,
    }
}

fn lose_all(culprit: &Activity, cause: Cause) {
    let all = || Vec::from_iter(lock(&ACTIVITIES).values().cloned());
    let work =
        all().iter().map(|gpu| gpu.unfinished()).fold(Unfinished::default(), Unfinished::and);
    let fault = RESET.get_or_init(|| Fault::new(culprit.name.clone(), cause, work, None));
    // A GPU that is added to `ACTIVITIES` later finds the fault in `RESET`.
    all().iter().for_each(|gpu| gpu.lose(fault));
}

/// Runs on ROCr's handler thread, which it must not block.
unsafe extern "C" fn on_event(event: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
    // SAFETY: ROCr lends the event for the call.
    let event = unsafe { &*event };
    let is_claimed = panic::catch_unwind(|| handle(event)).unwrap_or(false);
    if is_claimed { HSA_STATUS_SUCCESS } else { HSA_STATUS_ERROR }
}

fn is_hip_loaded() -> bool {
    !mapped_libraries("libamdhip64").is_empty()
}

impl Instance {
    /// Chooses which memory faults and resets become errors, and which abort the process.
    pub fn set_fault_policy(&self, policy: FaultPolicy) {
        *lock(&POLICY) = policy;
    }

    /// What [`set_fault_policy`](Self::set_fault_policy) has set.
    pub fn fault_policy(&self) -> FaultPolicy {
        *lock(&POLICY)
    }
}

impl Agent {
    /// The memory fault or the reset that this GPU was lost to, if any. The process cannot use it
    /// again, and its other GPUs go on.
    pub fn fault(&self) -> Option<Fault> {
        process::check().ok()?;
        self.activity().loss().cloned()
    }

    /// This GPU's work.
    pub(crate) fn activity(&self) -> Arc<Activity> {
        activity(self.api(), self.raw())
    }
}
