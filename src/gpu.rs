//! One GPU, with what is needed to use it.

use std::fmt;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::dispatch::StreamQueues;
use crate::dispatch::Teardown;
use crate::{
    Agent, Allocator, Buffer, CodeFile, Externals, HostCalls, MemoryCache, Module, Placement, Pod,
    Pool, Queue, QueueOptions, Recording, Result, SharedQueue, Source, Stream, Trace, Wait, sync,
};

/// A GPU, discrete or in an APU. It dereferences to its [`Agent`].
///
/// It is cheap to clone, and clones share its [`MemoryCache`].
#[derive(Debug, Clone)]
pub struct Gpu {
    allocator: Allocator,
    streams: Arc<StreamQueues>,
    debugs: bool,
    host_calls: HostCalls,
    teardown: Arc<Teardown>,
}

impl Gpu {
    /// Prepares to use `agent`. This takes no memory and no queue.
    pub fn new(agent: &Agent) -> Result<Self> {
        Ok(Self {
            allocator: Allocator::new(agent)?,
            streams: StreamQueues::usual(agent, false)?,
            debugs: false,
            host_calls: HostCalls::of(agent)?,
            teardown: Teardown::of(agent)?,
        })
    }

    /// Limits the waits that take no deadline of their own: those of this handle, and of the
    /// allocators, buffers, streams and queues that it makes from now on.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { allocator: self.allocator.with_timeout(timeout), ..self }
    }

    /// A handle to the same GPU in debug mode, with a cache of its own.
    /// `HSA_DRIVER_DEBUG=1` puts every handle in that mode.
    ///
    /// Its [queues](QueueOptions::debug_mode) run one launch at a time, and its
    /// [buffers](MemoryCache::set_debug_mode) are guarded. So a launch that overruns a buffer by a
    /// single element returns an error that names the launch and the buffer. This is slow.
    pub fn with_debug_mode(&self) -> Result<Self> {
        let timeout = self.allocator.timeout().into_iter();
        let allocator = timeout.fold(Allocator::new(self)?, Allocator::with_timeout);
        allocator.cache().set_debug_mode(true);
        let streams = StreamQueues::usual(self, true)?;
        Ok(Self { allocator, streams, debugs: true, ..self.clone() })
    }

    /// The agent.
    pub fn agent(&self) -> &Agent {
        self.allocator.agent()
    }

    /// The GPU's own pools. [`Pool::on_host`] finds host memory for it.
    pub fn pools(&self) -> Result<Vec<Pool>> {
        Pool::all(self)
    }

    /// The allocator of the GPU's own coarse-grained memory. It also pins and imports memory, and
    /// has the untracked calls.
    pub fn allocator(&self) -> &Allocator {
        &self.allocator
    }

    /// An allocator of other memory: by intent, or from any pool that the GPU reaches.
    pub fn memory(&self, placement: impl Into<Placement>) -> Result<Allocator> {
        self.allocator.placed(placement)
    }

    /// The cache that this handle's allocators share.
    pub fn memory_cache(&self) -> &MemoryCache {
        self.allocator.cache()
    }

    /// A buffer of `len` zeros in the GPU's own memory.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.allocator.zeros(len)
    }

    /// A buffer of `len` copies of `value` in the GPU's own memory.
    pub fn filled<T: Pod>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        self.allocator.filled(len, value)
    }

    /// A copy of `data` in the GPU's own memory.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        self.allocator.upload(data)
    }

    /// A copy of `source`, which can be a buffer of any GPU, in this GPU's own memory.
    pub fn copy_of<T: Pod>(&self, source: &(impl Source<T> + ?Sized)) -> Result<Buffer<T>> {
        self.allocator.copy_of(source)
    }

    /// A buffer in the GPU's own memory for a kernel to write. See also
    /// [`Allocator::uninit_on`].
    #[inline]
    pub fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<MaybeUninit<T>>> {
        self.allocator.uninit(len)
    }

    /// Loads code from memory: a code object, an offload bundle, or a HIP program or library. It
    /// copies what it needs of the bytes, and waits for the code's constructors.
    ///
    /// ROCr's part of a load cannot be interrupted. If the GPU is lost or hangs meanwhile, a thread
    /// is left inside ROCr, and spins until the GPU answers or the process ends.
    ///
    /// # Safety
    ///
    /// The bytes are a compiler's output. The target is checked, as is every offset and address
    /// that ROCr's loader follows, but launches trust the metadata.
    ///
    /// Constructors and destructors use only the module's variables and at most 1 KiB of stack.
    /// They do not call the host if the GPU's link has no atomics.
    pub unsafe fn load(&self, bytes: &[u8]) -> Result<Module> {
        // SAFETY: the caller's promise.
        unsafe { self.load_with(&CodeFile::new(bytes)?, &mut Externals::new()) }
    }

    /// Like [`load`](Self::load), from a file, which is mapped and not copied.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load). Also, nothing writes to the file or its kpack archives while
    /// the code is loaded; replacing or removing them is fine.
    pub unsafe fn load_file(&self, path: impl AsRef<Path>) -> Result<Module> {
        // SAFETY: the caller's promise.
        unsafe { self.load_with(&CodeFile::open(path)?, &mut Externals::new()) }
    }

    /// Like [`load`](Self::load), for code whose variables the host defines.
    ///
    /// The module takes all of `externals`. They stay with the caller if the file or a definition
    /// is refused.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load), and for [`load_file`](Self::load_file) if `file` was opened.
    pub unsafe fn load_with(
        &self,
        file: &CodeFile<'_>,
        externals: &mut Externals,
    ) -> Result<Module> {
        // SAFETY: the caller's promise.
        unsafe { Module::load(&self.allocator, file, externals) }
    }

    /// A new queue with the default options.
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with(&QueueOptions::new())
    }

    /// A new queue with these options.
    pub fn queue_with(&self, options: &QueueOptions) -> Result<Queue> {
        Queue::new(self, &self.complete(options))
    }

    /// Waits for the launches, copies and host callbacks that any thread has submitted to this GPU
    /// so far, also on queues that have been dropped. Packets on a [`RawQueue`](crate::RawQueue)
    /// are not tracked.
    ///
    /// Work that has failed ends a wait with its error: the first wait of any thread, and the next
    /// of each thread that submitted some of that work. Other waits leave it out, and wait for the
    /// rest. On a GPU that is [lost](Agent::fault), every call fails.
    ///
    /// It also waits for the destructors of dropped modules, and fails if they do.
    pub fn wait(&self, wait: impl Into<Wait>) -> Result<()> {
        crate::hsa::process::check()?;
        let wait = wait.into();
        let wait_and_release = || self.activity().wait(wait).map(|()| sync::release_finished());
        wait_and_release()?;
        self.teardown.finish(wait_and_release)
    }

    /// Starts to time this GPU's dispatches and copies, up to [`Trace::DEFAULT_CAPACITY`] of them.
    /// A GPU has one trace at a time.
    pub fn start_trace(&self) -> Result<Trace> {
        self.start_trace_with_capacity(Trace::DEFAULT_CAPACITY)
    }

    /// Like [`start_trace`](Self::start_trace), for up to `spans` dispatches and copies. Later ones
    /// run untimed, and are only counted.
    pub fn start_trace_with_capacity(&self, spans: usize) -> Result<Trace> {
        Trace::start(self, spans)
    }

    /// A new queue that threads can share, with the default options.
    pub fn shared_queue(&self) -> Result<SharedQueue> {
        self.shared_queue_with(&QueueOptions::new())
    }

    /// A new queue that threads can share, with these options.
    pub fn shared_queue_with(&self, options: &QueueOptions) -> Result<SharedQueue> {
        SharedQueue::new(self, &self.complete(options))
    }

    /// A new stream. The process's streams on this GPU use four hardware queues between them.
    /// [`Streams`](crate::Streams) offers another count and options.
    #[doc(alias = "hipStreamCreate")]
    pub fn stream(&self) -> Result<Stream> {
        let mut stream = self.streams.stream()?;
        stream.set_timeout(self.allocator.timeout());
        Ok(stream)
    }

    /// Where its kernels' output goes, the limit of their heap, and the functions they can call.
    pub fn host_calls(&self) -> &HostCalls {
        &self.host_calls
    }

    /// An empty recording.
    pub fn recording(&self) -> Result<Recording> {
        Recording::new(&self.allocator)
    }

    /// Adds this handle's mode, and its timeout unless `options` have one.
    fn complete(&self, options: &QueueOptions) -> QueueOptions {
        let options = options.clone().or_timeout(self.allocator.timeout());
        if self.debugs { options.debug_mode() } else { options }
    }
}

impl Deref for Gpu {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        self.agent()
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.agent().fmt(f)
    }
}
