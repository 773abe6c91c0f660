//! One GPU, with what is needed to use it.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use crate::{Agent, Allocator, Buffer, Grain, Module, Pod, Pool, Queue, QueueOptions, Result};

/// A GPU, discrete or in an APU. It is cheap to clone, and dereferences to its [`Agent`].
#[derive(Debug, Clone)]
pub struct Gpu {
    agent: Agent,
    allocator: Allocator,
    own_memory: Pool,
    queue_options: QueueOptions,
}

impl Gpu {
    /// Prepares to use `agent`. This takes no memory and no queue.
    pub fn new(agent: &Agent) -> Result<Self> {
        agent.require_gpu()?;
        Ok(Self {
            agent: agent.clone(),
            allocator: Allocator::new(agent),
            own_memory: Pool::with_grain(agent, Grain::Coarse)?,
            queue_options: QueueOptions::new(),
        })
    }

    /// Limits the waits that take no deadline of their own: those of uploads, downloads and
    /// launches on the buffers and default queues that this handle makes from now on.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        let (allocator, queue_options) =
            (self.allocator.with_timeout(timeout), self.queue_options.timeout(timeout));
        Self { allocator, queue_options, ..self }
    }

    /// The agent.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// The GPU's own pools. [`Pool::on_host`] finds host memory for it.
    pub fn pools(&self) -> Result<Vec<Pool>> {
        Pool::all(&self.agent)
    }

    /// A buffer of `len` zeros in the GPU's own coarse-grained memory.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.zeros_in(&self.own_memory, len)
    }

    /// A copy of `data` in the GPU's own coarse-grained memory.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        self.upload_in(&self.own_memory, data)
    }

    /// A buffer of `len` zeros for this GPU, in any pool that it reaches: its own, a CPU's or a
    /// peer's.
    pub fn zeros_in<T: Pod>(&self, pool: &Pool, len: usize) -> Result<Buffer<T>> {
        self.allocator.zeros(pool, len)
    }

    /// A copy of `data` for this GPU, in any pool that it reaches.
    pub fn upload_in<T: Pod>(&self, pool: &Pool, data: &[T]) -> Result<Buffer<T>> {
        self.allocator.upload(pool, data)
    }

    /// Loads a code object from memory.
    ///
    /// # Safety
    ///
    /// See [`Module::load`].
    pub unsafe fn load(&self, bytes: &[u8]) -> Result<Module> {
        // SAFETY: the caller's promise.
        unsafe { Module::load(&self.agent, bytes) }
    }

    /// Loads a code object from a file.
    ///
    /// # Safety
    ///
    /// See [`Module::load_file`].
    pub unsafe fn load_file(&self, path: impl AsRef<Path>) -> Result<Module> {
        // SAFETY: the caller's promise.
        unsafe { Module::load_file(&self.agent, path) }
    }

    /// A new queue with the default options.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with(self.queue_options)
    }

    /// A new queue with these options.
    pub fn queue_with(&self, options: QueueOptions) -> Result<Queue> {
        Queue::new(&self.agent, options)
    }
}

impl Deref for Gpu {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        &self.agent
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.agent.fmt(f)
    }
}
