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

/// A GPU, discrete or in an APU. It makes buffers and queues, and loads code. It dereferences to
/// its [`Agent`], which has the device's properties.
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
    /// A handle to the GPU `agent`. This allocates no GPU memory and creates no queue.
    pub fn new(agent: &Agent) -> Result<Self> {
        Ok(Self {
            allocator: Allocator::new(agent)?,
            streams: StreamQueues::usual(agent, false)?,
            debugs: false,
            host_calls: HostCalls::of(agent)?,
            teardown: Teardown::of(agent)?,
        })
    }

    /// Sets the timeout of the calls that may block and have no `wait` argument, such as
    /// allocations, copies and launches on a full queue. It applies to this handle, and to the
    /// allocators, buffers, streams and queues that it makes from now on.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { allocator: self.allocator.with_timeout(timeout), ..self }
    }

    /// A handle to the same GPU in debug mode, with its own [`MemoryCache`]. `HSA_DRIVER_DEBUG=1`
    /// puts every handle in debug mode.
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

    /// The HSA agent, which has the device's properties.
    pub fn agent(&self) -> &Agent {
        self.allocator.agent()
    }

    /// The GPU's own memory pools. For host memory that the GPU can use, see [`Pool::on_host`].
    pub fn pools(&self) -> Result<Vec<Pool>> {
        Pool::all(self)
    }

    /// The allocator of the GPU's own coarse-grained memory, which [`zeros`](Self::zeros) and
    /// [`upload`](Self::upload) use. It also pins and imports memory, and has the calls on raw
    /// pointers.
    pub fn allocator(&self) -> &Allocator {
        &self.allocator
    }

    /// An allocator for another kind of memory, given as a [`Placement`] or as any [`Pool`] that
    /// the GPU can access.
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

    /// A buffer of `len` uninitialised elements in the GPU's own memory, for a kernel to write. See
    /// also [`Allocator::uninit_on`].
    #[inline(always)]
    pub fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<MaybeUninit<T>>> {
        self.allocator.uninit(len)
    }

    /// Loads code from memory: a code object, an offload bundle, or a HIP program or library. It
    /// copies what it needs of the bytes, and waits for the code's constructors.
    ///
    /// A timeout cannot stop ROCr's loader. If the GPU is lost or hangs during a load, a thread is
    /// left spinning inside ROCr until the GPU answers or the process ends.
    ///
    /// # Safety
    ///
    /// The bytes must be a compiler's output. The target is checked, as is every offset and address
    /// that ROCr's loader follows, but launches trust the metadata.
    ///
    /// The code's constructors and destructors must use only the module's variables and at most
    /// 1 KiB of stack. They must not call the host if the GPU's link to the host has no atomics.
    pub unsafe fn load(&self, bytes: &[u8]) -> Result<Module> {
        // SAFETY: the caller's promise.
        unsafe { self.load_with(&CodeFile::new(bytes)?, &mut Externals::new()) }
    }

    /// Like [`load`](Self::load), from a file, which is mapped and not copied.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load). Also, nothing may write to the file while the code is loaded,
    /// nor to the kpack archives in which a library may keep its GPU code. Replacing or removing
    /// the files is fine.
    pub unsafe fn load_file(&self, path: impl AsRef<Path>) -> Result<Module> {
        // SAFETY: the caller's promise.
        unsafe { self.load_with(&CodeFile::open(path)?, &mut Externals::new()) }
    }

    /// Like [`load`](Self::load), for code that declares variables and leaves the host to define
    /// them.
    ///
    /// The definitions move into the module, which leaves `externals` empty. If the file or a
    /// definition is refused, they stay in `externals`.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load), and as for [`load_file`](Self::load_file) if `file` came from
    /// [`CodeFile::open`].
    pub unsafe fn load_with(
        &self,
        file: &CodeFile<'_>,
        externals: &mut Externals,
    ) -> Result<Module> {
        // SAFETY: the caller's promise.
        unsafe { Module::load(&self.allocator, file, externals) }
    }

    /// A new queue with the default options. It has a hardware queue to itself, unlike a
    /// [`stream`](Self::stream).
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
    /// If some work has failed, its error is returned by the first call on any thread, and by the
    /// next call on each thread that submitted some of that work. Other calls skip the failed work
    /// and wait for the rest. On a GPU that is [lost](Agent::fault), every call fails.
    ///
    /// It also waits for the destructors of dropped modules, and fails if a destructor fails.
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

    /// A new stream. The process's streams on this GPU share up to four hardware queues. For
    /// another number, or other options, use [`Streams`](crate::Streams).
    #[doc(alias = "hipStreamCreate")]
    pub fn stream(&self) -> Result<Stream> {
        let mut stream = self.streams.stream()?;
        stream.set_timeout(self.allocator.timeout());
        Ok(stream)
    }

    /// The host's services for this GPU's kernels: `printf` output, the heap for `malloc`, and host
    /// functions.
    pub fn host_calls(&self) -> &HostCalls {
        &self.host_calls
    }

    /// An empty [`Recording`], to fill with work and replay on this GPU's queues.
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
