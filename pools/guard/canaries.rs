//! Writing and checking the known bytes beside a buffer.
//!
//! **Threads.** Launches that only read a buffer may check it at once. So the CPU uses atomics, and
//! copies go through a view with a usage record of its own.

use std::ops::Range;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::Result;
use crate::hsa::Wait;
use crate::pools::block::Backing;
use crate::pools::copy::{Pace, Plan, staging};
use crate::pools::{Allocator, Block, Buffer, BufferError};
use crate::sync::{Access, Completion, Visibility, WorkSet};

/// The byte that belongs at `address`.
///
/// It varies, or a kernel that copies past the ends of two buffers would go unseen. It is never a
/// byte of a small integer, and the floats that it makes are small enough for a sum to change them.
fn expected(address: usize) -> u8 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = (address as u64).wrapping_mul(ODD);
    let noise = (mixed ^ mixed >> 32).wrapping_mul(ODD) >> 32;
    if address % 4 == 3 { 0xc0 } else { 0x80 + (noise % 127) as u8 }
}

impl Block {
    /// Fails if the bytes beside the buffer have been written, and restores them. Call it when a
    /// launch on the buffer has finished. It does nothing for a buffer that has no protection.
    pub(crate) fn check_canaries(&self, wait: Wait) -> Result<()> {
        if self.is_part() {
            return self.whole().check_canaries(wait);
        }
        let Some(mut canaries) = Canaries::of(self, self.allocator()) else { return Ok(()) };
        let Some(damaged) = canaries.first_damaged(wait)? else { return Ok(()) };
        // Report the damage even if the repair fails. The next check will then fail too.
        let _ = canaries.write(Access::Read, wait).and_then(|repair| repair.wait(wait));
        let (label, size, address) = (self.label(), self.registration.size(), self.address);
        let offset = damaged.wrapping_sub(address.addr().get()) as isize;
        Err(BufferError::Canary { label, address: address.addr().get(), size, offset }.into())
    }

    /// Starts to write the canaries of a new block, if it has any. All work on it comes after that.
    pub(crate) fn plant_canaries(&mut self, allocator: &Allocator) -> Result<()> {
        let Some(mut canaries) = Canaries::of(self, allocator) else { return Ok(()) };
        canaries.write(Access::Write, allocator.wait()).map(drop)
    }
}

struct Canaries<'a> {
    block: &'a Block,
    /// The addresses of the canaries that are not empty.
    ranges: Vec<Range<usize>>,
    /// Spans both canaries and the buffer between them. Only the canaries are accessed.
    view: Buffer<u8>,
}

impl<'a> Canaries<'a> {
    fn of(block: &'a Block, allocator: &Allocator) -> Option<Self> {
        let [before, after] = block.guard()?.canaries.clone();
        let start = NonNull::new(block.address.as_ptr().with_addr(before.start))?;
        let (len, site) = (after.end - before.start, block.site.clone());
        let view = Block::new(start, len, site, Backing::Nothing, Visibility::Hidden);
        // SAFETY: these bytes are the block's. It is borrowed, and keeps each copy on its record.
        let view = unsafe { Buffer::from_block(view, allocator, len) };
        let ranges = [before, after].into_iter().filter(|range| !range.is_empty()).collect();
        Some(Self { block, ranges, view })
    }

    /// Starts to write the canaries. The block's usage record counts the copies as `access`.
    fn write(&mut self, access: Access, wait: Wait) -> Result<Completion> {
        let mut last = Completion::finished();
        for range in &self.ranges {
            let bytes = Vec::from_iter(range.clone().map(expected));
            if let Some(cells) = self.in_place(range) {
                cells.iter().zip(bytes).for_each(|(it, byte)| it.store(byte, Ordering::Relaxed));
                continue;
            }
            let offsets = self.offsets(range);
            let (allocator, plan) = (self.view.allocator().clone(), Plan::linear(bytes.len()));
            let pace = Pace { after: &last, blocks: false, wait };
            let copy = |to: &mut _, chunk: &_, plan| allocator.engine().copy(to, chunk, plan, pace);
            let to = &mut self.view.slice_mut(offsets)?;
            last = staging::upload(to, &bytes, plan, allocator.agent(), pace, copy)?;
            self.block.usage.record_job(&last, access, &WorkSet::default());
        }
        Ok(last)
    }

    fn first_damaged(&self, wait: Wait) -> Result<Option<usize>> {
        for range in &self.ranges {
            let mut bytes = range.clone().zip(self.read(range, wait)?);
            if let Some((address, _)) = bytes.find(|&(address, byte)| byte != expected(address)) {
                return Ok(Some(address));
            }
        }
        Ok(None)
    }

    fn read(&self, range: &Range<usize>, wait: Wait) -> Result<Vec<u8>> {
        if let Some(cells) = self.in_place(range) {
            return Ok(cells.iter().map(|cell| cell.load(Ordering::Relaxed)).collect());
        }
        // The copies that write a new buffer's canaries may still be running.
        self.block.usage.wait(Access::Read, wait)?;
        let (allocator, canary) = (self.view.allocator(), self.view.slice(self.offsets(range))?);
        let chunk = allocator.staging(allocator.agent())?.uninit::<u8>(range.len())?;
        // SAFETY: the copy writes all of it before it is read.
        let mut chunk = unsafe { chunk.assume_init() };
        let plan = Plan::linear(range.len());
        let copy = allocator.engine().copy(&mut chunk, &canary, plan, Pace::at_once(wait))?;
        self.block.usage.record_job(&copy, Access::Read, &WorkSet::default());
        Ok(chunk.host_slice_by(wait)?.to_vec())
    }

    fn in_place(&self, range: &Range<usize>) -> Option<&[AtomicU8]> {
        let start = self.block.host?.as_ptr().with_addr(range.start);
        // SAFETY: the CPU finds a pool's memory where GPUs do, and accesses these bytes only
        // atomically.
        Some(unsafe { slice::from_raw_parts(start.cast(), range.len()) })
    }

    fn offsets(&self, range: &Range<usize>) -> Range<usize> {
        let start = self.view.as_ptr().addr();
        range.start - start..range.end - start
    }
}
