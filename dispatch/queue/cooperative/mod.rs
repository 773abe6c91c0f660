//! Launches whose workgroups all run at once, so that they can wait for each other.
//!
//! They run on the GPU's cooperative queue, each as a job like a copy. [`pending`] holds one back
//! until it can start, and [`lane`] submits it.

mod callers;
mod image;
mod lane;
mod pending;
mod wave_sync;

use std::panic::Location;
use std::sync::Arc;

use hsa_aql::{BarrierAnd, Packet};

pub(super) use self::lane::Lane;
use self::pending::Pending;
use super::Queue;
use super::channel::WhenFull;
use super::ordering::Last;
use crate::dispatch::footprint::Footprint;
use crate::dispatch::kernel::Launch;
use crate::dispatch::{Arguments, Grid, Kernel};
use crate::sync::{Job, Prerequisites, WorkSet};
use crate::{Result, sync};

impl Queue {
    /// Like [`launch`](Self::launch), with all workgroups resident together. The kernel can then
    /// use a barrier of the whole grid, such as HIP's `this_grid().sync()`.
    ///
    /// A grid with more workgroups than the kernel's [occupancy](Kernel::occupancy) is refused, and
    /// so is a GPU that has no [cooperative queue](crate::Agent::cooperative_queues).
    ///
    /// The kernel keeps its place in this queue's order, but runs on that other queue, without this
    /// one's priority and mask. The call blocks only while the GPU has 256 such launches that have
    /// not ended, or, for a kernel that can call the host, while this queue is full.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch). Also:
    ///
    /// - The kernel does not trap. ROCr keeps that queue's errors, and aborts the process.
    /// - Before gfx942, and on gfx10, no other thread is making a cooperative launch on this GPU
    ///   through HIP until this one has started. HIP arms the GPU's one barrier and launches in two
    ///   steps, and ours could come between them.
    #[doc(alias = "hipModuleLaunchCooperativeKernel")]
    #[track_caller]
    pub unsafe fn launch_cooperative(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
    ) -> Result<()> {
        let (gpu, channel) = (self.agent(), &self.channel);
        let launch = kernel.check_in_full(gpu, channel.max_kernarg_size, grid, &arguments)?;
        channel.timeline.check()?;
        let lane = match channel.cooperative.get() {
            Some(lane) => lane.clone(),
            None => Lane::of(gpu).map(|lane| channel.cooperative.get_or_init(|| lane).clone())?,
        };
        let workgroups =
            lane.check_fits(&launch).map_err(|problem| kernel.refusal(gpu, problem))?;
        lane.wait_for_room(self.timeout.into())?;
        // SAFETY: the launch suits the GPU, and the kernel is the caller's.
        let submit = |queue: &mut Self| unsafe { queue.start(lane, &launch, workgroups) };
        self.alone_if_debugging(kernel, &launch, Location::caller(), submit)
    }

    /// Has the launch run after the work so far, and after the work that conflicts with its
    /// buffers. On an error it never runs.
    ///
    /// # Safety
    ///
    /// As for [`Queue::launch_cooperative`]. The lane has counted the launch's `workgroups`.
    unsafe fn start(
        &mut self,
        lane: Arc<Lane>,
        launch: &Launch<'_, impl Arguments>,
        workgroups: u32,
    ) -> Result<()> {
        let mut earlier = WorkSet::default();
        earlier.add(self.completion());
        launch.for_each_resource(|used| {
            earlier.extend(used.uses.conflicts(used.access));
        });
        let earlier = Vec::from_iter(earlier);
        let mut prerequisites = Prerequisites::default();
        earlier.iter().for_each(|work| prerequisites.add_for_host(work));

        let (kernel, instance) = (launch.kernel(), lane.gpu().instance().clone());
        let (provided, name) = (lane.provide(kernel.host_needs())?, &kernel.info().name);
        let (memory, mut packets) = lane.encode(launch, workgroups, &provided)?;
        let (activity, mut done) = (lane.gpu().activity(), 0);
        let job =
            Job::start(&instance, &activity, lane.name_for(name), prerequisites, |_, signal| {
                done = signal.raw().handle;
                Ok(())
            })?;
        job.set_launch(name, &lane.failure());
        if let (Some(trace), Some(last)) = (activity.trace(), packets.last_mut()) {
            *last = last.completion(trace.dispatch(name, &lane.to_string(), job.end())?.handle);
            packets.push(Packet::from(BarrierAnd::default()));
        }

        let caller = kernel.host_needs().hostcall_buffer.then(|| self.channel.caller());
        let epilogue = provided.epilogue(kernel);
        let earlier = pending::join(&earlier)
            .and_then(|join| self.record(&job, launch).map(|()| join))
            // A trace or a barrier would wait for it for ever.
            .inspect_err(|error| job.abandon(error))?;
        lane.count(job.end());
        activity.add_job(&job.completion());
        sync::release_after(vec![job.end()], (memory, lane.clone()));
        // SAFETY: all that the packets lead to is now kept until the job ends.
        unsafe { Pending { lane, job, packets, epilogue, caller, done }.submit_after(earlier) };
        Ok(())
    }

    /// Puts the job of `launch` into this queue's order, and notes what it uses.
    fn record(&mut self, job: &Arc<Job>, launch: &Launch<'_, impl Arguments>) -> Result<()> {
        let work = job.completion();
        if launch.kernel().host_needs().hostcall_buffer {
            let when_full = WhenFull::Wait(self.timeout);
            return self.in_order(when_full, |producer| producer.stand_for(&work, launch));
        }
        launch.for_each_resource(|used| used.uses.record_job(work.clone(), used.access));
        self.last = Last::Elsewhere(work);
        Ok(())
    }
}
