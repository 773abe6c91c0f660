//! A queue's copies and fills. Most are blits among its launches, and the rest run elsewhere.

use std::sync::Arc;

use super::Queue;
use crate::Result;
use crate::dispatch::copy::{self, Blit, Blits, SubmitBlit};
use crate::dispatch::submit::{Sealed, Submit};
use crate::hsa::process;
use crate::pools::copy::{Pace, Plan, check_pattern};
use crate::pools::{Elements, Origin, Overwrite};
use crate::sync::{Completion, Doorbell};

/// Submits blits among a queue's launches.
struct InQueue<'a>(&'a mut Queue, Doorbell);

impl SubmitBlit<()> for InQueue<'_> {
    #[inline(always)]
    fn submit(&mut self, blit: &Blit<'_>) -> Result<()> {
        self.0.submit_blit(blit, self.1)
    }
}

impl Queue {
    /// Copies the bytes of `plan`, which have been checked to lie within both ends.
    pub(super) fn submit_copy(
        &mut self,
        to: &mut Elements<u8>,
        from: Origin<'_, u8>,
        plan: Plan,
        doorbell: Doorbell,
    ) -> Result<()> {
        if let Some(recording) = &mut self.capture {
            return recording.copy_bytes(to, from, plan);
        }
        let (gpu, timeout) = (&self.channel.gpu, self.submitter.timeout);
        let pace = || Pace::at_once(timeout.into());
        let (is_light, is_source_reached) = match from {
            Origin::Heap(_) => (Blits::suit_host(plan), true),
            Origin::Buffer(from) => {
                (Blits::is_light(gpu, to, from, plan), from.block().is_reached_by(gpu))
            }
        };
        let suits = is_source_reached
            && to.block().is_reached_by(gpu)
            && (is_light || Blits::suit_behind_launch(plan) && self.has_unfinished_launch());
        let Some(blits) = self.take_blits_if(suits && !plan.is_empty()) else {
            let start = |after: &_| copy::copy(to, from, plan, Pace { after, ..pace() });
            return self.run_elsewhere(start).map(drop);
        };
        let overwrite = (plan.bytes() == to.len()).then(|| self.overwrite(to)).flatten();
        let submit = &mut InQueue(self, doorbell);
        match from {
            Origin::Heap(data) => blits.upload(to, data, plan, pace, submit)?,
            Origin::Buffer(from) => blits.copy(to, from, plan, submit)?,
        }
        self.end_blits(blits, overwrite);
        Ok(())
    }

    pub(super) fn submit_fill(
        &mut self,
        to: &mut Elements<u8>,
        pattern: &[u8],
        doorbell: Doorbell,
    ) -> Result<()> {
        if let Some(recording) = &mut self.capture {
            return recording.fill_pattern(to, pattern);
        }
        check_pattern(pattern, to.len())?;
        let timeout = self.submitter.timeout;
        let pace = || Pace::at_once(timeout.into());
        let suits = !to.is_empty() && to.block().is_reached_by(&self.channel.gpu);
        let Some(blits) = self.take_blits_if(suits) else {
            let start = |after: &_| copy::fill(to, pattern, Pace { after, ..pace() });
            return self.run_elsewhere(start).map(drop);
        };
        let overwrite = self.overwrite(to);
        blits.fill(to, pattern, pace, &mut InQueue(self, doorbell))?;
        self.end_blits(blits, overwrite);
        Ok(())
    }

    #[inline(never)]
    fn has_unfinished_launch(&self) -> bool {
        !process::is_forked() && self.submitter.has_work_on(&self.channel.timeline)
    }

    /// They are taken and put back, since a clone would have threads share the count's cache line.
    #[inline(always)]
    fn take_blits_if(&mut self, are_wanted: bool) -> Option<Arc<Blits>> {
        if !are_wanted || process::is_forked() {
            return None;
        }
        self.blits.take().or_else(|| Blits::of(self.agent(), self.submitter.timeout))
    }

    /// Lets a blit that replaces all of `to` make good a failed write. `None` if there can be none.
    #[inline(always)]
    fn overwrite(&self, to: &mut Elements<u8>) -> Option<Overwrite> {
        let is_own = |timeline| to.block().usage.is_only_on(timeline);
        (!self.timeline_in_use().is_some_and(is_own)).then(|| to.overwrite(&Completion::finished()))
    }

    #[inline(always)]
    fn end_blits(&mut self, blits: Arc<Blits>, overwrite: Option<Overwrite>) {
        self.blits = Some(blits);
        if let Some(overwrite) = overwrite {
            overwrite.confirm();
        }
    }
}
