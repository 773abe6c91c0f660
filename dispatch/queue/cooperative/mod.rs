//! Launches whose workgroups all run at once, so that they can wait for each other.
//!
//! Each is a job, like a copy. [`queue`] checks and encodes it, [`pending`] holds it back until it
//! can start, and it then takes its turn in the GPU's [`line`] to be run by the [`runner`].

mod image;
mod line;
mod pending;
mod queue;
mod runner;
mod wave_sync;

use std::panic::Location;
use std::sync::Arc;

use self::pending::Pending;
pub(super) use self::queue::CooperativeQueue;
use super::channel::Channel;
use super::{Queue, Submitter};
use crate::dispatch::kernel::HeldLaunch;
use crate::dispatch::{Arguments, Grid, Kernel};
use crate::hsa::get_or_make;
use crate::sync::{InFlight, Job, Prerequisites, WorkSet};
use crate::{Result, sync};

impl Queue {
    /// Like [`launch`](Self::launch), with all workgroups resident together. The kernel can then
    /// use a barrier of the whole grid, such as HIP's `this_grid().sync()`.
    ///
    /// A grid with more workgroups than the kernel's [occupancy](Kernel::occupancy) is refused, and
    /// so is a GPU that has no [cooperative queue](crate::Agent::cooperative_queues).
    ///
    /// The kernel keeps its place in this queue's order, but runs on another hardware queue,
    /// without this queue's priority and compute unit mask. The call blocks only while the GPU has
    /// 256 unfinished cooperative launches.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch). Before gfx942, and on gfx10, also:
    ///
    /// - The kernel does not trap. On those GPUs only ROCr's cooperative queue has the grid
    ///   barrier, and ROCr aborts the process at any error on that queue.
    /// - No other thread is making a cooperative launch on this GPU through HIP until this launch
    ///   has started. HIP sets up the GPU's only grid barrier and launches in two steps, and this
    ///   launch could come between them.
    #[doc(alias = "hipModuleLaunchCooperativeKernel")]
    #[track_caller]
    pub unsafe fn launch_cooperative(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
    ) -> Result<()> {
        self.refuse_in_capture("a cooperative launch")?;
        let Self { channel, submitter, .. } = self;
        kernel.check_suits(&channel.gpu, channel.max_kernarg_size)?;
        let launch = HeldLaunch::new(kernel, grid, &arguments)?;
        channel.activity.check()?;
        let cooperative = get_or_make(&channel.cooperative, || CooperativeQueue::of(&channel.gpu))?;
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
        let prerequisites = Prerequisites::for_host(earlier.iter());

        let (kernel, name) = (&launch.kernel, &launch.kernel.info().name);
        let track = cooperative.prepare(kernel)?;
        let (mut encoded, subject) = (
            cooperative.encode(launch, workgroups)?,
            format!("the launch of {name:?} on cooperative {track}"),
        );
        let listed = InFlight { kernel: name.clone(), queue: track.name() };
        let (job, done) = Job::of_launch(&self.gpu, subject.into(), listed, prerequisites)?;
        if let Some(trace) = self.activity.trace() {
            encoded.time_by(trace.dispatch(name, &format!("cooperative {track}"), job.end())?);
        }
        let work = job.completion();
        // A job that is refused must end, or a trace would wait for it for ever.
        let gate =
            cooperative.line.admit(&work, &earlier).inspect_err(|error| job.abandon(error))?;
        launch.usages().for_each(|(usage, access)| usage.record_job(&work, access, &earlier));
        self.activity.add_job(&work);
        submitter.end_with(work);
        sync::release_after(vec![job.end()], cooperative.clone());
        // SAFETY: the usage records keep the code and the buffers until the job ends.
        unsafe { cooperative.submit(gate, Pending { job, done, encoded }) };
        Ok(())
    }
}
