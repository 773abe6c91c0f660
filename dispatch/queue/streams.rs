//! Many ordered streams over a few hardware queues.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::Mutex;

use super::{Queue, QueueOptions, SharedQueue};
use crate::agents::Agent;
use crate::hsa::{lock, process};
use crate::{Error, Result};

/// A [`Queue`] that shares its hardware queue. It costs a few words, so each task can have one.
///
/// Each stream keeps its own order, and streams that wait for each other cannot deadlock. Streams
/// on one hardware queue do take turns, so a kernel must not poll memory for a later kernel of
/// another stream. They also fail together.
#[doc(alias = "hipStream_t")]
pub type Stream = Queue;

thread_local!(static HAS_TURN: Cell<bool> = const { Cell::new(false) });

/// Spreads streams over a few hardware queues, which it makes as they are needed.
#[derive(Debug)]
pub struct Streams {
    gpu: Agent,
    options: QueueOptions,
    state: Mutex<State>,
    /// Held while a queue is chosen or made, so that threads make none in vain.
    turn: Mutex<()>,
}

#[derive(Debug)]
struct State {
    queues: Vec<SharedQueue>,
    /// The most hardware queues. Lowered when the GPU runs out, to save a slow retry per stream.
    most: usize,
}

impl Streams {
    /// The number of hardware queues that HIP uses. A GPU with more queues than hardware slots has
    /// to time-slice them.
    pub const USUAL_QUEUES: NonZeroUsize = NonZeroUsize::new(4).unwrap();

    /// Streams over at most `queues` hardware queues of `gpu`, each with these options.
    pub fn new(gpu: &Agent, queues: NonZeroUsize, options: &QueueOptions) -> Self {
        let state = Mutex::new(State { queues: Vec::new(), most: queues.get() });
        Self { gpu: gpu.clone(), options: options.clone(), state, turn: Mutex::default() }
    }

    /// A new stream, on the hardware queue that has the fewest streams. A failed queue is replaced.
    pub fn stream(&self) -> Result<Stream> {
        process::check()?;
        // Making a queue frees finished memory, and a user's drop may then ask for a stream too.
        let is_nested = HAS_TURN.replace(true);
        let _turn = (!is_nested).then(|| lock(&self.turn));
        let queue = self.choose_queue();
        HAS_TURN.set(is_nested);
        Ok(queue?.stream())
    }

    fn choose_queue(&self) -> Result<SharedQueue> {
        loop {
            let has_failed = |queue: &mut SharedQueue| queue.fault().is_some();
            let failed = Vec::from_iter(lock(&self.state).queues.extract_if(.., has_failed));
            drop(failed);
            let state = lock(&self.state);
            let is_full = state.queues.len() >= state.most;
            let quietest = state.queues.iter().min_by_key(|queue| queue.users());
            if let Some(queue) = quietest.filter(|queue| queue.users() == 0 || is_full) {
                return Ok(queue.clone());
            }
            drop(state);
            let made = SharedQueue::new(&self.gpu, &self.options);
            let State { queues, most } = &mut *lock(&self.state);
            match made {
                Ok(queue) if queues.len() < *most => queues.push(queue),
                // A nested call has made the last one meanwhile.
                Ok(_) => {}
                Err(Error::OutOfQueues { .. }) if !queues.is_empty() => *most = queues.len(),
                Err(error) => return Err(error),
            }
        }
    }
}
