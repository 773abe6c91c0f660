//! What a cache keeps under its lock: the bins, and the books that hold it to its limit.
//!
//! The limit is on *spare* bytes: those reserved from ROCr that hold no buffer and are not on their
//! way in or out. That includes the gaps in slabs, since one cached block can keep a whole slab.

use std::sync::Arc;

use hsa_core::Completion;
use hsa_core::tracking::Timeline;

use super::bin::Bin;
use super::heap::{Counted, Heap, SLAB, Tally};
use super::{Request, Side, Slot, Statistics};
use crate::Block;

/// The books of one [`Side`].
#[derive(Default)]
pub(super) struct Account {
    pub(super) limit: usize,
    pub(super) reserved: Tally,
    /// Blocks that are being made, or have left the cache and are not freed yet.
    pub(super) in_transit: Tally,
    in_use: usize,
    buffers: usize,
    /// Bytes and blocks in the bins, overflow included.
    cached: usize,
    cached_blocks: usize,
    overflow: usize,
    hits: u64,
    misses: u64,
}

impl Account {
    #[inline]
    fn spare(&self) -> usize {
        self.reserved.get().saturating_sub(self.in_use + self.overflow + self.in_transit.get())
    }
}

pub(super) struct Shelf {
    pub(super) heap: Arc<Heap>,
    pub(super) bins: Vec<Bin>,
}

/// A block that has left the cache, to be released outside its lock.
pub(super) struct Leaving(Box<Block>, Counted);

impl Leaving {
    pub(super) fn release(self) {
        self.0.release(self.1);
    }
}

/// What became of a returned block.
pub(super) enum Returned {
    Kept,
    /// Kept, but older blocks must go.
    OverLimit,
    /// Kept until this work has finished.
    Overflowed(Vec<Completion>),
    Refused(Leaving),
}

#[derive(Default)]
pub(super) struct State {
    pub(super) shelves: Vec<Shelf>,
    pub(super) accounts: [Account; 3],
    pub(super) is_off: bool,
    peak_in_use: usize,
    returns: u64,
}

impl State {
    #[inline]
    pub(super) fn account(&mut self, side: Side) -> &mut Account {
        &mut self.accounts[side as usize]
    }

    #[inline]
    pub(super) fn caches(&self, side: Side) -> bool {
        !self.is_off || side == Side::Staging
    }

    /// A cached block that nothing uses, or nothing but `queue`.
    #[inline]
    pub(super) fn take(
        &mut self,
        slot: &Slot,
        request: Request,
        queue: Option<&Timeline>,
    ) -> Option<Box<Block>> {
        let bin = self.shelves[slot.shelf].bins.get_mut(request.class())?;
        let account = &mut self.accounts[slot.side as usize];
        let in_queue_order = queue.and_then(|_| {
            let overflow = bin.overflow.take(request, queue);
            account.overflow -= overflow.as_deref().map_or(0, footprint);
            overflow.or_else(|| bin.busy.take(request, queue))
        });
        let block = in_queue_order.or_else(|| bin.idle.take(request, None))?;
        account.cached -= footprint(&block);
        account.cached_blocks -= 1;
        account.hits += 1;
        self.lend(slot.side, footprint(&block));
        Some(block)
    }

    /// Enters a new block in the books.
    pub(super) fn admit(&mut self, side: Side, block: &Block) {
        self.account(side).misses += 1;
        self.lend(side, footprint(block));
    }

    #[inline]
    fn lend(&mut self, side: Side, bytes: usize) {
        let account = self.account(side);
        account.in_use += bytes;
        account.buffers += 1;
        self.peak_in_use = self.peak_in_use.max(self.total(|account| account.in_use));
    }

    /// Takes back a block, whose work has finished if it `is_idle`.
    #[inline]
    pub(super) fn give(&mut self, block: Box<Block>, slot: Slot, is_idle: bool) -> Returned {
        let class = slot.class.filter(|_| self.caches(slot.side));
        let account = self.account(slot.side);
        account.in_use -= slot.footprint;
        account.buffers -= 1;
        let Some(class) = class else {
            return Returned::Refused(Leaving(block, account.in_transit.count(slot.footprint)));
        };
        account.cached += slot.footprint;
        account.cached_blocks += 1;

        let is_over = self.is_over(slot.side);
        self.returns += 1;
        let bins = &mut self.shelves[slot.shelf].bins;
        if bins.len() <= class {
            bins.resize_with(class + 1, Bin::default);
        }
        let bin = &mut bins[class];
        bin.last_used = self.returns;
        if is_idle {
            bin.idle.push(block);
            if is_over { Returned::OverLimit } else { Returned::Kept }
        } else if is_over {
            bin.overflow.push(block);
            self.accounts[slot.side as usize].overflow += slot.footprint;
            Returned::Overflowed(bin.overflow.newest_work())
        } else {
            bin.busy.push(block);
            Returned::Kept
        }
    }

    /// Makes idle the blocks of a bin whose work has finished. Returns work that others wait for.
    pub(super) fn settle(&mut self, slot: &Slot, class: usize) -> Vec<Completion> {
        let Some(bin) = self.shelves[slot.shelf].bins.get_mut(class) else { return Vec::new() };
        bin.busy.settle(|block| bin.idle.push(block));
        bin.overflow.settle(|block| {
            self.accounts[slot.side as usize].overflow -= footprint(&block);
            bin.idle.push(block);
        });
        bin.busy.newest_work()
    }

    /// Whether the blocks of `side` must make way.
    #[inline]
    fn is_over(&self, side: Side) -> bool {
        let [device, host, _] = &self.accounts;
        let account = &self.accounts[side as usize];
        // The device's limit is also that of the two together.
        let is_over = account.spare() > account.limit
            || side != Side::Staging && device.spare() + host.spare() > device.limit;
        // Live buffers can leave more gaps than the limit. One block is kept even so, for a loop
        // that allocates and frees.
        is_over && (account.cached_blocks > 1 || account.limit < account.cached.max(SLAB))
    }

    /// A block to release while the cache is over its limit: one that could never fit, or else the
    /// oldest of the class that was used longest ago.
    pub(super) fn evict(&mut self) -> Option<Leaving> {
        let is_over = Side::ALL.map(|side| self.is_over(side));
        let shelves =
            self.shelves.iter_mut().filter(|shelf| is_over[shelf.heap.slot.side as usize]);
        let candidates = shelves.flat_map(|shelf| {
            let limit = self.accounts[shelf.heap.slot.side as usize].limit;
            shelf.bins.iter_mut().filter_map(move |bin| {
                let size = footprint(bin.idle.oldest().or(bin.busy.oldest())?);
                Some(((size <= limit, bin.last_used), bin))
            })
        });
        let (_, bin) = candidates.min_by_key(|&(order, _)| order)?;
        let block = bin.idle.pop_oldest().or_else(|| bin.busy.pop_oldest())?;
        Some(leave(&mut self.accounts, block))
    }

    /// Every cached block.
    pub(super) fn drain(&mut self) -> Vec<Leaving> {
        let mut leaving = Vec::new();
        for bin in self.shelves.iter_mut().flat_map(|shelf| shelf.bins.drain(..)) {
            for mut blocks in [bin.idle, bin.busy, bin.overflow] {
                while let Some(block) = blocks.pop_oldest() {
                    leaving.push(leave(&mut self.accounts, block));
                }
            }
        }
        self.accounts.iter_mut().for_each(|account| account.overflow = 0);
        leaving
    }

    pub(super) fn statistics(&self) -> Statistics {
        let [device, host, staging] = &self.accounts;
        Statistics {
            buffers: self.total(|account| account.buffers),
            in_use: self.total(|account| account.in_use),
            peak_in_use: self.peak_in_use,
            cached: self.total(|account| account.cached),
            reserved: self.total(|account| account.reserved.get()),
            staging: staging.reserved.get(),
            hits: device.hits + host.hits,
            misses: device.misses + host.misses,
        }
    }

    /// A figure of the caller's buffers, without the staging.
    #[inline]
    fn total(&self, figure: impl Fn(&Account) -> usize) -> usize {
        let [device, host, _] = &self.accounts;
        figure(device) + figure(host)
    }
}

fn leave(accounts: &mut [Account; 3], block: Box<Block>) -> Leaving {
    let slot = block.slot.expect("a heap made every cached block");
    let account = &mut accounts[slot.side as usize];
    account.cached -= slot.footprint;
    account.cached_blocks -= 1;
    Leaving(block, account.in_transit.count(slot.footprint))
}

#[inline]
fn footprint(block: &Block) -> usize {
    block.slot.as_ref().map_or(0, |slot| slot.footprint)
}
