//! The failures that a wait for a whole GPU has yet to report.
//!
//! Each failure goes to the first thread that waits, and to every thread whose own work it lost.
//! Later waits leave it out, or one failed queue would fail every wait for its GPU.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Completion, Job};
use crate::{Error, Result};

thread_local!(static CURRENT: Cell<u64> = const { Cell::new(0) });

/// Identifies a thread, for the whole life of the process. Unlike `ThreadId`, a launch can compare
/// it with one load.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ThreadNumber(u64);

impl ThreadNumber {
    /// The number of no thread.
    pub(crate) const NOBODY: Self = Self(u64::MAX);

    pub(crate) fn current() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if CURRENT.get() == 0 {
            CURRENT.set(NEXT.fetch_add(1, Ordering::Relaxed));
        }
        Self(CURRENT.get())
    }

    #[inline(always)]
    pub(crate) fn is_current(self) -> bool {
        CURRENT.get() == self.0
    }
}

/// A thread is told of one panic and one fault at most, however many there were.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Panic,
    Fault,
}

/// The failed work that each thread must hear of. Under [`ThreadNumber::NOBODY`] is the work that
/// no thread has heard of.
#[derive(Default)]
pub(super) struct Unreported(BTreeMap<(ThreadNumber, Kind), Completion>);

impl Unreported {
    /// Adds the `error` of some work that the `submitters` had a share in.
    pub(super) fn add(&mut self, error: &Error, submitters: &[ThreadNumber]) {
        let is_panic = matches!(error, Error::CallbackPanicked { .. });
        let kind = if is_panic { Kind::Panic } else { Kind::Fault };
        for &thread in submitters.iter().chain([&ThreadNumber::NOBODY]) {
            self.0.entry((thread, kind)).or_insert_with(|| Job::lost_to(error));
        }
    }

    /// Fails with an error that this thread has yet to hear of, and forgets it.
    pub(super) fn report(&mut self) -> Result<()> {
        for kind in [Kind::Panic, Kind::Fault] {
            let [own, unheard] = [ThreadNumber::current(), ThreadNumber::NOBODY]
                .map(|thread| self.0.remove(&(thread, kind)));
            own.or(unheard).and_then(|work| work.outcome()).transpose()?;
        }
        Ok(())
    }
}
