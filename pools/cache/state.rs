//! What a cache keeps under its lock: the bins, and the accounts that enforce its limit.
//!
//! The limit is on [spare](super::account) bytes, which are slow to compute. So each check leaves a
//! [`Floor`]. Whatever else could keep a block out of the bins takes the floors away.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::{iter, mem};

use super::account::{Account, Floor, Leaving};
use super::bin::{Bin, BinId, slack_of};
use super::heap::{Heap, SLAB};
use super::{Request, Side, Slot, Statistics};
use crate::hsa::ThreadNumber;
use crate::pools::Block;
use crate::sync::{Completion, Timeline};

/// What became of a block that needed a check.
pub(super) enum Returned {
    Kept,
    /// Kept, but older blocks must go.
    OverLimit,
    /// Kept until this work has finished.
    Overflowed(BinId, Vec<Completion>),
    Refused(Leaving),
}

#[derive(Default)]
pub(super) struct State {
    pub(super) heaps: Vec<Arc<Heap>>,
    /// One for each size class that each heap has made.
    bins: Vec<Bin>,
    pub(super) accounts: [Account; 3],
    is_off: bool,
    is_debugging: bool,
    peak_in_use: usize,
    /// Counts the blocks that have gone into bins.
    clock: u64,
}

impl State {
    #[inline]
    pub(super) fn account(&mut self, side: Side) -> &mut Account {
        &mut self.accounts[side as usize]
    }

    pub(super) fn limit(&self) -> usize {
        self.accounts[Side::Device as usize].limit
    }

    pub(super) fn set_limit(&mut self, side: Side, bytes: usize) {
        self.account(side).limit = bytes;
        self.forget_floors();
    }

    pub(super) fn switch(&mut self, is_on: bool) {
        self.is_off = !is_on;
        self.forget_floors();
    }

    pub(super) fn switch_debug_mode(&mut self, is_on: bool) {
        self.is_debugging = is_on;
        self.forget_floors();
    }

    pub(super) fn caches(&self, side: Side) -> bool {
        !(self.is_off || self.is_debugging) || side == Side::Staging
    }

    pub(super) fn protects(&self, side: Side) -> bool {
        self.is_debugging && side != Side::Staging
    }

    /// A cached block that is idle, or that only `queue` uses.
    #[inline(always)]
    pub(super) fn take(
        &mut self,
        side: Side,
        bin: BinId,
        request: Request,
        queue: Option<&Timeline>,
    ) -> Option<Box<Block>> {
        let (bin, account) = (&mut self.bins[bin.index()], &mut self.accounts[side as usize]);
        let slack = account.slack_left;
        let in_queue_order = queue.and_then(|_| match bin.overflow.take(request, slack, queue) {
            Some(mut block) => {
                account.overflow -= block.footprint();
                block.debt.take().into_iter().for_each(|debt| debt.cancel());
                Some(block)
            }
            None => bin.busy.take(request, slack, queue),
        });
        let mut block = in_queue_order.or_else(|| bin.idle.take(request, slack, None))?;
        account.hits += 1;
        account.cached_blocks -= 1;
        let slack = slack_of(&block, request) as u16;
        self.lend(side, &mut block, slack);
        Some(block)
    }

    /// The bin for the blocks that `heap` makes for `request`.
    pub(super) fn bin_for(&mut self, heap: &Heap, request: Request) -> BinId {
        heap.bin_for(request).unwrap_or_else(|| {
            let bin = BinId(NonZeroU32::MIN.saturating_add(self.bins.len() as u32));
            self.bins.push(Bin::new(heap.side));
            heap.set_bin(request, bin);
            bin
        })
    }

    /// Adds a new block to the accounts. With no `bin`, it is not reused.
    pub(super) fn admit(&mut self, side: Side, bin: Option<BinId>, block: &mut Block) {
        block.slot = Some(Slot { side, bin, slack: 0, thread: ThreadNumber::NOBODY });
        let account = self.account(side);
        account.misses += 1;
        account.blocks += 1;
        account.bytes += block.footprint();
        self.lend(side, block, 0);
        // It may have come with a new slab.
        self.forget_floors();
    }

    #[inline(always)]
    fn lend(&mut self, side: Side, block: &mut Block, slack: u16) {
        let footprint = block.footprint();
        let Some(slot) = &mut block.slot else { return };
        (slot.slack, slot.thread) = (slack, ThreadNumber::current());
        let in_use = self.total(|account| account.in_use)
            + if side == Side::Staging { 0 } else { footprint };
        self.peak_in_use = self.peak_in_use.max(in_use);
        let account = self.account(side);
        account.in_use += footprint;
        account.slack_left -= slack;
    }

    /// Takes back a block, whose work has finished if it `is_idle`. If that needs a check, this
    /// returns the block for [`check_and_keep`](Self::check_and_keep).
    #[inline(always)]
    pub(super) fn give(&mut self, block: Box<Block>, is_idle: bool) -> Option<Box<Block>> {
        let Some(Slot { side, bin, slack, .. }) = block.slot else { return Some(block) };
        let account = self.account(side);
        account.in_use -= block.footprint();
        account.slack_left += slack;
        account.cached_blocks += 1;
        let has_room = account.in_use >= account.floor.0 && !account.has_too_many_blocks();
        let Some(bin) = bin.filter(|_| has_room) else { return Some(block) };
        self.receiving_bin(bin).keep(block, is_idle);
        None
    }

    pub(super) fn check_and_keep(&mut self, mut block: Box<Block>, is_idle: bool) -> Returned {
        let slot = block.slot.expect("a heap has made the block");
        let is_short = block.held().is_some_and(|memory| memory.store.is_short());
        let Some(bin) = slot.bin.filter(|_| self.caches(slot.side) && !is_short) else {
            self.forget_floors();
            return Returned::Refused(self.account(slot.side).dismiss(block, is_idle));
        };
        let is_over = self.check_limit(slot.side);
        if is_idle || !is_over {
            self.receiving_bin(bin).keep(block, is_idle);
            return if is_over { Returned::OverLimit } else { Returned::Kept };
        }
        let account = self.account(slot.side);
        account.overflow += block.footprint();
        account.charge(&mut block);
        let overflow = &mut self.receiving_bin(bin).overflow;
        overflow.push(block);
        Returned::Overflowed(bin, overflow.newest_work())
    }

    #[inline(always)]
    fn receiving_bin(&mut self, bin: BinId) -> &mut Bin {
        self.clock += 1;
        let bin = &mut self.bins[bin.index()];
        bin.last_used = self.clock;
        bin
    }

    /// Moves a bin's blocks whose work has finished to its idle list. Returns the work that uses
    /// the newest block that is still busy.
    pub(super) fn settle(&mut self, bin: BinId) -> Vec<Completion> {
        let bin = &mut self.bins[bin.index()];
        bin.busy.settle(|block| bin.idle.push(block));
        let account = &mut self.accounts[bin.side as usize];
        bin.overflow.settle(|block| bin.idle.push(account.repay(block)));
        bin.busy.newest_work()
    }

    /// Like [`settle`](Self::settle), for every block that exceeds the limit.
    pub(super) fn settle_overflow(&mut self) {
        for bin in &mut self.bins {
            let account = &mut self.accounts[bin.side as usize];
            bin.overflow.scan(|block| bin.idle.push(account.repay(block)));
        }
    }

    /// Says whether `side` is over its limit, and gives it a floor unless some memory is short. The
    /// floor has all the room that is left under the limits, so no other side may have one.
    fn check_limit(&mut self, side: Side) -> bool {
        self.forget_floors();
        let shared = self.limit().saturating_sub(self.total(Account::unused));
        let is_short = self.heaps.iter().any(|heap| heap.store.is_short());
        let account = self.account(side);
        let own = account.limit.saturating_sub(account.unused());
        let room = if side == Side::Staging { own } else { own.min(shared) };
        if !is_short {
            account.floor = Floor(account.in_use.saturating_sub(room));
        }
        self.is_over(side)
    }

    fn forget_floors(&mut self) {
        self.accounts.iter_mut().for_each(|account| account.floor = Floor::default());
    }

    /// Whether blocks of `side` must be evicted.
    fn is_over(&self, side: Side) -> bool {
        let account = &self.accounts[side as usize];
        // The device's limit also bounds device and host memory together.
        let is_over = account.spare() > account.limit
            || account.has_too_many_blocks()
            || side != Side::Staging && self.total(Account::spare) > self.limit();
        // Live buffers can leave more gaps than the limit. One block is kept even so, for a loop
        // that allocates and frees.
        is_over && (account.cached_blocks > 1 || account.limit < account.cached().max(SLAB))
    }

    /// A block to release while the cache is over its limit: a block larger than the limit, or else
    /// the oldest block of the least recently used class.
    pub(super) fn evict(&mut self) -> Option<Leaving> {
        let is_over = Side::ALL.map(|side| self.is_over(side));
        let bins = self.bins.iter_mut().filter(|bin| is_over[bin.side as usize]);
        let candidates = bins.filter_map(|bin| {
            let size = bin.idle.oldest().or(bin.busy.oldest())?.footprint();
            Some(((size <= self.accounts[bin.side as usize].limit, bin.last_used), bin))
        });
        let (_, bin) = candidates.min_by_key(|&(order, _)| order)?;
        let is_idle = bin.idle.oldest().is_some();
        let block = bin.idle.pop_oldest().or_else(|| bin.busy.pop_oldest())?;
        Some(self.account(block.slot?.side).dismiss(block, is_idle))
    }

    /// Every cached block. A shortage starts with this call, so it takes the floors away.
    pub(super) fn drain(&mut self) -> Vec<Leaving> {
        self.forget_floors();
        let mut leaving = Vec::new();
        for bin in &mut self.bins {
            let Bin { side, idle, busy, overflow, .. } = mem::replace(bin, Bin::new(bin.side));
            let account = &mut self.accounts[side as usize];
            account.overflow = 0;
            for (mut blocks, is_idle) in [(idle, true), (busy, false), (overflow, false)] {
                let blocks = iter::from_fn(|| blocks.pop_oldest());
                leaving.extend(blocks.map(|block| account.dismiss(block, is_idle)));
            }
        }
        leaving
    }

    pub(super) fn statistics(&self) -> Statistics {
        let [device, host, staging] = &self.accounts;
        Statistics {
            buffers: self.total(Account::buffers),
            in_use: self.total(|account| account.in_use),
            peak_in_use: self.peak_in_use,
            cached: self.total(Account::cached),
            reserved: self.total(|account| account.reserved.get()),
            staging: staging.reserved.get(),
            hits: device.hits + host.hits,
            misses: device.misses + host.misses,
        }
    }

    /// The sum of a figure over device and host memory, without staging.
    #[inline]
    fn total(&self, figure: impl Fn(&Account) -> usize) -> usize {
        let [device, host, _] = &self.accounts;
        figure(device) + figure(host)
    }
}
