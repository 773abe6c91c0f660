//! The ring protocol, against a consumer thread that plays the packet processor.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};
use std::thread;

use hsa_aql::{AgentDispatch, Full, Packet, Registers, Ring};

const SLOTS: usize = 4;
const INVALID: u32 = 1;

#[derive(Default)]
#[repr(C, align(64))]
struct Queue {
    slots: [[AtomicU32; 16]; SLOTS],
    read: AtomicU64,
    write: AtomicU64,
    doorbell: AtomicU64,
    rings: AtomicU64,
    /// Stands for the last byte of the arguments, and what it held when the write index last moved.
    argument: AtomicU8,
    argument_at_index: AtomicU8,
}

impl Registers for &Queue {
    fn read_index(&self) -> u64 {
        self.read.load(Acquire)
    }
    unsafe fn set_write_index(&self, index: u64) {
        self.argument_at_index.store(self.argument.load(Relaxed), Relaxed);
        self.write.store(index, Relaxed);
    }
    unsafe fn ring_doorbell(&self, id: u64) {
        self.doorbell.store(id, Release);
        self.rings.fetch_add(1, Relaxed);
    }
}

impl Queue {
    fn producer(&self) -> Ring<&Self> {
        self.slots.iter().for_each(|slot| slot[0].store(INVALID, Relaxed));
        // SAFETY: the slots are aligned, outlive the ring, and have no other producer.
        unsafe { Ring::new(self, NonNull::from(&self.slots).cast(), SLOTS as u32, 0) }
    }

    fn take(&self) -> Packet {
        let id = self.read.load(Relaxed);
        let slot = &self.slots[id as usize % SLOTS];
        while slot[0].load(Acquire) == INVALID {
            thread::yield_now();
        }
        let packet = Packet::from_words(slot.each_ref().map(|word| word.load(Relaxed)));
        slot[0].store(INVALID, Relaxed);
        self.read.store(id + 1, Release);
        packet
    }
}

fn numbered(n: u64) -> Packet {
    AgentDispatch { function: n as u16, return_address: n, arguments: [!n; 4] }.into()
}

fn push(ring: &mut Ring<&Queue>, n: u64) -> Result<u64, Full> {
    // SAFETY: the consumer only compares packets.
    unsafe { ring.push(numbered(n)) }
}

#[test]
fn a_full_ring_reserves_nothing_and_the_doorbell_gets_the_last_id_once() {
    let queue = Queue::default();
    let mut ring = queue.producer();
    ring.ring_doorbell();
    assert_eq!([0, 1, 2, 3].map(|n| push(&mut ring, n)), [Ok(0), Ok(1), Ok(2), Err(Full)]);
    assert_eq!(queue.write.load(Relaxed), 3);
    ring.ring_doorbell();
    ring.ring_doorbell();
    assert_eq!((queue.doorbell.load(Relaxed), queue.rings.load(Relaxed)), (2, 1));
    assert_eq!(queue.take(), numbered(0));
    assert_eq!(push(&mut ring, 3), Ok(3));
}

#[test]
fn packets_arrive_whole_and_in_order_over_many_wraps() {
    const COUNT: u64 = 20_000;
    let queue = Queue::default();
    let mut ring = queue.producer();
    let taken: Vec<_> = thread::scope(|scope| {
        let consumer = scope.spawn(|| (0..COUNT).map(|_| queue.take()).collect());
        for n in 0..COUNT {
            while push(&mut ring, n).is_err() {
                thread::yield_now();
            }
        }
        consumer.join().unwrap()
    });
    assert!(taken.into_iter().eq((0..COUNT).map(numbered)));
}

/// A read-back writes its byte again, which shows here because the byte was never written before.
#[test]
fn staged_packets_stay_hidden_until_one_read_back_at_the_doorbell() {
    let queue = Queue::default();
    let mut ring = queue.producer();
    assert!(ring.has_room(3));
    for n in 0..3 {
        // SAFETY: the consumer only compares packets, there is room, and the byte is ours.
        unsafe {
            ring.read_back_before_publishing(queue.argument.as_ptr(), 10 + n as u8);
            ring.stage_unchecked(numbered(n));
        }
        let seen = (queue.slots[0][0].load(Relaxed), queue.write.load(Relaxed));
        assert_eq!((seen, queue.argument.load(Relaxed)), ((INVALID, 0), 0));
    }
    ring.ring_doorbell();
    assert_eq!((queue.argument_at_index.load(Relaxed), queue.write.load(Relaxed)), (12, 3));
    assert_eq!([(); 3].map(|()| queue.take()), [0, 1, 2].map(numbered));

    queue.argument.store(0, Relaxed);
    assert_eq!(push(&mut ring, 3), Ok(3));
    assert_eq!(queue.argument.load(Relaxed), 0, "it was read back twice");
}
