//! Gives copies to one GPU's engines, through ROCr.
//!
//! **Threads.** There is one of these for each GPU in the process. Nobody waits under its lock.
//!
//! **Order.** Each copy waits on the device for the work that conflicts with its two ends. An
//! engine runs its copies in turn, so one that waits holds up those behind it.
//!
//! **Back-pressure.** When one of its rings is full, ROCr spins with no deadline. So only as many
//! copies are in flight as are sure to fit, and the next waits here for the oldest.

use std::collections::VecDeque;
use std::env;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use hsa_agents::Agent;
use hsa_core::tracking::{Access, Job, Prerequisites, Uses};
use hsa_core::{Completion, Error, Result, Status, Wait, call, lock};
use hsa_sys::hsa_signal_t;

use super::plan::Plan;
use super::raw_rect::RawRect;
use crate::{Elements, require_queues, retry_without_caches};

/// Each takes one of the process's 4,096 interrupt events.
const MOST_COPIES: usize = 512;
/// From this size on, ROCr copies within a GPU by a kernel.
const KERNEL_COPY_BYTES: usize = 1 << 20;
/// The queue of those kernels has 64 slots, and ROCr has other uses for it.
const MOST_PACKETS: usize = 56;
const SIGNALS_PER_PACKET: usize = 5;
/// A copy waits on the host for any more.
const MOST_PREREQUISITES: usize = (MOST_PACKETS - 1) * SIGNALS_PER_PACKET;

static ENGINES: Mutex<Vec<Weak<Engine>>> = Mutex::new(Vec::new());

pub(crate) struct Engine {
    gpu: Agent,
    name: Arc<str>,
    /// Whether ROCr has copy engines to use. It is known once the GPU has been found fit to copy.
    has_sdma: OnceLock<bool>,
    /// The copies that have not been seen to end, oldest first, and their packets in that queue.
    in_flight: Mutex<VecDeque<(Arc<Job>, usize)>>,
}

/// Both ends of a copy. They may be the same buffer.
#[derive(Clone, Copy)]
struct Ends<'a> {
    to: &'a Elements<u8>,
    from: &'a Elements<u8>,
    wait: Wait,
}

impl Engine {
    pub(crate) fn of(gpu: &Agent) -> Arc<Self> {
        let mut engines = lock(&ENGINES);
        engines.retain(|engine| engine.strong_count() > 0);
        let known = engines.iter().filter_map(Weak::upgrade).collect::<Vec<_>>();
        let engine = known.iter().find(|engine| engine.gpu == *gpu).cloned().unwrap_or_else(|| {
            let (gpu, name) = (gpu.clone(), format!("a copy on {gpu}").into());
            let (has_sdma, in_flight) = Default::default();
            let engine = Arc::new(Self { gpu, name, has_sdma, in_flight });
            engines.push(Arc::downgrade(&engine));
            engine
        });
        // `known` may be the last to hold another engine, whose drop must not find this locked.
        drop(engines);
        engine
    }

    pub(crate) fn gpu(&self) -> &Agent {
        &self.gpu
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
        wait: Wait,
    ) -> Result<Completion> {
        self.start_box(Ends { to, from, wait }, plan)
    }

    /// The same between two ranges of one buffer, which do not overlap.
    pub(super) fn copy_within(
        &self,
        both: &mut Elements<u8>,
        plan: Plan,
        wait: Wait,
    ) -> Result<Completion> {
        self.start_box(Ends { to: both, from: both, wait }, plan)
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
                    for row in part.tiles([part.width, 1, 1]) {
                        last = self.start_box(ends, row)?;
                    }
                }
            }
        }
        Ok(last)
    }

    /// Starts one copy of ROCr's, or returns `None` if that does not take this box.
    fn start(&self, ends: Ends<'_>, plan: Plan) -> Result<Option<Completion>> {
        let (gpu, has_sdma) = (&self.gpu, self.has_sdma()?);
        if !plan.is_linear() {
            let Some(rect) = RawRect::new(ends.to, ends.from, plan).filter(|_| has_sdma) else {
                return Ok(None);
            };
            // SAFETY: `start_box` has checked that this GPU reaches the box at both ends.
            let submit = |after: &_, done| unsafe { rect.submit(gpu, after, done) };
            return match self.track(ends, false, submit) {
                Err(Error::Call { call: RawRect::CALL, .. }) => Ok(None),
                outcome => outcome.map(Some),
            };
        }

        let (to_agent, from_agent) = self.agents(ends);
        let (to, from) = (plan.to.start(ends.to).cast(), plan.from.start(ends.from).cast());
        let (bytes, by_kernel) = (plan.width, to_agent == from_agent);
        let by_kernel = !has_sdma || by_kernel && bytes >= KERNEL_COPY_BYTES;
        let submit = |after: &Prerequisites, done| {
            let (count, list) = (after.count(), after.as_ptr());
            let (to_agent, from_agent) = (to_agent.raw(), from_agent.raw());
            // SAFETY: `start_box` has checked that this GPU reaches the bytes at both ends.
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
        retry_without_caches(gpu, || self.track(ends, by_kernel, submit)).map(Some)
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

    /// Has `submit` start a copy after the work that conflicts with it, and records it at both
    /// ends, which then keep their memory until it has finished.
    fn track(
        &self,
        Ends { to, from, wait }: Ends<'_>,
        by_kernel: bool,
        submit: impl FnOnce(&Prerequisites, hsa_signal_t) -> Result<()>,
    ) -> Result<Completion> {
        let uses = [(&from.block().uses, Access::Read), (&to.block().uses, Access::Write)];
        let mut after = Prerequisites::default();
        for work in uses.iter().flat_map(|(uses, access)| uses.conflicts(*access)) {
            match after.count() as usize {
                ..MOST_PREREQUISITES => after.add(&work)?,
                _ => work.wait(wait)?,
            }
        }
        let barriers = (after.count() as usize).div_ceil(SIGNALS_PER_PACKET);
        let packets = if by_kernel { barriers + 1 } else { 0 };

        let mut in_flight = lock(&self.in_flight);
        while let Some(oldest) = obstacle(&mut in_flight, packets) {
            drop(in_flight);
            oldest.wait_for_end(wait)?;
            in_flight = lock(&self.in_flight);
        }
        let job = Job::start(self.gpu.instance(), self.name.clone(), after, submit)?;
        in_flight.push_back((job.clone(), packets));
        uses.iter().for_each(|(uses, access)| uses.record_job(job.completion(), *access));
        Ok(job.completion())
    }

    fn has_sdma(&self) -> Result<bool> {
        if let Some(&known) = self.has_sdma.get() {
            return Ok(known);
        }
        require_queues(&self.gpu)?;
        let is_off = env::var_os("HSA_ENABLE_SDMA").is_some_and(|value| value == "0");
        Ok(*self.has_sdma.get_or_init(|| !is_off && self.gpu.sdma_engines().unwrap_or(1) > 0))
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

/// The copy that must end before there is room for one with so many `packets`.
fn obstacle(in_flight: &mut VecDeque<(Arc<Job>, usize)>, packets: usize) -> Option<Arc<Job>> {
    while in_flight.pop_front_if(|(job, _)| job.has_ended()).is_some() {}
    let kernels_are_full = |in_flight: &VecDeque<(Arc<Job>, usize)>| {
        packets > 0 && packets + in_flight.iter().map(|copy| copy.1).sum::<usize>() > MOST_PACKETS
    };
    if in_flight.len() >= MOST_COPIES || kernels_are_full(in_flight) {
        // Other engines may have overtaken the oldest.
        in_flight.retain(|(job, _)| !job.has_ended());
    }
    let oldest = match kernels_are_full(in_flight) {
        true => in_flight.iter().find(|(_, packets)| *packets > 0),
        false => in_flight.front().filter(|_| in_flight.len() >= MOST_COPIES),
    };
    oldest.map(|(job, _)| job.clone())
}

impl Drop for Engine {
    fn drop(&mut self) {
        for (job, _) in self.in_flight.get_mut().unwrap_or_else(PoisonError::into_inner).drain(..) {
            self.gpu.instance().release_after(Uses::until([job.completion()]), job);
        }
    }
}
