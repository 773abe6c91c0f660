//! The other side of a ring: its registers, its packet processor, and a foreign producer.
//!
//! The books are in plain cells. Loom does not see those, so they order nothing.

use std::cell::{Cell, OnceCell, RefCell};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use loom::sync::Mutex;
use loom::sync::atomic::AtomicU64;

use crate::packet::{AgentDispatch, INVALID, Packet};
use crate::ring::Ring;
use crate::shared::SharedRing;
use crate::slot::{Body, Slot};
use crate::sync::{AtomicU32, Bug, UnsafeCell};
use crate::{Registers, Reservations, SharedRegisters};

/// The two extremes that a producer must suit.
#[derive(Clone, Copy, PartialEq)]
pub enum Processor {
    /// Takes a valid header at any time, and ignores the doorbell.
    Eager,
    /// Looks only when the doorbell rings, sees only what the ringer has seen, and gives up at an
    /// invalid header. It goes as far as the last value, or if it `remembers`, as the highest.
    Woken { remembers: bool },
}

pub struct Queue {
    processor: Processor,
    slots: Vec<Slot>,
    read: AtomicU64,
    write: AtomicU64,
    /// The highest id that has been rung. Ringers that do not take turns meet at this lock.
    doorbell: Mutex<u64>,
    our_last_ring: Cell<u64>,
    taken: RefCell<Vec<Packet>>,
    reservations: OnceCell<Reservations<Vec<AtomicU32>>>,
}

/// A packet that differs from every other in its header and in each word of its body.
pub fn numbered(n: u64) -> Packet {
    let arguments = [1, 2, 3, 4].map(|place| n << 8 | place);
    let packet = Packet::from(AgentDispatch { function: n as u16, return_address: n, arguments });
    Packet { second: n as u32, ..packet.completion(!n) }
}

impl Queue {
    pub fn new(slots: usize, processor: Processor) -> Rc<Self> {
        let slot = |_| Slot {
            first: AtomicU32::new(INVALID),
            body: UnsafeCell::new(Body { second: 0, rest: [0; 7] }),
        };
        Rc::new(Self {
            processor,
            slots: (0..slots).map(slot).collect(),
            read: AtomicU64::new(0),
            write: AtomicU64::new(0),
            doorbell: Mutex::new(0),
            our_last_ring: Cell::new(0),
            taken: RefCell::default(),
            reservations: OnceCell::new(),
        })
    }

    pub fn ring(self: &Rc<Self>) -> Ring<Rc<Self>> {
        // SAFETY: the ring keeps its slots alive, and each scenario makes one.
        unsafe { Ring::new(self.clone(), self.base(), self.slots.len() as u32, 0) }
    }

    pub fn shared_ring(self: &Rc<Self>) -> Rc<SharedRing<Rc<Self>>> {
        // SAFETY: the ring keeps its slots alive, and the other producer adds atomically.
        Rc::new(unsafe { SharedRing::new(self.clone(), self.base(), self.slots.len() as u32) })
    }

    /// A shared ring that starts with no foreign producer.
    pub fn private_ring(self: &Rc<Self>) -> Rc<SharedRing<Rc<Self>>> {
        if !Bug::IndexFirst.is_planted() {
            let headers = self.slots.iter().map(|_| AtomicU32::new(0)).collect();
            self.reservations.set(Reservations::new(0, headers)).unwrap();
        }
        self.shared_ring()
    }

    /// Reads the bodies that the write index covers, as firmware does that starts to fetch them.
    /// Only the thread that takes packets may call it.
    pub fn fetch_bodies(&self) {
        for id in self.next()..self.write.load(Acquire) {
            // SAFETY: loom fails the test if this races with a write.
            let Body { second, .. } = self.slot(id).body.with(|body| unsafe { body.read() });
            assert_ne!(second, 0, "the fetch of packet {id} was torn");
        }
    }

    fn base(&self) -> NonNull<u8> {
        NonNull::from(&self.slots[..]).cast()
    }

    fn slot(&self, id: u64) -> &Slot {
        &self.slots[id as usize % self.slots.len()]
    }

    fn next(&self) -> u64 {
        self.taken.borrow().len() as u64
    }

    /// Takes the next packet, if its header is valid.
    pub fn take(&self) -> Option<()> {
        let (id, slot) = (self.next(), self.slot(self.next()));
        let first = Some(slot.first.0.load(Acquire)).filter(|&first| first != INVALID)?;
        // SAFETY: loom fails the test if this races with a write.
        let Body { second, rest } = slot.body.with(|body| unsafe { body.read() });
        self.taken.borrow_mut().push(Packet { first, second, rest });
        slot.first.0.store(INVALID, Relaxed);
        self.read.store(id + 1, Release);
        Some(())
    }

    pub fn drain(&self) {
        while self.take().is_some() {}
    }

    fn wake(&self, id: u64) {
        let take_until = |last| while self.next() <= last && self.take().is_some() {};
        match self.processor {
            Processor::Eager => {}
            Processor::Woken { remembers: false } => take_until(id),
            Processor::Woken { remembers: true } => {
                let mut highest = self.doorbell.lock().unwrap();
                *highest = highest.max(id);
                take_until(*highest);
            }
        }
    }

    /// Reserves blindly, waits for the slot, and rings with its own id.
    pub fn push_as_hip(&self, packet: Packet) -> u64 {
        let id = self.write.fetch_add(1, Relaxed);
        while id - self.read.load(Acquire) >= self.slots.len() as u64 - 1 {
            loom::thread::yield_now();
        }
        let (slot, Packet { first, second, rest }) = (self.slot(id), packet);
        // SAFETY: loom fails the test if this races with another access.
        slot.body.with_mut(|body| unsafe { body.write(Body { second, rest }) });
        slot.first.0.store(first, Release);
        self.wake(id);
        id
    }

    /// The processor has taken just these packets, each at its id, and no other id is reserved.
    pub fn assert_took(&self, mut pushed: Vec<(u64, u64)>) {
        pushed.sort_unstable();
        let (count, taken) = (pushed.len() as u64, self.taken.borrow());
        assert!(pushed.iter().map(|&(id, _)| id).eq(0..count), "the ids are {pushed:?}");
        assert_eq!(self.write.load(Relaxed), count, "a slot is reserved and empty");
        if self.processor != Processor::Eager {
            assert_eq!(self.next(), count, "a doorbell was lost");
        }
        let expected: Vec<_> = pushed.iter().map(|&(_, number)| numbered(number)).collect();
        assert_eq!(*taken, expected, "a packet was overwritten");
    }
}

impl Registers for Rc<Queue> {
    fn read_index(&self) -> u64 {
        // One more would only use up the spare slot.
        let lead = if Bug::EarlyReuse.is_planted() { 2 } else { 0 };
        self.read.load(Bug::RelaxedReadIndex.weaken(Acquire)) + lead
    }

    unsafe fn set_write_index(&self, index: u64) {
        self.write.store(index, Relaxed);
    }

    unsafe fn ring_doorbell(&self, id: u64) {
        self.wake(id);
        assert!(self.our_last_ring.replace(id) <= id, "the doorbell fell");
    }
}

impl SharedRegisters for Rc<Queue> {
    fn write_index(&self) -> u64 {
        self.write.load(Relaxed)
    }

    unsafe fn compare_and_swap_write_index(&self, current: u64, new: u64) -> u64 {
        self.write.compare_exchange(current, new, Relaxed, Relaxed).unwrap_or_else(|found| found)
    }

    fn reservations(&self) -> Option<&Reservations> {
        self.reservations.get().map(|it| it as _)
    }
}
