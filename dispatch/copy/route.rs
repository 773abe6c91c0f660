//! Chooses the way for each copy and fill that is not a launch in a stream's own queue.

use std::ptr::NonNull;

use super::alone::Alone;
use super::{Blit, Blits};
use crate::Result;
use crate::hsa::{Wait, process};
use crate::pools::copy::{self, Pace, Plan, check_pattern, in_place, repeat, staging};
use crate::pools::{Elements, Origin, Overwrite};
use crate::sync::{self, Access, Completion};

/// Up to this size, the CPU copies sooner than a GPU could with the heap's pages pinned.
const MOST_CPU_COPY: usize = 4 << 20;
/// Beyond this size, pinning the heap's pages is faster than staging. The figure is HIP's.
const MOST_STAGED: usize = 1 << 20;
/// Beyond this size, pinning and waiting for the GPU returns sooner than staging does.
const WAITING_PAYS: usize = 32 << 20;
/// The CPU fills this much in about the time of a launch and its wait.
const MOST_CPU_FILL: usize = 256 << 10;

/// Copies the bytes of `plan`, which have been checked to lie within both ends.
pub(crate) fn copy(
    to: &mut Elements<u8>,
    from: Origin<'_, u8>,
    plan: Plan,
    pace: Pace<'_>,
) -> Result<Completion> {
    if plan.is_empty() {
        return Ok(Completion::finished());
    }
    write(to, plan.bytes(), pace, |to| match from {
        Origin::Heap(data) => upload(to, data, plan, pace),
        Origin::Buffer(from) => between(to, from, plan, pace),
    })
}

/// Repeats `pattern` over `to`.
pub(crate) fn fill(to: &mut Elements<u8>, pattern: &[u8], pace: Pace<'_>) -> Result<Completion> {
    let bytes = to.len();
    check_pattern(pattern, bytes)?;
    if bytes == 0 {
        return Ok(Completion::finished());
    }
    write(to, bytes, pace, |to| {
        let suits_cpu = bytes <= MOST_CPU_FILL || pace.blocks && to.block().site.is_on_host;
        if suits_cpu && lets_cpu_write(to, pace)? {
            repeat(to.host_slice_mut_by(pace.wait)?, pattern);
            return Ok(Completion::finished());
        }
        let allocator = to.allocator().clone();
        match Alone::of(&allocator) {
            Some(alone) => {
                alone.blits.fill(to, pattern, || pace.alone(), &mut |blit: &Blit<'_>| {
                    alone.submit(blit, pace)
                })
            }
            None => copy::fill_by_engine(to, pattern, pace),
        }
    })
}

/// Has `start` write so many `bytes` of `to`, and waits if the call blocks. If those are all of
/// `to`, this makes good the failure of an earlier write.
fn write(
    to: &mut Elements<u8>,
    bytes: usize,
    pace: Pace<'_>,
    start: impl FnOnce(&mut Elements<u8>) -> Result<Completion>,
) -> Result<Completion> {
    process::check()?;
    let is_whole = bytes == to.len();
    if is_whole && pace.blocks {
        // A write that fails meanwhile is made good too, even if it covers more than `to`.
        to.block().usage.ends().iter().try_for_each(|work| work.wait(pace.wait))?;
    }
    let overwrite = is_whole.then(|| to.overwrite(pace.after));
    let last = start(to)?;
    overwrite.into_iter().for_each(Overwrite::confirm);
    if pace.blocks {
        last.wait(pace.wait)?;
    }
    Ok(last)
}

/// Whether the CPU can write `to` now. A blocking call waits for that.
fn lets_cpu_write(to: &Elements<u8>, pace: Pace<'_>) -> Result<bool> {
    if to.is_host_visible() && pace.blocks {
        to.wait_for_conflicts(Access::Write, pace.wait)?;
    }
    Ok(to.is_host_visible() && can_write_now(to, pace))
}

fn can_write_now(to: &Elements<u8>, pace: Pace<'_>) -> bool {
    pace.after.is_finished() && to.conflicts(Access::Write).is_empty()
}

/// A GPU moves much of its own memory faster than one thread does, even if the CPU reaches it.
fn suits_cpu(elements: &Elements<u8>, plan: Plan) -> bool {
    elements.block().site.is_on_host || plan.bytes() < MOST_CPU_COPY
}

/// A GPU that has been lent the heap's pages cannot be left to finish after a timeout.
fn suits_pinning(plan: Plan, wait: Wait) -> bool {
    plan.is_linear() && plan.bytes() > MOST_STAGED && !wait.has_deadline()
}

fn upload(to: &mut Elements<u8>, from: &[u8], plan: Plan, pace: Pace<'_>) -> Result<Completion> {
    if suits_cpu(to, plan) && lets_cpu_write(to, pace)? {
        plan.run(to.host_slice_mut_by(pace.wait)?, from);
        return Ok(Completion::finished());
    }
    let allocator = to.allocator().clone();
    if let Some(alone) = Blits::suit_host(plan).then(|| Alone::of(&allocator)).flatten() {
        return alone.blits.upload(to, from, plan, || pace.alone(), &mut |blit: &Blit<'_>| {
            alone.submit(blit, pace)
        });
    }
    let may_wait = pace.blocks || plan.bytes() > WAITING_PAYS && can_write_now(to, pace);
    if may_wait && suits_pinning(plan, pace.wait) && in_place::upload(to, from, plan, pace.wait)? {
        return Ok(Completion::finished());
    }
    let copy = |to: &mut _, chunk: &_, plan| allocator.engine().copy(to, chunk, plan, pace);
    staging::upload(to, from, plan, allocator.agent(), pace, copy)
}

/// Copies the bytes of `plan` to the heap, and waits.
///
/// # Safety
///
/// The CPU may write the box at `to` during the call, and nothing else uses its bytes.
pub(crate) unsafe fn download(
    to: NonNull<u8>,
    from: &Elements<u8>,
    plan: Plan,
    wait: Wait,
) -> Result<()> {
    if plan.is_empty() {
        return Ok(());
    }
    process::check()?;
    assert!(plan.end(plan.from) <= from.len());
    let (allocator, pace) = (from.allocator(), Pace::blocking(wait));
    // SAFETY: the caller's promise, and `from` holds its box.
    unsafe {
        if from.is_host_visible() && suits_cpu(from, plan) {
            plan.run_bare(to.as_ptr(), from.host_slice_by(wait)?.as_ptr());
            from.unless_wiped(())?;
        } else if let Some(alone) = Blits::suit_host(plan).then(|| Alone::of(allocator)).flatten() {
            let submit = &mut |blit: &Blit<'_>| alone.submit(blit, pace);
            let copy = |chunk: &mut _, from: &_, plan| alone.blits.copy(chunk, from, plan, submit);
            staging::download(to, from, plan, wait, copy)?;
        } else if !(suits_pinning(plan, wait) && in_place::download(to, from, plan, wait)?) {
            let engine = allocator.engine();
            let copy = |chunk: &mut _, from: &_, plan| engine.copy(chunk, from, plan, pace);
            staging::download(to, from, plan, wait, copy)?;
        }
    }
    sync::release_finished();
    Ok(())
}

/// The caller has the only borrow of `to`.
fn blit_between(
    to: &Elements<u8>,
    from: &Elements<u8>,
    plan: Plan,
    pace: Pace<'_>,
) -> Option<Result<Completion>> {
    // Writes cross a link faster than reads, so the source's GPU comes first.
    let alone = [from.allocator(), to.allocator()]
        .into_iter()
        .filter(|allocator| Blits::suit(allocator.agent(), to, from, plan))
        .find_map(Alone::of)?;
    Some(alone.blits.copy(to, from, plan, &mut |blit: &Blit<'_>| alone.submit(blit, pace)))
}

fn between(
    to: &mut Elements<u8>,
    from: &Elements<u8>,
    plan: Plan,
    pace: Pace<'_>,
) -> Result<Completion> {
    blit_between(to, from, plan, pace).unwrap_or_else(|| copy::between(to, from, plan, pace))
}

/// Moves `bytes` within `both`, and waits.
pub(super) fn within(
    both: &mut Elements<u8>,
    to: usize,
    from: usize,
    bytes: usize,
    wait: Wait,
) -> Result<()> {
    if bytes == 0 || to == from {
        return Ok(());
    }
    let (allocator, pace) = (both.allocator().clone(), Pace::blocking(wait));
    if to.abs_diff(from) < bytes {
        // Neither a kernel nor an engine copies in order.
        let aside = allocator.copy_of(&both.slice(from..from + bytes)?)?;
        return copy(both, Origin::Buffer(&aside), Plan::shifted(to, 0, bytes), pace).map(drop);
    }
    let plan = Plan::shifted(to, from, bytes);
    let start = |both: &mut Elements<u8>| {
        blit_between(both, both, plan, pace)
            .unwrap_or_else(|| allocator.engine().copy_within(both, plan, pace))
    };
    write(both, bytes, pace, start).map(drop)
}
