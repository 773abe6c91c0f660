//! A hardware queue that takes packets as they are.

use std::ffi::c_void;
use std::fmt;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use hsa_agents::Agent;
use hsa_aql::{Full, Packet, Registers, Ring};
use hsa_core::tracking::Failure;
use hsa_core::{Error, Result, Status, call, pin_own_module};
use hsa_sys::*;

use crate::kernel::QueueValues;

/// A user queue for packets that you build yourself. Nothing is checked or tracked.
///
/// Dropping it destroys the queue, and packets that have not completed never will.
#[doc(alias = "hsa_queue_t")]
pub struct RawQueue {
    ring: Ring<Handle>,
    gpu: Agent,
    /// ROCr holds a pointer to this until the queue is destroyed.
    failure: Arc<Failure>,
}

/// ROCr's queue. Its indices and doorbell are set through the API, where profilers intercept them.
struct Handle {
    api: &'static Api,
    queue: *mut hsa_queue_t,
    doorbell: hsa_signal_t,
    /// `HSA_ALLOCATE_QUEUE_DEV_MEM=1` puts the ring in device memory, where a release store orders
    /// nothing.
    is_write_combined: bool,
}

// SAFETY: ROCr's queue calls work from any thread.
unsafe impl Send for Handle {}
// SAFETY: the one safe use of a shared handle is an atomic load.
unsafe impl Sync for Handle {}

impl Registers for Handle {
    #[inline]
    fn read_index(&self) -> u64 {
        // SAFETY: the queue lives as long as the handle.
        unsafe { self.api.hsa_queue_load_read_index_scacquire(self.queue) }
    }

    #[inline]
    unsafe fn set_write_index(&self, index: u64) {
        if self.is_write_combined {
            drain_write_combining();
        }
        // SAFETY: the queue lives, and has one producer.
        unsafe { self.api.hsa_queue_store_write_index_relaxed(self.queue, index) }
    }

    #[inline]
    unsafe fn ring_doorbell(&self, id: u64) {
        // SAFETY: the doorbell lives as long as the queue, and the packets are published.
        unsafe { self.api.hsa_signal_store_screlease(self.doorbell, id as i64) }
    }
}

#[cold]
fn drain_write_combining() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_sfence()
    };
    #[cfg(not(target_arch = "x86_64"))]
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}

fn is_owned_by(gpu: &Agent, address: *mut c_void) -> bool {
    let size = size_of::<hsa_amd_pointer_info_t>() as u32;
    let mut info = hsa_amd_pointer_info_t { size, ..Default::default() };
    // SAFETY: any address may be asked about, and the list of agents is optional.
    unsafe {
        gpu.api().hsa_amd_pointer_info(address, &mut info, None, ptr::null_mut(), ptr::null_mut())
    };
    info.agentOwner.handle == gpu.raw().handle
}

/// Runs on ROCr's handler thread, which it must not block. Without it, an error aborts the process.
unsafe extern "C" fn on_error(status: hsa_status_t, _: *mut hsa_queue_t, failure: *mut c_void) {
    // SAFETY: `RawQueue` keeps the `Failure` until the queue, and so this callback, is gone.
    unsafe { (*failure.cast::<Failure>()).set(Status(status.0)) };
}

impl RawQueue {
    /// A queue on `gpu` with this many slots: a power of two, within the agent's limits.
    #[doc(alias = "hsa_queue_create")]
    pub fn new(gpu: &Agent, slots: u32) -> Result<Self> {
        hsa_pools::require_queues(gpu)?;
        let (min, max) = (gpu.queue_min_size()?, gpu.queue_max_size()?);
        if !slots.is_power_of_two() || !(min..=max).contains(&slots) {
            return Err(Error::QueueSize { agent: gpu.to_string(), slots, min, max });
        }
        gpu.instance().release_finished();
        pin_own_module();
        let failure = Arc::<Failure>::default();
        let data = Arc::as_ptr(&failure).cast_mut().cast();
        let (kind, no_hint, mut queue) = (HSA_QUEUE_TYPE_MULTI.0, u32::MAX, ptr::null_mut());
        // SAFETY: `data` is what `on_error` expects.
        hsa_pools::retry_without_caches(gpu, || unsafe {
            let (agent, callback) = (gpu.raw(), Some(on_error as _));
            call!(
                gpu,
                hsa_queue_create(agent, slots, kind, callback, data, no_hint, no_hint, &mut queue)
            )
        })?;
        // SAFETY: a new queue's ring is aligned and of the size that it states, and nobody else has
        // its address.
        let ring = unsafe {
            let hsa_queue_t { base_address, doorbell_signal: doorbell, size, .. } = *queue;
            let write_index = gpu.api().hsa_queue_load_write_index_relaxed(queue);
            let base = NonNull::new_unchecked(base_address.cast());
            let is_write_combined = is_owned_by(gpu, base_address);
            Ring::new(
                Handle { api: gpu.api(), queue, doorbell, is_write_combined },
                base,
                size,
                write_index,
            )
        };
        Ok(Self { ring, gpu: gpu.clone(), failure })
    }

    /// Publishes a packet and returns its id. Follow it with
    /// [`ring_doorbell`](Self::ring_doorbell).
    ///
    /// # Safety
    ///
    /// The packet is valid for this GPU. Everything that it leads to, such as code, arguments,
    /// buffers and signals, is mapped for the GPU and lives until the packet completes. What it
    /// does races with nothing.
    #[inline]
    pub unsafe fn push(&mut self, packet: impl Into<Packet>) -> Result<u64, Full> {
        // SAFETY: the caller's promise.
        unsafe { self.ring.push(packet.into()) }
    }

    /// Makes sure that the GPU sees the packets pushed so far.
    #[inline]
    pub fn ring_doorbell(&mut self) {
        self.ring.ring_doorbell();
    }

    /// Whether the next `count` pushes will succeed. A free slot does not mean that its packet has
    /// completed.
    #[inline]
    pub fn has_room(&mut self, count: u32) -> bool {
        self.ring.has_room(count)
    }

    /// The most packets that the ring holds, which is one less than its slots.
    #[inline]
    pub fn capacity(&self) -> u64 {
        self.ring.capacity()
    }

    /// The id that the next packet gets.
    #[inline]
    pub fn next_id(&self) -> u64 {
        self.ring.next_id()
    }

    /// The error that stopped the queue for good, if there was one. Nothing completes the signals
    /// of a stopped queue, so wait on them with a deadline and look here.
    #[inline]
    pub fn failure(&self) -> Option<Status> {
        self.failure.get()
    }

    /// The GPU that runs the packets.
    pub fn agent(&self) -> &Agent {
        &self.gpu
    }

    /// The raw handle, which is valid while `self` lives. It must get no second producer.
    pub fn raw(&self) -> *mut hsa_queue_t {
        self.ring.registers().queue
    }

    /// # Safety
    ///
    /// As for [`push`](Self::push). Also, [`known_room`](Self::known_room) is not 0.
    #[inline(always)]
    pub(super) unsafe fn submit_unchecked(&mut self, packet: Packet) {
        // SAFETY: the caller's promise.
        unsafe { self.ring.submit_unchecked(packet) }
    }

    pub(super) fn known_room(&self) -> u64 {
        self.ring.known_room()
    }

    pub(super) fn shared_failure(&self) -> Arc<Failure> {
        self.failure.clone()
    }

    pub(super) fn values(&self) -> QueueValues {
        let queue = self.raw().cast::<amd_queue_t>();
        // SAFETY: a GPU's queue is the head of an `amd_queue_t`, and these fields never change.
        let (private_base, shared_base) = unsafe {
            ((*queue).private_segment_aperture_base_hi, (*queue).group_segment_aperture_base_hi)
        };
        QueueValues {
            address: queue.expose_provenance() as u64,
            private_base,
            shared_base,
            multigrid_sync: 0,
        }
    }
}

impl Drop for RawQueue {
    fn drop(&mut self) {
        // SAFETY: we made the queue, and nothing uses it after this.
        unsafe { self.gpu.api().hsa_queue_destroy(self.raw()) };
        // A checked queue goes when its last tick has finished, maybe just ahead of a marker.
        self.failure.release_markers();
    }
}

impl fmt::Display for RawQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the queue lives, and its id never changes.
        write!(f, "queue {} on {}", unsafe { (*self.raw()).id }, self.gpu)
    }
}

impl fmt::Debug for RawQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RawQueue({self})")
    }
}
