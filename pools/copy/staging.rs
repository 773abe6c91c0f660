//! Copies that pass through pinned host memory.
//!
//! Copy engines reach only memory that the runtime knows. The caller's slice is not lent to the
//! device, which lets a copy time out safely. Chunks are buffers like any other: a usage record
//! orders the copies into and out of each chunk, and those of different chunks overlap.

use std::collections::VecDeque;
use std::ptr::NonNull;

use super::{Pace, Plan};
use crate::Result;
use crate::agents::Agent;
use crate::hsa::Wait;
use crate::pools::{Allocator, Buffer, Elements};
use crate::sync::Completion;

pub(super) const CHUNK: usize = 2 << 20;
/// The CPU works on one chunk while the engine works on the other.
const BLOCKING_CHUNKS: usize = 2;
/// How many chunks take turns in a copy that fills and empties them after its call has returned.
const ASYNCHRONOUS_CHUNKS: usize = 16;

/// The chunks of one copy, in the order of their last use.
pub(super) struct Chunks<'a> {
    allocator: Allocator,
    used: VecDeque<Buffer<u8>>,
    pace: Pace<'a>,
}

impl<'a> Chunks<'a> {
    /// Chunks that the GPUs of `near` and `peer` reach.
    pub(super) fn new(near: &Elements<u8>, peer: &Agent, pace: Pace<'a>) -> Result<Self> {
        Ok(Self { allocator: near.allocator().staging(peer)?, used: VecDeque::new(), pace })
    }

    /// A chunk for the destination of `inward`: a new one, or the one that was used longest ago.
    pub(super) fn next(&mut self, inward: Plan) -> Result<&mut Buffer<u8>> {
        let bytes = inward.end(inward.to);
        let most = if self.pace.blocks { BLOCKING_CHUNKS } else { ASYNCHRONOUS_CHUNKS };
        let oldest = (self.used.len() >= most).then(|| self.used.pop_front()).flatten();
        let chunk = match oldest.filter(|chunk| chunk.len() >= bytes) {
            Some(chunk) => chunk,
            // SAFETY: only bytes that `inward` has written are copied out.
            None => unsafe { self.allocator.chunk(bytes, self.pace)?.assume_init() },
        };
        let place = self.used.len();
        self.used.push_back(chunk);
        Ok(&mut self.used[place])
    }
}

/// Starts a copy from the heap, and returns once the source has been read. `copy` has `gpu` start on
/// each chunk.
pub(crate) fn upload<R>(
    to: &mut Elements<u8>,
    from: &[u8],
    plan: Plan,
    gpu: &Agent,
    pace: Pace<'_>,
    mut copy: impl FnMut(&mut Elements<u8>, &Elements<u8>, Plan) -> Result<R>,
) -> Result<R> {
    let (mut chunks, mut last) = (Chunks::new(to, gpu, pace)?, None);
    for (inward, outward) in plan.staged(CHUNK) {
        let chunk = chunks.next(inward)?;
        inward.run(chunk.host_slice_mut_by(pace.wait)?, from);
        last = Some(copy(to, chunk, outward)?);
        if !pace.blocks {
            // Do not wait for this chunk: its copy may follow work that waits for the caller. The
            // cache reuses the chunk once the copy has ended.
            chunks.used.clear();
        }
    }
    Ok(last.expect("an empty copy is never staged"))
}

/// Copies to the heap. `copy` has the buffer's GPU fetch each chunk while the CPU empties the one
/// before.
///
/// # Safety
///
/// The CPU may write the box at `to` during the call.
pub(crate) unsafe fn download(
    to: NonNull<u8>,
    from: &Elements<u8>,
    plan: Plan,
    wait: Wait,
    mut copy: impl FnMut(&mut Elements<u8>, &Elements<u8>, Plan) -> Result<Completion>,
) -> Result<()> {
    let mut chunks = Chunks::new(from, from.allocator().agent(), Pace::blocking(wait))?;
    let mut fetched: Option<Plan> = None;
    let empty = |chunk: &Buffer<u8>, outward: Plan| {
        // SAFETY: the caller's promise, and the chunk holds the box.
        chunk
            .host_slice_by(wait)
            .map(|chunk| unsafe { outward.run_bare(to.as_ptr(), chunk.as_ptr()) })
    };
    for (inward, outward) in plan.staged(CHUNK) {
        copy(chunks.next(inward)?, from, inward)?;
        if let Some(earlier) = fetched.replace(outward) {
            empty(&chunks.used[0], earlier)?;
        }
    }
    chunks.used.back().zip(fetched).map_or(Ok(()), |(chunk, last)| empty(chunk, last))
}

/// Starts a copy between buffers that no one GPU reaches. Each end's GPU does its half.
pub(super) fn relay(
    to: &mut Elements<u8>,
    from: &Elements<u8>,
    plan: Plan,
    pace: Pace<'_>,
) -> Result<Completion> {
    let receiver = to.allocator().clone();
    // The sender must not start on a copy that cannot be finished.
    receiver.engine().check()?;
    let mut chunks = Chunks::new(from, receiver.agent(), pace)?;
    let mut last = Completion::finished();
    for (inward, outward) in plan.staged(CHUNK) {
        let chunk = chunks.next(inward)?;
        from.allocator().engine().copy(chunk, from, inward, pace)?;
        last = receiver.engine().copy(to, chunk, outward, pace)?;
    }
    Ok(last)
}
