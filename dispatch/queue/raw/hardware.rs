//! ROCr's queue: making it, asking about it, and destroying it.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use hsa_sys::*;

use super::quota::{self, Permit};
use crate::agents::Agent;
use crate::dispatch::kernel::QueueValues;
use crate::hsa::{Label, QueueRegisters, Signal, Status, call, format_as, log, process};
use crate::sync::Failure;
use crate::{Error, Result, sync};

/// What a raw queue has besides its packets: its priority, its compute units and its failure.
#[doc(alias = "hsa_queue_t")]
pub struct HardwareQueue {
    pub(super) api: &'static Api,
    queue: *mut hsa_queue_t,
    pub(in crate::dispatch::queue) registers: QueueRegisters,
    gpu: Agent,
    /// ROCr holds a pointer to this until the queue is destroyed.
    pub(super) failure: Arc<Failure>,
    /// The compute units that were last chosen.
    pub(super) mask: Mutex<Option<Vec<u32>>>,
    origin: Origin,
}

enum Origin {
    Own { _permit: Permit },
    Cooperative,
    Borrowed,
}

// SAFETY: ROCr's queue calls work from any thread.
unsafe impl Send for HardwareQueue {}
// SAFETY: they also work from several at once.
unsafe impl Sync for HardwareQueue {}

/// Runs on ROCr's handler thread, which it must not block. Without it, an error aborts the process.
unsafe extern "C" fn on_error(status: hsa_status_t, _: *mut hsa_queue_t, failure: *mut c_void) {
    // SAFETY: the `Failure` is kept until the queue, and so this callback, is gone.
    unsafe { (*failure.cast::<Failure>()).report(Status(status.0)) };
}

impl HardwareQueue {
    pub(in crate::dispatch::queue) fn new(gpu: &Agent, slots: u32) -> Result<Self> {
        crate::pools::require_queues(gpu)?;
        let (min, max) = (gpu.queue_min_size()?, gpu.queue_max_size()?);
        if !slots.is_power_of_two() || !(min..=max).contains(&slots) {
            return Err(Error::QueueSize { agent: gpu.to_string(), slots, min, max });
        }
        gpu.activity().check()?;
        sync::release_finished();
        let permit = Permit::take(gpu)?;
        let _call = process::Call::begin()?;
        let failure = gpu.activity().add_queue();
        let data = Arc::as_ptr(&failure).cast_mut().cast();
        let (kind, no_hint, mut queue) = (HSA_QUEUE_TYPE_MULTI.0, u32::MAX, ptr::null_mut());
        // SAFETY: `data` is what `on_error` expects.
        quota::create(gpu, 1, || unsafe {
            let (agent, callback) = (gpu.raw(), Some(on_error as _));
            call!(
                gpu,
                hsa_queue_create(agent, slots, kind, callback, data, no_hint, no_hint, &mut queue)
            )
        })?;
        failure.set_raw(true);
        // SAFETY: the queue is new, and ours to destroy.
        unsafe { Self::wrap(gpu, queue, failure, Origin::Own { _permit: permit }) }.profiled()
    }

    /// A reference to the queue that ROCr keeps for the cooperative launches of the whole process.
    pub(super) fn cooperative(gpu: &Agent) -> Result<Self> {
        crate::pools::require_queues(gpu)?;
        gpu.activity().check()?;
        if !gpu.cooperative_queues()? {
            let reason = format!("the driver gives {gpu} no cooperative queue");
            return Err(Error::Unsupported { feature: "cooperative launch", reason });
        }
        let _call = process::Call::begin()?;
        let (kind, no_hint, mut queue) = (HSA_QUEUE_TYPE_COOPERATIVE.0, u32::MAX, ptr::null_mut());
        let (agent, slots, data) = (gpu.raw(), gpu.queue_min_size()?, ptr::null_mut());
        // SAFETY: ROCr ignores the size and the callback.
        quota::create(gpu, 0, || unsafe {
            call!(
                gpu,
                hsa_queue_create(agent, slots, kind, None, data, no_hint, no_hint, &mut queue)
            )
        })?;
        // SAFETY: ROCr has counted our reference, and destroying the queue gives that back.
        unsafe { Self::wrap(gpu, queue, gpu.activity().add_queue(), Origin::Cooperative) }
            .profiled()
    }

    /// # Safety
    ///
    /// `queue` is a queue of `gpu` that outlives the result.
    pub(super) unsafe fn borrow(gpu: &Agent, queue: *mut hsa_queue_t) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::wrap(gpu, queue, gpu.activity().add_queue(), Origin::Borrowed) }
    }

    /// # Safety
    ///
    /// `queue` is a queue of `gpu`, which lives for as long as `origin` says.
    unsafe fn wrap(
        gpu: &Agent,
        queue: *mut hsa_queue_t,
        failure: Arc<Failure>,
        origin: Origin,
    ) -> Self {
        // SAFETY: the queue lives, and its ring never moves. Users of the registers keep `self`.
        let registers = unsafe {
            QueueRegisters::new(gpu.api(), queue, is_owned_by(gpu, (*queue).base_address))
        };
        let (api, gpu, mask) = (gpu.api(), gpu.clone(), Mutex::default());
        let this = Self { api, queue, registers, gpu, failure, mask, origin };
        this.failure.set_name(this.unlabelled_name());
        log!(DEBUG, "opened {this}, with {} slots", this.registers.ring().1);
        this
    }

    fn unlabelled_name(&self) -> String {
        // SAFETY: the queue lives, and its id never changes.
        format!("queue {}", unsafe { (*self.queue).id })
    }

    /// Gives the queue a name of yours, for errors and traces.
    pub fn set_label(&self, label: &str) {
        if process::is_forked() {
            return;
        }
        self.failure.set_name(format!("{} {}", self.unlabelled_name(), Label::new(label)));
    }

    /// Enables profiling from the start, since firmware may not notice a later change. Only packets
    /// with a signal pay for it.
    fn profiled(self) -> Result<Self> {
        // SAFETY: the queue lives.
        unsafe { call!(self.gpu, hsa_amd_profiling_set_profiler_enabled(self.queue, 1))? };
        Ok(self)
    }

    /// Fails unless the queue is ours alone.
    pub(super) fn require_own(&self, feature: &'static str) -> Result<()> {
        process::check()?;
        if matches!(self.origin, Origin::Own { .. }) {
            return Ok(());
        }
        Err(Error::Unsupported { feature, reason: format!("{self} has other users") })
    }

    /// When the last packet that completed `signal` started and ended, in the ticks of
    /// [`Instance::timestamp`](crate::Instance::timestamp). `None` if no packet has.
    ///
    /// Give the packet a signal of its own, and ask between its completion and the signal's reuse.
    #[doc(alias = "hsa_amd_profiling_get_dispatch_time")]
    pub fn dispatch_times(&self, signal: &Signal) -> Result<Option<Range<u64>>> {
        process::check()?;
        const END_STAMP: usize = 40;
        let end = ptr::with_exposed_provenance::<u64>(signal.raw().handle as usize + END_STAMP);
        // ROCr would convert the unwritten zeros into a time.
        // SAFETY: a signal's handle is the address of its `amd_signal_t`, whose layout is ABI.
        if unsafe { end.read_volatile() } == 0 {
            return Ok(None);
        }
        let (gpu, mut times) = (&self.gpu, hsa_amd_profiling_dispatch_time_t::default());
        // SAFETY: the agent and the signal live.
        unsafe {
            call!(gpu, hsa_amd_profiling_get_dispatch_time(gpu.raw(), signal.raw(), &mut times))?
        };
        Ok(Some(times.start..times.end))
    }

    /// The GPU that runs the packets.
    pub fn agent(&self) -> &Agent {
        &self.gpu
    }

    /// The raw handle, which is valid while `self` lives. The handle of a
    /// [`RawQueue`](super::RawQueue) must get no second producer.
    #[inline]
    pub fn raw(&self) -> *mut hsa_queue_t {
        self.queue
    }

    pub(in crate::dispatch::queue) fn shared_failure(&self) -> Arc<Failure> {
        self.failure.clone()
    }

    pub(in crate::dispatch::queue) fn values(&self) -> QueueValues {
        let queue = self.queue.cast::<amd_queue_t>();
        // SAFETY: a GPU's queue is the head of an `amd_queue_t`, and these fields never change.
        let (private_base, shared_base) = unsafe {
            ((*queue).private_segment_aperture_base_hi, (*queue).group_segment_aperture_base_hi)
        };
        QueueValues {
            address: queue.expose_provenance() as u64,
            private_base,
            shared_base,
            ..QueueValues::default()
        }
    }
}

fn is_owned_by(gpu: &Agent, address: *mut c_void) -> bool {
    // If in doubt, the ring gets the stronger fence of device memory.
    let Ok(_call) = process::Call::begin() else { return true };
    let size = size_of::<hsa_amd_pointer_info_t>() as u32;
    let mut info = hsa_amd_pointer_info_t { size, ..Default::default() };
    // SAFETY: any address may be asked about, and the list of agents is optional.
    unsafe {
        gpu.api().hsa_amd_pointer_info(address, &mut info, None, ptr::null_mut(), ptr::null_mut())
    };
    info.agentOwner.handle == gpu.raw().handle
}

impl Drop for HardwareQueue {
    fn drop(&mut self) {
        let Some(_call) = process::Call::begin_in_drop() else {
            // ROCr may still call `on_error`.
            return mem::forget(self.failure.clone());
        };
        match self.origin {
            Origin::Borrowed => {}
            // ROCr would wait for ever for the handler of a queue that has made a memory fault.
            _ if self.failure.may_have_made_memory_fault() => {
                mem::forget(self.failure.clone());
                if matches!(self.origin, Origin::Own { .. }) {
                    // SAFETY: the queue lives, and we do not use it again.
                    unsafe { self.api.hsa_queue_inactivate(self.queue) };
                }
            }
            // SAFETY: this balances our `hsa_queue_create`, and we do not use the queue again.
            _ => _ = unsafe { self.api.hsa_queue_destroy(self.queue) },
        }
        // A checked queue is destroyed when its last epoch has finished, maybe before the device
        // has lowered the event that follows the epoch.
        self.failure.release_events();
        self.failure.set_raw(false);
    }
}

format_as!(Display for HardwareQueue, |queue| "{}", queue.failure);
format_as!(Debug for HardwareQueue, |queue| "HardwareQueue({queue})");
