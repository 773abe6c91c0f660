//! Checked launches. One goes from here through [`producer`] to the ring in `hsa-aql`.

mod kernargs;
mod options;
mod producer;
mod raw;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{fmt, iter};

use hsa_agents::Agent;
use hsa_core::error::LaunchError;
use hsa_core::tracking::{Access, Timeline, Uses};
use hsa_core::{Completion, Error, Result, Wait, lock};

use self::kernargs::Place;
pub use self::options::QueueOptions;
use self::producer::{Producer, Shared};
pub use self::raw::RawQueue;
use crate::arguments::Erased;
use crate::{Arguments, Grid, Kernel};

/// Runs kernels on one GPU, in order.
///
/// Dropping a queue does not wait: its launches still run, and it is destroyed after them.
pub struct Queue {
    shared: Arc<Shared>,
    timeline: Arc<Timeline>,
    gpu: Agent,
    timeout: Option<Duration>,
}

impl Queue {
    /// A queue on `gpu`.
    pub fn new(gpu: &Agent, options: QueueOptions) -> Result<Self> {
        let producer = Producer::new(RawQueue::new(gpu, options.slots)?, options.slots)?;
        let timeline = producer.timeline().clone();
        let shared = Arc::new(Shared(Mutex::new(producer)));
        timeline.attach(Arc::<Shared>::downgrade(&shared));
        Ok(Self { shared, timeline, gpu: gpu.clone(), timeout: options.timeout })
    }

    /// Submits a kernel, to run after this queue's earlier launches.
    ///
    /// The grid, and the count, kinds and sizes of the arguments, are checked against the kernel's
    /// metadata. The call blocks only while the queue is full, or while other queues finish work that
    /// conflicts with its buffers. On an error the kernel is not submitted.
    ///
    /// # Safety
    ///
    /// The library cannot see inside a kernel. With this grid and these arguments, the kernel must:
    ///
    /// - touch no global memory but its own module's and the buffers that it is passed, within their
    ///   lengths;
    /// - write to no buffer that is passed as `&Buffer`;
    /// - write no variable of its module while a launch on another queue uses that variable.
    #[inline(always)]
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
    ) -> Result<()> {
        let erased = arguments.erase();
        let launch =
            kernel.check(grid, erased.as_ref()).map_err(|problem| self.refuse(kernel, problem))?;

        let mut producer = lock(&self.shared.0);
        let is_tracked =
            resources(kernel, launch.arguments).all(|(uses, access)| producer.covers(uses, access));
        let place = match producer.room_for(kernel) {
            Some(place) if is_tracked => place,
            _ => {
                // Erased again, so that the usual path can keep its own copy in registers.
                let prepared = self.prepare(producer, kernel, arguments.erase().as_ref())?;
                producer = prepared.0;
                prepared.1
            }
        };
        // SAFETY: both arms leave a place and full cover under this lock. The kernel is the caller's.
        unsafe { producer.submit(&launch, place) };
        Ok(())
    }

    /// The end of the launches so far. The GPU is told to report it, which can take one packet.
    pub fn completion(&self) -> Completion {
        lock(&self.shared.0).close()
    }

    /// Waits until the launches so far have finished, and their writes are visible to every agent.
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        self.completion().wait(wait)?;
        self.gpu.instance().release_finished();
        Ok(())
    }

    /// The GPU that runs the kernels.
    pub fn agent(&self) -> &Agent {
        &self.gpu
    }

    /// The raw handle, which is valid while `self` lives. It must get no second producer.
    pub fn raw(&self) -> *mut hsa_sys::hsa_queue_t {
        lock(&self.shared.0).queue().raw()
    }

    /// The first launch of a tick: makes room and records what the launch uses, waiting if it must.
    #[inline(never)]
    fn prepare<'a>(
        &'a self,
        mut producer: MutexGuard<'a, Producer>,
        kernel: &Kernel,
        arguments: &[Erased<'_>],
    ) -> Result<(MutexGuard<'a, Producer>, Place)> {
        self.check_belongs(kernel, arguments, producer.max_kernarg_size())
            .map_err(|problem| self.refuse(kernel, problem))?;
        let mut wait = None;
        loop {
            self.timeline.check()?;
            let oldest_unfinished = producer.reclaim();
            let obstacle = match producer.room_for(kernel) {
                None => oldest_unfinished,
                Some(place) => match resources(kernel, arguments)
                    .try_for_each(|(uses, access)| producer.record(uses, access))
                {
                    Ok(()) => return Ok((producer, place)),
                    Err(conflict) => Some(conflict),
                },
            };
            drop(producer);
            let wait = *wait.get_or_insert_with(|| Wait::from(self.timeout));
            match obstacle {
                Some(work) => work.wait(wait)?,
                None => self.wait_for_read_index(kernel, wait)?,
            }
            producer = lock(&self.shared.0);
        }
    }

    /// No closed tick is left to wait for, yet there is no room: hardware may report slots late.
    #[cold]
    fn wait_for_read_index(&self, kernel: &Kernel, wait: Wait) -> Result<()> {
        self.completion().wait(wait)?;
        wait.run(&self.timeline, |slice| {
            self.timeline.check()?;
            wait.pause(slice);
            let mut producer = lock(&self.shared.0);
            producer.reclaim();
            Ok(producer.room_for(kernel).map(drop))
        })
    }

    /// What the open tick covers has passed this, so the usual path need not repeat it.
    fn check_belongs(
        &self,
        kernel: &Kernel,
        arguments: &[Erased<'_>],
        max: usize,
    ) -> crate::Checked<()> {
        let (owner, (bytes, _)) = (kernel.module().agent(), kernel.kernarg_layout());
        if *owner != self.gpu {
            return crate::refuse(LaunchError::ForeignKernel { owner: owner.to_string() });
        }
        if bytes > max {
            return crate::refuse(LaunchError::ArgumentsTooLarge { bytes, max });
        }
        for (index, argument) in arguments.iter().enumerate() {
            if let Erased::Buffer(buffer, _) = argument
                && !buffer.is_reached_by(&self.gpu)
            {
                return crate::refuse(LaunchError::ForeignBuffer {
                    index,
                    owner: buffer.gpu().to_string(),
                });
            }
        }
        Ok(())
    }

    #[cold]
    fn refuse(&self, kernel: &Kernel, problem: Box<LaunchError>) -> Error {
        Error::Launch { kernel: kernel.info().name.clone(), agent: self.gpu.to_string(), problem }
    }
}

/// What a launch must keep alive, and how it uses each.
#[inline(always)]
fn resources<'a>(
    kernel: &'a Kernel,
    arguments: &'a [Erased<'a>],
) -> impl Iterator<Item = (&'a Uses, Access)> {
    let buffers = arguments.iter().filter_map(|argument| match *argument {
        Erased::Buffer(buffer, access) => Some((buffer.uses(), access)),
        _ => None,
    });
    iter::once((kernel.module().uses(), Access::Read)).chain(buffers)
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.gpu.instance().release_after(Uses::until(self.completion()), self.shared.clone());
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Queue({})", self.timeline)
    }
}
