//! A point at which a queue waits, on the device, for work elsewhere.
//!
//! A queue that fails lowers its events, to free the copy engines. A kernel behind one would then
//! run on results that were never written. So the barrier packets that wait are followed by one
//! that tests a *poison signal*: a signal at 0, which the failing queue raises first. A GPU that is lost
//! does the same for its copies.
//!
//! A queue that meets a raised poison signal stays there for good. It fails in its turn once its earlier
//! work has finished, so nothing runs on it by the time that its own events fall.

use std::sync::{Arc, Mutex, Weak};
use std::{mem, ptr};

use hsa_sys::hsa_signal_t;

use super::{Completion, Failure, Join, Prerequisites, Timeline};
use crate::hsa::{Instance, Order, Signal, lock};
use crate::sync::Fault;
use crate::{Error, Result};

const SIGNALS_PER_PACKET: usize = 5;

/// The signals of some barrier packets. Keep it until those have completed.
#[derive(Debug)]
pub(crate) struct Dependency {
    after: Prerequisites,
    /// `None` if no failure can lower the signals without stopping the queue too.
    poison: Option<Signal>,
    state: Mutex<State>,
}

#[derive(Debug)]
enum State {
    New,
    /// With the queue that waits, and its epoch that has the packets.
    Armed(Weak<Timeline>, u64),
    /// With the work that failed.
    Blown(String, Fault),
}

impl Dependency {
    /// The most work that fits in `packets` barrier packets, of which there are at least two.
    pub(crate) const fn most_work(packets: usize) -> usize {
        (packets - 1) * SIGNALS_PER_PACKET
    }

    /// Finds signals for `work`. That may put events on its queues, so hold no queue's lock.
    pub(crate) fn new(
        instance: &Instance,
        work: &[Completion],
        waiter: &Timeline,
    ) -> Result<Arc<Self>> {
        let mut after = Prerequisites::default();
        work.iter().try_for_each(|work| after.add(work))?;
        let own = waiter.failure_state();
        let needs_poison = after.unfinished_epochs().any(|(queue, _)| !ptr::eq(&**queue, waiter))
            || after.risks().any(|(source, _)| !source.shares_gpu_with(own));
        let poison = needs_poison.then(|| Signal::gpu_only(instance, 0)).transpose()?;
        Ok(Arc::new(Self { after, poison, state: Mutex::new(State::New) }))
    }

    /// The signal handles of each barrier-AND packet, in order. 0 is no signal.
    pub(crate) fn packets(&self) -> impl Iterator<Item = [u64; SIGNALS_PER_PACKET]> {
        let pad = |signals: &[hsa_signal_t]| {
            std::array::from_fn(|index| signals.get(index).map_or(0, |signal| signal.handle))
        };
        let poison = self.poison.as_ref().map(|poison| pad(&[poison.raw()]));
        self.after.handles().chunks(SIGNALS_PER_PACKET).map(pad).chain(poison)
    }

    /// Says that the packets will come before any launch in the open epoch of `waiter`. If this
    /// fails, the work will never finish, and the packets must not be submitted.
    pub(crate) fn arm(self: &Arc<Self>, waiter: &Arc<Timeline>) -> Result<()> {
        if self.poison.is_none() {
            return Ok(());
        }
        // A failure either finds this among its dependents, or is seen by the check.
        self.after.risks().for_each(|(source, _)| source.add_dependent(self));
        self.after.check()?;
        let armed = State::Armed(Arc::downgrade(waiter), waiter.open_epoch());
        let mut state = lock(&self.state);
        if let State::Blown(subject, fault) = &*state {
            return Err(Error::Failed { subject: subject.clone(), fault: fault.clone() });
        }
        *state = armed;
        Ok(())
    }

    /// Raises the poison signal if `failure` keeps the work from finishing. Returns what passes the failure
    /// on, to be called under no lock.
    pub(super) fn poison(&self, failure: &Failure, fault: &Fault) -> Option<impl FnOnce() + use<>> {
        let poison = self.poison.as_ref()?;
        let cause = self.after.risks().find(|(source, _)| ptr::eq(*source, failure))?.1.to_string();
        let fault = fault.clone();
        poison.store(1, Order::Release);
        let blown = State::Blown(cause.clone(), fault.clone());
        let State::Armed(waiter, epoch) = mem::replace(&mut *lock(&self.state), blown) else {
            return None;
        };
        let waiter = waiter.upgrade()?;
        Some(move || {
            let earlier = waiter.completion(epoch - 1);
            let fail = move || waiter.failure_state().inherit(cause, epoch, fault);
            // With no thread to watch, the queue only seems to be slow. It still runs nothing.
            match earlier.is_finished() {
                true => fail(),
                false => _ = Join::of(&[earlier]).map(|join| join.then(|_| fail())),
            }
        })
    }
}
