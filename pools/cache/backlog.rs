//! Bounds the memory that a thread takes by running ahead of its GPU.
//!
//! A cache's limit cannot free a dropped block that work still uses. Such a block is a [`Debt`] of
//! the thread that allocated it, and a thread with too much debt waits before it takes a new block.
//!
//! The work may itself be waiting for that thread, and looks no different from a long kernel. So
//! each *stall*, a wait of [`STALL`] in which no debt is repaid, doubles the bound. The doubling
//! ends when a block from before the stall comes back.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Side;
use crate::hsa::{ThreadNumber, lock, process};

const STALL: Duration = Duration::from_secs(1);
/// A smaller block counts as this many bytes, which bounds the host's heap too.
const LEAST_DEBT: usize = 16 << 10;

/// The backlogs of one side of a cache, by thread.
#[derive(Default)]
pub(super) struct Backlogs(Vec<(ThreadNumber, Arc<Backlog>)>);

/// The debts of one thread.
#[derive(Default)]
pub(super) struct Backlog(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    bytes: usize,
    /// A *round* lasts from one of the thread's misses to the next, so each turn of a loop that
    /// needs new memory drops its buffers in a round of its own.
    round: u64,
    bytes_by_round: BTreeMap<u64, usize>,
    /// The round of each stall that still counts.
    stalls: Vec<u64>,
    waiting_since: Option<Instant>,
}

/// A block's share of a backlog. Dropping it says that the block's work has finished.
pub(crate) struct Debt {
    backlog: Arc<Backlog>,
    round: u64,
    bytes: usize,
    is_cancelled: bool,
}

impl Backlogs {
    pub(super) fn of(&self, thread: ThreadNumber) -> Option<Arc<Backlog>> {
        self.0.iter().find(|(owner, _)| *owner == thread).map(|(_, backlog)| backlog.clone())
    }

    pub(super) fn charge(&mut self, thread: ThreadNumber, bytes: usize) -> Debt {
        let backlog = self.of(thread).unwrap_or_else(|| {
            self.0.retain(|(_, backlog)| Arc::strong_count(backlog) > 1);
            let new = Arc::<Backlog>::default();
            self.0.push((thread, new.clone()));
            new
        });
        let (mut ledger, bytes) = (lock(&backlog.0), bytes.max(LEAST_DEBT));
        let round = ledger.round;
        ledger.bytes += bytes;
        *ledger.bytes_by_round.entry(round).or_default() += bytes;
        drop(ledger);
        Debt { backlog, round, bytes, is_cancelled: false }
    }
}

impl Backlog {
    pub(super) fn begin_round(&self) {
        lock(&self.0).round += 1;
    }

    /// Whether its thread must wait. The wait counts as a stall if this holds for long.
    pub(super) fn is_full(&self, side: Side) -> bool {
        // The rounds keep work in flight while the thread waits, however large its buffers are.
        let (bytes, rounds) = if side == Side::Staging { (16 << 20, 2) } else { (64 << 20, 3) };
        let mut ledger = lock(&self.0);
        let now = Instant::now();
        let mut since = ledger.waiting_since.take().unwrap_or(now);
        if now - since >= STALL {
            let round = ledger.round;
            ledger.stalls.push(round);
            since = now;
        }
        let doublings = ledger.stalls.len();
        let is_full = ledger.bytes >> doublings >= bytes
            && ledger.bytes_by_round.len() >> doublings >= rounds;
        ledger.waiting_since = is_full.then_some(since);
        is_full
    }
}

impl Debt {
    /// Ends the debt of a block that is reused before its work has finished.
    #[cold]
    pub(super) fn cancel(mut self) {
        self.is_cancelled = true;
    }
}

impl Drop for Debt {
    fn drop(&mut self) {
        if process::is_forked() {
            return;
        }
        let mut ledger = lock(&self.backlog.0);
        ledger.bytes -= self.bytes;
        let left = ledger.bytes_by_round.entry(self.round).or_default();
        *left -= self.bytes;
        if *left == 0 {
            ledger.bytes_by_round.remove(&self.round);
        }
        if !self.is_cancelled {
            ledger.stalls.retain(|&stall| stall <= self.round);
            ledger.waiting_since = None;
        }
    }
}
