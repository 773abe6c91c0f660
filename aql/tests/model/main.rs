//! Both rings under loom, which tries the interleavings and the stale reads that Rust allows.
//!
//! The rings' own source files are compiled here, over a `sync` module that has loom's types.

#[allow(dead_code)]
#[path = "../../src/packet.rs"]
mod packet;
#[path = "../../src/registers.rs"]
mod registers;
#[path = "../../src/reservations.rs"]
mod reservations;
#[allow(dead_code)]
#[path = "../../src/ring.rs"]
mod ring;
#[allow(dead_code)]
#[path = "../../src/shared.rs"]
mod shared;
#[path = "../../src/slot.rs"]
mod slot;
#[allow(dead_code)]
#[path = "../../src/stores.rs"]
mod stores;

mod queue;
mod sync;

use std::cell::Cell;
use std::panic;
use std::rc::Rc;

use loom::thread;

use crate::packet::Packet;
use crate::queue::{Processor, Queue, numbered};
use crate::registers::{Registers, SharedRegisters};
use crate::reservations::Reservations;
use crate::ring::Full;
use crate::sync::{BUG, Bug};

thread_local! {
    /// Whether some interleaving has found the ring full, and whether some has not.
    static SEEN: Cell<(bool, bool)> = const { Cell::new((false, false)) };
}

/// Runs a scenario in every order with up to so many preemptions, or `LOOM_MAX_PREEMPTIONS`.
fn check(preemptions: usize, scenario: fn()) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(preemptions);
    model.check(scenario);
}

/// Checks a scenario whose pushes must be refused in some orders, and all wrap around in others.
fn check_crowded(preemptions: usize, scenario: fn()) {
    check(preemptions, scenario);
    assert_eq!(SEEN.get(), (true, true));
}

fn note(was_full: bool) {
    let (full, roomy) = SEEN.get();
    SEEN.set((full || was_full, roomy || !was_full));
}

/// Runs the jobs on a thread each, and returns the ids and numbers of the packets that they pushed.
fn race<const N: usize>(jobs: [Job; N]) -> Vec<(u64, u64)> {
    let mut jobs = jobs.into_iter();
    let own = jobs.next().unwrap();
    let others: Vec<_> = jobs.map(thread::spawn).collect();
    own().into_iter().chain(others.into_iter().flat_map(|job| job.join().unwrap())).collect()
}

type Job = Box<dyn FnOnce() -> Vec<(u64, u64)>>;

/// A processor that looks at the ring so many times, with no doorbell.
fn looks(queue: &Rc<Queue>, times: usize) -> Job {
    let queue = queue.clone();
    Box::new(move || {
        (0..times).for_each(|_| _ = queue.take());
        Vec::new()
    })
}

/// Firmware that starts to fetch at any moment, and then takes what is valid.
fn fetches(queue: &Rc<Queue>) -> Job {
    let queue = queue.clone();
    Box::new(move || {
        queue.fetch_bodies();
        queue.take();
        Vec::new()
    })
}

/// One attempt to push these packets together.
fn pushes(ring: &Rc<shared::SharedRing<Rc<Queue>>>, numbers: &'static [u64]) -> Job {
    let ring = ring.clone();
    Box::new(move || {
        let packets: Vec<_> = numbers.iter().map(|&number| numbered(number)).collect();
        // SAFETY: the processor only compares packets.
        let ids = unsafe { ring.push_all(&packets) };
        ids.unwrap_or_default().zip(numbers.iter().copied()).collect()
    })
}

fn pushes_as_hip(queue: &Rc<Queue>, number: u64) -> Job {
    let queue = queue.clone();
    Box::new(move || vec![(queue.push_as_hip(numbered(number)), number)])
}

#[test]
fn one_producer_wraps_around() {
    check_crowded(5, || {
        let queue = Queue::new(2, Processor::Eager);
        let mut ring = queue.ring();
        let producer = Box::new(move || {
            // SAFETY: the processor only compares packets.
            let push = |number| Some((unsafe { ring.push(numbered(number)) }.ok()?, number));
            (10..13).filter_map(push).collect()
        });
        let pushed = race([producer, looks(&queue, 2)]);
        note(pushed.len() < 3);
        queue.drain();
        queue.assert_took(pushed);
    });
}

#[test]
fn packets_that_share_one_write_index_arrive_whole() {
    fn publish_three(ring: &mut ring::Ring<Rc<Queue>>) -> Vec<(u64, u64)> {
        let ids = [0, 1, 2].map(|place| ring.next_id() + place);
        assert!(ring.has_room(3));
        // SAFETY: the processor only compares packets, and there is room for them.
        unsafe { ring.push_all_unchecked(&ids.map(numbered)) };
        ring.ring_doorbell();
        ids.map(|id| (id, id)).to_vec()
    }
    check(5, || {
        let queue = Queue::new(4, Processor::Eager);
        let mut ring = queue.ring();
        let pushed = race([Box::new(move || publish_three(&mut ring)), looks(&queue, 3)]);
        queue.drain();
        queue.assert_took(pushed);
    });
    check(0, || {
        let queue = Queue::new(4, Processor::Woken { remembers: false });
        let mut ring = queue.ring();
        queue.assert_took([publish_three(&mut ring), publish_three(&mut ring)].concat());
    });
}

#[test]
fn one_producer_loses_no_doorbell() {
    check(0, || {
        let queue = Queue::new(4, Processor::Woken { remembers: false });
        let mut ring = queue.ring();
        // SAFETY: the processor only compares packets, and there is room for each.
        unsafe {
            for round in [0, 5, 10] {
                assert!(ring.has_room(3));
                ring.push_unchecked(numbered(round));
                ring.push_unchecked(numbered(round + 1));
                ring.ring_doorbell();
                ring.push_unchecked(numbered(round + 2));
                ring.ring_doorbell();
                ring.push(numbered(round + 3)).unwrap();
                ring.push(numbered(round + 4)).unwrap();
                ring.ring_doorbell();
                queue.assert_took((0..round + 5).map(|id| (id, id)).collect());
            }
        }
    });
}

fn wrap_around(ring_of: fn(&Rc<Queue>) -> Rc<shared::SharedRing<Rc<Queue>>>) {
    let queue = Queue::new(4, Processor::Eager);
    let ring = ring_of(&queue);
    let mut pushed = pushes(&ring, &[1, 2])();
    pushed.extend(race([pushes(&ring, &[3, 4]), pushes(&ring, &[5]), looks(&queue, 3)]));
    note(pushed.len() < 5);
    queue.drain();
    queue.assert_took(pushed);
}

#[test]
fn two_producers_wrap_around() {
    check_crowded(2, || wrap_around(Queue::shared_ring));
}

/// HIP's reservation can overshoot the ring, and it then waits for the processor.
#[test]
fn hip_can_overbook_the_ring() {
    check_crowded(2, || {
        let queue = Queue::new(2, Processor::Eager);
        let ring = queue.shared_ring();
        let mut pushed = pushes(&ring, &[1])();
        let (hip, ours) =
            (thread::spawn(pushes_as_hip(&queue, 2)), thread::spawn(pushes(&ring, &[3])));
        queue.take().unwrap();
        queue.take();
        pushed.extend(ours.join().unwrap());
        queue.drain();
        pushed.extend(hip.join().unwrap());
        note(pushed.len() < 3);
        queue.drain();
        queue.assert_took(pushed);
    });
}

/// One thread can ask twice while the other is ringing.
#[test]
fn two_producers_lose_no_doorbell() {
    check(2, || {
        let queue = Queue::new(8, Processor::Woken { remembers: false });
        let ring = queue.shared_ring();
        let (first, second) = (pushes(&ring, &[1]), pushes(&ring, &[2]));
        let pushed = race([Box::new(|| [first(), second()].concat()), pushes(&ring, &[3, 4])]);
        assert_eq!(pushed.len(), 4);
        queue.assert_took(pushed);
    });
}

#[test]
fn hip_loses_us_no_doorbell() {
    check(3, || {
        let queue = Queue::new(4, Processor::Woken { remembers: true });
        let pushed = race([pushes(&queue.shared_ring(), &[1, 2]), pushes_as_hip(&queue, 3)]);
        assert_eq!(pushed.len(), 3);
        queue.assert_took(pushed);
    });
}

#[test]
fn one_producer_moves_the_index_after_the_bodies() {
    check(5, || {
        let queue = Queue::new(4, Processor::Eager);
        let mut ring = queue.ring();
        let producer = Box::new(move || {
            assert!(ring.has_room(3));
            // SAFETY: the processor only compares packets, and there is room for them.
            unsafe {
                ring.push_all_unchecked(&[1, 2].map(numbered));
                ring.push_unchecked(numbered(3));
            }
            vec![(0, 1), (1, 2), (2, 3)]
        });
        let pushed = race([producer, fetches(&queue)]);
        queue.drain();
        queue.assert_took(pushed);
    });
}

#[test]
fn two_producers_move_the_index_after_the_bodies() {
    check(2, || {
        let queue = Queue::new(4, Processor::Eager);
        let ring = queue.private_ring();
        let pushed = race([pushes(&ring, &[1, 2]), pushes(&ring, &[3]), fetches(&queue)]);
        assert_eq!(pushed.len(), 3);
        queue.drain();
        queue.assert_took(pushed);
    });
}

#[test]
fn private_reservations_wrap_around() {
    check_crowded(2, || wrap_around(Queue::private_ring));
}

#[test]
fn private_reservations_lose_no_doorbell() {
    check(2, || {
        let queue = Queue::new(8, Processor::Woken { remembers: false });
        let ring = queue.private_ring();
        let (first, second) = (pushes(&ring, &[1]), pushes(&ring, &[2]));
        let pushed = race([Box::new(|| [first(), second()].concat()), pushes(&ring, &[3, 4])]);
        assert_eq!(pushed.len(), 4);
        queue.assert_took(pushed);
    });
}

#[test]
fn hip_can_join_once_the_private_reservations_have_ended() {
    check(2, || {
        let queue = Queue::new(8, Processor::Woken { remembers: true });
        let (ring, joined) = (queue.private_ring(), queue.clone());
        let (ours, hip) = (pushes(&ring, &[2]), pushes_as_hip(&queue, 3));
        let join = Box::new(move || {
            let end = || joined.reservations().unwrap().end(&joined);
            end();
            let pushed = ours();
            while !end() {
                thread::yield_now();
            }
            [pushed, hip()].concat()
        });
        queue.assert_took(race([join, pushes(&ring, &[1])]));
    });
}

#[test]
fn planted_bugs_are_caught() {
    const RACE: &str = "Causality violation";
    let cases: [(Bug, fn(), &str); 9] = [
        (Bug::RelaxedHeader, one_producer_wraps_around, RACE),
        (Bug::RelaxedHeader, two_producers_wrap_around, RACE),
        (Bug::RelaxedReadIndex, one_producer_wraps_around, RACE),
        (Bug::RelaxedReadIndex, two_producers_wrap_around, RACE),
        (Bug::EarlyReuse, one_producer_wraps_around, "overwritten"),
        (Bug::EarlyReuse, two_producers_wrap_around, RACE),
        (Bug::RelaxedRequests, two_producers_lose_no_doorbell, "doorbell"),
        (Bug::RelaxedHeader, private_reservations_wrap_around, RACE),
        (Bug::IndexFirst, two_producers_move_the_index_after_the_bodies, RACE),
    ];
    for (bug, scenario, symptom) in cases {
        BUG.set(Some(bug));
        let Err(panic) = panic::catch_unwind(scenario) else {
            panic!("{bug:?} went unnoticed");
        };
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap();
        assert!(text.contains(symptom), "{bug:?} gave: {text}");
    }
}
