//! A queue's order, which also takes in work that runs elsewhere: copies and callbacks.

use std::slice;
use std::sync::Arc;

use super::Queue;
use super::channel::{Channel, WhenFull};
use super::producer::{Doorbell, Obstacle, Producer};
use crate::dispatch::arguments::Sealed;
use crate::dispatch::{Arguments, Grid, Kernel, LaunchOptions, Submit};
use crate::hsa::{Signal, Wait, process};
use crate::pools::{Elements, Pod, Source};
use crate::sync::{Completion, Prerequisites, Stamp};
use crate::{Result, sync};

/// Where a handle's work so far ends.
pub(super) enum Last {
    /// With all that is on its hardware queue, so a quick launch has nothing to note.
    Queue,
    /// In this epoch of a shared hardware queue.
    Epoch(u64),
    /// With this work, which no packet waits for yet. No epoch of the handle's is open, so its next
    /// launch is a full one.
    Elsewhere(Completion),
}

impl Last {
    pub(super) fn at(channel: &Channel, epoch: u64) -> Self {
        if channel.is_shared { Self::Epoch(epoch) } else { Self::Queue }
    }
}

impl Queue {
    /// The end of the work so far. The GPU is told to report it, which can take a packet.
    ///
    /// A copy or another queue that is later made to wait for it also waits for the launches that
    /// this hardware queue has taken by then. [`mark`](Self::mark) prevents that.
    pub fn completion(&self) -> Completion {
        match &self.last {
            Last::Queue if process::is_forked() => self.channel.timeline.completion(0),
            Last::Queue => self.producer.lock().close(),
            Last::Epoch(epoch) => {
                let work = self.channel.timeline.completion(*epoch);
                work.close();
                work
            }
            Last::Elsewhere(work) => work.clone(),
        }
    }

    /// Like [`completion`](Self::completion), and lets copies and other queues wait for this work
    /// without any that follows. That takes another packet, and a signal.
    #[doc(alias = "hipEventRecord")]
    pub fn mark(&self) -> Completion {
        let work = self.completion();
        // Without its event, a device only waits for longer.
        let _ = process::check().and_then(|()| Prerequisites::default().add(&work));
        work
    }

    /// Waits until the work so far has finished, and its writes are visible to every agent. It
    /// fails on a GPU that is lost, even if there is no work.
    #[doc(alias = "hipStreamSynchronize")]
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        let wait = wait.into();
        self.completion().wait(wait).inspect_err(|_| self.channel.services.flush(wait))?;
        self.channel.activity.check()?;
        sync::release_finished();
        Ok(())
    }

    /// Makes later work wait, on the device, for all of `work`: launches on any GPU, copies and
    /// callbacks. Buffers need no such call, since they are tracked.
    ///
    /// This blocks only while the queue is full. If the work is known to have failed, that is the
    /// error here. If it fails later, nothing behind it runs, and this hardware queue fails too,
    /// or only stays put if the work was [another runtime's](Completion::of_signal). A callback's
    /// panic does not count as a failure here.
    #[doc(alias = "hipStreamWaitEvent")]
    pub fn wait_for(&mut self, work: &[Completion]) -> Result<()> {
        process::check()?;
        if !work.iter().all(Completion::is_finished) {
            self.in_order(WhenFull::Wait(self.timeout), |producer| producer.require(work))?;
        }
        self.producer.lock().acquire_widely();
        Ok(())
    }

    /// Has the GPU lower `signal` by 1 once the work so far has finished and its writes are visible
    /// to every agent. This is how another runtime's packets or threads wait for ours.
    ///
    /// The call blocks only while the queue is full. If that work fails, the signal stays as it is.
    /// A [borrowed](Signal::borrow_raw) signal is used until it has fallen.
    pub fn signal(&mut self, signal: Arc<Signal>) -> Result<()> {
        self.in_order(WhenFull::Wait(self.timeout), |producer| producer.signal(&signal))
    }

    /// Runs `callback` on a thread of the library's once the work so far has ended, and tells it
    /// how. Later work waits for it to return. The result is the callback's own end. If it
    /// panics, a wait for that says so, and later work still runs.
    ///
    /// Callbacks take turns on one thread, and hold up the streams that share their hardware queue.
    /// So one must not wait for any work but that which it follows. It can use host-visible
    /// buffers that no later work has been given, and a copy that would block is refused.
    #[doc(alias = "hipLaunchHostFunc")]
    pub fn call(
        &mut self,
        callback: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<Completion> {
        let gpu = self.agent().clone();
        self.detour(|after| {
            let call = gpu.instance().call_after(slice::from_ref(after), callback)?;
            gpu.activity().add_job(&call);
            Ok(call)
        })
    }

    /// Puts work that runs elsewhere into this queue's order. `start` is given the end of the work
    /// so far. It returns the end of its own, which follows that unless there was nothing to do.
    pub(super) fn detour(
        &mut self,
        start: impl FnOnce(&Completion) -> Result<Completion>,
    ) -> Result<Completion> {
        process::check()?;
        let earlier = self.completion();
        let work = start(&earlier)?;
        if !work.is_finished() || earlier.is_finished() {
            self.last = Last::Elsewhere(work.clone());
        }
        Ok(work)
    }

    /// Calls `step` with the producer, whose next packet follows this handle's work so far.
    pub(super) fn in_order<R>(
        &mut self,
        when_full: WhenFull,
        mut step: impl FnMut(&mut Producer) -> Result<R, Obstacle>,
    ) -> Result<R> {
        let (mut epoch, mut stamp) = (0, Stamp::NONE);
        let step = |producer: &mut Producer| {
            match &self.last {
                Last::Elsewhere(work) => {
                    producer.require(slice::from_ref(work))?;
                    producer.acquire_widely();
                }
                // A stream acquires at the start of its part of an epoch, as a queue does. The host
                // may have waited for its last, and then written to untracked memory.
                Last::Epoch(epoch) if *epoch < producer.timeline().open_epoch() => {
                    producer.acquire_widely()
                }
                Last::Epoch(_) | Last::Queue => {}
            }
            let done = step(producer)?;
            // Not part of the result, whose copies would wait for the packet's stores.
            (epoch, stamp) = (producer.last_epoch(), producer.stamp_if_in_use());
            Ok(done)
        };
        let done = self.channel.submit(when_full, step)?;
        self.last = Last::at(&self.channel, epoch);
        // In debug mode each launch must take its turn.
        self.stamp = if self.channel.turn.is_some() { Stamp::NONE } else { stamp };
        Ok(done)
    }
}

impl Sealed for Queue {}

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
        // SAFETY: the caller's promise.
        unsafe { self.submit(kernel, grid, arguments, options, Doorbell::Now) }
    }

    fn copy<T: Pod>(
        &mut self,
        to: &mut Elements<T>,
        from: &(impl Source<T> + ?Sized),
    ) -> Result<()> {
        let wait = self.timeout.into();
        self.detour(|after| to.copy_from_after(from, after, wait)).map(drop)
    }

    fn fill_pattern(&mut self, to: &mut Elements<u8>, pattern: &[u8]) -> Result<()> {
        let wait = self.timeout.into();
        self.detour(|after| to.fill_after(pattern, after, wait)).map(drop)
    }
}
