//! Turns reports of memory faults and resets into lost GPUs, and decides whether ROCr aborts.
//!
//! A fault can be reported twice, in either order: by ROCr, and by the thread in [`watch`].

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::sync::{Arc, Mutex, OnceLock};
use std::{panic, ptr};

use hsa_sys::*;

use super::{Cause, Fault, Unfinished, watch};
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
/// The handles of the GPUs that had work of ours when they were lost. ROCr's report may come after
/// that work has failed. The lock lets one report through at a time.
static HAD_WORK: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
/// The first reset. It is never cleared, since ROCr is not shut down once a GPU is lost.
static RESET: OnceLock<Fault> = OnceLock::new();

/// Which memory faults and resets this library *claims*, which turns them into errors. ROCr aborts
/// the process if no handler claims a fault. HIP 6 relies on that abort: after a claimed fault, its
/// waits on that GPU hang.
///
/// Under every policy the GPU is reported as lost, in case another handler keeps the process alive.
/// An error that stops only one of this library's queues is always handled here. A fault that ROCr
/// does not report, such as a second fault, never aborts the process.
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

/// Starts to handle the faults of the running ROCr, which `was_running` before we opened it.
pub(crate) fn listen(instance: &Instance, was_running: bool) -> Result<(), Status> {
    let api = instance.api();
    *lock(&LISTENING) = Some((api, was_running));
    pin_own_module();
    // A shut-down drops ROCr's handlers, so register at every open. A second copy does no harm.
    // SAFETY: the handler stays mapped, and needs no data.
    let status =
        unsafe { api.hsa_amd_register_system_event_handler(Some(on_event), ptr::null_mut()) };
    Status::check(status).inspect_err(|_| stop_listening()).map(|()| watch::start(instance))
}

/// Forgets the GPUs, whose handles die with ROCr.
pub(crate) fn stop_listening() {
    watch::stop();
    deadline::forget_blind_spots();
    *lock(&LISTENING) = None;
    *lock(&POLICY) = FaultPolicy::default();
    lock(&ACTIVITIES).clear();
}

/// The fault of each GPU that is lost, and any reset that has yet to reach the GPUs.
pub(crate) fn losses() -> Vec<Fault> {
    lock(&ACTIVITIES).values().filter_map(|gpu| gpu.loss()).chain(RESET.get()).cloned().collect()
}

pub(super) fn is_lost(gpu: hsa_agent_t) -> bool {
    lock(&ACTIVITIES).get(&gpu.handle).is_some_and(|gpu| gpu.loss().is_some())
}

/// Fails if a reset that may have wiped device memory has been reported.
#[inline]
pub(crate) fn check_device_memory() -> Result<()> {
    let lost =
        |fault: &Fault| Error::Failed { subject: "device memory".into(), fault: fault.clone() };
    RESET.get().map_or(Ok(()), |fault| Err(lost(fault)))
}

/// Like [`check_device_memory`], but exact, at the cost of a system call: if it succeeds, all that
/// the caller has read so far was not wiped.
pub(crate) fn confirm_device_memory() -> Result<()> {
    // The caller may hold locks, so failing the GPUs' work is left to the watching thread.
    if let Some((gpu, cause)) = watch::ask_for_reset() {
        record_reset(gpu, cause);
    }
    check_device_memory()
}

/// Whether a reset could wipe `gpu`'s memory unknown to [`confirm_device_memory`].
pub(crate) fn could_be_wiped_unseen(gpu: &Agent) -> bool {
    !watch::has_started() && !gpu.is_integrated()
}

pub(super) fn name_of(api: &Api, gpu: hsa_agent_t) -> Arc<str> {
    activity(api, gpu).name.clone()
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
    let gpu = match event.event_type {
        HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
            // SAFETY: the type says which member is set.
            let fault = unsafe { event.__bindgen_anon_1.memory_fault };
            let cause = Cause::of_memory_fault(fault.virtual_address, fault.fault_reason_mask);
            report_memory_fault(api, fault.agent, cause);
            fault.agent
        }
        HSA_AMD_GPU_HW_EXCEPTION_EVENT => {
            // SAFETY: the type says which member is set.
            let reset = unsafe { event.__bindgen_anon_1.hw_exception };
            let cause = Cause::of_reset(reset.reset_cause == HSA_AMD_HW_EXCEPTION_CAUSE_ECC);
            report_reset(name_of(api, reset.agent), cause);
            reset.agent
        }
        // The driver refused to free memory. If the event is claimed, the memory only leaks.
        HSA_AMD_GPU_MEMORY_ERROR_EVENT => return claims(was_running, false),
        _ => return false,
    };
    let had_work = lock(&HAD_WORK).contains(&gpu.handle);
    claims(was_running, had_work)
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

pub(super) fn report_memory_fault(api: &Api, gpu: hsa_agent_t, cause: Cause) {
    let (mut had_work, activity) = (lock(&HAD_WORK), activity(api, gpu));
    // The driver reports each access that faults. After a reset, a fault still proves a stop.
    if !activity.loss().is_some_and(Fault::proves_a_stop) {
        had_work.extend(activity.may_be_working().then_some(gpu.handle));
        deadline::note_loss();
        activity.lose(&Fault::new(activity.name.clone(), cause, activity.unfinished(), None));
    }
}

/// Loses every GPU to the reset of the one that is named `gpu`.
pub(super) fn report_reset(gpu: Arc<str>, cause: Cause) {
    let (mut had_work, fault) = (lock(&HAD_WORK), record_reset(gpu, cause));
    // A GPU that is added to `ACTIVITIES` later finds the fault in `RESET`.
    let mut gpus = lock(&ACTIVITIES).clone();
    gpus.retain(|_, gpu| gpu.loss().is_none());
    had_work.extend(gpus.iter().filter(|(_, gpu)| gpu.may_be_working()).map(|(handle, _)| handle));
    deadline::note_loss();
    gpus.values().for_each(|gpu| gpu.lose(fault));
}

fn record_reset(gpu: Arc<str>, cause: Cause) -> &'static Fault {
    let gpus = lock(&ACTIVITIES).clone();
    let work = gpus.values().map(|it| it.unfinished()).fold(Unfinished::default(), Unfinished::and);
    RESET.get_or_init(|| Fault::new(gpu, cause, work, None))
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
    /// The memory fault or the reset by which this GPU was lost, if any. The process cannot use a
    /// lost GPU again, but its other GPUs go on.
    pub fn fault(&self) -> Option<Fault> {
        process::check().ok()?;
        self.activity().loss().cloned()
    }

    /// This GPU's work.
    pub(crate) fn activity(&self) -> Arc<Activity> {
        activity(self.api(), self.raw())
    }
}
