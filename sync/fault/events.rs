//! Hears ROCr's system events, and decides whether the process lives through them.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::{panic, ptr};

use hsa_sys::*;

use super::{Cause, Fault, FaultKind, Unfinished, deadline};
use crate::tracking::Activity;
use crate::{Error, Instance, Result, Status, attribute, lock, pin_own_module};

/// ROCr cannot unregister a handler, so the handler has no data and looks here.
static LOOKOUT: Mutex<Weak<Lookout>> = Mutex::new(Weak::new());

/// Which memory faults and resets this library *claims*. ROCr aborts the process for one that no
/// handler claims, which is what HIP 6 relies on: after a claimed one, its waits on that GPU hang.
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
    /// Every one.
    All,
    /// Those on a GPU where this library has launches or copies that are not known to have
    /// finished, or a raw queue of its own. ROCr does not say whose work it was.
    OwnWork,
    /// None.
    Never,
}

/// The GPUs of one run of ROCr, as its handler threads find them.
pub(crate) struct Lookout {
    api: &'static Api,
    was_running: bool,
    policy: Mutex<FaultPolicy>,
    activities: Mutex<BTreeMap<u64, Arc<Activity>>>,
    reset: OnceLock<Fault>,
}

impl Lookout {
    /// Starts to hear the events of the ROCr that is running, and `was_running` before we came.
    pub(crate) fn post(api: &'static Api, was_running: bool) -> Result<Arc<Self>, Status> {
        let (policy, activities, reset) = Default::default();
        let this = Arc::new(Self { api, was_running, policy, activities, reset });
        *lock(&LOOKOUT) = Arc::downgrade(&this);
        pin_own_module();
        // A shut-down drops the handlers. If there was none, hearing an event twice does no harm.
        // SAFETY: the handler stays mapped, and needs no data.
        let status =
            unsafe { api.hsa_amd_register_system_event_handler(Some(on_event), ptr::null_mut()) };
        Status::check(status).map(|()| this)
    }

    pub(crate) fn activity(&self, gpu: hsa_agent_t) -> Arc<Activity> {
        let new = || {
            let activity = Activity::new(attribute::name_of_agent(self.api, gpu));
            self.reset.get().inspect(|fault| activity.lose(fault));
            activity
        };
        lock(&self.activities).entry(gpu.handle).or_insert_with(new).clone()
    }

    pub(crate) fn losses(&self) -> Vec<Fault> {
        lock(&self.activities).values().filter_map(|gpu| gpu.loss().cloned()).collect()
    }

    fn claims(&self, has_work: bool) -> bool {
        let policy = *lock(&self.policy);
        match policy {
            FaultPolicy::Automatic => has_work || !(self.was_running || is_hip_loaded()),
            FaultPolicy::All => true,
            FaultPolicy::OwnWork => has_work,
            FaultPolicy::Never => false,
        }
    }

    /// Returns whether the event is claimed.
    fn hear(&self, event: &hsa_amd_event_t) -> bool {
        let (gpu, cause) = match event.event_type {
            HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
                // SAFETY: the type says which member is set.
                let fault = unsafe { event.__bindgen_anon_1.memory_fault };
                let (address, reasons) = (fault.virtual_address, fault.fault_reason_mask);
                (fault.agent, Cause::of_memory_fault(address, reasons))
            }
            HSA_AMD_GPU_HW_EXCEPTION_EVENT => {
                // SAFETY: likewise.
                let reset = unsafe { event.__bindgen_anon_1.hw_exception };
                (reset.agent, Cause::of_reset(reset.reset_cause))
            }
            // The driver refused to free memory. If that is claimed, the memory only leaks.
            HSA_AMD_GPU_MEMORY_ERROR_EVENT => return self.claims(false),
            _ => return false,
        };
        let activity = self.activity(gpu);
        let is_claimed = self.claims(activity.may_be_working());
        deadline::bring_into_force();
        match cause.kind {
            FaultKind::Reset => self.lose_all(&activity, cause),
            _ => activity.lose(&Fault::new(
                activity.name.clone(),
                cause,
                activity.unfinished(),
                None,
            )),
        }
        is_claimed
    }

    fn lose_all(&self, culprit: &Activity, cause: Cause) {
        let all = || Vec::from_iter(lock(&self.activities).values().cloned());
        let work =
            all().iter().map(|gpu| gpu.unfinished()).fold(Unfinished::default(), Unfinished::and);
        let fault = self.reset.get_or_init(|| Fault::new(culprit.name.clone(), cause, work, None));
        // A GPU that is not listed by now finds the fault itself.
        all().iter().for_each(|gpu| gpu.lose(fault));
    }
}

/// Runs on ROCr's handler thread, which it must not block.
unsafe extern "C" fn on_event(event: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
    // SAFETY: ROCr lends the event for the call.
    let event = unsafe { &*event };
    let lookout = lock(&LOOKOUT).upgrade();
    let hear = panic::AssertUnwindSafe(|| lookout.is_some_and(|lookout| lookout.hear(event)));
    if panic::catch_unwind(hear).unwrap_or(false) { HSA_STATUS_SUCCESS } else { HSA_STATUS_ERROR }
}

fn is_hip_loaded() -> bool {
    !mapped_libraries("libamdhip64").is_empty()
}

impl Instance {
    /// Chooses which memory faults and resets become errors, and which abort the process.
    pub fn set_fault_policy(&self, policy: FaultPolicy) {
        *lock(&self.lookout().policy) = policy;
    }

    /// Fails if a reset may have wiped device memory.
    #[doc(hidden)]
    #[inline]
    pub fn check_device_memory(&self) -> Result<()> {
        let lost =
            |fault: &Fault| Error::Failed { subject: "device memory".into(), fault: fault.clone() };
        self.lookout().reset.get().map_or(Ok(()), |fault| Err(lost(fault)))
    }

    /// What [`set_fault_policy`](Self::set_fault_policy) has set.
    pub fn fault_policy(&self) -> FaultPolicy {
        *lock(&self.lookout().policy)
    }
}
