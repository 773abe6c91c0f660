//! The sources that the reactor polls, because nothing would wake it for them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::time::{Duration, Instant};

use crate::hsa::{SLICE, SLOWEST_POLL};

/// Polling slows down as sources are added, so that it stays cheap.
const PAUSE_PER_SOURCE: Duration = Duration::from_micros(100);

pub(super) struct Polling {
    /// Sources whose signal reports their end. They are polled only for a failure of their queue.
    checked: BTreeSet<usize>,
    last_check: Instant,
    /// Sources whose signal cannot wake the reactor, in the order in which their waiters came.
    polled: BTreeMap<u64, usize>,
    last_poll: Instant,
}

impl Polling {
    pub(super) fn new() -> Self {
        let (now, (checked, polled)) = (Instant::now(), Default::default());
        Self { checked, last_check: now, polled, last_poll: now }
    }

    pub(super) fn check_for_failure(&mut self, source: usize) {
        self.checked.insert(source);
    }

    pub(super) fn poll(&mut self, arrival: u64, source: usize) {
        self.polled.insert(arrival, source);
    }

    pub(super) fn oldest_polled(&mut self) -> Option<usize> {
        self.polled.pop_first().map(|(_, source)| source)
    }

    /// Moves the sources that are due for a poll to `due`. After this, `next_due` is past `now`.
    /// Returns `true` once in each [`SLICE`].
    pub(super) fn take_due(&mut self, now: Instant, due: &mut VecDeque<usize>) -> bool {
        let is_new_slice = now >= self.last_check + SLICE;
        if is_new_slice {
            self.last_check = now;
            due.extend(mem::take(&mut self.checked));
        }
        if now >= self.next_poll() {
            self.last_poll = now;
            due.extend(mem::take(&mut self.polled).into_values());
        }
        is_new_slice
    }

    pub(super) fn next_due(&self) -> Instant {
        let check = self.last_check + SLICE;
        if self.polled.is_empty() { check } else { check.min(self.next_poll()) }
    }

    fn next_poll(&self) -> Instant {
        self.last_poll + (PAUSE_PER_SOURCE * self.polled.len() as u32).clamp(SLOWEST_POLL, SLICE)
    }
}
