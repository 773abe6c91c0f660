//! A point at which a queue waits, on the device, for work elsewhere.
//!
//! A queue that fails lowers its signals, for those who wait only for its work to end. A kernel that
//! needs that work would then run on results that were never written. So the waiting barrier packets are
//! followed by a packet that tests a *poison signal*: a signal at 0, which the failing queue raises
//! first. A lost GPU raises poison signals for its copies too. A queue that only waits for the
//! [end](Completion::end) of some work, to overwrite what that work read, has no poison signal.
//!
//! A queue that meets a raised poison signal stops there for good. It fails once its earlier work
//! has finished.

use std::sync::{Arc, Mutex, Weak};
use std::{mem, ptr};

use hsa_sys::hsa_signal_t;

use super::{Completion, Failure, Fault, Join, Prerequisites, Timeline};
use crate::hsa::{Instance, Order, Signal, lock};
use crate::{Error, Result};

const SIGNALS_PER_PACKET: usize = 5;

/// The signals that some barrier packets wait for. Keep it until the packets have completed.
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
    /// The queue that waits, and the epoch that holds its barrier packets.
    Armed(Weak<Timeline>, u64),
    /// The name of the work that failed, and its fault.
    Poisoned(String, Fault),
}

impl Dependency {
    /// How many completions `packets` barrier packets can wait for. `packets` is at least 2, since
    /// the poison signal takes a packet.
    pub(crate) const fn most_work(packets: usize) -> usize {
        (packets - 1) * SIGNALS_PER_PACKET
    }

    /// Finds signals for `work`. That closes its epochs, so hold no queue's lock.
    pub(crate) fn new(
        instance: &Instance,
        work: &[Completion],
        waiter: &Timeline,
    ) -> Result<Arc<Self>> {
        let mut after = Prerequisites::default();
        work.iter().try_for_each(|work| after.add(work))?;
        let own = waiter.failure_state();
        let needs_poison = after.risks().any(|(source, _)| !own.fails_with(source));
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
        // A failing queue either finds this dependency in its list, or is seen by the check below.
        self.after.risks().for_each(|(source, _)| source.add_dependent(self));
        self.after.check()?;
        let armed = State::Armed(Arc::downgrade(waiter), waiter.open_epoch());
        let mut state = lock(&self.state);
        if let State::Poisoned(subject, fault) = &*state {
            return Err(Error::Failed { subject: subject.clone(), fault: fault.clone() });
        }
        *state = armed;
        Ok(())
    }

    /// Raises the poison signal if `failure` keeps the work from finishing. Returns a closure that
    /// fails the waiting queue. Call it with no lock held.
    pub(super) fn poison(&self, failure: &Failure, fault: &Fault) -> Option<impl FnOnce() + use<>> {
        let poison = self.poison.as_ref()?;
        let cause = self.after.risks().find(|(source, _)| ptr::eq(*source, failure))?.1.to_string();
        let fault = fault.clone();
        poison.store(1, Order::Release);
        let poisoned = State::Poisoned(cause.clone(), fault.clone());
        let State::Armed(waiter, epoch) = mem::replace(&mut *lock(&self.state), poisoned) else {
            return None;
        };
        let waiter = waiter.upgrade()?;
        Some(move || {
            let earlier = waiter.completion(epoch - 1);
            let fail = move || waiter.failure_state().inherit(cause, fault);
            // If the reactor cannot start, the queue hangs instead of failing. It runs nothing.
            match earlier.is_finished() {
                true => fail(),
                false => _ = Join::of(&[earlier]).map(|join| join.then(|_| fail())),
            }
        })
    }
}
