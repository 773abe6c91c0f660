//! A hardware queue, as all its handles share it: getting past what holds a submission up.

use std::mem;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::cooperative::Lane;
use super::debug::Turn;
use super::producer::{Full, Obstacle, Producer};
use super::{QueueOptions, RawQueue};
use crate::agents::Agent;
use crate::dispatch::hostcall::{Caller, Needs, Provided, Services};
use crate::dispatch::kernel::QueueValues;
use crate::hsa::biased::BiasedMutex;
use crate::hsa::{Wait, is_debug_mode_requested, process};
use crate::sync::{Activity, Completion, Dependency, Timeline};
use crate::{Error, Result, sync};

/// What to do while the queue is full.
#[derive(Debug, Clone, Copy)]
pub(super) enum WhenFull {
    Wait(Option<Duration>),
    Refuse,
}

/// Dropping it does not wait: the hardware queue is destroyed after its work.
pub(super) struct Channel {
    pub(super) producer: Arc<BiasedMutex<Producer>>,
    pub(super) timeline: Arc<Timeline>,
    pub(super) gpu: Agent,
    pub(super) activity: Arc<Activity>,
    /// In debug mode, what its launches take turns at.
    pub(super) turn: Option<Arc<Turn>>,
    pub(super) values: QueueValues,
    pub(super) max_kernarg_size: usize,
    /// Whether it can have more than one handle.
    pub(super) is_shared: bool,
    /// Found by the first cooperative launch.
    pub(super) cooperative: OnceLock<Arc<Lane>>,
    pub(super) services: Arc<Services>,
    /// The most work that one epoch of barrier packets can wait for.
    most_awaited: usize,
}

impl Channel {
    pub(super) fn new(gpu: &Agent, options: &QueueOptions, is_shared: bool) -> Result<Arc<Self>> {
        let queue = RawQueue::new(gpu, options.slots)?;
        options.apply(&queue)?;
        let services = Arc::new(Services::new(options.wavefronts));
        let producer = Producer::new(queue, options.slots, services.clone())?;
        let channel = Self {
            timeline: producer.timeline().clone(),
            gpu: gpu.clone(),
            activity: gpu.activity(),
            turn: options.debugs.unwrap_or_else(is_debug_mode_requested).then(|| Turn::of(gpu)),
            values: producer.values(),
            max_kernarg_size: producer.max_kernarg_size(),
            is_shared,
            cooperative: OnceLock::new(),
            services,
            most_awaited: Dependency::most_work(producer.slots_per_epoch() as usize),
            producer: Arc::new(BiasedMutex::new(producer)),
        };
        channel.timeline.attach(Arc::<BiasedMutex<Producer>>::downgrade(&channel.producer));
        Ok(Arc::new(channel))
    }

    /// Starts the services that are missing.
    #[inline]
    pub(super) fn provide(&self, needs: Needs) -> Result<Provided> {
        if !needs.any() {
            return Ok(Provided::default());
        }
        self.timeline.check()?;
        self.services.provide(&self.gpu, needs, || self.caller())
    }

    pub(super) fn caller(&self) -> Caller {
        // The producer outlives the channel, for as long as the queue has work.
        let producer = Arc::downgrade(&self.producer);
        let abort = move |reason| {
            producer.upgrade().inspect(|producer| producer.lock().queue().abort(reason));
        };
        Caller { failure: self.producer.lock().queue().shared_failure(), abort: Arc::new(abort) }
    }

    /// Calls `step` with the producer until no obstacle is left.
    #[inline]
    pub(super) fn submit<R>(
        &self,
        when_full: WhenFull,
        mut step: impl FnMut(&mut Producer) -> Result<R, Obstacle>,
    ) -> Result<R> {
        let mut attempt = || self.attempt(&mut step);
        let wait = match (attempt()?, when_full) {
            (Ok(done), _) => return Ok(done),
            (Err(_), WhenFull::Wait(timeout)) => Wait::from(timeout),
            (Err(full), WhenFull::Refuse) => {
                let until =
                    if let Full::Until(epoch) = full { epoch } else { Completion::finished() };
                return Err(Error::QueueFull { queue: self.timeline.to_string(), until });
            }
        };
        wait.run(&self.timeline, |slice| {
            loop {
                match attempt()? {
                    Ok(done) => return Ok(Some(done)),
                    Err(Full::Until(epoch)) => epoch.wait(wait)?,
                    Err(Full::ReadIndex) => break,
                }
            }
            wait.pause(slice);
            Ok(None)
        })
    }

    /// Gets past every obstacle but a lack of room.
    fn attempt<R>(
        &self,
        step: &mut impl FnMut(&mut Producer) -> Result<R, Obstacle>,
    ) -> Result<Result<R, Full>> {
        loop {
            self.timeline.check()?;
            let outcome = step(&mut self.producer.lock());
            let mut obstacle = match outcome {
                Ok(done) => return Ok(Ok(done)),
                Err(obstacle) => obstacle,
            };
            if let Obstacle::Conflicts(work) = obstacle {
                let work = Vec::from_iter(work.into_iter().take(self.most_awaited));
                let dependency = Dependency::new(self.gpu.instance(), &work, &self.timeline)?;
                let outcome = self.producer.lock().wait_for(dependency, work);
                let Err(next) = outcome else { continue };
                obstacle = next;
            }
            return match obstacle {
                Obstacle::Conflicts(_) => continue,
                Obstacle::Full(full) => Ok(Err(full)),
                Obstacle::Error(error) => Err(*error),
            };
        }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            // Others may still need it to close its epoch, or for an event.
            return mem::forget(self.producer.clone());
        }
        let work = self.producer.lock().close();
        sync::release_queue_after(work, self.producer.clone());
    }
}
