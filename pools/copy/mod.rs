//! Copies by ROCr's engines, and the ways to and from the heap. `dispatch::copy` chooses among them.
//!
//! ROCr's synchronous copy and fill take no deadline and hang after a fault, so they are not used.

mod deferral;
mod engine;
mod flight;
pub(crate) mod in_place;
pub(crate) mod pageable;
mod plan;
mod raw_copy;
mod raw_rect;
mod rect;
pub(crate) mod staging;

pub(crate) use self::engine::Engine;
pub(crate) use self::plan::{Layout, Plan, repeat};
pub use self::rect::Rect;
use self::staging::CHUNK;
use crate::Result;
use crate::hsa::Wait;
use crate::pools::site::Site;
use crate::pools::{Allocator, BufferError, Elements, Placement};
use crate::sync::Completion;

static NOTHING: Completion = Completion::finished();

/// When a copy may start, whether the call waits for it, and for how long it waits for anything.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pace<'a> {
    /// What the copy follows, besides the work that conflicts with it.
    pub(crate) after: &'a Completion,
    pub(crate) blocks: bool,
    pub(crate) wait: Wait,
}

impl Pace<'_> {
    pub(crate) fn blocking(wait: Wait) -> Pace<'static> {
        Pace { after: &NOTHING, blocks: true, wait }
    }

    /// For a call that returns once its copy is on its way.
    pub(crate) fn at_once(wait: Wait) -> Pace<'static> {
        Pace { after: &NOTHING, blocks: false, wait }
    }

    /// The same, after nothing.
    pub(crate) fn alone(self) -> Pace<'static> {
        Pace { after: &NOTHING, ..self }
    }
}

/// The track of a copy in a trace. A copy `from` no site is from the heap.
#[inline]
pub(crate) fn direction(to: &Site, from: Option<&Site>) -> &'static str {
    match (from.filter(|from| !from.is_on_host), to.is_on_host) {
        (None, true) => "copies within the host",
        (None, false) => "copies from the host",
        (Some(_), true) => "copies to the host",
        (Some(from), false) if to.owner == from.owner => "copies within the GPU",
        (Some(_), false) => "copies between GPUs",
    }
}

/// Starts a copy between any two buffers, by one GPU's engine or else through the host.
pub(crate) fn between(
    to: &mut Elements<u8>,
    from: &Elements<u8>,
    plan: Plan,
    pace: Pace<'_>,
) -> Result<Completion> {
    match copier(to, from)? {
        Some(allocator) => allocator.engine().copy(to, from, plan, pace),
        None => staging::relay(to, from, plan, pace),
    }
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

/// Fails unless `bytes` is a whole number of repeats of `pattern`.
#[inline]
pub(crate) fn check_pattern(pattern: &[u8], bytes: usize) -> Result<(), BufferError> {
    // A division would be a tenth of a fill's cost.
    let is_even = match pattern.len() {
        len if len.is_power_of_two() => bytes & (len - 1) == 0,
        len => bytes.is_multiple_of(len),
    };
    is_even.then_some(()).ok_or(BufferError::Pattern { pattern: pattern.len(), bytes })
}

/// Starts to repeat `pattern` over `to`, which is not empty. One chunk of the pattern is uploaded,
/// and the GPU repeatedly doubles it at its own memory's speed.
pub(crate) fn fill_by_engine(
    to: &mut Elements<u8>,
    pattern: &[u8],
    pace: Pace<'_>,
) -> Result<Completion> {
    let bytes = to.len();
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
    Ok(last)
}
