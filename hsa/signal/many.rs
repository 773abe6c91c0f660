//! Waits for any or all of many signals, by their [alarms](super::notifier).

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
        watch("any", entries, wait.into(), |entries| {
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
        watch("all", list.into_iter().flatten().collect(), wait.into(), |entries| {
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

/// Calls `look` whenever one of the `entries` that it has left may have changed.
fn watch<'a, T>(
    how_many: &str,
    mut entries: Vec<Entry<'a>>,
    wait: Wait,
    mut look: impl FnMut(&mut Vec<Entry<'a>>) -> Option<T>,
) -> Result<T> {
    let count = entries.len();
    let mut listener = None;
    wait.run(&format_args!("{how_many} of {count} signals"), |slice| {
        if wait.is_spinning(slice) {
            return Ok(wait.spin(slice, || look(&mut entries)));
        }
        match look(&mut entries) {
            None if !slice.left.is_zero() => {}
            found => return Ok(found),
        }
        let listener = listener.get_or_insert_with(|| Listener::new(&entries));
        if listener.renew(&entries) {
            // They may have changed before it listened.
            return Ok(None);
        }
        listener.bell.sleep(if listener.hears_all {
            slice.left
        } else {
            wait.poll_interval(slice)
        });
        Ok(None)
    })
}

/// One thread's place in the alarms of many signals.
struct Listener<'a> {
    signals: Vec<&'a Signal>,
    bell: Arc<Bell>,
    hears_all: bool,
}

struct Bell {
    has_rung: Mutex<bool>,
    rung: Condvar,
}

impl<'a> Listener<'a> {
    fn new(entries: &[Entry<'a>]) -> Self {
        let bell = Arc::new(Bell { has_rung: Mutex::new(true), rung: Condvar::new() });
        Self { signals: entries.iter().map(|entry| entry.signal).collect(), bell, hears_all: true }
    }

    fn key(&self) -> usize {
        Arc::as_ptr(&self.bell).addr()
    }

    /// Listens again if an alarm has rung, and so forgotten it. Says whether one had.
    fn renew(&mut self, entries: &[Entry<'_>]) -> bool {
        let has_rung = std::mem::take(&mut *lock(&self.bell.has_rung));
        if has_rung {
            let (key, waker) = (self.key(), Waker::from(self.bell.clone()));
            let silent =
                entries.iter().filter(|entry| !entry.signal.listen(key, &waker, Need::Optional));
            self.hears_all = silent.count() == 0;
        }
        has_rung
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        let alarms = self.signals.iter().filter_map(|signal| signal.alarm());
        alarms.for_each(|alarm| alarm.forget(self.key()));
    }
}

impl Bell {
    fn sleep(&self, most: Duration) {
        drop(self.rung.wait_timeout_while(lock(&self.has_rung), most, |rung| !*rung));
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        *lock(&self.has_rung) = true;
        self.rung.notify_one();
    }
}
