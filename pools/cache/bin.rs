//! The cached blocks of one heap and one size class.

use std::collections::VecDeque;
use std::num::NonZeroU32;

use super::heap::CHUNK;
use super::{Request, Side};
use crate::pools::Block;
use crate::sync::{Completion, Timeline};

/// How many blocks a search looks at, so that its cost does not grow with the cache.
const REACH: usize = 8;

/// A bin's place among its cache's bins, counted from 1.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BinId(pub(super) NonZeroU32);

impl BinId {
    #[inline(always)]
    pub(super) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

pub(super) struct Bin {
    pub(super) side: Side,
    pub(super) idle: Blocks,
    /// Work may still use these.
    pub(super) busy: Blocks,
    /// Busy blocks that exceed the limit. They cannot be freed yet, so their queue may reuse them.
    pub(super) overflow: Blocks,
    /// The value of the cache's clock when a block last came in.
    pub(super) last_used: u64,
}

impl Bin {
    pub(super) fn new(side: Side) -> Self {
        let (idle, busy, overflow) = Default::default();
        Self { side, idle, busy, overflow, last_used: 0 }
    }

    #[inline(always)]
    pub(super) fn keep(&mut self, block: Box<Block>, is_idle: bool) {
        if is_idle { self.idle.push(block) } else { self.busy.push(block) }
    }
}

#[derive(Default)]
pub(super) struct Blocks {
    /// The newest comes first, since the front of a deque is the quicker to find.
    list: VecDeque<Box<Block>>,
    /// Calls of `settle` since its last full scan.
    glances: usize,
}

impl Blocks {
    #[inline]
    pub(super) fn push(&mut self, block: Box<Block>) {
        self.list.push_front(block);
    }

    pub(super) fn oldest(&self) -> Option<&Block> {
        self.list.back().map(Box::as_ref)
    }

    pub(super) fn pop_oldest(&mut self) -> Option<Box<Block>> {
        if self.list.capacity() > 4 * (self.list.len() + REACH) {
            self.list.shrink_to(2 * self.list.len());
        }
        self.list.pop_back()
    }

    /// A recent block that suits `request`, with at most `slack`. With a `queue`, no other work may
    /// be using it.
    #[inline(always)]
    pub(super) fn take(
        &mut self,
        request: Request,
        slack: u16,
        queue: Option<&Timeline>,
    ) -> Option<Box<Block>> {
        let newest = self.list.pop_front()?;
        if suits(&newest, request, slack, queue) {
            return Some(newest);
        }
        self.push(newest);
        self.take_older(request, slack, queue)
    }

    #[cold]
    fn take_older(
        &mut self,
        request: Request,
        slack: u16,
        queue: Option<&Timeline>,
    ) -> Option<Box<Block>> {
        let mut recent = self.list.iter().take(REACH);
        let age = recent.position(|block| suits(block, request, slack, queue))?;
        self.list.remove(age)
    }

    /// Removes blocks whose work has finished.
    ///
    /// Work mostly finishes oldest first. Blocks behind a slow block are found by a
    /// full scan, which is rare enough to cost amortised constant time.
    pub(super) fn settle(&mut self, mut finished: impl FnMut(Box<Block>)) {
        while let Some(block) = self.list.pop_back_if(|block| block.usage.settle()) {
            finished(block);
        }
        self.glances += 1;
        if self.glances * REACH >= self.list.len() {
            self.scan(finished);
        }
    }

    /// Removes every block whose work has finished.
    pub(super) fn scan(&mut self, mut finished: impl FnMut(Box<Block>)) {
        self.glances = 0;
        for mut block in std::mem::take(&mut self.list).into_iter().rev() {
            if block.usage.settle() { finished(block) } else { self.push(block) }
        }
    }

    /// The work that uses the newest block.
    pub(super) fn newest_work(&self) -> Vec<Completion> {
        self.list.front().map(|block| block.usage.ends()).unwrap_or_default()
    }
}

/// The [slack](super::Slot::slack) of a block that is large enough for `request`.
#[inline]
pub(super) fn slack_of(block: &Block, request: Request) -> usize {
    (block.capacity - request.bytes) / CHUNK
}

#[inline(always)]
fn suits(block: &Block, request: Request, slack: u16, queue: Option<&Timeline>) -> bool {
    block.capacity >= request.bytes
        && slack_of(block, request) <= usize::from(slack)
        && block.address.addr().get() & (request.alignment - 1) == 0
        && queue.is_none_or(|queue| block.usage.is_only_on(queue))
}
