//! A usage record's slots under loom, which tries the interleavings and stale reads that Rust allows.
//!
//! The library's own source file is compiled here, over loom's atomics. `Record` puts it together as
//! `sync/usage/record.rs` does, with a list of points in place of completions.

#[allow(dead_code)]
#[path = "../sync/usage/slots.rs"]
mod slots;

use std::panic;

use loom::sync::{Arc, Mutex};
use loom::thread;

use self::slots::Access::{Read, Write};
use self::slots::{Access, Owner, Point, Slots};

mod atomic {
    pub use loom::sync::atomic::{AtomicU32, Ordering};

    /// Rust gives all changes of an atomic one order. Loom keeps that order between a compare-and-swap
    /// and a racing store only if the store is a swap, which when relaxed orders nothing else.
    #[derive(Debug, Default)]
    pub struct AtomicU64(loom::sync::atomic::AtomicU64);

    impl AtomicU64 {
        pub fn store(&self, value: u64, order: Ordering) {
            self.0.swap(value, order);
        }
    }

    impl std::ops::Deref for AtomicU64 {
        type Target = loom::sync::atomic::AtomicU64;

        fn deref(&self) -> &Self::Target {
            &self.0
        }
    }
}

#[derive(Default)]
struct Record {
    slots: Slots,
    spill: Mutex<Vec<Point>>,
    spilled_writes: Mutex<Vec<Point>>,
}

/// A queue with this timeline and slot, whose epochs count from 2.
fn queue(timeline: u16, slot: usize) -> Owner {
    Owner::new(slot, Point::new(timeline, 1))
}

impl Record {
    /// Records a launch. Returns whether it took the lock, and so would have looked for conflicts.
    fn launch(&self, queue: &Owner, epoch: u64, access: Access) -> bool {
        let is_cold = !self.launch_if_permitted(queue, epoch, access);
        if is_cold {
            self.launch_under_lock(queue, epoch, access, true);
        }
        is_cold
    }

    fn launch_if_permitted(&self, queue: &Owner, epoch: u64, access: Access) -> bool {
        let has_permit = self.slots.has_permit(queue, access);
        let raced = has_permit.then(|| self.slots.record(queue, queue.point(epoch), access));
        self.spilled_writes.lock().unwrap().extend(raced.flatten());
        has_permit
    }

    fn launch_under_lock(&self, queue: &Owner, epoch: u64, access: Access, grants: bool) {
        let (mut spill, open) = (self.spill.lock().unwrap(), queue.point(epoch));
        let seen = self.slots.last_write();
        self.slots.revoke(access, Some(queue));
        if access == Write {
            // The launch has waited for epoch 2 of other queues, and for nothing later.
            let last = self.slots.replace_last_write(open);
            if last != seen || last.epoch() > 2 {
                self.spilled_writes.lock().unwrap().push(last);
            }
        }
        // The queue of timeline 0 is gone.
        let evict = |last: Point| (last.timeline() == 0).then(|| spill.push(last)).is_some();
        if !(grants && self.slots.claim(queue, open, access, evict)) {
            spill.push(open);
        }
    }

    /// Whether a reader would wait for this epoch of `queue`.
    fn keeps_write(&self, queue: &Owner, epoch: u64) -> bool {
        let spilled = self.spilled_writes.lock().unwrap();
        let mut writes = self.slots.conflicts(Read).chain(spilled.iter().copied());
        writes.any(|point| point == queue.point(epoch))
    }

    /// Whether a writer would wait for this epoch of `queue`.
    fn keeps(&self, queue: &Owner, epoch: u64) -> bool {
        let spill = self.spill.lock().unwrap();
        let mut uses = self.slots.conflicts(Write).chain(spill.iter().copied());
        uses.any(|point| queue.has(point) && point.epoch() >= epoch)
    }
}

/// Calls `prepare`, then `one` and `other` at once, and then `check`.
fn race(prepare: fn(&Record), one: fn(&Record), other: fn(&Record), check: fn(&Record)) {
    // Loom tries more interleavings of the spawned thread than of the main one, so each has both roles.
    for (spawned, main) in [(one, other), (other, one)] {
        loom::model(move || {
            let record = Arc::new(Record::default());
            prepare(&record);
            let shared = record.clone();
            let thread = thread::spawn(move || spawned(&shared));
            main(&record);
            thread.join().unwrap();
            check(&record);
        });
    }
}

#[test]
fn readers_lose_no_use() {
    race(
        |record| assert!(record.launch(&queue(1, 0), 2, Read)),
        |record| assert!(!record.launch(&queue(1, 0), 3, Read)),
        |record| (2..4).for_each(|epoch| _ = record.launch(&queue(2, 1), epoch, Read)),
        |record| assert!(record.keeps(&queue(1, 0), 3) && record.keeps(&queue(2, 1), 3)),
    );
}

#[test]
fn readers_that_want_one_slot_lose_no_use() {
    race(
        |_| {},
        |record| (2..4).for_each(|epoch| _ = record.launch(&queue(1, 0), epoch, Read)),
        |record| (2..4).for_each(|epoch| _ = record.launch(&queue(2, 0), epoch, Read)),
        |record| assert!(record.keeps(&queue(1, 0), 3) && record.keeps(&queue(2, 0), 3)),
    );
}

#[test]
fn readers_that_want_the_slot_of_a_dead_queue_lose_no_use_and_take_none_of_its_permits() {
    race(
        |record| assert!(record.launch(&queue(0, 0), 2, Write)),
        |record| assert!(record.launch(&queue(1, 0), 2, Read)),
        |record| assert!(record.launch(&queue(2, 0), 2, Read)),
        |record| {
            assert!((0..3).all(|timeline| record.keeps(&queue(timeline, 0), 2)));
            assert!((1..3).all(|timeline| !record.slots.has_permit(&queue(timeline, 0), Write)));
        },
    );
}

/// As a module's launch does with another thread's write to one of its variables.
#[test]
fn a_reader_that_races_with_a_writer_is_ordered_with_it_from_then_on() {
    race(
        |record| assert!(record.launch(&queue(1, 0), 2, Read)),
        |record| _ = record.launch_if_permitted(&queue(1, 0), 3, Read),
        |record| record.launch_under_lock(&queue(2, 1), 2, Write, false),
        |record| {
            assert_eq!(record.slots.last_write(), queue(2, 1).point(2));
            assert!(record.launch(&queue(1, 0), 4, Read));
        },
    );
}

/// As C callers can.
#[test]
fn writers_that_race_can_lose_an_order_but_no_use() {
    race(
        |record| assert!(record.launch(&queue(1, 0), 2, Write)),
        |record| _ = record.launch(&queue(1, 0), 3, Write),
        |record| assert!(record.launch(&queue(2, 1), 3, Write)),
        |record| {
            assert!(record.keeps(&queue(1, 0), 3) && record.keeps(&queue(2, 1), 3));
            assert!(record.keeps_write(&queue(1, 0), 3) && record.keeps_write(&queue(2, 1), 3));
            let permits = [queue(1, 0), queue(2, 1)].map(|it| record.slots.has_permit(&it, Write));
            assert_ne!(permits, [true; 2]);
        },
    );
}

/// A job that has waited for epoch 2 forgets the uses, while their queue records one in epoch 3.
fn race_with_a_job(forget: fn(&Record)) {
    race(
        |record| assert!(record.launch(&queue(1, 0), 2, Read)),
        |record| assert!(!record.launch(&queue(1, 0), 3, Read)),
        forget,
        |record| assert!(record.keeps(&queue(1, 0), 3)),
    );
}

#[test]
fn a_job_erases_only_the_uses_that_it_waited_for() {
    race_with_a_job(|record| record.slots.erase(&queue(1, 0), queue(1, 0).point(2)));
    loom::model(|| {
        let (record, queue) = (Record::default(), queue(1, 0));
        record.launch(&queue, 2, Write);
        record.slots.erase(&queue, queue.point(2));
        assert!(!record.keeps(&queue, 2) && record.slots.last_write().epoch() == 1);
    });
}

#[test]
fn the_model_catches_a_job_that_erases_too_much() {
    let greedy = |record: &Record| record.slots.erase(&queue(1, 0), queue(1, 0).point(3));
    assert!(panic::catch_unwind(|| race_with_a_job(greedy)).is_err());
}
