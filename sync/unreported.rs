//! The failures that a wait for a whole GPU has yet to report.
//!
//! Each failure goes to the first thread that waits, and to every thread whose own work it lost.
//! Later waits leave it out, or one failed queue would fail every wait for its GPU.

use std::collections::BTreeMap;

use super::{Completion, Job};
use crate::hsa::ThreadNumber;
use crate::{Error, Result};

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
