//! A queue's copies and fills. Most are blits among its launches, and the rest run elsewhere.

use super::Queue;
use crate::Result;
use crate::dispatch::copy::{self, Blit, Blits};
use crate::hsa::process;
use crate::pools::copy::{Pace, Plan, check_pattern};
use crate::pools::{Elements, Origin};
use crate::sync::{Completion, Doorbell, Overwrite};

impl Queue {
    /// Copies the bytes of `plan`, which have been checked to lie within both ends.
    pub(super) fn submit_copy(
        &mut self,
        to: &mut Elements<u8>,
        from: Origin<'_, u8>,
        plan: Plan,
        doorbell: Doorbell,
    ) -> Result<()> {
        let (gpu, timeout) = (&self.channel.gpu, self.submitter.timeout);
        let suits = match from {
            Origin::Heap(_) => Blits::suit_host(plan) && to.block().is_reached_by(gpu),
            Origin::Buffer(from) => Blits::suit(gpu, to, from, plan),
        };
        let blit = |blits: &Blits, to: &mut _, mut submit: Submit<'_>| match from {
            Origin::Heap(data) => {
                blits.upload(to, data, plan, || Pace::at_once(timeout.into()), &mut submit)
            }
            Origin::Buffer(from) => blits.copy(to, from, plan, &mut submit),
        };
        if suits && let Some(outcome) = self.by_blits(to, plan.bytes(), doorbell, blit) {
            return outcome;
        }
        let pace = Pace::at_once(timeout.into());
        self.run_elsewhere(|after| copy::copy(to, from, plan, Pace { after, ..pace })).map(drop)
    }

    pub(super) fn submit_fill(
        &mut self,
        to: &mut Elements<u8>,
        pattern: &[u8],
        doorbell: Doorbell,
    ) -> Result<()> {
        check_pattern(pattern, to.len())?;
        let timeout = self.submitter.timeout;
        let pace = || Pace::at_once(timeout.into());
        let blit = |blits: &Blits, to: &mut _, mut submit: Submit<'_>| {
            blits.fill(to, pattern, pace, &mut submit)
        };
        if to.block().is_reached_by(&self.channel.gpu)
            && let Some(outcome) = self.by_blits(to, to.len(), doorbell, blit)
        {
            return outcome;
        }
        self.run_elsewhere(|after| copy::fill(to, pattern, Pace { after, ..pace() })).map(drop)
    }

    /// Has `write` submit blits that write so many `bytes` of `to`. `None` if the GPU has no kernels.
    #[inline]
    fn by_blits(
        &mut self,
        to: &mut Elements<u8>,
        bytes: usize,
        doorbell: Doorbell,
        write: impl FnOnce(&Blits, &mut Elements<u8>, Submit<'_>) -> Result<Completion>,
    ) -> Option<Result<()>> {
        if bytes == 0 || process::is_forked() {
            return Some(process::check());
        }
        // Taken and put back, since a clone would have threads share the count's cache line.
        let blits =
            self.blits.take().or_else(|| Blits::of(self.agent(), self.submitter.timeout))?;
        let is_own = |timeline| to.block().usage.is_only_on(timeline);
        let may_be_spoiled = bytes == to.len() && !self.timeline_in_use().is_some_and(is_own);
        let overwrite = may_be_spoiled.then(|| to.overwrite());
        let submit = &mut |blit: &Blit<'_>| {
            self.submit_blit(blit, doorbell).map(|()| Completion::finished())
        };
        let outcome = write(&blits, to, submit);
        self.blits = Some(blits);
        Some(outcome.map(|_| overwrite.into_iter().for_each(Overwrite::confirm)))
    }
}

type Submit<'a> = &'a mut dyn FnMut(&Blit<'_>) -> Result<Completion>;
