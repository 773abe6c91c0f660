//! Waits for any or all of many completions.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver};
use std::{cmp, mem};

use super::reactor::Watch;
use super::timeout::kernels_before;
use super::{Completion, Job};
use crate::hsa::{Condition, Wait, process};
use crate::{Error, Result};

impl Completion {
    /// Waits until any completion in `list` has finished, and returns the lowest finished index.
    ///
    /// Work that fails ends the wait too, with its error. [`poll`](Self::poll) tells which work
    /// failed. An empty list fails with [`Error::NothingToWaitFor`].
    pub fn wait_any<'a>(
        list: impl IntoIterator<Item = &'a Self>,
        wait: impl Into<Wait>,
    ) -> Result<usize> {
        process::check()?;
        let (list, wait) = (closed(list), wait.into().outside_rocr());
        if list.is_empty() {
            return Err(Error::NothingToWaitFor);
        }
        let mut watches: Option<Watches> = None;
        wait.run(&format_args!("any of {} completions", list.len()), |slice| {
            if watches.as_ref().is_some_and(|it| it.ends.recv_timeout(slice.left).is_err()) {
                return Ok(None);
            }
            let ended = first_ended(&list);
            if ended.is_none() && !wait.is_spinning(slice) && !slice.left.is_zero() {
                watches = Some(Watches::new(&list)?);
            }
            ended.transpose()
        })
        .map_err(|error| error.behind(|| kernels_before(list)))
    }

    /// Waits until all in `list` have finished, or until one of them fails.
    pub fn wait_all<'a>(
        list: impl IntoIterator<Item = &'a Self>,
        wait: impl Into<Wait>,
    ) -> Result<()> {
        process::check()?;
        let (mut list, wait) = (closed(list), wait.into());
        let (fallible, mut known_failures) = (fallible(&list), None);
        wait.run(&format_args!("all of {} completions", list.len()), |slice| {
            let failures = Some(Job::failures_on_host());
            let has_news = mem::replace(&mut known_failures, failures) != failures;
            let checked = if has_news { &list } else { &fallible };
            checked.iter().filter_map(|work| work.outcome()).collect::<Result<()>>()?;
            // The last completion in the list is the likeliest to end last.
            while let Some(last) = list.last() {
                let Some(outcome) = last.outcome() else {
                    last.signal().inspect(|it| _ = it.wait_once(Condition::Less(1), wait, slice));
                    return Ok(None);
                };
                outcome?;
                list.pop();
            }
            Ok(Some(()))
        })
        .map_err(|error| error.behind(|| kernels_before(list)))
    }
}

fn closed<'a>(list: impl IntoIterator<Item = &'a Completion>) -> Vec<&'a Completion> {
    list.into_iter().inspect(|work| work.close()).collect()
}

/// The completions that every slice of a wait must check for failure: the last epoch of each queue,
/// and the jobs that are not callbacks.
fn fallible<'a>(list: &[&'a Completion]) -> Vec<&'a Completion> {
    let mut latest = BTreeMap::new();
    for &work in list.iter().filter(|work| !work.is_on_host() && !work.is_finished()) {
        let known = latest.entry(work.position().0).or_insert(work);
        *known = cmp::max_by_key(*known, work, |it| it.position());
    }
    latest.into_values().collect()
}

/// The lowest index whose work has ended. Work can end during the search, so after each hit this
/// searches the earlier entries again.
fn first_ended(mut list: &[&Completion]) -> Option<Result<usize>> {
    let mut first = None;
    while let Some((index, outcome)) =
        list.iter().enumerate().find_map(|(index, work)| Some((index, work.outcome()?)))
    {
        (first, list) = (Some(outcome.map(|()| index)), &list[..index]);
    }
    first
}

/// Has the reactor watch a list, so that a sleeping waiter does not poll every entry.
struct Watches {
    ends: Receiver<()>,
    _watches: Vec<Option<Watch>>,
}

impl Watches {
    fn new(list: &[&Completion]) -> Result<Self> {
        let (sender, ends) = mpsc::sync_channel(1);
        let watch = |work: &&Completion| {
            let own = sender.clone();
            // If the channel is full, the waiter already has a wake-up pending.
            let watch = work.watch(move |_| own.try_send(()).unwrap_or_default())?;
            if watch.is_none() {
                sender.try_send(()).unwrap_or_default();
            }
            Ok(watch)
        };
        Ok(Self { ends, _watches: list.iter().map(watch).collect::<Result<_>>()? })
    }
}
