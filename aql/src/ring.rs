//! The ring of a queue that has one producer.
//!
//! **Threads.** `&mut` enforces the one producer, so a push needs no atomic read-modify-write.
//!
//! **Back-pressure.** A full ring is a value, and nothing is reserved then, since a reservation
//! cannot be undone. The read index frees slots; it does not say that their work has finished.

use core::ptr::NonNull;
use core::{fmt, mem};

use crate::slot::Slots;
use crate::{Packet, Registers};

/// The ring has no free slot. Ring the doorbell, then try again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Full;

impl fmt::Display for Full {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the queue is full")
    }
}

impl core::error::Error for Full {}

/// The one producer of a queue.
#[derive(Debug)]
pub struct Ring<R> {
    registers: R,
    slots: Slots,
    /// The id of the next packet.
    next: u64,
    /// Ids below this are known to have a free slot, so most pushes do not read the read index.
    limit: u64,
    /// Whether a packet has been pushed since [`ring_doorbell`](Self::ring_doorbell).
    unannounced: bool,
}

impl<R: Registers> Ring<R> {
    /// Becomes the producer of a queue whose write index is `write_index`.
    ///
    /// # Safety
    ///
    /// `base` is the 64-byte-aligned ring of the queue that `registers` controls, with `slots`
    /// slots, which is a power of two above 1. It outlives the result and has no other producer.
    pub unsafe fn new(registers: R, base: NonNull<u8>, slots: u32, write_index: u64) -> Self {
        // SAFETY: the caller's promise.
        let (slots, next) = (unsafe { Slots::new(base, slots) }, write_index);
        Self { registers, slots, next, limit: next, unannounced: false }
    }

    /// The queue's registers.
    pub fn registers(&self) -> &R {
        &self.registers
    }

    /// The most packets that the ring holds. One slot stays spare, as it does under HIP.
    #[inline]
    pub fn capacity(&self) -> u64 {
        self.slots.capacity()
    }

    /// The id that the next packet gets.
    #[inline]
    pub fn next_id(&self) -> u64 {
        self.next
    }

    /// Whether the next `count` pushes will succeed.
    #[inline]
    pub fn has_room(&mut self, count: u32) -> bool {
        let count = u64::from(count);
        count <= self.limit - self.next || count <= self.room()
    }

    /// How many pushes will succeed. This reads the read index.
    #[inline]
    pub fn room(&mut self) -> u64 {
        // Acquire: the processor has finished with a slot before we write it again.
        self.limit = self.registers.read_index() + self.capacity();
        self.limit - self.next
    }

    /// Publishes a packet and returns its id. It may start at once, and is sure to after
    /// [`ring_doorbell`](Self::ring_doorbell).
    ///
    /// # Safety
    ///
    /// The packet is valid for this queue, so its type is not INVALID. Everything that it leads to,
    /// such as code, arguments, buffers and signals, is mapped for the agent and lives until the
    /// packet completes. What it does races with nothing.
    #[inline]
    pub unsafe fn push(&mut self, packet: Packet) -> Result<u64, Full> {
        if !self.has_room(1) {
            return Err(Full);
        }
        // SAFETY: there is room, and the packet is the caller's.
        Ok(unsafe { self.push_unchecked(packet) })
    }

    /// Tells the packet processor of the packets pushed since the last call, if there are any.
    #[inline(always)]
    pub fn ring_doorbell(&mut self) {
        if mem::take(&mut self.unannounced) {
            // SAFETY: every packet below `next` is published. The value is the last one's id.
            unsafe { self.registers.ring_doorbell(self.next - 1) };
        }
    }

    /// Like [`push`](Self::push), for a caller that keeps count of the [`room`](Self::room).
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push). Also, the ring has been seen to have room for the packet.
    #[inline(always)]
    pub unsafe fn push_unchecked(&mut self, packet: Packet) -> u64 {
        debug_assert!(self.next < self.limit, "the slot is still the processor's");
        let (id, registers) = (self.next, &self.registers);
        (self.next, self.unannounced) = (id + 1, true);
        // SAFETY: we are the one producer, and the read index has passed the slot's last packet.
        unsafe {
            self.slots.write(
                id,
                packet,
                #[inline(always)]
                || {
                    registers.order_stores();
                    registers.set_write_index(id + 1);
                },
            );
        }
        id
    }

    /// Publishes many packets, with one change of the write index.
    ///
    /// # Safety
    ///
    /// As for [`push_unchecked`](Self::push_unchecked), for each of them.
    #[inline]
    pub unsafe fn push_all_unchecked(&mut self, packets: &[Packet]) {
        let (first, registers) = (self.next, &self.registers);
        self.next += packets.len() as u64;
        debug_assert!(self.next <= self.limit, "a slot is still the processor's");
        self.unannounced |= !packets.is_empty();
        // SAFETY: we are the one producer and fill each slot, which the read index has passed.
        unsafe {
            registers.set_write_index(self.next);
            for (id, &packet) in (first..).zip(packets) {
                self.slots.write(id, packet, || registers.order_stores());
            }
        }
    }
}
