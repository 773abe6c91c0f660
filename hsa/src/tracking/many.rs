//! Waits for any or all of many completions.
//!
//! A thread can sleep in ROCr on only one signal, so the [watcher](super::watcher) looks after the
//! list. However long that is, the thread then does nothing until its wait is over.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::Completion;
use super::watcher::Watch;
use crate::wait::Slice;
use crate::{Error, Result, Wait, lock};

impl Completion {
    /// Waits until one in `list` has finished, and returns the lowest index of those that have.
    ///
    /// Work that fails ends the wait too, with its error, and [`poll`](Self::poll) tells which it
    /// was. An empty list fails with [`Error::NothingToWaitFor`].
    pub fn wait_any<'a>(
        list: impl IntoIterator<Item = &'a Self>,
        wait: impl Into<Wait>,
    ) -> Result<usize> {
        let (list, wait) = (closed(list), wait.into());
        if list.is_empty() {
            return Err(Error::NothingToWaitFor);
        }
        let look = || {
            let ended = |(index, work): (_, &&Self)| Some(work.outcome()?.map(|()| index));
            list.iter().enumerate().find_map(ended).transpose()
        };
        let mut tally = None;
        wait.run(&format_args!("any of {} completions", list.len()), |slice| {
            if tally.is_none() {
                match look()? {
                    None if wait.is_spinning(slice) || slice.left.is_zero() => return Ok(None),
                    None => tally = Some(Tally::new(&list, 1)?),
                    found => return Ok(found),
                }
            }
            if tally.as_ref().is_some_and(|tally| tally.sleep(slice)) { look() } else { Ok(None) }
        })
    }

    /// Waits until all in `list` have finished, or until the first of them fails.
    pub fn wait_all<'a>(
        list: impl IntoIterator<Item = &'a Self>,
        wait: impl Into<Wait>,
    ) -> Result<()> {
        let (mut list, wait) = (closed(list), wait.into());
        let mut tally: Option<Tally> = None;
        wait.run(&format_args!("all of {} completions", list.len()), |slice| {
            if tally.as_ref().is_some_and(|tally| !tally.sleep(slice)) {
                return Ok(None);
            }
            forget_finished(&mut list)?;
            let Some(last) = list.last() else { return Ok(Some(())) };
            if wait.is_first_sleep(slice) || slice.left.is_zero() {
                // A short wait saves the way through other threads.
                last.with_signal(|signal, end| signal.wait_once(end, wait, slice));
            } else {
                tally = Some(Tally::new(&list, list.len())?);
            }
            Ok(None)
        })
    }
}

fn closed<'a>(list: impl IntoIterator<Item = &'a Completion>) -> Vec<&'a Completion> {
    list.into_iter().inspect(|work| work.close()).collect()
}

fn forget_finished(list: &mut Vec<&Completion>) -> Result<()> {
    let mut failure = None;
    list.retain(|work| {
        let outcome = work.outcome();
        let is_running = outcome.is_none();
        failure = failure.take().or(outcome.and_then(Result::err));
        is_running
    });
    failure.map_or(Ok(()), Err)
}

/// Counts work down as it finishes. A failure counts for all.
struct Tally {
    count: Arc<Count>,
    _watches: Vec<Option<Watch>>,
}

struct Count {
    needed: Mutex<usize>,
    reached: Condvar,
}

impl Tally {
    fn new(list: &[&Completion], needed: usize) -> Result<Self> {
        let count = Arc::new(Count { needed: Mutex::new(needed), reached: Condvar::new() });
        let watch = |work: &&Completion| {
            let shared = count.clone();
            let watch = work.watch(move |outcome| shared.note(&outcome))?;
            if watch.is_none() {
                count.note(&work.outcome().unwrap_or(Ok(())));
            }
            Ok(watch)
        };
        Ok(Self { _watches: list.iter().map(watch).collect::<Result<_>>()?, count })
    }

    /// Says whether the count has been reached by the end of `slice`.
    fn sleep(&self, slice: Slice) -> bool {
        let Count { needed, reached } = &*self.count;
        let woken = reached.wait_timeout_while(lock(needed), slice.left, |needed| *needed > 0);
        *woken.unwrap_or_else(PoisonError::into_inner).0 == 0
    }
}

impl Count {
    fn note(&self, outcome: &Result<()>) {
        let mut needed = lock(&self.needed);
        *needed = if outcome.is_ok() { needed.saturating_sub(1) } else { 0 };
        if *needed == 0 {
            self.reached.notify_one();
        }
    }
}
