//! Chooses the way for each copy and fill: the CPU, one engine, or staging.
//!
//! ROCr's synchronous copy and fill take no deadline and hang after a fault, so they are not used.

mod engine;
mod flight;
mod plan;
mod raw_rect;
mod rect;
mod staging;

pub(crate) use self::engine::Engine;
pub(crate) use self::plan::{Plan, repeat};
pub use self::rect::Rect;
use self::staging::CHUNK;
use crate::Result;
use crate::hsa::{Wait, process};
use crate::pools::{Allocator, BufferError, Elements, Placement};
use crate::sync::{Access, Completion};

/// When a copy may start, whether the call waits for it, and for how long it waits for anything.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pace<'a> {
    /// What the copy follows, besides the work that conflicts with it.
    pub(crate) after: &'a Completion,
    pub(crate) blocks: bool,
    pub(crate) wait: Wait,
}

impl Pace<'_> {
    pub(crate) fn blocking(wait: Wait) -> Self {
        static NOTHING: Completion = Completion::finished();
        Self { after: &NOTHING, blocks: true, wait }
    }

    /// A blocking copy waits here, so that it holds up no engine and takes no event.
    fn begin(self, elements: &Elements<u8>, access: Access) -> Result<()> {
        process::check()?;
        if self.blocks { elements.wait_for_conflicts(access, self.wait) } else { Ok(()) }
    }

    /// Like [`begin`](Self::begin), to write the bytes of `plan`. If those are all of `to`, the
    /// copy makes good the failure of an earlier write.
    fn begin_write(self, to: &mut Elements<u8>, plan: Plan) -> Result<()> {
        process::check()?;
        if plan.bytes() == to.len() {
            self.after.check()?;
            if self.blocks {
                to.block().usage.ends().iter().try_for_each(|work| work.wait(self.wait))?;
            }
            to.overwrite();
        }
        self.begin(to, Access::Write)
    }

    fn finish(self, last: Completion) -> Result<Completion> {
        if self.blocks {
            last.wait(self.wait)?;
        }
        Ok(last)
    }

    /// Whether the CPU can write `to` without waiting.
    fn lets_cpu_write(self, to: &Elements<u8>) -> bool {
        to.is_host_visible() && self.after.is_finished() && to.conflicts(Access::Write).is_empty()
    }
}

pub(crate) fn upload(
    to: &mut Elements<u8>,
    from: &[u8],
    plan: Plan,
    pace: Pace<'_>,
) -> Result<Completion> {
    pace.begin_write(to, plan)?;
    if pace.lets_cpu_write(to) {
        plan.run(to.host_slice_mut_by(pace.wait)?, from);
        return Ok(Completion::finished());
    }
    pace.finish(staging::upload(to, from, plan, pace)?)
}

pub(crate) fn download(to: &mut [u8], from: &Elements<u8>, plan: Plan, wait: Wait) -> Result<()> {
    from.wait(wait)?;
    if from.is_host_visible() {
        plan.run(to, from.host_slice_by(wait)?);
        return from.unless_wiped(());
    }
    staging::download(to, from, plan, wait)
}

pub(crate) fn between(
    to: &mut Elements<u8>,
    from: &Elements<u8>,
    plan: Plan,
    pace: Pace<'_>,
) -> Result<Completion> {
    pace.begin(from, Access::Read)?;
    // A copy that is refused must leave the fault of its destination on record.
    from.conflicts(Access::Read).iter().try_for_each(Completion::check)?;
    pace.begin_write(to, plan)?;
    pace.finish(match copier(to, from)? {
        Some(allocator) => allocator.engine().copy(to, from, plan, pace)?,
        None => staging::relay(to, from, plan, pace)?,
    })
}

/// The allocator of whichever end's GPU reaches both ends, or can be made to, and is not lost.
///
/// A buffer that has an allocation to itself gets mapped for the other GPU. A buffer in a slab does
/// not, since that would map its neighbours too.
fn copier(to: &Elements<u8>, from: &Elements<u8>) -> Result<Option<Allocator>> {
    // Writes cross a link faster than reads, so the source's GPU comes first.
    let both = [(from.allocator(), to), (to.allocator(), from)];
    let candidates = both.into_iter().filter(|(near, _)| near.engine().check().is_ok());
    if let Some((near, _)) = candidates.clone().find(|(near, far)| near.engine().reaches(far)) {
        return Ok(Some(near.clone()));
    }
    for (near, far) in candidates {
        if let (Some(allocation), Some(pool)) = (far.block().own_allocation(), far.pool())
            && pool.require_access(near.agent()).is_ok()
        {
            allocation.widen(near.agent())?;
            return Ok(Some(near.clone()));
        }
    }
    Ok(None)
}

/// Moves `bytes` within `both`, and waits.
pub(crate) fn within(
    both: &mut Elements<u8>,
    to: usize,
    from: usize,
    bytes: usize,
    pace: Pace<'_>,
) -> Result<()> {
    if bytes == 0 || to == from {
        return Ok(());
    }
    pace.begin(both, Access::Write)?;
    let allocator = both.allocator().clone();
    if to.abs_diff(from) < bytes {
        // An engine copies in any order.
        let aside = allocator.copy_of(&both.slice(from..from + bytes)?)?;
        return between(both, &aside, Plan::shifted(to, 0, bytes), pace).map(drop);
    }
    allocator.engine().copy_within(both, Plan::shifted(to, from, bytes), pace)?.wait(pace.wait)
}

/// Fails unless `bytes` is a whole number of repeats of `pattern`.
pub(crate) fn check_pattern(pattern: &[u8], bytes: usize) -> Result<(), BufferError> {
    let is_even = bytes.is_multiple_of(pattern.len());
    is_even.then_some(()).ok_or(BufferError::Pattern { pattern: pattern.len(), bytes })
}

/// The CPU fills idle host-visible memory if it is small, or if it is the host's and the call
/// blocks. Otherwise one chunk of the pattern is uploaded, and the GPU repeatedly doubles it at its
/// own memory's speed.
pub(crate) fn fill(to: &mut Elements<u8>, pattern: &[u8], pace: Pace<'_>) -> Result<Completion> {
    let bytes = to.len();
    check_pattern(pattern, bytes)?;
    if bytes == 0 {
        return Ok(Completion::finished());
    }
    pace.begin_write(to, Plan::linear(bytes))?;
    if pace.lets_cpu_write(to) && (bytes <= CHUNK || pace.blocks && to.block().site.is_on_host) {
        repeat(to.host_slice_mut_by(pace.wait)?, pattern);
        return Ok(Completion::finished());
    }

    // ROCr's copy kernel is fastest when both ends are aligned alike.
    let step = [pattern.len().saturating_mul(Placement::MIN_ALIGNMENT), pattern.len()];
    let step = step.into_iter().find(|&step| step <= CHUNK).unwrap_or(pattern.len());
    let seed = bytes.min((CHUNK / step).max(1) * step);
    let allocator = to.allocator().clone();
    // SAFETY: it is written before anything reads it.
    let mut chunk =
        unsafe { allocator.staging(allocator.agent())?.chunk(seed, pace)?.assume_init() };
    repeat(chunk.host_slice_mut_by(pace.wait)?, pattern);
    let mut last = allocator.engine().copy(to, &chunk, Plan::linear(seed), pace)?;
    for step in plan::doublings(seed, bytes) {
        last = allocator.engine().copy_within(to, step, pace)?;
    }
    pace.finish(last)
}
