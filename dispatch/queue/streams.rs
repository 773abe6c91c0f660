//! Many ordered streams over a few hardware queues.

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

/// Spreads streams over a few hardware queues, which it makes as they are needed.
#[derive(Debug)]
pub struct Streams {
    gpu: Agent,
    options: QueueOptions,
    state: Mutex<State>,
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
        Self { gpu: gpu.clone(), options: options.clone(), state }
    }

    /// A new stream, on the hardware queue that has the fewest streams. A failed queue is replaced.
    pub fn stream(&self) -> Result<Stream> {
        process::check()?;
        loop {
            if let Some(stream) = self.stream_on_existing_queue() {
                return Ok(stream);
            }
            // Not under the lock: making a queue frees finished memory, and so runs users' drops.
            let made = SharedQueue::new(&self.gpu, &self.options);
            let State { queues, most } = &mut *lock(&self.state);
            match made {
                Ok(ref queue) if queues.len() < *most => {
                    queues.push(queue.clone());
                    return Ok(queue.stream());
                }
                // Other threads have made enough meanwhile.
                Ok(_) => {}
                Err(Error::OutOfQueues { .. }) if !queues.is_empty() => *most = queues.len(),
                Err(error) => return Err(error),
            }
        }
    }

    /// `None` if every hardware queue has a stream, and there may be another queue.
    fn stream_on_existing_queue(&self) -> Option<Stream> {
        let has_failed = |queue: &mut SharedQueue| queue.fault().is_some();
        let failed = Vec::from_iter(lock(&self.state).queues.extract_if(.., has_failed));
        drop(failed);
        let State { queues, most } = &*lock(&self.state);
        let quietest = queues.iter().min_by_key(|queue| queue.users())?;
        (quietest.users() == 0 || queues.len() >= *most).then(|| quietest.stream())
    }
}
