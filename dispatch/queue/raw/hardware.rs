//! One user's view of a queue of ROCr's: getting it, and asking about it.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{ptr, thread};

use hsa_aql::{Reservations, SharedRegisters};
use hsa_sys::*;

use super::pool;
use super::pool::Lease;
use super::scheduling::Scheduling;
use crate::agents::Agent;
use crate::dispatch::kernel::QueueValues;
use crate::hsa::{Label, QueueRegisters, Signal, call, format_as, log, process};
use crate::sync::Failure;
use crate::{Error, Result};

/// The hardware queue behind a raw queue, which dereferences to it. It has the priority, the
/// compute unit mask and the fault.
#[doc(alias = "hsa_queue_t")]
pub struct HardwareQueue {
    pub(super) queue: *mut hsa_queue_t,
    pub(in crate::dispatch::queue) registers: QueueRegisters,
    gpu: Agent,
    pub(super) failure: Arc<Failure>,
    pub(super) scheduling: Mutex<Scheduling>,
    /// `None` if the queue has other users: it is cooperative or borrowed.
    pub(super) lease: Option<Lease>,
    /// The id of this user's first packet.
    pub(super) first_id: u64,
    /// Only a [`SharedRawQueue`](super::SharedRawQueue) that owns its queue has them.
    pub(super) reservations: Option<Box<Reservations>>,
}

// SAFETY: ROCr's queue calls work from any thread.
unsafe impl Send for HardwareQueue {}
// SAFETY: they also work from several at once.
unsafe impl Sync for HardwareQueue {}

impl HardwareQueue {
    pub(in crate::dispatch::queue) fn new(
        gpu: &Agent,
        slots: u32,
        patience: Option<Duration>,
    ) -> Result<Self> {
        crate::pools::require_queues(gpu)?;
        let (min, max) = (gpu.queue_min_size()?, gpu.queue_max_size()?);
        if !slots.is_power_of_two() || !(min..=max).contains(&slots) {
            return Err(Error::QueueSize { agent: gpu.to_string(), slots, min, max });
        }
        gpu.activity().check()?;
        Ok(Self::leased(gpu, Lease::take(gpu, slots, patience)?))
    }

    pub(super) fn leased(gpu: &Agent, lease: Lease) -> Self {
        // SAFETY: the queue is never destroyed.
        let mut this = unsafe { Self::borrow(gpu, lease.queue.raw) };
        this.failure.set_raw(true);
        lease.queue.send_errors_to(Some(this.failure.clone()));
        this.lease = Some(lease);
        this
    }

    /// A reference to the queue that ROCr keeps for the cooperative launches of the whole process.
    pub(super) fn cooperative(gpu: &Agent) -> Result<Self> {
        crate::pools::require_queues(gpu)?;
        gpu.activity().check()?;
        if !gpu.cooperative_queues()? {
            let reason = format!("the driver gives {gpu} no cooperative queue");
            return Err(Error::Unsupported { feature: "cooperative launch", reason });
        }
        // SAFETY: the pool keeps its reference to the queue.
        Ok(unsafe { Self::borrow(gpu, pool::cooperative(gpu)?.raw) })
    }

    /// # Safety
    ///
    /// `queue` is a queue of `gpu` that outlives the result.
    pub(super) unsafe fn borrow(gpu: &Agent, queue: *mut hsa_queue_t) -> Self {
        // SAFETY: the queue lives, and its ring never moves. Users of the registers keep `self`.
        let registers = unsafe {
            QueueRegisters::new(gpu.api(), queue, is_owned_by(gpu, (*queue).base_address))
        };
        let this = Self {
            queue,
            registers,
            gpu: gpu.clone(),
            failure: gpu.activity().add_queue(),
            scheduling: Mutex::default(),
            lease: None,
            first_id: registers.write_index(),
            reservations: None,
        };
        this.show_label(None);
        log!(DEBUG, "opened {this}, with {} slots", registers.ring().1);
        this
    }

    pub(in crate::dispatch::queue) fn show_label(&self, label: Option<&Label>) {
        // SAFETY: the queue lives, and its id never changes.
        let name = format!("queue {}", unsafe { (*self.queue).id });
        self.failure.set_name(label.map_or(name.clone(), |label| format!("{name} {label}")));
    }

    /// Gives the queue a name of yours, for errors and traces.
    pub fn set_label(&self, label: &str) {
        if process::is_forked() {
            return;
        }
        self.show_label(Some(&Label::new(label)));
    }

    /// Fails unless the queue is ours alone.
    pub(super) fn require_own(&self, feature: &'static str) -> Result<()> {
        process::check()?;
        if self.lease.is_some() {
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
        // ROCr would convert the unwritten zeros into a time.
        if signal.end_tick() == 0 {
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

    /// ROCr's handle, which is valid while `self` lives. No other code may write packets to a
    /// [`RawQueue`](super::RawQueue).
    ///
    /// Other code may write packets to a [`SharedRawQueue`](super::SharedRawQueue). So after this
    /// call its pushes reserve slots by the write index, as HIP's do. They then lose their
    /// [protection](SharedRegisters::reservations) against the GPU fetching a half-written packet.
    #[inline]
    pub fn raw(&self) -> *mut hsa_queue_t {
        // This waits only for other threads to leave `push`, which never blocks.
        while !process::is_forked() && self.reservations().is_some_and(|it| !it.end(self)) {
            thread::yield_now();
        }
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

format_as!(Display for HardwareQueue, |queue| "{}", queue.failure);
format_as!(Debug for HardwareQueue, |queue| "HardwareQueue({queue})");
