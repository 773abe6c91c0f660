//! A queue of ROCr's, from its creation to its retirement. It is never destroyed.
//!
//! From ROCm 6.1 on, ROCr keeps a destroyed queue in a list that it walks when memory runs out, and
//! then crashes. So a queue that cannot be reused is only *retired*: the driver forgets it, and ROCr
//! keeps its ring.

use std::ffi::c_void;
use std::ptr;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hsa_sys::*;

use crate::Result;
use crate::agents::Agent;
use crate::hsa::{Status, Wait, call, lock, pin_own_module, process};
use crate::sync::Failure;

/// What firmware stores in a queue's inactive signal, to give the queue's scratch back to ROCr.
const GIVING_SCRATCH_BACK: i64 = 512;
/// How long ROCr's handler thread may take to answer.
const HANDLER_TIMEOUT: Duration = Duration::from_millis(500);

/// ROCr adds each new queue to its list with no lock.
static CREATION: Mutex<()> = Mutex::new(());

/// Where a queue's errors go: to the failure state of its present user.
type Recipient = Mutex<Option<Arc<Failure>>>;

#[derive(Clone, Copy)]
pub(super) struct RocrQueue {
    api: &'static Api,
    pub(super) raw: *mut hsa_queue_t,
    recipient: &'static Recipient,
}

// SAFETY: ROCr's queue calls work from any thread.
unsafe impl Send for RocrQueue {}
// SAFETY: they also work from several at once.
unsafe impl Sync for RocrQueue {}

/// Runs on ROCr's handler thread, which it must not block. Without it, an error aborts the process.
unsafe extern "C" fn on_error(status: hsa_status_t, _: *mut hsa_queue_t, recipient: *mut c_void) {
    // SAFETY: the recipient is never freed.
    let failure = lock(unsafe { &*recipient.cast::<Recipient>() }).clone();
    failure.inspect(|failure| failure.report(Status(status.0)));
}

impl RocrQueue {
    /// One attempt to make a queue of this `kind`. ROCr has only one cooperative queue on a GPU,
    /// chooses its size, and keeps its errors.
    pub(super) fn create(gpu: &Agent, slots: u32, kind: hsa_queue_type_t) -> Result<Self> {
        let (recipient, mut raw) = (Box::<Recipient>::default(), ptr::null_mut());
        let (agent, data) = (gpu.raw(), ptr::from_ref(&*recipient).cast_mut().cast());
        let (callback, no_hint, creation) = (Some(on_error as _), u32::MAX, lock(&CREATION));
        // SAFETY: `data` is what `on_error` expects, and is leaked if there is a queue.
        unsafe {
            call!(
                gpu,
                hsa_queue_create(agent, slots, kind.0, callback, data, no_hint, no_hint, &mut raw)
            )?;
        }
        drop(creation);
        let queue = Self { api: gpu.api(), raw, recipient: Box::leak(recipient) };
        // Profiling is on from the start, since firmware may not notice a later change. Only
        // packets with a signal pay for it.
        // SAFETY: the queue lives.
        unsafe { call!(gpu, hsa_amd_profiling_set_profiler_enabled(raw, 1))? };
        Ok(queue)
    }

    pub(super) fn slots(self) -> u32 {
        // SAFETY: the queue lives, and its size never changes.
        unsafe { (*self.raw).size }
    }

    pub(super) fn send_errors_to(self, failure: Option<Arc<Failure>>) {
        *lock(self.recipient) = failure;
    }

    /// Whether ROCr has given the queue memory for its kernels' stacks.
    pub(super) fn has_scratch(self) -> bool {
        // SAFETY: a GPU's queue is the head of an `amd_queue_t`, whose layout firmware shares.
        unsafe {
            (&raw const (*self.raw.cast::<amd_queue_t>()).scratch_wave64_lane_byte_size)
                .read_volatile()
                != 0
        }
    }

    /// Waits until ROCr's handler thread is done with the errors so far. It suspends a queue that
    /// has an error, and must not find that queue retired.
    pub(super) fn await_handler(self) {
        unsafe extern "C" fn hang_up(sender: *mut c_void) {
            // SAFETY: it came from the box below, and ROCr calls this once.
            drop(unsafe { Box::from_raw(sender.cast::<Sender<()>>()) });
        }
        let Ok(_call) = process::Call::begin() else { return };
        pin_own_module();
        let (sender, end) = mpsc::channel::<()>();
        let sender = Box::into_raw(Box::new(sender)).cast();
        // SAFETY: `sender` is what `hang_up` expects.
        let status = unsafe { self.api.hsa_amd_async_function(Some(hang_up), sender) };
        if Status::check(status).is_ok() {
            let _ = end.recv_timeout(HANDLER_TIMEOUT);
        }
    }

    /// Gives back our reference to the cooperative queue. ROCr 7.2 crashes as it shuts down if one
    /// is left.
    ///
    /// # Safety
    ///
    /// This is that queue. Our work on it has ended, and we never use it again.
    pub(super) unsafe fn release_cooperative(self) {
        let Ok(_call) = process::Call::begin() else { return };
        // SAFETY: the caller's promise. ROCr counts references, so other users keep the queue.
        unsafe { self.api.hsa_queue_destroy(self.raw) };
    }

    /// Takes the queue off the GPU for good, and gives back its memory there.
    ///
    /// # Safety
    ///
    /// The queue is not cooperative. Nobody rings its doorbell again, which a later queue may get.
    pub(super) unsafe fn retire(self) {
        let Ok(_call) = process::Call::begin() else { return };
        let (api, queue) = (self.api, self.raw.cast::<amd_queue_t>());
        // SAFETY: the queue lives. Once it is inactive, no firmware shares these fields.
        unsafe {
            api.hsa_queue_inactivate(self.raw);
            // When memory runs out, ROCr spins until the read index passes each use of scratch.
            let end = api.hsa_queue_load_write_index_relaxed(self.raw);
            (&raw mut (*queue).read_dispatch_id).write_volatile(end);
            let inactive = (*queue).queue_inactive_signal;
            if self.has_scratch()
                && api.hsa_signal_cas_scacq_screl(inactive, 0, GIVING_SCRATCH_BACK) == 0
            {
                let is_freed = || Ok(api.hsa_signal_load_scacquire(inactive) == 0);
                let _ = Wait::from(HANDLER_TIMEOUT).poll_until(&"ROCr to free scratch", is_freed);
            }
        }
    }
}
