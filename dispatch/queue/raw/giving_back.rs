//! How a user leaves a queue: idle and as good as new, or else stopped for good.

use std::time::Duration;

use hsa_aql::{BarrierAnd, Packet, Ring, SharedRegisters};

use super::HardwareQueue;
use super::pool::Lease;
use crate::agents::Agent;
use crate::hsa::{Condition, Signal, Wait, process};

/// How long a dropped queue may take to prove that it is idle.
const IDLE_TIMEOUT: Duration = Duration::from_millis(100);
/// How long the GPU may take to write its caches back.
const WRITE_BACK_TIMEOUT: Duration = Duration::from_secs(10);
/// An idle queue answers a packet well within this.
const SPIN: Duration = Duration::from_micros(50);

impl HardwareQueue {
    /// Says that the queue will be dropped when its present work has ended.
    pub(in crate::dispatch::queue) fn set_draining(&mut self) {
        self.lease.iter_mut().for_each(Lease::set_draining);
    }

    /// Takes a queue of our own off the GPU for good.
    ///
    /// # Safety
    ///
    /// Nobody rings the queue's doorbell again.
    pub(in crate::dispatch::queue) unsafe fn stop(&self) {
        // SAFETY: the caller's promise.
        self.lease.iter().for_each(|lease| unsafe { lease.retire() });
    }

    /// Has `gpu` write back what a [stopped](Self::stop) queue with this many `slots` has left in
    /// its caches. Returns whether it did.
    pub(in crate::dispatch::queue) fn write_caches_back(gpu: &Agent, slots: u32) -> bool {
        // Another thread may have taken the memory or the place that the stopped queue gave up.
        let mut lease = None;
        let _ = Wait::from(WRITE_BACK_TIMEOUT).poll_until(gpu, || {
            gpu.activity().check()?;
            process::check()?;
            lease = Lease::take_replacement(gpu, slots).ok();
            Ok(lease.is_some())
        });
        let Some(lease) = lease else { return false };
        let mut queue = Self::leased(gpu, lease);
        let is_done = queue.drain(WRITE_BACK_TIMEOUT);
        queue.failure.set_raw(false);
        is_done
    }

    /// Waits for a barrier packet with system-scope fences, and stops the queue if it does not
    /// complete. Returns whether it did.
    fn drain(&mut self, timeout: Duration) -> bool {
        let done = Signal::gpu_only(self.agent().instance(), 1);
        let completes = |done: &Signal| {
            let (base, slots) = self.registers.ring();
            let barrier = Packet::from(BarrierAnd::default()).completion(done.raw().handle);
            // SAFETY: the queue has no other producer now. The signal lives until the packet has
            // completed or the queue has stopped.
            let pushed = unsafe {
                let mut ring = Ring::new(self.registers, base, slots, self.write_index());
                ring.push(barrier).inspect(|_| ring.ring_doorbell())
            };
            let wait = Wait::spinning_for(SPIN).timeout(timeout);
            pushed.is_ok() && self.wait_for_signal(done, Condition::Less(1), wait).is_ok()
        };
        let is_idle = done.as_ref().is_ok_and(completes);
        if !is_idle {
            // SAFETY: both callers drop the queue next.
            unsafe { self.stop() };
        }
        is_idle
    }
}

impl Drop for HardwareQueue {
    fn drop(&mut self) {
        if process::leaks_on_drop() || self.lease.is_none() {
            return;
        }
        // A checked queue is dropped after its last epoch.
        let may_be_busy = self.failure.is_raw() && self.write_index() != self.first_id;
        let is_reusable = self.fault().is_none()
            && (!may_be_busy || self.drain(IDLE_TIMEOUT))
            && self.reset_scheduling().is_ok();
        if !is_reusable {
            // SAFETY: this was the queue's last user.
            unsafe { self.stop() };
            if may_be_busy {
                Self::write_caches_back(self.agent(), self.registers.ring().1);
            }
        }
        self.failure.set_raw(false);
    }
}
