//! Gives copies to one GPU's engines, through ROCr.
//!
//! **Threads.** There is one `Engine` for each GPU in the process. Nobody waits under its lock.
//!
//! **Order.** Each copy waits on the device for the work that conflicts with its two ends. An
//! engine runs its copies in turn, so one that waits holds up those behind it.
//!
//! **Back-pressure.** Only as many copies are in [flight](super::flight) as are sure to fit ROCr's
//! rings. The next copy waits here for the oldest.

use std::convert::Infallible;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use hsa_sys::hsa_signal_t;

use super::Pace;
use super::flight::{InFlight, KernelRule, Load, MOST_BYTES, MOST_PREREQUISITES};
use super::plan::Plan;
use super::raw_rect::RawRect;
use crate::agents::{Agent, PerAgent};
use crate::hsa::{Status, Wait, call, lock, process};
use crate::pools::shortage::{retry_if_refused, retry_without_caches};
use crate::pools::{Elements, require_queues};
use crate::sync::{Access, Activity, Completion, Job, Prerequisites, WorkSet};
use crate::{Error, Result, sync};

static ENGINES: PerAgent<Engine> = PerAgent::new();

pub(crate) struct Engine {
    gpu: Agent,
    name: Arc<str>,
    activity: Arc<Activity>,
    /// Set once [`require_queues`] has succeeded.
    rule: OnceLock<KernelRule>,
    has_run_kernels: AtomicBool,
    in_flight: Mutex<InFlight>,
}

/// Both ends of a copy. They may be the same buffer.
#[derive(Clone, Copy)]
struct Ends<'a> {
    to: &'a Elements<u8>,
    from: &'a Elements<u8>,
    pace: Pace<'a>,
}

impl Engine {
    pub(crate) fn of(gpu: &Agent) -> Arc<Self> {
        let Ok(engine) = ENGINES.get_or_make(gpu, || {
            let (gpu, name) = (gpu.clone(), format!("a copy on {gpu}").into());
            let (rule, has_run_kernels, in_flight) = Default::default();
            let activity = gpu.activity();
            Ok::<_, Infallible>(Self { gpu, name, activity, rule, has_run_kernels, in_flight })
        });
        engine
    }

    pub(crate) fn gpu(&self) -> &Agent {
        &self.gpu
    }

    /// Fails if the GPU is lost.
    pub(super) fn check(&self) -> Result<()> {
        self.activity.check()
    }

    /// Whether the memory of `elements` is mapped for this GPU.
    pub(super) fn reaches(&self, elements: &Elements<u8>) -> bool {
        let block = elements.block();
        block.is_reached_by(&self.gpu)
            || block.own_allocation().is_some_and(|own| own.is_mapped_for(&self.gpu))
    }

    /// Starts a copy that is not empty. It waits only while too many are in flight.
    pub(super) fn copy(
        &self,
        to: &mut Elements<u8>,
        from: &Elements<u8>,
        plan: Plan,
        pace: Pace<'_>,
    ) -> Result<Completion> {
        self.start_box(Ends { to, from, pace }, plan)
    }

    /// Like [`copy`](Self::copy), between two ranges of one buffer, which do not overlap.
    pub(super) fn copy_within(
        &self,
        both: &mut Elements<u8>,
        plan: Plan,
        pace: Pace<'_>,
    ) -> Result<Completion> {
        self.start_box(Ends { to: both, from: both, pace }, plan)
    }

    /// Waits for the copies that run as kernels.
    pub(crate) fn wait_for_kernels(&self, wait: Wait) -> Result<()> {
        let last = lock(&self.in_flight).last_kernel();
        last.map_or(Ok(()), |job| job.end().wait(wait))
    }

    /// A box that the engine refuses is tried in planes, then in parts whose pitches are multiples
    /// of 4, then in rows. Each part writes the destination, so the last to start is the last to
    /// end.
    fn start_box(&self, ends: Ends<'_>, plan: Plan) -> Result<Completion> {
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

    /// Starts one ROCr copy, or returns `None` if ROCr does not accept this box.
    fn start(&self, ends: Ends<'_>, plan: Plan) -> Result<Option<Completion>> {
        let (gpu, rule) = (&self.gpu, self.rule()?);
        if plan.width > MOST_BYTES {
            return Ok(None);
        }
        if !plan.is_linear() {
            let Some(rect) = RawRect::new(ends.to, ends.from, plan).filter(|_| !rule.always) else {
                return Ok(None);
            };
            // SAFETY: `start_box` has checked that this GPU reaches the box at both ends, and
            // `track` orders the copy and keeps them.
            let submit = |after: &_, done| unsafe { rect.submit(gpu, after, done) };
            return match self.track(ends, plan, false, submit) {
                Err(Error::Call { call: RawRect::CALL, .. }) => Ok(None),
                outcome => outcome.map(Some),
            };
        }

        let (to_agent, from_agent) = self.agents(ends);
        let (to, from) = (plan.to.start(ends.to).cast(), plan.from.start(ends.from).cast());
        let bytes = plan.width;
        let by_kernel = rule.always
            || to_agent == from_agent && bytes >= rule.local_bytes
            || rule.between_gpus
                && to_agent != from_agent
                && to_agent.is_gpu()
                && from_agent.is_gpu();
        let submit = |after: &Prerequisites, done| {
            let (count, list) = (after.count(), after.as_ptr());
            let (to_agent, from_agent) = (to_agent.raw(), from_agent.raw());
            // SAFETY: `start_box` has checked that this GPU reaches the bytes at both ends, and
            // `track` orders the copy and keeps them.
            let outcome = unsafe {
                call!(
                    gpu,
                    hsa_amd_memory_async_copy(
                        to, to_agent, from, from_agent, bytes, count, list, done
                    )
                )
            };
            outcome.map_err(|error| self.explain(error, bytes))
        };
        let attempt = || self.track(ends, plan, by_kernel, submit);
        // ROCr makes the queue of its copy kernels at their first use.
        match by_kernel && !self.has_run_kernels.swap(true, Ordering::Relaxed) {
            true => retry_without_caches(gpu, ends.pace.wait, attempt).map(Some),
            false => retry_if_refused(gpu, ends.pace.wait, attempt).map(Some),
        }
    }

    /// The agents that make ROCr choose the right engine of this GPU: it gives a copy to the
    /// source's agent if that is a GPU, and picks the engine by the other.
    fn agents<'a>(&'a self, ends: Ends<'a>) -> (&'a Agent, &'a Agent) {
        let (to, from) = (&ends.to.block().site, &ends.from.block().site);
        match (to.is_on_host, from.is_on_host) {
            (false, true) => (&self.gpu, &from.owner),
            (false, false) if to.owner == self.gpu => (&from.owner, &self.gpu),
            _ => (&to.owner, &self.gpu),
        }
    }

    /// Has `submit` start a copy after the work that conflicts with it, and adds it to both
    /// buffers' usage records, so that they keep their memory until it has finished.
    fn track(
        &self,
        Ends { to, from, pace }: Ends<'_>,
        plan: Plan,
        by_kernel: bool,
        submit: impl FnOnce(&Prerequisites, hsa_signal_t) -> Result<()>,
    ) -> Result<Completion> {
        self.check()?;
        let uses = [(from, Access::Read), (to, Access::Write)];
        if pace.blocks && sync::is_in_callback() {
            let reason = "a later copy that waits for the callback may be ahead of it on the \
                          engine. Copy to host memory on the queue, before the callback";
            let feature = "waiting for a copy in a host callback";
            return Err(Error::Unsupported { feature, reason: reason.into() });
        }
        let mut earlier = WorkSet::default();
        earlier.add(pace.after.clone());
        for (end, access) in uses {
            end.conflicts(access).into_iter().for_each(|work| earlier.add(work));
        }
        let after = Prerequisites::within(self.gpu.instance(), MOST_PREREQUISITES, &earlier)?;
        let load = Load::of(plan, by_kernel, after.count() as usize);

        let mut in_flight = lock(&self.in_flight);
        while let Some(oldest) = in_flight.obstacle(load) {
            drop(in_flight);
            oldest.end().wait(pace.wait)?;
            in_flight = lock(&self.in_flight);
        }
        let mut traced = None;
        let (instance, name) = (self.gpu.instance(), self.name.clone());
        let job = Job::start(instance, &self.activity, name, after, |after, done| {
            traced = self.activity.trace().map(|trace| (trace, done.clone()));
            submit(after, done.raw())
        })?;
        if let Some((trace, done)) = traced {
            trace.copy(Self::direction(to, from), plan.bytes(), &job, done);
        }
        self.activity.add_job(&job.completion());
        in_flight.push(job.clone(), load);
        for (end, access) in uses {
            end.block().usage.record_job(&job.completion(), access, &earlier);
        }
        Ok(job.completion())
    }

    /// The track of a copy in a trace.
    fn direction(to: &Elements<u8>, from: &Elements<u8>) -> &'static str {
        let (to, from) = (&to.block().site, &from.block().site);
        match (from.is_on_host, to.is_on_host) {
            (true, true) => "copies within the host",
            (true, false) => "copies from the host",
            (false, true) => "copies to the host",
            (false, false) if to.owner == from.owner => "copies within the GPU",
            (false, false) => "copies between GPUs",
        }
    }

    fn rule(&self) -> Result<KernelRule> {
        if self.rule.get().is_none() {
            require_queues(&self.gpu)?;
        }
        Ok(*self.rule.get_or_init(|| KernelRule::of(&self.gpu)))
    }

    /// A copy allocates nothing of its own size, so this status does not mean a lack of memory.
    fn explain(&self, error: Error, bytes: usize) -> Error {
        match error {
            Error::Call { status: status @ Status::OUT_OF_RESOURCES, subject: agent, .. } => {
                Error::CopyQueue { agent, bytes, free: self.gpu.free_memory().ok(), status }
            }
            error => error,
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        let in_flight = self.in_flight.get_mut().unwrap_or_else(PoisonError::into_inner);
        for job in mem::take(in_flight).into_jobs() {
            sync::release_after(vec![job.end()], job);
        }
    }
}
