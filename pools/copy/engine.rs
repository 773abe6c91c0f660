//! Gives copies to one GPU's engines, through ROCr.
//!
//! **Threads.** There is one `Engine` for each GPU in the process. Nobody waits under its lock.
//!
//! **Order.** An engine runs its copies in turn, so on the device a copy waits only for copies that
//! ROCr already has. For other work a blocking call waits on the host, and any other call
//! [defers](super::deferral) its copy.
//!
//! **Back-pressure.** Only as many copies are in [flight](super::flight) as are sure to fit ROCr's
//! rings. The next copy waits here for the oldest.

use std::convert::Infallible;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use smallvec::SmallVec;

use super::deferral::abandon_after;
use super::flight::{InFlight, KernelRule, Load, MOST_BYTES, MOST_PREREQUISITES};
use super::plan::Plan;
use super::raw_copy::RawCopy;
use super::raw_rect::RawRect;
use super::{Pace, direction};
use crate::agents::{Agent, PerAgent};
use crate::hsa::{Signal, Wait, get_or_make, lock, process};
use crate::pools::shortage::{retry_if_refused, retry_without_caches};
use crate::pools::{Block, Elements, require_queues};
use crate::sync::{Access, Activity, Completion, Job, Join, Prerequisites, WorkSet};
use crate::{Error, Result, sync};

static ENGINES: PerAgent<Engine> = PerAgent::new();

pub(crate) struct Engine {
    gpu: Agent,
    pub(super) name: Arc<str>,
    pub(super) activity: Arc<Activity>,
    /// Set once [`require_queues`] has succeeded.
    rule: OnceLock<KernelRule>,
    has_run_kernels: AtomicBool,
    in_flight: Mutex<InFlight>,
    /// The ends of the deferred copies, oldest first.
    pub(super) deferred: Mutex<Vec<Completion>>,
}

/// Both ends of a copy. They may be the same buffer.
#[derive(Clone, Copy)]
struct Ends<'a> {
    to: &'a Elements<u8>,
    from: &'a Elements<u8>,
    pace: Pace<'a>,
}

impl<'a> Ends<'a> {
    fn uses(self) -> impl Iterator<Item = (&'a Block, Access)> {
        [(self.from.block(), Access::Read), (self.to.block(), Access::Write)].into_iter()
    }

    fn direction(self) -> &'static str {
        direction(&self.to.block().site, Some(&self.from.block().site))
    }
}

/// A copy whose buffers its job keeps, and what it takes of ROCr's rings.
struct Order {
    raw: RawCopy,
    load: Load,
    /// The copies that it waits for on the device.
    follows: SmallVec<[Completion; 1]>,
}

impl Order {
    fn prerequisites(&self) -> Result<Prerequisites> {
        let mut after = Prerequisites::default();
        self.follows.iter().try_for_each(|copy| after.add(copy)).map(|()| after)
    }
}

impl Engine {
    pub(crate) fn of(gpu: &Agent) -> Arc<Self> {
        let Ok(engine) = ENGINES.get_or_make(gpu, || {
            let (gpu, name) = (gpu.clone(), format!("a copy on {gpu}").into());
            let (rule, has_run_kernels, in_flight, deferred) = Default::default();
            let activity = gpu.activity();
            Ok::<_, Infallible>(Self {
                gpu,
                name,
                activity,
                rule,
                has_run_kernels,
                in_flight,
                deferred,
            })
        });
        engine
    }

    pub(crate) fn gpu(&self) -> &Agent {
        &self.gpu
    }

    /// Fails if the GPU is lost.
    pub(crate) fn check(&self) -> Result<()> {
        self.activity.check()
    }

    /// Whether the memory of `elements` is mapped for this GPU.
    pub(super) fn reaches(&self, elements: &Elements<u8>) -> bool {
        let block = elements.block();
        block.is_reached_by(&self.gpu)
            || block.own_allocation().is_some_and(|own| own.is_mapped_for(&self.gpu))
    }

    /// Starts a copy that is not empty. It waits only while too many are in flight.
    pub(crate) fn copy(
        self: &Arc<Self>,
        to: &mut Elements<u8>,
        from: &Elements<u8>,
        plan: Plan,
        pace: Pace<'_>,
    ) -> Result<Completion> {
        self.start_box(Ends { to, from, pace }, plan)
    }

    /// Like [`copy`](Self::copy), between two ranges of one buffer, which do not overlap.
    pub(crate) fn copy_within(
        self: &Arc<Self>,
        both: &mut Elements<u8>,
        plan: Plan,
        pace: Pace<'_>,
    ) -> Result<Completion> {
        self.start_box(Ends { to: both, from: both, pace }, plan)
    }

    /// A box that the engine refuses is tried in planes, then in parts whose pitches are multiples
    /// of 4, then in rows. Each part writes the destination, so the last to start is the last to
    /// end.
    fn start_box(self: &Arc<Self>, ends: Ends<'_>, plan: Plan) -> Result<Completion> {
        assert!(plan.end(plan.to) <= ends.to.len() && plan.end(plan.from) <= ends.from.len());
        assert!(self.reaches(ends.to) && self.reaches(ends.from));
        if let Some(started) = self.start(ends, plan)? {
            return Ok(started);
        }
        let mut last = Completion::finished();
        if plan.planes > 1 {
            for plane in plan.tiles([plan.width, plan.rows, 1]) {
                last = self.start_box(ends, plane)?;
            }
            return Ok(last);
        }
        for part in plan.interleaved(4) {
            match self.start(ends, part)? {
                Some(started) => last = started,
                None => {
                    for row in part.tiles([MOST_BYTES, 1, 1]) {
                        last = self.start_box(ends, row)?;
                    }
                }
            }
        }
        Ok(last)
    }

    /// Starts one ROCr copy, or returns `None` if ROCr does not accept this box. The copy goes on both
    /// buffers' usage records, so that they keep their memory until it has ended.
    fn start(self: &Arc<Self>, ends: Ends<'_>, plan: Plan) -> Result<Option<Completion>> {
        self.check()?;
        let (Ends { to, from, pace }, rule) = (ends, self.rule()?);
        let raw = RawCopy::new(&self.gpu, rule, [to, from], plan);
        let Some(raw) = raw.filter(|_| plan.width <= MOST_BYTES) else { return Ok(None) };
        let mut earlier = WorkSet::from_iter([pace.after.clone()]);
        from.add_conflicts(Access::Read, &mut earlier);
        to.add_conflicts(Access::Write, &mut earlier);
        let (mut follows, mut gates) = (SmallVec::new(), Vec::new());
        for work in earlier.iter() {
            work.check()?;
            match work.handover().filter(|_| follows.len() < MOST_PREREQUISITES) {
                Some(handover) => {
                    follows.push(work.clone());
                    gates.extend((!handover.is_finished()).then(|| handover.clone()));
                }
                None => gates.push(work.clone()),
            }
        }
        if pace.blocks {
            gates.iter().try_for_each(|gate| gate.wait(pace.wait))?;
        }
        let order = Order { load: Load::of(plan, raw.is_by_kernel(), follows.len()), raw, follows };
        if gates.iter().all(Completion::is_finished) {
            return match self.submit_now(ends, plan, &order, &earlier) {
                Err(Error::Call { call: RawRect::CALL, .. }) => Ok(None),
                outcome => outcome.map(Some),
            };
        }
        let deferral = self.defer(ends.uses(), earlier, &gates, true, pace.wait)?;
        let (this, job, done) = (self.clone(), deferral.job().clone(), deferral.signal().clone());
        if let Some(trace) = self.activity.trace() {
            trace.copy(ends.direction(), plan.bytes(), &job, done.clone());
        }
        Ok(Some(deferral.then(move |earlier| this.hand_over(order, job, done, earlier))))
    }

    fn submit_now(
        &self,
        ends: Ends<'_>,
        plan: Plan,
        order: &Order,
        earlier: &WorkSet,
    ) -> Result<Completion> {
        let wait = ends.pace.wait;
        let job = self.with_room_made(order, wait, || {
            let after = order.prerequisites()?;
            let mut in_flight = loop {
                match self.room_for(order.load) {
                    Ok(in_flight) => break in_flight,
                    Err(oldest) => oldest.wait(wait)?,
                }
            };
            let (done, mut traced) = (in_flight.next_signal(self.gpu.instance())?, None);
            let name = self.name.clone();
            let job = Job::start(done, &self.activity, name, after, true, |after, done| {
                traced = self.activity.trace().map(|trace| (trace, done.clone()));
                // SAFETY: `start_box` has checked that this GPU reaches the bytes at both ends. The
                // copy follows what conflicts with it, and the usage records will keep the bytes.
                unsafe { order.raw.submit(&self.gpu, after, done.raw()) }
            })?;
            traced.inspect(|(trace, done)| {
                trace.copy(ends.direction(), plan.bytes(), &job, done.clone())
            });
            in_flight.push(job.clone(), order.load, Prerequisites::default());
            Ok(job.completion())
        })?;
        self.activity.add_job(&job);
        ends.uses().for_each(|(block, access)| block.usage.record_job(&job, access, earlier));
        Ok(job)
    }

    /// Gives ROCr a deferred copy whose gates have finished. This runs on the reactor.
    fn hand_over(
        self: Arc<Self>,
        order: Order,
        job: Arc<Job>,
        done: Arc<Signal>,
        earlier: WorkSet,
    ) {
        let outcome = self.with_room_made(&order, Duration::ZERO.into(), || {
            self.check()?;
            let after = order.prerequisites()?;
            let mut in_flight = match self.room_for(order.load) {
                Ok(in_flight) => in_flight,
                Err(oldest) => return Join::of(&[oldest]).map(Some),
            };
            // SAFETY: as in `submit_now`.
            unsafe { order.raw.submit(&self.gpu, &after, done.raw()) }?;
            in_flight.push(job.clone(), order.load, after);
            Ok(None)
        });
        match outcome {
            Ok(None) => job.note_handover(),
            Ok(Some(room)) => room.then(move |_| self.hand_over(order, job, done, earlier)),
            Err(error) => abandon_after(&earlier, job, error),
        }
    }

    /// The copies in flight, or the end of one that is in the way of `load`.
    fn room_for(&self, load: Load) -> Result<MutexGuard<'_, InFlight>, Completion> {
        let mut in_flight = lock(&self.in_flight);
        in_flight.obstacle(load).map_or(Ok(in_flight), |oldest| Err(oldest.end()))
    }

    /// Calls `attempt`, and again with more free memory if ROCr lacks that for its own queues.
    fn with_room_made<T>(
        &self,
        order: &Order,
        wait: Wait,
        mut attempt: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        match order.raw {
            RawCopy::Rect(_) => attempt(),
            // ROCr makes the queue of its copy kernels at their first use.
            _ if order.raw.is_by_kernel()
                && !self.has_run_kernels.swap(true, Ordering::Relaxed) =>
            {
                retry_without_caches(&self.gpu, wait, attempt)
            }
            _ => retry_if_refused(&self.gpu, wait, attempt),
        }
    }

    fn rule(&self) -> Result<KernelRule> {
        let find = || require_queues(&self.gpu).map(|()| KernelRule::of(&self.gpu));
        get_or_make(&self.rule, find).copied()
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        let in_flight = self.in_flight.get_mut().unwrap_or_else(PoisonError::into_inner);
        for (job, after) in mem::take(in_flight).into_jobs() {
            sync::release_after(vec![job.end()], (job, after));
        }
    }
}
