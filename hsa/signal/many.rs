//! Waits for any or all of many signals, by their [notifiers](super::notifier).

use std::sync::{Arc, Condvar, Mutex};
use std::task::{Wake, Waker};
use std::time::Duration;

use super::{Condition, Need, Signal};
use crate::hsa::{Wait, lock};
use crate::{Error, Result};

/// A signal to wait for, with its index in the caller's list.
struct Entry<'a> {
    index: usize,
    signal: &'a Signal,
    condition: Condition,
}

impl Signal {
    /// Waits until one signal in `list` meets its condition, with acquire ordering. Returns the
    /// lowest index of those that do, and the value that met it.
    ///
    /// An entry can be `None`, as in a barrier packet. It is passed over, and still has an index. A
    /// list with no signal fails with [`Error::NothingToWaitFor`].
    #[doc(alias = "hsa_amd_signal_wait_any")]
    pub fn wait_any<'a>(
        list: impl IntoIterator<Item = (impl Into<Option<&'a Self>>, Condition)>,
        wait: impl Into<Wait>,
    ) -> Result<(usize, i64)> {
        let entries: Vec<_> = entries(list).flatten().collect();
        if entries.is_empty() {
            return Err(Error::NothingToWaitFor);
        }
        wait_for_entries("any", entries, wait.into(), |entries| {
            entries.iter().find_map(|entry| Some((entry.index, entry.value_if_met()?)))
        })
    }

    /// Waits until each signal in `list` has met its condition, with acquire ordering. They need
    /// not meet them at the same time.
    ///
    /// Returns the value that met each condition, and `None` for an entry that is `None`.
    #[doc(alias = "hsa_amd_signal_wait_all")]
    pub fn wait_all<'a>(
        list: impl IntoIterator<Item = (impl Into<Option<&'a Self>>, Condition)>,
        wait: impl Into<Wait>,
    ) -> Result<Vec<Option<i64>>> {
        let list: Vec<_> = entries(list).collect();
        let mut values = vec![None; list.len()];
        wait_for_entries("all", list.into_iter().flatten().collect(), wait.into(), |entries| {
            entries.retain(|entry| {
                values[entry.index] = entry.value_if_met();
                values[entry.index].is_none()
            });
            entries.is_empty().then_some(())
        })?;
        Ok(values)
    }
}

impl Entry<'_> {
    fn value_if_met(&self) -> Option<i64> {
        self.signal.value_if(self.condition)
    }
}

fn entries<'a>(
    list: impl IntoIterator<Item = (impl Into<Option<&'a Signal>>, Condition)>,
) -> impl Iterator<Item = Option<Entry<'a>>> {
    list.into_iter().enumerate().map(|(index, (signal, condition))| {
        signal.into().map(|signal| Entry { index, signal, condition })
    })
}

/// Calls `poll` whenever a signal in `entries` may have changed. `poll` may remove entries.
fn wait_for_entries<'a, T>(
    how_many: &str,
    mut entries: Vec<Entry<'a>>,
    wait: Wait,
    mut poll: impl FnMut(&mut Vec<Entry<'a>>) -> Option<T>,
) -> Result<T> {
    let count = entries.len();
    let (mut listener, wait) = (None, wait.outside_rocr());
    wait.for_plain_signal().run(&format_args!("{how_many} of {count} signals"), |slice| {
        if wait.is_spinning(slice) {
            return Ok(wait.spin(slice, || poll(&mut entries)));
        }
        match poll(&mut entries) {
            None if !slice.left.is_zero() => {}
            found => return Ok(found),
        }
        let listener = listener.get_or_insert_with(|| Listener::new(&entries));
        if listener.renew(&entries) {
            // The signals may have changed before the listener was registered.
            return Ok(None);
        }
        listener.parker.sleep(if listener.hears_all {
            slice.left
        } else {
            wait.poll_interval(slice)
        });
        Ok(None)
    })
}

/// One thread's registration with the notifiers of many signals.
struct Listener<'a> {
    signals: Vec<&'a Signal>,
    parker: Arc<Parker>,
    hears_all: bool,
}

struct Parker {
    is_woken: Mutex<bool>,
    condvar: Condvar,
}

impl<'a> Listener<'a> {
    fn new(entries: &[Entry<'a>]) -> Self {
        let parker = Arc::new(Parker { is_woken: Mutex::new(true), condvar: Condvar::new() });
        Self {
            signals: entries.iter().map(|entry| entry.signal).collect(),
            parker,
            hears_all: true,
        }
    }

    fn key(&self) -> usize {
        Arc::as_ptr(&self.parker).addr()
    }

    /// Registers again if the thread was woken, since a notifier forgets the wakers that it wakes.
    /// Returns whether it did.
    fn renew(&mut self, entries: &[Entry<'_>]) -> bool {
        let is_woken = std::mem::take(&mut *lock(&self.parker.is_woken));
        if is_woken {
            let (key, waker) = (self.key(), Waker::from(self.parker.clone()));
            // A signal that meets its condition may change again before the next poll.
            let hears = |entry: &&Entry<'_>| entry.signal.listen(key, &waker, None, Need::Optional);
            self.hears_all = entries.iter().filter(hears).count() == entries.len();
        }
        is_woken
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        let notifiers = self.signals.iter().filter_map(|signal| signal.notifier());
        notifiers.for_each(|notifier| notifier.forget(self.key()));
    }
}

impl Parker {
    fn sleep(&self, most: Duration) {
        drop(self.condvar.wait_timeout_while(lock(&self.is_woken), most, |is_woken| !*is_woken));
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        *lock(&self.is_woken) = true;
        self.condvar.notify_one();
    }
}
