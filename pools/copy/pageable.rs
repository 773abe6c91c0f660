//! Copies in a stream's order whose bare pointer is ordinary host memory.
//!
//! The host's part is a job, which runs when its turn comes. So the caller does not wait for the
//! stream's earlier work.

use std::ops::Range;
use std::ptr;
use std::sync::Mutex;

use super::staging::{CHUNK, Chunks};
use super::{Pace, Plan};
use crate::Result;
use crate::agents::Agent;
use crate::hsa::lock;
use crate::pools::{Allocator, Buffer, Elements};
use crate::sync::ranges::meet;
use crate::sync::{Access, Completion, Job, WorkSet, push_pruning};

/// The addresses that unfinished downloads are to write.
static DOWNLOADS: Mutex<Vec<(Range<usize>, Completion)>> = Mutex::new(Vec::new());

/// Whether an unfinished download is to write any of the `bytes` at `start`.
pub(crate) fn is_awaiting_download(start: *const u8, bytes: usize) -> bool {
    let source = start.addr()..start.addr() + bytes;
    lock(&DOWNLOADS).iter().any(|(range, work)| meet(range, &source) && !work.end().is_finished())
}

/// Notes that `work` is to write the box of `plan` at `to`.
pub(crate) fn note_download(to: *mut u8, plan: Plan, work: &Completion) {
    let download = (to.addr() + plan.to.offset..to.addr() + plan.end(plan.to), work.clone());
    push_pruning(&mut lock(&DOWNLOADS), download, |(_, work)| !work.end().is_finished());
}

/// Pinned memory that holds all of the box of `plan`, and that `gpu` reaches too. Also returns the
/// plans into it and out of it.
pub(crate) fn room_for(
    allocator: &Allocator,
    plan: Plan,
    (gpu, pace): (&Agent, Pace<'_>),
) -> Result<(Buffer<u8>, Plan, Plan)> {
    let size = plan.width.next_multiple_of(4) * plan.rows * plan.planes;
    let (inward, outward) = plan.staged(size).next().expect("the plan is not empty");
    let chunk = allocator.staging(gpu)?.chunk(size, pace)?;
    // SAFETY: the caller writes the box before it is copied out, and nothing else is.
    Ok((unsafe { chunk.assume_init() }, inward, outward))
}

/// Copies a box to the new `room`, now.
///
/// # Safety
///
/// The CPU may read the box at `from`, and `room` holds it.
pub(crate) unsafe fn take_snapshot(
    room: &mut Elements<u8>,
    from: *const u8,
    plan: Plan,
) -> Result<()> {
    // SAFETY: the caller's promise.
    room.host_slice_mut().map(|room| unsafe { plan.run_bare(room.as_mut_ptr(), from) })
}

/// Starts a short copy from `room` to `to`, which runs once `room` has been `filled`.
///
/// # Safety
///
/// The CPU may write the box at `to` from then on, until the result has ended. `room` holds the box.
pub(crate) unsafe fn empty_room(
    to: *mut u8,
    room: &Elements<u8>,
    plan: Plan,
    (gpu, filled): (&Agent, Completion),
) -> Result<Completion> {
    // SAFETY: the caller's promise, and the room's usage record keeps the room for the job.
    let work = unsafe { on_host(gpu, [to, host_address(room)], plan, &[filled]) }?;
    room.block().usage.record_job(&work, Access::Read, &WorkSet::default());
    Ok(work)
}

/// Starts a copy that reads `from` only after `pace.after`. `copy` has `gpu` empty a chunk.
/// It is also given the host's copy that fills the chunk.
///
/// # Safety
///
/// The CPU may read the box at `from` from then on, until the last of those copies has ended.
pub(crate) unsafe fn upload(
    to: &mut Elements<u8>,
    from: *const u8,
    plan: Plan,
    (gpu, pace): (&Agent, Pace<'_>),
    mut copy: impl FnMut(&mut Elements<u8>, &Elements<u8>, Plan, &Completion) -> Result<()>,
) -> Result<()> {
    let mut chunks = Chunks::new(to, gpu, pace)?;
    for (inward, outward) in plan.staged(CHUNK) {
        let chunk = chunks.next(inward)?;
        let mut after = chunk.conflicts(Access::Write);
        after.push(pace.after.clone());
        // SAFETY: the caller's promise, and the chunk's usage record keeps the chunk for the job.
        let filled =
            unsafe { on_host(gpu, [host_address(chunk), from.cast_mut()], inward, &after) }?;
        chunk.block().usage.record_job(&filled, Access::Write, &WorkSet::default());
        copy(to, chunk, outward, &filled)?;
    }
    Ok(())
}

fn host_address(chunk: &Elements<u8>) -> *mut u8 {
    chunk.as_host_ptr().expect("staging is host memory")
}

/// # Safety
///
/// As for [`Plan::run_bare`], from the end of `after` until the result has ended.
unsafe fn on_host(
    gpu: &Agent,
    ends: [*mut u8; 2],
    plan: Plan,
    after: &[Completion],
) -> Result<Completion> {
    let ends = ends.map(<*mut u8>::expose_provenance);
    Job::copy_on_host(gpu, after, move || {
        let [to, from] = ends.map(ptr::with_exposed_provenance_mut);
        // SAFETY: the caller's promise.
        unsafe { plan.run_bare(to, from) }
    })
}
