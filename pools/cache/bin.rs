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
    /// The latest to come in, unless it has been taken. A loop that frees and allocates finds it
    /// with fewer dependent loads than the front of `older`.
    newest: Option<Box<Block>>,
    /// From new to old.
    older: VecDeque<Box<Block>>,
    /// Calls of `settle` since its last full scan.
    glances: usize,
}

impl Blocks {
    #[inline]
    pub(super) fn push(&mut self, block: Box<Block>) {
        if let Some(previous) = self.newest.replace(block) {
            self.older.push_front(previous);
        }
    }

    pub(super) fn oldest(&self) -> Option<&Block> {
        self.older.back().or(self.newest.as_ref()).map(Box::as_ref)
    }

    pub(super) fn pop_oldest(&mut self) -> Option<Box<Block>> {
        if self.older.capacity() > 4 * (self.older.len() + REACH) {
            self.older.shrink_to(2 * self.older.len());
        }
        self.older.pop_back().or_else(|| self.newest.take())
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
        if self.newest.is_none() {
            self.newest = Some(self.older.pop_front()?);
        }
        match self.newest.take_if(|block| suits(block, request, slack, queue)) {
            None => self.take_older(request, slack, queue),
            found => found,
        }
    }

    #[cold]
    fn take_older(
        &mut self,
        request: Request,
        slack: u16,
        queue: Option<&Timeline>,
    ) -> Option<Box<Block>> {
        let mut recent = self.older.iter().take(REACH);
        let age = recent.position(|block| suits(block, request, slack, queue))?;
        self.older.remove(age)
    }

    /// Removes blocks whose work has finished.
    ///
    /// Work mostly finishes oldest first. Blocks behind a slow block are found by a
    /// full scan, which is rare enough to cost amortised constant time.
    pub(super) fn settle(&mut self, mut finished: impl FnMut(Box<Block>)) {
        while let Some(block) = self.older.pop_back_if(|block| block.usage.settle()) {
            finished(block);
        }
        self.glances += 1;
        if self.glances * REACH >= self.older.len() {
            self.scan(finished);
        }
    }

    /// Removes every block whose work has finished.
    pub(super) fn scan(&mut self, mut finished: impl FnMut(Box<Block>)) {
        let Self { newest, older, .. } = std::mem::take(self);
        for mut block in older.into_iter().rev().chain(newest) {
            if block.usage.settle() { finished(block) } else { self.push(block) }
        }
    }

    /// The work that uses the newest block.
    pub(super) fn newest_work(&self) -> Vec<Completion> {
        let newest = self.newest.as_ref().or(self.older.front());
        newest.map(|block| block.usage.ends()).unwrap_or_default()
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
