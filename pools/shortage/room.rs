//! Waits for dropped buffers to make room for an allocation that was refused.
//!
//! Meanwhile caches keep nothing of its [`Store`]. So all memory that holds no live buffer is free,
//! retired or being released. Each attempt counts all three, and the allocation fails only if
//! together they leave no room. No lock is held between attempts.

use std::mem;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::precedence::Ticket;
use super::{ROOM_FOR_QUEUES, may_wait_for_work};
use crate::hsa::Wait;
use crate::pools::MemoryCache;
use crate::sync::{Forecast, Store};
use crate::{Error, Result, sync};

/// How often in a row an attempt is repeated although enough memory seems free. Another thread may
/// have freed that memory just after the refusal.
const RETRIES: usize = 8;
/// How long a caller waits if its timeout is unknown, or if the work may be waiting for it.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

static LAST_RESORT: OnceLock<fn() -> bool> = OnceLock::new();

/// What a refusal says about the memory that is missing. `block` is the size that was asked for, if
/// a gap in a slab could serve.
#[derive(Clone, Copy)]
pub(super) enum Lack {
    Bytes {
        missing: u64,
        block: Option<usize>,
    },
    /// Little is free or nothing says how much, so any more may help.
    Unknown {
        block: Option<usize>,
    },
    /// Plenty is free by now, so the refusal may have another cause.
    Doubtful,
}

/// The memory that an allocation is waiting for.
struct Awaited {
    forecast: Forecast,
    bytes: u64,
}

impl Lack {
    /// For a refusal that does not say how much was needed. ROCr counts its own caches as `free`.
    pub(super) fn guess(free: Option<u64>, block: Option<usize>) -> Self {
        let plenty = block.unwrap_or(0) as u64 + ROOM_FOR_QUEUES;
        if free.is_some_and(|free| free >= plenty) {
            Self::Doubtful
        } else {
            Self::Unknown { block }
        }
    }

    /// What to wait for, if `forecast` and the bytes that are `releasing` could make room.
    fn remedy(self, forecast: Forecast, releasing: u64) -> Option<Awaited> {
        match self {
            Self::Bytes { missing, block } => {
                let (forecast, bytes) =
                    (forecast.serving(block), missing.saturating_sub(releasing));
                (bytes <= forecast.bytes()).then_some(Awaited { forecast, bytes })
            }
            Self::Unknown { block } => {
                let forecast = forecast.serving(block);
                let bytes = forecast.bytes();
                (bytes + releasing > 0).then_some(Awaited { forecast, bytes })
            }
            Self::Doubtful => None,
        }
    }
}

/// Has `give_back` called before an allocation fails for want of memory. It frees what a higher
/// layer keeps, at some cost, and returns whether there was any.
pub(crate) fn set_last_resort(give_back: fn() -> bool) {
    LAST_RESORT.get_or_init(|| give_back);
}

/// Repeats `attempt` as memory comes back, from wherever the library has any.
pub(super) fn make_room<T>(
    store: &'static Store,
    mut ticket: Ticket,
    wait: Option<Wait>,
    mut attempt: impl FnMut() -> Result<T>,
    lack: impl Fn(&Error) -> Option<Lack>,
) -> Result<T> {
    loop {
        match wait_for_dropped_buffers(store, &mut ticket, wait, &mut attempt, &lack) {
            Err(error) if lack(&error).is_some() && LAST_RESORT.get().is_some_and(|it| it()) => {}
            outcome => return outcome,
        }
    }
}

/// Empties every cache of the process. Then repeats `attempt` as dropped buffers give their memory
/// back, for as long as they could make enough room. An error that shows no `lack` ends the wait.
fn wait_for_dropped_buffers<T>(
    store: &'static Store,
    ticket: &mut Ticket,
    wait: Option<Wait>,
    mut attempt: impl FnMut() -> Result<T>,
    lack: impl Fn(&Error) -> Option<Lack>,
) -> Result<T> {
    let patience = if sync::is_sweeping() { Duration::ZERO } else { PATIENCE };
    let last_try = (wait.is_none() || !may_wait_for_work()).then(|| Instant::now() + patience);
    let _shortage = store.begin_shortage();
    MemoryCache::drain_all();

    let (wait, mut mark, mut retries) = (wait.unwrap_or_default(), store.mark(), 0);
    let (mut awaited, mut allocations) = (None::<Awaited>, store.allocations());
    let outcome = wait.run(&"the memory of dropped buffers", |slice| {
        let is_last = last_try.is_some_and(|end| Instant::now() >= end);
        let is_due = awaited.as_ref().is_none_or(|it| it.forecast.is_due(it.bytes));
        sync::release_finished();
        let may_try = (is_due || store.mark() != mark) && !ticket.must_yield();
        if may_try || is_last || slice.left.is_zero() {
            // Memory that is not in the forecast has been freed, or is releasing since the mark.
            mark = store.mark();
            let (forecast, outcome) = (Forecast::of(store), attempt());
            let Some(lack) = outcome.as_ref().err().and_then(&lack).filter(|_| !is_last) else {
                return Ok(Some(outcome));
            };
            let releasing = store.releasing_since(mark);
            let may_have_raced =
                releasing > 0 || matches!(outcome, Err(Error::Allocation { free: Some(_), .. }));
            match lack.remedy(forecast, releasing) {
                Some(next) if is_due => (awaited, retries) = (Some(next), 0),
                Some(_) => {}
                None if matches!(lack, Lack::Bytes { .. }) => return Ok(Some(outcome)),
                None if may_have_raced && retries < RETRIES && !slice.left.is_zero() => {
                    (awaited, retries) = (None, retries + 1);
                }
                None => return Ok(Some(outcome)),
            }
            // The awaited memory has come back, and other allocations have taken it.
            if is_due && mem::replace(&mut allocations, store.allocations()) != allocations {
                ticket.claim();
            }
        }
        wait.pause(slice);
        Ok(None)
    });
    outcome.map_err(|error| match awaited {
        Some(awaited) => awaited.forecast.explain(error),
        None => error,
    })?
}
