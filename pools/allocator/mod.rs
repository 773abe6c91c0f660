//! Makes buffers.

mod bare;
pub(super) mod listed;
mod pin;
mod pitched;
mod untracked;
mod view;

use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytemuck::Pod;

pub(crate) use self::listed::RawAllocation;
pub(super) use self::pin::Lock;
use crate::agents::Agent;
use crate::hsa::{Wait, format_as, get_or_make, lock, process};
use crate::pools::cache::{Fit, Heap, Request};
use crate::pools::copy::{Engine, Pace};
use crate::pools::site::Site;
use crate::pools::{Block, Buffer, Grain, MemoryCache, Placement, Pool, Protection};
use crate::sync::Timeline;
use crate::{Error, Result};

/// Makes buffers for one GPU, in one [`Placement`]. It is cheap to clone.
///
/// Allocators that are made from one another share a [`MemoryCache`]. None needs ROCr's virtual
/// memory management (VMM).
#[derive(Clone)]
pub struct Allocator(Arc<Inner>);

struct Inner {
    cache: Arc<MemoryCache>,
    heap: Arc<Heap>,
    alignment: usize,
    timeout: Option<Duration>,
    engine: Arc<Engine>,
    /// A staging allocator for each GPU that copies have gone to or come from, including its own.
    staging: Mutex<Vec<(Agent, Allocator)>>,
    host_pool: OnceLock<Pool>,
}

impl Allocator {
    /// An allocator of `gpu`'s own memory, with a new cache. It reserves no memory until it is
    /// used.
    pub fn new(gpu: &Agent) -> Result<Self> {
        gpu.require_gpu()?;
        let (site, alignment) = Placement::device().resolve(gpu)?;
        let cache = MemoryCache::new(site.pool.as_ref().expect("a placement has a pool"))?;
        Ok(Self(Arc::new(Inner {
            heap: cache.heap(site, false),
            cache,
            alignment,
            timeout: None,
            engine: Engine::of(gpu),
            staging: Mutex::default(),
            host_pool: OnceLock::new(),
        })))
    }

    /// An allocator for the same GPU in another placement. Keep the result, since each call
    /// searches the pools.
    pub fn placed(&self, placement: impl Into<Placement>) -> Result<Self> {
        process::check()?;
        let (site, alignment) = placement.into().resolve(self.agent())?;
        Ok(Self(Arc::new(self.varied(self.0.cache.heap(site, false), alignment))))
    }

    /// Limits how long each allocation, copy and view by this allocator and its buffers waits for
    /// the device. By default there is no limit.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        let like = self.varied(self.0.heap.clone(), self.0.alignment);
        Self(Arc::new(Inner { timeout: Some(timeout), ..like }))
    }

    fn varied(&self, heap: Arc<Heap>, alignment: usize) -> Inner {
        let Inner { cache, engine, timeout, .. } = &*self.0;
        let (cache, engine) = (cache.clone(), engine.clone());
        let (staging, host_pool) = Default::default();
        Inner { cache, heap, alignment, timeout: *timeout, engine, staging, host_pool }
    }

    /// The GPU that its buffers are for.
    pub fn agent(&self) -> &Agent {
        self.0.engine.gpu()
    }

    /// The pool that its placement resolved to.
    pub fn pool(&self) -> &Pool {
        &self.0.heap.pool
    }

    /// The cache of freed memory that it allocates from.
    pub fn cache(&self) -> &MemoryCache {
        &self.0.cache
    }

    /// The protection that its buffers get in [debug mode](MemoryCache::set_debug_mode), or `None`
    /// outside debug mode. Guard pages need VMM and a GPU's own pool. The first call tests for them
    /// with a small mapping.
    pub fn protection(&self) -> Result<Option<Protection>> {
        process::check()?;
        self.0.cache.protection(&self.0.heap)
    }

    /// Whether its memory can lie between guard pages.
    pub(crate) fn can_fence(&self) -> Result<bool> {
        self.0.heap.can_fence()
    }

    /// A buffer of `len` uninitialised elements, for a kernel to write. No earlier work still uses
    /// its memory.
    ///
    /// Like every allocation, it waits for the work on dropped buffers if memory is short, or if
    /// this thread is [far ahead](MemoryCache::limit) of the GPU.
    #[inline(always)]
    pub fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<MaybeUninit<T>>> {
        self.allocate(len, None)
    }

    /// Like [`uninit`](Self::uninit), for a buffer that is to be [exported](crate::sharing). It shares
    /// its memory with no other buffer, so the export need not move it. Such memory is not cached.
    pub fn uninit_for_export<T: Pod>(&self, len: usize) -> Result<Buffer<MaybeUninit<T>>> {
        self.uninit_alone(len)
    }

    /// With a `queue`, the buffer may get memory that earlier launches on that queue still use.
    #[inline(always)]
    pub(crate) fn allocate<T>(
        &self,
        len: usize,
        queue: Option<&Timeline>,
    ) -> Result<Buffer<MaybeUninit<T>>> {
        let request = self.request::<T>(len)?;
        let block = self.take_cached(request, queue).map_or_else(|| self.obtain(request), Ok)?;
        // SAFETY: the block suits the request, and any bytes are a `MaybeUninit`.
        Ok(unsafe { Buffer::from_block(block, self, len) })
    }

    #[inline(always)]
    fn take_cached(&self, request: Request, queue: Option<&Timeline>) -> Option<Box<Block>> {
        let Inner { cache, heap, .. } = &*self.0;
        // `atomics` does not wait for launches, so it would race with the previous buffer's.
        let queue = queue.filter(|_| !heap.site.is_coherent());
        (request.bytes > 0).then(|| cache.take(heap, request, queue))?
    }

    #[cold]
    fn obtain(&self, request: Request) -> Result<Box<Block>> {
        let Inner { cache, heap, .. } = &*self.0;
        if request.bytes == 0 {
            return Ok(Block::empty(heap.site.clone(), request.alignment));
        }
        self.prepare(cache.obtain(heap, request, self.wait(), true)?)
    }

    /// Memory of this [staging](Self::staging) allocator, for a copy at `pace`. `bytes` is not 0.
    pub(crate) fn chunk(&self, bytes: usize, pace: Pace<'_>) -> Result<Buffer<MaybeUninit<u8>>> {
        let (Inner { cache, heap, .. }, request) = (&*self.0, self.request::<u8>(bytes)?);
        let obtain = || cache.obtain(heap, request, pace.wait, !pace.blocks);
        let block = cache.take(heap, request, None).map_or_else(obtain, Ok)?;
        // SAFETY: the block suits the request, and any bytes are a `MaybeUninit`.
        Ok(unsafe { Buffer::from_block(block, self, bytes) })
    }

    fn prepare(&self, mut block: Box<Block>) -> Result<Box<Block>> {
        if let Err(error) = block.plant_canaries(self) {
            self.give(block);
            return Err(error);
        }
        Ok(block)
    }

    /// Like [`uninit`](Self::uninit), in an allocation that no other buffer shares or inherits.
    pub(crate) fn uninit_alone<T>(&self, len: usize) -> Result<Buffer<MaybeUninit<T>>> {
        let request = self.request::<T>(len)?;
        let request = Request { bytes: request.bytes.max(1), ..request };
        let block = self.0.cache.make(&self.0.heap, request, Fit::Alone, self.wait())?;
        let block = self.prepare(block)?;
        // SAFETY: the block suits the request, and any bytes are a `MaybeUninit`.
        Ok(unsafe { Buffer::from_block(block, self, len) })
    }

    #[inline(always)]
    fn request<T>(&self, len: usize) -> Result<Request> {
        process::check()?;
        Ok(Request {
            bytes: size_of_array::<T>(len)?,
            alignment: self.0.alignment.max(align_of::<T>()),
        })
    }

    /// Takes back the block of a dropped buffer.
    #[inline(always)]
    pub(crate) fn give(&self, block: Box<Block>) {
        self.0.cache.give(block);
    }

    pub(crate) fn at(&self, site: Site) -> Self {
        Self(Arc::new(self.varied(self.0.cache.heap(site, false), self.0.alignment)))
    }

    /// An allocator of the memory of `gpu`, with this one's cache and timeout.
    fn for_other_gpu(&self, gpu: &Agent) -> Result<Self> {
        let (site, alignment) = Placement::device().resolve(gpu)?;
        let like = self.varied(self.0.cache.heap(site, false), alignment);
        Ok(Self(Arc::new(Inner { engine: Engine::of(gpu), ..like })))
    }

    /// An allocator of pinned host memory that both this GPU and `peer` reach.
    pub(crate) fn staging(&self, peer: &Agent) -> Result<Self> {
        process::check()?;
        let mut known = lock(&self.0.staging);
        if let Some((_, staging)) = known.iter().find(|(gpu, _)| gpu == peer) {
            return Ok(staging.clone());
        }
        let placement = Placement::host().grain(Grain::Fine).granted_to(peer);
        let (site, alignment) = placement.resolve(self.agent())?;
        let staging = Self(Arc::new(self.varied(self.0.cache.heap(site, true), alignment)));
        known.push((peer.clone(), staging.clone()));
        Ok(staging)
    }

    /// The site of foreign host memory that is mapped for this allocator's GPUs.
    pub(crate) fn site_on_host(&self, grain: Grain) -> Result<Site> {
        Ok(Site::foreign(self.host_pool()?.owner().clone(), grain, self.gpus().to_vec()))
    }

    /// The fine-grained host pool that is nearest to its GPU. Finding it takes many calls of ROCr's.
    pub(crate) fn host_pool(&self) -> Result<&Pool> {
        get_or_make(&self.0.host_pool, || Pool::on_host(self.agent(), Grain::Fine))
    }

    /// Its GPU, and the peers that its placement shares with.
    pub(crate) fn gpus(&self) -> &[Agent] {
        &self.0.heap.site.gpus
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    /// What [`with_timeout`](Self::with_timeout) has set.
    pub fn timeout(&self) -> Option<Duration> {
        self.0.timeout
    }

    /// The wait of a call that starts now.
    pub(crate) fn wait(&self) -> Wait {
        self.0.timeout.into()
    }
}

/// The size in bytes of `len` elements, if an array can have it.
#[inline]
pub(crate) fn size_of_array<T>(len: usize) -> Result<usize> {
    match len.checked_mul(size_of::<T>()) {
        Some(bytes) if isize::try_from(bytes).is_ok() => Ok(bytes),
        _ => Err(Error::SizeOverflow { len, element_size: size_of::<T>() }),
    }
}

format_as!(Debug for Allocator, |it| "Allocator({} for {})", it.pool(), it.agent());
