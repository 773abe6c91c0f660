//! Launches whose workgroups all run at once, so that they can wait for each other.
//!
//! They run on the GPU's cooperative queue, each as a job like a copy. [`pending`] holds one back
//! until it can start, and [`queue`] submits it.

mod callers;
mod image;
mod pending;
mod queue;
mod wave_sync;

use std::panic::Location;
use std::sync::Arc;

use hsa_aql::{BarrierAnd, Packet};

use self::pending::Pending;
pub(super) use self::queue::CooperativeQueue;
use super::channel::Channel;
use super::{Queue, Submitter};
use crate::dispatch::kernel::HeldLaunch;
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
    /// The kernel keeps its place in this queue's order, but runs on the cooperative queue, without
    /// this queue's priority and mask. The call blocks only while the GPU has 256 such launches
    /// that have not ended, or, for a kernel that can call the host, while this queue is full.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch). Also:
    ///
    /// - The kernel does not trap. ROCr handles the cooperative queue's errors, and aborts the
    ///   process.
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
        let Self { channel, submitter } = self;
        kernel.check_suits(&channel.gpu, channel.max_kernarg_size)?;
        let launch = HeldLaunch::new(kernel, grid, &arguments)?;
        channel.timeline.check()?;
        let cooperative = match channel.cooperative.get() {
            Some(known) => known,
            None => CooperativeQueue::of(&channel.gpu)
                .map(|it| channel.cooperative.get_or_init(|| it))?,
        };
        let workgroups =
            cooperative.check_fits(&launch).map_err(|problem| kernel.refusal(problem))?;
        cooperative.wait_for_room(submitter.timeout.into())?;
        // SAFETY: the launch suits the GPU, and the kernel is the caller's.
        let submit = |submitter: &mut _| unsafe {
            channel.start_cooperative(submitter, cooperative.clone(), &launch, workgroups)
        };
        channel.alone_if_debugging(submitter, &launch, Location::caller(), submit)
    }
}

impl Channel {
    /// Has the launch run after the work so far, and after the work that conflicts with its
    /// buffers. On an error it never runs.
    ///
    /// # Safety
    ///
    /// As for [`Queue::launch_cooperative`]. `workgroups` came from `check_fits`.
    unsafe fn start_cooperative(
        &self,
        submitter: &mut Submitter,
        cooperative: Arc<CooperativeQueue>,
        launch: &HeldLaunch,
        workgroups: u32,
    ) -> Result<()> {
        let mut earlier = WorkSet::from_iter(launch.conflicts());
        earlier.add(submitter.completion(&self.timeline));
        let mut prerequisites = Prerequisites::default();
        earlier.iter().for_each(|work| prerequisites.add_for_host(work));

        let (kernel, instance) = (&launch.kernel, cooperative.gpu().instance().clone());
        let (provided, name) = (cooperative.provide(kernel.host_needs())?, &kernel.info().name);
        let (memory, mut packets) = cooperative.encode(launch, workgroups, &provided)?;
        let (activity, mut done) = (cooperative.gpu().activity(), 0);
        let job = Job::start(
            &instance,
            &activity,
            cooperative.name_for(name),
            prerequisites,
            |_, signal| {
                done = signal.raw().handle;
                Ok(())
            },
        )?;
        job.set_launch(name, &cooperative.queue.shared_failure());
        if let (Some(trace), Some(last)) = (activity.trace(), packets.last_mut()) {
            *last =
                last.completion(trace.dispatch(name, &cooperative.to_string(), job.end())?.handle);
            packets.push(Packet::from(BarrierAnd::default()));
        }

        let caller = kernel.host_needs().hostcall_buffer.then(|| self.caller());
        let epilogue = provided.epilogue(kernel);
        let earlier = pending::join(&earlier)
            .and_then(|join| {
                self.record_cooperative(submitter, &job, launch, &earlier).map(|()| join)
            })
            // Otherwise a trace or a barrier would wait for the job for ever.
            .inspect_err(|error| job.abandon(error))?;
        cooperative.count(job.end());
        activity.add_job(&job.completion());
        sync::release_after(vec![job.end()], (memory, cooperative.clone()));
        // SAFETY: all that the packets lead to is now kept until the job ends.
        unsafe {
            Pending { cooperative, job, packets, epilogue, caller, done }.submit_after(earlier)
        };
        Ok(())
    }

    /// Puts the `job` of `launch` into the submitter's order, and records what it uses. The job
    /// waits for the `earlier` work.
    fn record_cooperative(
        &self,
        submitter: &mut Submitter,
        job: &Arc<Job>,
        launch: &HeldLaunch,
        earlier: &WorkSet,
    ) -> Result<()> {
        let (work, usages) = (job.completion(), launch.usages());
        if !launch.kernel.host_needs().hostcall_buffer {
            usages.for_each(|(usage, access)| usage.record_job(&work, access, earlier));
            submitter.end_with(work);
            return Ok(());
        }
        // A host call that cannot be served fails this queue. So the usage records name an epoch of
        // this queue instead of the job, and the failure then marks the job's outputs as spoiled.
        let mut conflicts = None;
        self.submit(submitter, true, |locked| {
            locked.producer.require([work.clone()])?;
            locked.producer.acquire_at_system_scope();
            locked.producer.make_room(1)?;
            locked.producer.record_all(usages.clone(), &mut conflicts)
        })
    }
}
