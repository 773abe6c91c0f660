//! A queue's order, which also takes in work that runs elsewhere: copies and callbacks.

use std::slice;
use std::sync::Arc;

use super::bare::Reading;
use super::{Launch, Queue};
use crate::Result;
use crate::dispatch::submit::Sealed;
use crate::dispatch::{Arguments, Grid, Kernel, LaunchOptions, Submit};
use crate::hsa::{Signal, Wait, process};
use crate::pools::copy::Plan;
use crate::pools::{Elements, Origin};
use crate::sync::{Completion, Doorbell, Job};

impl Queue {
    /// A [`Completion`] that finishes when the work submitted so far has finished. This may add a
    /// packet to the queue, by which the GPU reports that point.
    ///
    /// A wait for the result is not held up by later launches.
    pub fn completion(&self) -> Completion {
        match self.capture {
            Some(_) => Job::captured(),
            None => self.submitter.completion(&self.channel.timeline),
        }
    }

    /// Records an event: a [`completion`](Self::completion) that also has the
    /// [time](Completion::time_since) at which the work ends. It adds at most one packet.
    ///
    /// Other streams on the same hardware queue can then also wait for their earlier work without
    /// being held up by later launches.
    #[doc(alias = "hipEventRecord")]
    pub fn mark(&self) -> Completion {
        if process::is_forked() || self.capture.is_some() {
            return self.completion();
        }
        let mut work = self.submitter.work_so_far(&self.channel.timeline);
        let is_event = self.channel.locked.lock().producer.close_as_event(&mut work);
        if is_event { work } else { work.into_event() }
    }

    /// Waits until the work so far has finished, and its writes are visible to every agent. It
    /// fails on a GPU that is lost, even if there is no work.
    #[doc(alias = "hipStreamSynchronize")]
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        self.channel.wait(&self.work_to_wait_for()?, &self.submitter.host_copies, wait.into())
    }

    /// Like [`completion`](Self::completion), but this does not wake the reactor for a download, whose
    /// waiter makes the CPU's half itself.
    pub(super) fn work_to_wait_for(&self) -> Result<Completion> {
        self.refuse_in_capture("a wait")?;
        let work = self.submitter.work_so_far(&self.channel.timeline);
        work.close_epoch();
        Ok(work)
    }

    /// Makes later work wait, on the device, for all of `work`: launches on any GPU, copies and
    /// callbacks. Work that only shares buffers needs no such call: the library orders it.
    ///
    /// This blocks only while the queue is full. If `work` is known to have failed, this returns
    /// its error. If `work` fails later, this hardware queue fails too, and its later work does not
    /// run. If the failed work was [another runtime's](Completion::of_signal), the queue hangs
    /// instead. A callback's panic does not count as a failure here.
    #[doc(alias = "hipStreamWaitEvent")]
    pub fn wait_for(&mut self, work: &[Completion]) -> Result<()> {
        process::check()?;
        if !work.iter().all(Completion::is_finished) {
            self.refuse_in_capture("a wait for other work")?;
            self.on_best_hardware_queue(|Self { channel, submitter, .. }| {
                channel.submit(submitter, true, |it| it.producer.require(work.iter().cloned()))
            })?;
        }
        self.channel.locked.lock().producer.acquire_at_system_scope();
        Ok(())
    }

    /// Has the GPU subtract 1 from `signal` once the work so far has finished and its writes are
    /// visible to every agent. Another runtime's packets or threads can then wait for this queue.
    ///
    /// The call blocks only while the queue is full. If the work fails, the signal stays as it is.
    /// A [borrowed](Signal::borrow_raw) signal must live until the GPU has changed it.
    pub fn signal(&mut self, signal: Arc<Signal>) -> Result<()> {
        self.refuse_in_capture("a signal")?;
        self.on_best_hardware_queue(|Self { channel, submitter, .. }| {
            channel.submit(submitter, true, |locked| locked.producer.signal(&signal))
        })
    }

    /// Runs `callback` on a library thread once the work so far has finished or failed, and passes
    /// it the outcome. Later work waits for the callback to return. Returns the callback's own
    /// completion. If the callback panics, a wait for it fails, and later work still runs.
    ///
    /// All callbacks run one at a time on one thread, and hold up the streams that share their
    /// hardware queue. So a callback must wait only for work that comes before it. It can use and
    /// copy a buffer only if no later work uses that buffer.
    #[doc(alias = "hipLaunchHostFunc")]
    pub fn call(
        &mut self,
        callback: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<Completion> {
        self.refuse_in_capture("a callback that runs once")?;
        let gpu = self.agent().clone();
        self.run_elsewhere(|after| {
            let call = gpu.instance().call_after(slice::from_ref(after), callback)?;
            gpu.activity().add_job(&call);
            Ok(call)
        })
    }

    /// Puts work that runs elsewhere into this queue's order. `start` is given the completion of
    /// the work so far. It returns its own, which comes later unless it stands for nothing.
    pub(super) fn run_elsewhere(
        &mut self,
        start: impl FnOnce(&Completion) -> Result<Completion>,
    ) -> Result<Completion> {
        process::check()?;
        let earlier = self.completion();
        let work = start(&earlier)?;
        if !work.is_nothing() || earlier.is_finished() {
            self.submitter.end_with(work.clone());
        }
        Ok(work)
    }
}

impl Sealed for Queue {
    #[inline]
    fn copy_bytes(
        &mut self,
        to: &mut Elements<u8>,
        from: Origin<'_, u8>,
        plan: Plan,
    ) -> Result<()> {
        self.submit_copy(to, from, plan, Doorbell::Now)
    }

    #[inline]
    unsafe fn copy_bare(&mut self, to: *mut u8, from: *const u8, plan: Plan) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit_bare_copy((to, from), plan, Reading::InTheCall, Doorbell::Now) }
    }

    #[inline]
    unsafe fn fill_bare(&mut self, to: *mut u8, bytes: usize, pattern: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.submit_bare_fill(to, bytes, pattern, Doorbell::Now) }
    }
}

impl Submit for Queue {
    #[inline(always)]
    #[track_caller]
    unsafe fn launch_with(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
        options: LaunchOptions,
    ) -> Result<()> {
        let launch = Launch::new(kernel, grid, options, Doorbell::Now);
        // SAFETY: the caller's promise.
        unsafe { self.submit_launch(launch, arguments) }
    }

    fn fill_pattern(&mut self, to: &mut Elements<u8>, pattern: &[u8]) -> Result<()> {
        self.submit_fill(to, pattern, Doorbell::Now)
    }
}
