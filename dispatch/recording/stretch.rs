//! What a replay gives its queue, piece by piece.

use std::iter;
use std::ptr::NonNull;

use hsa_aql::Packet;

use super::outline::{Placed, Run};
use super::{Callback, Step};
use crate::dispatch::Address;
use crate::dispatch::copy::Transfer;
use crate::dispatch::kernel::HeldLaunch;
use crate::pools::Held;
use crate::pools::Overwrite;
use crate::pools::copy::Plan;
use crate::sync::{Access, Completion, Obstacle, Producer, Timeline, Usage, WorkSet};

pub(crate) enum Piece<'a> {
    Launches(Stretch<'a>),
    Copy { to: &'a mut Held, from: &'a Held, plan: Plan },
    Fill { to: &'a mut Held, pattern: &'a [u8] },
    Pageable { to: Address, from: Address, plan: Plan },
    Call(&'a Callback),
}

/// The packets of a run that are still to be submitted: one for each launch, or one for them all.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    run: &'a Run,
    packets: &'a [Packet],
    launches: &'a [Placed],
    /// All of the recording's.
    steps: &'a [Step],
    image: &'a Usage,
}

impl<'a> Stretch<'a> {
    pub(super) fn new(
        run: &'a Run,
        packets: &'a [Packet],
        launches: &'a [Placed],
        steps: &'a [Step],
        image: &'a Usage,
    ) -> Self {
        Self { run, packets, launches, steps, image }
    }

    pub(crate) fn packets(self) -> &'a [Packet] {
        self.packets
    }

    pub(crate) fn is_pm4(self) -> bool {
        self.run.commands.is_some()
    }

    /// The descriptors of the kernels that its first so many `packets` run.
    pub(crate) fn descriptors(self, packets: usize) -> &'a [u64] {
        let all = &self.run.descriptors;
        if self.is_pm4() { all } else { &all[all.len() - self.launches.len()..][..packets] }
    }

    pub(crate) fn first_launch(self) -> &'a HeldLaunch {
        self.steps[self.launches[0].step].held_launch()
    }

    pub(crate) fn first_transfer(self) -> Option<&'a Transfer> {
        let step = &self.steps[self.launches[0].step];
        if let Step::Blit { transfer, .. } = step { Some(transfer) } else { None }
    }

    /// Lets its whole run make good the failed writes of other queues than that of `timeline`.
    pub(crate) fn overwrite(self, timeline: &Timeline) -> Vec<Overwrite> {
        // SAFETY: the steps hold the buffers.
        let blocks =
            self.run.overwritten.iter().map(|used| (unsafe { used.block() }, used.range()));
        let shared = blocks.filter(|(block, _)| !block.usage.is_only_on(timeline));
        let after = Completion::finished();
        // SAFETY: as above.
        shared
            .map(|(block, addresses)| unsafe { Overwrite::new(block, &addresses, &after) })
            .collect()
    }

    /// The work that its steps must come after, if a failed write may be in the way of a blit that
    /// does not need it. Otherwise [`record`](Self::record) finds that work.
    pub(crate) fn conflicts_if_spoiled(self, timeline: &Timeline) -> Option<WorkSet> {
        let is_spoiled = |of_run| self.usages(of_run).any(|usage| usage.is_spoiled(timeline));
        let may_read =
            || self.run.standing.borrow().is_readable_on(timeline) || !is_spoiled(&self.run.read);
        if !self.run.has_blits || !is_spoiled(&self.run.written) && may_read() {
            return None;
        }
        let mut all =
            WorkSet::from_iter(self.run.counters().flat_map(|it| it.conflicts(Access::Write)));
        for step in self.launches.iter().map(|placed| &self.steps[placed.step]) {
            let launch = step.held_launch();
            if let Step::Blit { .. } = step {
                for (used, (block, access)) in launch.buffers().iter().zip(launch.blocks()) {
                    block.usage.add_conflicts(access, &used.range(), &mut all);
                }
            } else {
                all.extend(launch.conflicts());
            }
        }
        Some(all)
    }

    /// Has `producer` record all that its whole run uses.
    pub(crate) fn record(
        self,
        producer: &mut Producer,
        earlier: &mut Option<WorkSet>,
    ) -> Result<(), Obstacle> {
        let written = self.usages(&self.run.written).map(|usage| (usage, Access::Write));
        let reads = (self.usages(&self.run.read), &mut *self.run.standing.borrow_mut());
        producer.record_replay(
            iter::once((self.image, Access::Read)).chain(written),
            reads,
            earlier,
        )
    }

    fn usages(
        self,
        of_run: &'a [NonNull<Usage>],
    ) -> impl ExactSizeIterator<Item = &'a Usage> + Clone {
        // SAFETY: the recording is borrowed, and any change of its buffers drops the run.
        of_run.iter().map(|usage| unsafe { usage.as_ref() })
    }

    /// Its first packet alone.
    pub(crate) fn first(self) -> Self {
        Self { packets: &self.packets[..1], ..self }
    }

    pub(crate) fn skip(self, packets: usize) -> Self {
        Self { packets: &self.packets[packets..], launches: &self.launches[packets..], ..self }
    }
}
