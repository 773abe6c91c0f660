//! Keeps the blocks of dropped buffers for new ones.
//!
//! **Threads.** One lock guards the [`state`]. Nothing is allocated, freed or waited for under it.
//!
//! **Order.** A block keeps its usage record in the cache. It is handed out when that work has
//! finished, or earlier to a caller who names the one queue that the work is on. The work stays on
//! record, so the choice of a block can cost time but never safety.

mod account;
mod backlog;
mod bin;
mod fit;
mod gaps;
mod heap;
mod modes;
mod size;
mod state;
mod tally;

use std::ops::DerefMut;
use std::sync::{Arc, Mutex, Weak};
use std::{fmt, iter, ptr};

use self::account::Leaving;
pub use self::account::Statistics;
use self::backlog::Backlog;
pub(crate) use self::backlog::Debt;
use self::bin::BinId;
pub(crate) use self::fit::Fit;
pub(crate) use self::heap::{Heap, Reserved, Span};
pub(crate) use self::size::Request;
use self::state::{Returned, State};
use crate::hsa::{Instance, SpinLock, ThreadNumber, Wait, lock, process};
use crate::pools::block::Backing;
use crate::pools::site::Site;
use crate::pools::{Block, Pool, shortage};
use crate::sync::{Completion, Store, Timeline};
use crate::{Result, sync};

/// The default limit on cached host memory, which other programs need, and on staging.
const SMALL_LIMIT: usize = 64 << 20;

/// The slack of a side's buffers together is at most the GPU's memory divided by this.
const SLACK_DIVISOR: usize = 256;

/// Every cache of the process. An allocation that runs out of memory trims them all. A cache that
/// is being dropped stays listed until it has dismissed its blocks.
static CACHES: Mutex<Vec<Weak<MemoryCache>>> = Mutex::new(Vec::new());

/// The kinds of memory that have a limit each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Device,
    Host,
    /// The library's own pinned memory, for copies.
    Staging,
}

impl Side {
    const ALL: [Self; 3] = [Self::Device, Self::Host, Self::Staging];
}

/// A block's place in its cache.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Slot {
    side: Side,
    /// `None` if the block must not be reused.
    pub(crate) bin: Option<BinId>,
    /// How many whole chunks of ROCr's a reused block has beyond its buffer's needs.
    slack: u16,
    /// The thread that allocated its latest buffer.
    thread: ThreadNumber,
}

impl Slot {
    #[inline]
    pub(crate) fn is_staging(&self) -> bool {
        self.side == Side::Staging
    }
}

/// Freed memory that a [`Gpu`](crate::Gpu) handle keeps for reuse, of every placement.
///
/// An allocation that runs out of memory first empties every cache in the process. Other libraries
/// cannot do that, so call [`trim`](Self::trim) before they allocate much.
pub struct MemoryCache {
    state: SpinLock<State>,
    /// Keeps the runtime open, as every object does.
    _instance: Instance,
}

impl MemoryCache {
    /// A cache for the GPU whose own memory is `pool`.
    pub(crate) fn new(pool: &Pool) -> Result<Arc<Self>> {
        let mut state = State::default();
        state.switch(!heap::fragments_are_off());
        state.switch_debug_mode(crate::hsa::is_debug_mode_requested());
        Side::ALL.into_iter().for_each(|side| state.set_limit(side, SMALL_LIMIT));
        let size = pool.size()?;
        let slack = u16::try_from(size / SLACK_DIVISOR / heap::CHUNK).unwrap_or(u16::MAX);
        state.accounts.iter_mut().for_each(|account| account.slack_left = slack);
        if !pool.is_nodes_memory() {
            state.set_limit(Side::Device, size / 4);
        }
        let _instance = pool.owner().instance().clone();
        let cache = Arc::new(Self { state: SpinLock::new(state), _instance });
        lock(&CACHES).push(Arc::downgrade(&cache));
        Ok(cache)
    }

    /// Its current figures.
    pub fn statistics(&self) -> Statistics {
        sync::release_finished();
        self.state.lock().statistics()
    }

    /// Gives back all cached memory and idle staging, without waiting. Memory that work still uses
    /// is freed after that work, at the next read, buffer or queue wait, or uncached allocation.
    pub fn trim(&self) {
        self.drain();
        sync::release_finished();
    }

    /// The most bytes that are kept beyond those of live buffers and unfinished work.
    ///
    /// By default it is a quarter of a discrete GPU's memory, of which at most 64 MiB are host
    /// memory. On an APU, where the cache takes the node's own memory, it is 64 MiB. A slab of up
    /// to 4 MiB stays for as long as any small buffer lives in it.
    ///
    /// If dropped buffers that work still uses exceed the limit by about 64 MiB, their thread's next
    /// allocation may wait for that work. A timeout ends that wait with no error.
    pub fn limit(&self) -> usize {
        self.state.lock().limit()
    }

    /// Sets the [`limit`](Self::limit), for memory of any kind, and gives back what exceeds it.
    pub fn set_limit(&self, bytes: usize) {
        if process::is_forked() {
            return;
        }
        for side in [Side::Device, Side::Host] {
            self.state.lock().set_limit(side, bytes);
        }
        self.shrink();
    }

    /// Trims every cache, and waits for other threads that are freeing memory.
    pub(crate) fn trim_all() {
        Self::drain_all();
        sync::release_finished();
        if !sync::is_sweeping() {
            Store::wait_for_releases();
        }
    }

    /// Has every block that is cached now freed, retired or counted as releasing.
    pub(crate) fn drain_all() {
        let caches = lock(&CACHES).clone();
        for cache in caches {
            let is_listed = || lock(&CACHES).iter().any(|it| it.ptr_eq(&cache));
            match cache.upgrade() {
                Some(cache) => cache.drain(),
                None => {
                    let is_gone = || Ok(process::leaks_on_drop() || !is_listed());
                    let _ = Wait::sleeping().poll_until(&"a cache's drop", is_gone);
                }
            }
        }
    }

    /// The heap for `site`. Staging has separate heaps.
    pub(crate) fn heap(&self, site: Site, is_staging: bool) -> Arc<Heap> {
        let side = match site.is_on_host {
            _ if is_staging => Side::Staging,
            true => Side::Host,
            false => Side::Device,
        };
        let mut state = self.state.lock();
        if let Some(heap) = state.heaps.iter().find(|heap| heap.side == side && *heap.site == site)
        {
            return heap.clone();
        }
        let reserved = state.account(side).reserved.clone();
        let heap = Arc::new(Heap::new(site, side, reserved));
        state.heaps.push(heap.clone());
        heap
    }

    /// A cached block of `heap`, if one is at hand. See [`State::take`].
    #[inline(always)]
    pub(crate) fn take(
        &self,
        heap: &Heap,
        request: Request,
        queue: Option<&Timeline>,
    ) -> Option<Box<Block>> {
        let bin = heap.bin_for(request)?;
        self.state.lock().take(heap.side, bin, request, queue)
    }

    /// A block whose work has finished by now, or else a new one. A caller that `may_run_ahead`
    /// first waits while its thread's [`backlog`] is full.
    pub(crate) fn obtain(
        &self,
        heap: &Heap,
        request: Request,
        wait: Wait,
        may_run_ahead: bool,
    ) -> Result<Box<Block>> {
        let mut state = self.state.lock();
        let backlog = state.account(heap.side).backlogs.of(ThreadNumber::current());
        backlog.iter().for_each(|backlog| backlog.begin_round());
        let bin = heap.bin_for(request);
        let awaited = bin.map(|bin| state.settle(bin)).unwrap_or_default();
        if let Some(block) = bin.and_then(|bin| state.take(heap.side, bin, request, None)) {
            return Ok(block);
        }
        drop(state);
        // Dropping a buffer leaves its epoch open, to save a packet. Close it to get the block.
        awaited.iter().for_each(Completion::close);
        let backlog = backlog.filter(|_| may_run_ahead && shortage::may_wait_for_work());
        match backlog.and_then(|backlog| self.catch_up(&backlog, heap, request, wait)) {
            Some(block) => Ok(block),
            None => self.make(heap, request, Fit::Packed, wait),
        }
    }

    /// Waits until `backlog` has room, a block for `request` has come back, or `wait` is over.
    fn catch_up(
        &self,
        backlog: &Backlog,
        heap: &Heap,
        request: Request,
        wait: Wait,
    ) -> Option<Box<Block>> {
        let mut block = None;
        if backlog.is_full(heap.side) {
            // After a timeout the caller gets new memory, as it does after a stall.
            let _ = wait.poll_until(&"dropped buffers", || {
                let mut state = self.state.lock();
                state.settle_overflow();
                if let Some(bin) = heap.bin_for(request) {
                    state.settle(bin);
                    block = state.take(heap.side, bin, request, None);
                }
                drop(state);
                sync::release_finished();
                self.shrink();
                Ok(block.is_some() || !backlog.is_full(heap.side))
            });
        }
        block
    }

    pub(crate) fn make(
        &self,
        heap: &Heap,
        request: Request,
        fit: Fit,
        wait: Wait,
    ) -> Result<Box<Block>> {
        let side = heap.side;
        let in_transit = self.state.lock().account(side).in_transit.clone();
        shortage::retry(&heap.pool, Some(wait), || {
            let fit = self.fit_for(heap, fit)?;
            let request = fit.align(request);
            // Capped, so that the tally cannot overflow for sizes that are about to be refused.
            let _arriving = in_transit.count(heap.footprint(request, fit).min(1 << 48));
            let mut block = heap.make(request, fit)?;
            let mut state = self.state.lock();
            let bin = (fit == Fit::Packed).then(|| state.bin_for(heap, request));
            state.admit(side, bin, &mut block);
            Ok(block)
        })
    }

    /// Takes the block of a dropped buffer. This never waits for the device.
    #[inline(always)]
    pub(crate) fn give(self: &Arc<Self>, mut block: Box<Block>) {
        if matches!(&block.backing, Backing::Whole(own) if own.memory.is_widened()) {
            block.bar_reuse();
        }
        if block.slot.is_none() {
            return block.release(());
        }
        let is_idle = block.usage.is_unused() || !block.usage.seems_busy() && block.usage.settle();
        let mut state = self.state.lock();
        if let Some(block) = state.give(block, is_idle) {
            self.check_and_keep(state, block, is_idle);
        }
    }

    #[cold]
    fn check_and_keep(
        self: &Arc<Self>,
        mut state: impl DerefMut<Target = State>,
        block: Box<Block>,
        is_idle: bool,
    ) {
        let returned = state.check_and_keep(block, is_idle);
        drop(state);
        match returned {
            Returned::Kept => {}
            Returned::OverLimit => self.shrink(),
            Returned::Refused(leaving) => leaving.release(),
            Returned::Overflowed(bin, work) => {
                let reminder = Reminder { cache: Arc::downgrade(self), bin };
                sync::release_after(work, reminder);
            }
        }
    }

    #[cold]
    fn shrink(&self) {
        iter::from_fn(|| self.state.lock().evict()).for_each(Leaving::release);
    }

    fn drain(&self) {
        if process::is_forked() {
            return;
        }
        let leaving = self.state.lock().drain();
        leaving.into_iter().for_each(Leaving::release);
    }
}

/// Dropped when the work on an overflow block has finished. Its drop shrinks the cache.
struct Reminder {
    cache: Weak<MemoryCache>,
    bin: BinId,
}

impl Drop for Reminder {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        if let Some(cache) = self.cache.upgrade() {
            cache.state.lock().settle(self.bin);
            cache.shrink();
        }
    }
}

impl Drop for MemoryCache {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        let leaving = self.state.get_mut().drain();
        lock(&CACHES).retain(|cache| !ptr::eq(cache.as_ptr(), self));
        leaving.into_iter().for_each(Leaving::release);
    }
}

impl fmt::Debug for MemoryCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MemoryCache").field(&self.state.lock().statistics()).finish()
    }
}
