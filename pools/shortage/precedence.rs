//! Keeps an allocation that waits for room from being starved by later ones.
//!
//! Later allocations pass a waiting one, since its room may depend on what their threads do next.
//! Once they have taken memory that it waited for, it *claims* precedence, and they wait. A claim
//! lapses, for the same reason. Each claim that follows a lapse lasts twice as long.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::hsa::lock;
use crate::sync::Store;

const FIRST_CLAIM: Duration = Duration::from_millis(100);

static TICKETS: AtomicU64 = AtomicU64::new(0);
static CLAIMS: Mutex<Vec<Claim>> = Mutex::new(Vec::new());

struct Claim {
    store: &'static Store,
    ticket: u64,
    since: Instant,
    length: Duration,
}

/// One allocation's place among the others.
pub(super) struct Ticket {
    store: &'static Store,
    number: u64,
    has_claimed: bool,
}

impl Ticket {
    pub(super) fn new(store: &'static Store) -> Self {
        Self { store, number: TICKETS.fetch_add(1, Ordering::Relaxed), has_claimed: false }
    }

    /// Whether an earlier allocation has precedence now.
    pub(super) fn must_yield(&self) -> bool {
        let is_ahead = |claim: &Claim| claim.store == self.store && claim.ticket < self.number;
        self.store.is_short() && lock(&CLAIMS).iter().any(|it| is_ahead(it) && !it.has_lapsed())
    }

    pub(super) fn claim(&mut self) {
        let (mut claims, since) = (lock(&CLAIMS), Instant::now());
        let length = match claims.extract_if(.., |claim| claim.ticket == self.number).next() {
            Some(last) if last.has_lapsed() => 2 * last.length,
            Some(last) => last.length,
            None => FIRST_CLAIM,
        };
        claims.push(Claim { store: self.store, ticket: self.number, since, length });
        self.has_claimed = true;
    }
}

impl Claim {
    fn has_lapsed(&self) -> bool {
        self.since.elapsed() >= self.length
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.has_claimed {
            lock(&CLAIMS).retain(|claim| claim.ticket != self.number);
        }
    }
}
