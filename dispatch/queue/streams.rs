//! Many ordered streams over a few hardware queues.
//!
//! A stream keeps to one hardware queue only while it has unfinished work there. Its next work then
//! takes an idle queue, or a new one, and shares a busy one only if there is no other.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::channel::Channel;
use super::closer::{Channels, Closer};
use super::raw::ended_leases;
use super::submitter::{Sharing, Submitter};
use super::{Queue, QueueOptions};
use crate::agents::{Agent, PerAgent};
use crate::hsa::{format_as, lock, process};
use crate::{Error, Result};

/// A [`Queue`] that uses a hardware queue only while it has work. It is cheap, so each task can
/// have its own. Get one from [`Gpu::stream`](crate::Gpu::stream).
///
/// Each stream runs its work in order, and streams that wait for each other cannot deadlock. When
/// more streams are busy than there are hardware queues, some share a hardware queue. Their
/// launches then start in the order of submission, so a kernel must not poll memory for a later
/// kernel of another stream. A fault on that hardware queue fails them all.
#[doc(alias = "hipStream_t")]
pub type Stream = Queue;

/// After a refusal, streams make do for this long, unless a hardware queue is given back.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Makes [`Stream`]s that share a chosen number of hardware queues, which it creates as needed.
#[derive(Debug)]
pub struct Streams(Arc<StreamQueues>);

impl Streams {
    /// The number of hardware queues that HIP and [`Gpu::stream`](crate::Gpu::stream) use. A GPU
    /// with more queues than hardware slots has to time-slice them.
    pub const USUAL_QUEUES: NonZeroUsize = NonZeroUsize::new(4).unwrap();

    /// Streams over at most `queues` hardware queues of `gpu`, each with these options.
    pub fn new(gpu: &Agent, queues: NonZeroUsize, options: &QueueOptions) -> Self {
        Self(Arc::new(StreamQueues::new(gpu, queues, options.clone())))
    }

    /// A new stream.
    pub fn stream(&self) -> Result<Stream> {
        self.0.stream()
    }
}

/// The hardware queues of some streams.
pub(crate) struct StreamQueues {
    /// Started with the second stream. It is dropped first, since its thread has the channels too.
    closer: OnceLock<Option<Closer>>,
    has_had_stream: AtomicBool,
    channels: Channels,
    gpu: Agent,
    options: QueueOptions,
    most: usize,
    /// Held while a queue is made, so that threads make none in vain. It has the time of the last
    /// refusal, and the count of ended leases then.
    turn: Mutex<Option<(Instant, u64)>>,
}

impl StreamQueues {
    fn new(gpu: &Agent, most: NonZeroUsize, options: QueueOptions) -> Self {
        let (closer, has_had_stream, channels, turn) = Default::default();
        Self { closer, has_had_stream, channels, gpu: gpu.clone(), options, most: most.get(), turn }
    }

    /// Those that all of the process's handles to `gpu` share, in debug mode or outside it.
    pub(crate) fn usual(gpu: &Agent, debugs: bool) -> Result<Arc<Self>> {
        static ALL: [PerAgent<StreamQueues>; 2] = [const { PerAgent::new() }; 2];
        let options = if debugs { QueueOptions::new().debug_mode() } else { QueueOptions::new() };
        ALL[usize::from(debugs)]
            .get_or_make(gpu, || Ok(Self::new(gpu, Streams::USUAL_QUEUES, options)))
    }

    /// Makes a hardware queue for the stream unless one is spare, so that a launch seldom has to.
    pub(crate) fn stream(self: &Arc<Self>) -> Result<Stream> {
        process::check()?;
        if self.has_had_stream.swap(true, Ordering::Relaxed) {
            self.closer.get_or_init(|| Closer::start(self.channels.clone()));
        }
        let is_spare =
            |channel: &Arc<Channel>| Arc::strong_count(channel) == 1 && channel.is_idle();
        self.grow_unless(is_spare)?;
        Ok(Queue::on(self.quietest()?, Sharing::Among(self.clone()), self.options.timeout))
    }

    /// Finds the hardware queue for the next work of `submitter`, which has none on its `present`
    /// one.
    fn choose(&self, present: &Arc<Channel>, submitter: &mut Submitter) -> Result<Arc<Channel>> {
        loop {
            let idle = match present.is_idle() {
                true => Some(present.clone()),
                false => self.quietest_of(|channel| channel.is_idle()),
            };
            match idle {
                Some(idle) if submitter.claim(&mut idle.locked.lock()) => return Ok(idle),
                // Another stream was quicker.
                Some(_) => {}
                None if self.grow_unless(|channel| channel.is_idle())? => {}
                None if present.timeline.failure().is_none() => return Ok(present.clone()),
                None => {
                    let busy = self.quietest()?;
                    // As a `mark` before the move would have.
                    busy.timeline.end_of_work();
                    submitter.forget_hardware_queue();
                    return Ok(busy);
                }
            }
        }
    }

    /// Replaces the queues that have failed, and adds one unless some queue `suffices` or there is
    /// no room. Returns whether one now suffices. It fails only if no queue is left at all.
    fn grow_unless(&self, suffices: impl Fn(&Arc<Channel>) -> bool) -> Result<bool> {
        let mut turn = lock(&self.turn);
        let mut channels = lock(&self.channels);
        let has_failed = |channel: &mut Arc<Channel>| channel.timeline.failure().is_some();
        let failed = Vec::from_iter(channels.extract_if(.., has_failed));
        let (count, is_enough) = (channels.len(), channels.iter().any(suffices));
        drop((channels, failed));
        let leases = ended_leases();
        let is_paused = turn.is_some_and(|(at, then)| then == leases && at.elapsed() < RETRY_PAUSE);
        if is_enough || count == self.most || count > 0 && is_paused {
            return Ok(is_enough);
        }
        // Sharing a queue is better than waiting for one.
        let patience = if count == 0 { self.options.timeout } else { Some(Duration::ZERO) };
        match Channel::new(&self.gpu, &self.options, patience) {
            Ok(channel) => lock(&self.channels).push(channel),
            Err(error) if count == 0 => return Err(error),
            Err(_) => {
                *turn = Some((Instant::now(), ended_leases()));
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The healthy hardware queue that has the fewest streams.
    fn quietest(&self) -> Result<Arc<Channel>> {
        loop {
            match self.quietest_of(|channel| channel.timeline.failure().is_none()) {
                Some(channel) => return Ok(channel),
                None => _ = self.grow_unless(|_| true)?,
            }
        }
    }

    fn quietest_of(&self, suits: impl Fn(&Channel) -> bool) -> Option<Arc<Channel>> {
        let channels = lock(&self.channels);
        let suitable = channels.iter().filter(|channel| suits(channel));
        suitable.min_by_key(|channel| (Arc::strong_count(channel), !channel.is_idle())).cloned()
    }

    /// Has an epoch that a stream has just used closed, unless something else closes it soon.
    pub(super) fn note_open_epoch(&self) {
        self.closer.get().into_iter().flatten().for_each(Closer::wake);
    }
}

impl Queue {
    /// Moves a stream that has no unfinished work to the best hardware queue, and calls `submit`.
    /// If that queue fails before it has any of the stream's work, this starts again.
    pub(super) fn on_best_hardware_queue<R>(
        &mut self,
        mut submit: impl FnMut(&mut Self) -> Result<R>,
    ) -> Result<R> {
        process::check()?;
        loop {
            let queues = match &self.submitter.sharing {
                Sharing::Among(queues)
                    if !self.submitter.must_stay
                        && !self.submitter.has_work_on(&self.channel.timeline) =>
                {
                    queues.clone()
                }
                _ => return submit(self),
            };
            let chosen = queues.choose(&self.channel, &mut self.submitter);
            let error = match chosen.map(|it| self.channel = it).and_then(|()| submit(self)) {
                Err(error) => error,
                done => return done,
            };
            self.submitter.give_up_claim();
            let Channel { timeline, activity, .. } = &*self.channel;
            let is_bystander = matches!(error, Error::Failed { .. })
                && timeline.failure().is_some()
                && activity.loss().is_none()
                && !self.submitter.has_work_on(timeline);
            if !is_bystander {
                return Err(error);
            }
        }
    }
}

format_as!(Debug for StreamQueues, |it| "at most {} queues on {}", it.most, it.gpu);
