//! The memory behind a buffer, with the work that uses it.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use crate::agents::Agent;
use crate::hsa::format_as;
use crate::pools::cache::{Debt, Reserved, Slot, Span};
use crate::pools::guard::Guard;
use crate::pools::sharing::Fenced;
use crate::pools::site::Site;
use crate::pools::{Allocation, Allocator, Held};
use crate::sync::{HeldMemory, Registration, Usage, Visibility};
use crate::{Error, Result, sync};

/// A range of memory that holds one buffer at a time. It outlives the buffer, in the cache or until
/// its work has finished.
///
/// Each live buffer costs the host's heap one block, so what few blocks need is boxed.
#[repr(C)]
pub(crate) struct Block {
    /// The handle of one GPU that reaches it. It lies beside `usage`, since a launch reads both.
    reached_by: u64,
    pub(crate) usage: Usage,
    /// The count of its owners, minus 1. Only an owner can add another.
    pub(crate) co_owners: AtomicUsize,
    /// Its address on the GPUs.
    pub(crate) address: NonNull<u8>,
    /// Its address on the CPU, if the CPU can use it in place.
    pub(crate) host: Option<NonNull<u8>>,
    /// Its size in bytes.
    pub(crate) capacity: usize,
    pub(crate) site: Arc<Site>,
    /// Its place in the cache's accounts, if a heap made it.
    pub(crate) slot: Option<Slot>,
    /// Set while it holds a buffer. A cache that held its own allocator would never be dropped.
    pub(crate) allocator: Option<Allocator>,
    /// The size and the label of its buffer, for the report of a fault. It is dropped before
    /// `backing`, whose addresses another block may then get.
    pub(crate) registration: Registration,
    pub(crate) backing: Backing,
    /// Set while work keeps it beyond its cache's limit.
    pub(crate) debt: Option<Box<Debt>>,
}

// SAFETY: the pointers lead into `backing`, which can be sent.
unsafe impl Send for Block {}
// SAFETY: a shared block gives no access through them. Buffers do, under their own borrows.
unsafe impl Sync for Block {}

/// What keeps a block's memory, and gives it up when dropped.
pub(crate) enum Backing {
    /// The block is empty, or its memory belongs to somebody else.
    Nothing,
    /// A copy has named the memory by a bare pointer. The usage record has none of its other work.
    Bare,
    /// Part of a slab, whose mappings it shares with other blocks.
    Span(Span),
    /// An allocation of its own.
    Whole(Box<Reserved<Allocation>>),
    /// A mapping of its own, between guard pages.
    Fenced(Box<Reserved<Fenced>>),
    Foreign(Box<dyn Foreign>),
    /// Part of another block's memory. That block's usage record also covers this block's work.
    Part(Box<Held>),
}

/// Keeps memory that did not come from a pool. It is dropped once no work uses the memory.
pub(crate) trait Foreign: Any + Send + Sync {
    /// Maps the memory, at the same address, for all of `gpus`.
    fn grant(&self, _gpus: &[Agent]) -> Result<()> {
        Err(no_late_grant())
    }

    /// Unmaps the memory for `peer`, which is one of the `gpus` that have it.
    fn revoke(&mut self, _gpus: &[Agent], _peer: &Agent) -> Result<()> {
        Err(no_late_grant())
    }

    /// The memory of a pool that dropping it gives back.
    fn held(&self) -> Option<HeldMemory> {
        None
    }

    /// Whether its drop runs code of the user's.
    fn runs_users_code(&self) -> bool {
        false
    }
}

fn first_gpu(site: &Site) -> u64 {
    site.gpus.first().map_or(0, |gpu| gpu.raw().handle)
}

pub(crate) fn no_late_grant() -> Error {
    let reason = "pinned, imported and borrowed memory is mapped once, for the GPUs of the \
                  allocator that took it in; make that allocator with the other GPU as a peer";
    Error::Unsupported { feature: "a grant on this buffer", reason: reason.into() }
}

impl Block {
    /// A block that no work uses. The CPU finds it at the same address, if `site` lets it.
    pub(crate) fn new(
        address: NonNull<u8>,
        capacity: usize,
        site: Arc<Site>,
        backing: Backing,
        visibility: Visibility,
    ) -> Box<Self> {
        Self::with_usage(address, capacity, site, backing, visibility, Usage::new())
    }

    /// Like [`new`](Self::new), for memory whose work goes on `usage`.
    pub(crate) fn with_usage(
        address: NonNull<u8>,
        capacity: usize,
        site: Arc<Site>,
        backing: Backing,
        visibility: Visibility,
        usage: Usage,
    ) -> Box<Self> {
        let host = site.cpu.is_some().then_some(address);
        let reached_by = first_gpu(&site);
        let (co_owners, slot, allocator, debt) = Default::default();
        let registration = Registration::new(address.addr().get() as u64, capacity, visibility);
        Box::new(Self {
            reached_by,
            usage,
            co_owners,
            address,
            host,
            capacity,
            site,
            slot,
            allocator,
            registration,
            backing,
            debt,
        })
    }

    /// Has a [bare](Backing::Bare) block stand for other memory.
    #[inline]
    pub(super) fn moved_to(
        mut self: Box<Self>,
        address: NonNull<u8>,
        capacity: usize,
        site: Arc<Site>,
    ) -> Box<Self> {
        (self.reached_by, self.address, self.capacity) = (first_gpu(&site), address, capacity);
        self.site = site;
        self
    }

    /// Notes that other GPUs now reach it, so that it no longer suits its heap.
    pub(super) fn remapped(&mut self, site: Site) {
        (self.reached_by, self.site) = (first_gpu(&site), Arc::new(site));
        self.bar_reuse();
    }

    /// Whether the host can have written it with no word to its usage record, and a GPU can have
    /// cached the bytes from before.
    #[inline]
    pub(crate) fn may_be_stale(&self) -> bool {
        self.is_bare() && self.site.is_on_host && !self.site.is_coherent()
    }

    #[inline]
    fn is_bare(&self) -> bool {
        matches!(self.backing, Backing::Bare)
    }

    /// ROCr refuses empty allocations. An aligned address that is never used serves as well.
    pub(crate) fn empty(site: Arc<Site>, alignment: usize) -> Box<Self> {
        let address = alignment.max(Allocation::ALIGNMENT).try_into().expect("ALIGNMENT is not 0");
        let address = NonNull::without_provenance(address);
        Self::new(address, 0, site, Backing::Nothing, Visibility::Hidden)
    }

    /// The GPU that its buffer was made for.
    pub(crate) fn gpu(&self) -> &Agent {
        self.allocator().agent()
    }

    /// Whether the kernels of `gpu` may use it.
    #[inline(always)]
    pub(crate) fn is_reached_by(&self, gpu: &Agent) -> bool {
        self.reached_by == gpu.raw().handle || self.is_granted_to(gpu)
    }

    #[cold]
    fn is_granted_to(&self, gpu: &Agent) -> bool {
        self.site.gpus.contains(gpu)
    }

    /// Whether the host may use its buffer as [atomics](crate::Elements::atomics).
    #[inline]
    pub(crate) fn has_atomics(&self) -> bool {
        self.site.is_coherent() && !self.is_staging() && !self.is_bare()
    }

    /// Whether its buffer is the library's own, for a copy to pass through.
    #[inline]
    pub(crate) fn is_staging(&self) -> bool {
        self.slot.is_some_and(|slot| slot.is_staging())
    }

    /// The block that `self` is a part of, or else `self`.
    pub(crate) fn whole(&self) -> &Self {
        if let Backing::Part(whole) = &self.backing { whole.block() } else { self }
    }

    pub(crate) fn is_part(&self) -> bool {
        matches!(self.backing, Backing::Part(_))
    }

    pub(crate) fn allocator(&self) -> &Allocator {
        self.allocator.as_ref().expect("a buffer's block has its allocator")
    }

    /// The allocation that holds nothing but its buffer, or the buffer that it is a part of.
    #[inline]
    pub(crate) fn own_allocation(&self) -> Option<&Allocation> {
        match &self.whole().backing {
            Backing::Whole(reserved) => Some(&reserved.memory),
            _ => None,
        }
    }

    /// What protects it in debug mode.
    pub(crate) fn guard(&self) -> Option<&Guard> {
        match &self.backing {
            Backing::Whole(reserved) => reserved.guard.as_deref(),
            Backing::Fenced(reserved) => reserved.guard.as_deref(),
            _ => None,
        }
    }

    /// The bytes that it takes of its heap's memory, or 0 if no heap made it.
    #[inline]
    pub(crate) fn footprint(&self) -> usize {
        match &self.backing {
            Backing::Span(_) => self.capacity,
            Backing::Whole(reserved) => reserved.size(),
            Backing::Fenced(reserved) => reserved.size(),
            _ => 0,
        }
    }

    /// The owner of its foreign memory, if that owner is a `K`.
    pub(crate) fn keeper<K: Foreign>(&self) -> Option<&K> {
        let Backing::Foreign(keeper) = &self.whole().backing else { return None };
        (&**keeper as &dyn Any).downcast_ref()
    }

    pub(crate) fn keeper_mut<K: Foreign>(&mut self) -> Option<&mut K> {
        let Backing::Foreign(keeper) = &mut self.backing else { return None };
        (&mut **keeper as &mut dyn Any).downcast_mut()
    }

    /// Keeps it from ever holding another buffer.
    pub(crate) fn bar_reuse(&mut self) {
        if let Some(slot) = &mut self.slot {
            slot.bin = None;
        }
    }

    /// Gives up the memory once no work uses it. This does not wait.
    #[inline(never)]
    pub(crate) fn release(mut self: Box<Self>, with: impl Send + 'static) {
        if self.is_part() || self.is_bare() || self.usage.settle() {
            return drop((self, with));
        }
        let work = self.usage.ends();
        match &self.backing {
            Backing::Foreign(keeper) if keeper.runs_users_code() => {
                sync::drop_after(work, Box::new((self, with)));
            }
            _ => sync::release_memory_after(work, self.held(), Box::new((self, with))),
        }
    }

    /// The memory of a pool that dropping it gives back.
    pub(crate) fn held(&self) -> Option<HeldMemory> {
        match &self.backing {
            Backing::Foreign(keeper) => keeper.held(),
            Backing::Span(span) => Some(span.held()),
            Backing::Whole(reserved) => Some(reserved.held()),
            Backing::Fenced(reserved) => Some(reserved.held()),
            _ => None,
        }
    }
}

format_as!(Debug for Block, |it|
    "Block({} bytes at {:p} in the {})", it.capacity, it.address, it.site);
