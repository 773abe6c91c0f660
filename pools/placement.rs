//! Saying what memory is for, and choosing the pool for that.

use crate::agents::Agent;
use crate::pools::site::{Site, coherent_cpu};
use crate::pools::{BufferError, Grain, Pool};
use crate::{Error, Result};

/// The kind of memory to allocate, named by its use, so that one program suits both an APU and a
/// discrete GPU. Pass it to [`Gpu::memory`](crate::Gpu::memory).
///
/// | | On an APU | On a discrete GPU |
/// |---|---|---|
/// | [`device`](Self::device) | The GPU's pool | The GPU's pool |
/// | [`shared`](Self::shared) | Memory that both sides use in place | The GPU's pool, staged |
/// | [`coherent`](Self::coherent) | As `shared`, but fine-grained | Fine-grained host memory |
/// | [`host`](Self::host) | Host memory | Host memory |
///
/// An APU whose firmware sets a third of the memory or more aside for the GPU, as a Strix Halo's
/// can, places buffers as a discrete GPU does.
///
/// A [`Pool`] converts to a placement in that pool.
#[derive(Debug, Clone)]
#[must_use]
pub struct Placement {
    intent: Intent,
    grain: Option<Grain>,
    peers: Vec<Agent>,
    alignment: usize,
    is_executable: bool,
    fallback: Option<Box<Placement>>,
}

#[derive(Debug, Clone)]
enum Intent {
    Device,
    Shared,
    HostVisible,
    Host,
    Pool(Pool),
    Mapped { pool: Pool, cpu: Agent },
}

impl Placement {
    /// The alignment of every buffer, except in [debug mode](crate::MemoryCache::set_debug_mode).
    /// It keeps two buffers out of one GPU cache line.
    pub const MIN_ALIGNMENT: usize = 256;

    fn new(intent: Intent) -> Self {
        let (grain, peers, fallback) = Default::default();
        Self { intent, grain, peers, alignment: 1, is_executable: false, fallback }
    }

    /// The GPU's own memory, which is the fastest for its kernels. This is the default.
    pub fn device() -> Self {
        Self::new(Intent::Device)
    }

    /// Memory that the host and kernels use in turns.
    ///
    /// On an APU the host uses it in place. On a discrete GPU it is the GPU's own, and
    /// [`inspect`](crate::Elements::inspect) and [`modify`](crate::Elements::modify) copy it.
    pub fn shared() -> Self {
        Self::new(Intent::Shared)
    }

    /// Fine-grained memory in which the host and a running kernel see each other's
    /// [atomics](crate::Elements::atomics).
    pub fn coherent() -> Self {
        Self::new(Intent::HostVisible).grain(Grain::Fine)
    }

    /// Pinned memory of the CPU node nearest to the GPU. The host always uses it in place, and
    /// copies to and from it need no staging.
    pub fn host() -> Self {
        Self::new(Intent::Host)
    }

    /// A GPU's `pool`, which `cpu` uses in place even over PCIe. The user of such a buffer must
    /// write whole lines and [read back](hsa_aql::stores::read_back) the last byte.
    pub(crate) fn mapped(pool: Pool, cpu: Agent) -> Self {
        Self::new(Intent::Mapped { pool, cpu })
    }

    /// Lets the GPU fetch commands from the memory.
    pub(crate) fn executable(self) -> Self {
        Self { is_executable: true, ..self }
    }

    /// Asks for memory of this grain instead of coarse-grained. If there is no such pool, making
    /// the allocator fails, unless [`or`](Self::or) gives a fallback.
    pub fn grain(self, grain: Grain) -> Self {
        Self { grain: Some(grain), ..self }
    }

    /// Lets the kernels of `peer` use the buffers too. Call it once for each peer.
    pub fn granted_to(mut self, peer: &Agent) -> Self {
        self.peers.push(peer.clone());
        self
    }

    /// Starts each buffer at a multiple of `alignment`, a power of two.
    pub fn aligned(self, alignment: usize) -> Self {
        Self { alignment, ..self }
    }

    /// Uses `fallback` on a machine that lacks this placement's pool or links. The fallback does
    /// not inherit this placement's grain, grants or alignment.
    pub fn or(mut self, fallback: impl Into<Self>) -> Self {
        let last = match self.fallback.take() {
            Some(earlier) => earlier.or(fallback),
            None => fallback.into(),
        };
        Self { fallback: Some(Box::new(last)), ..self }
    }

    /// The site that this means for `gpu`, and the alignment that was asked for.
    pub(crate) fn resolve(&self, gpu: &Agent) -> Result<(Site, usize)> {
        if !self.alignment.is_power_of_two() {
            return Err(BufferError::Alignment { alignment: self.alignment }.into());
        }
        match (self.site(gpu), &self.fallback) {
            (Err(Error::NoPool { .. } | Error::Unreachable { .. }), Some(next)) => {
                next.resolve(gpu)
            }
            (site, _) => Ok((site?, self.alignment)),
        }
    }

    fn site(&self, gpu: &Agent) -> Result<Site> {
        let mut site =
            Site { is_executable: self.is_executable, ..Site::new(&self.pool(gpu)?, gpu)? };
        if let Intent::Mapped { cpu, .. } = &self.intent {
            site.cpu.get_or_insert_with(|| cpu.clone());
        }
        self.peers.iter().try_fold(site, Site::with_gpu)
    }

    fn pool(&self, gpu: &Agent) -> Result<Pool> {
        let grain = self.grain.unwrap_or(Grain::Coarse);
        match &self.intent {
            Intent::Pool(pool) if self.grain.is_none() => Ok(pool.clone()),
            Intent::Mapped { pool, .. } => Ok(pool.clone()),
            Intent::Pool(pool) => Pool::with_grain(pool.owner(), grain),
            Intent::Shared if has_large_carve_out(gpu) => Pool::with_grain(gpu, grain),
            Intent::Shared | Intent::HostVisible if gpu.is_integrated() => in_place(gpu, grain),
            Intent::Device | Intent::Shared => Pool::with_grain(gpu, grain),
            Intent::Host | Intent::HostVisible => Pool::on_host(gpu, grain),
        }
    }
}

/// Whether firmware has set more aside for an APU's GPU than the driver would map of the host's
/// memory, which is half. Shared buffers in the host's pool would leave most of the memory unused.
fn has_large_carve_out(gpu: &Agent) -> bool {
    let size = |pool: Result<Pool>| pool.and_then(|pool| pool.size()).unwrap_or(0);
    gpu.is_integrated()
        && !gpu.shares_host_memory()
        && size(Pool::with_grain(gpu, Grain::Coarse)) >= size(Pool::on_host(gpu, Grain::Fine)) / 2
}

/// The APU's own pool if the CPU reaches it, or else the host's pool.
fn in_place(apu: &Agent, grain: Grain) -> Result<Pool> {
    match Pool::with_grain(apu, grain) {
        Ok(own) if coherent_cpu(&own)?.is_some() => Ok(own),
        _ => Pool::on_host(apu, grain),
    }
}

impl Default for Placement {
    fn default() -> Self {
        Self::device()
    }
}

impl From<&Pool> for Placement {
    fn from(pool: &Pool) -> Self {
        pool.clone().into()
    }
}

impl From<Pool> for Placement {
    fn from(pool: Pool) -> Self {
        Self::new(Intent::Pool(pool))
    }
}
