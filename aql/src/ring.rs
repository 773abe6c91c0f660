//! The ring of a queue that has one producer.
//!
//! **Threads.** `&mut` enforces the one producer, so a push needs no atomic read-modify-write.
//!
//! **Order.** The bodies come first, then the write index, and then the header of the oldest new
//! packet. The processor stops at that header, so it sees all of the new packets or none.
//!
//! **Back-pressure.** A full ring is a value, and nothing is reserved then, since a reservation
//! cannot be undone. The read index frees slots; it does not say that their work has finished.

use core::num::NonZeroUsize;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering;
use core::{fmt, mem};

use crate::slot::Slots;
use crate::sync::fence;
use crate::{Packet, Registers, stores};

/// The ring has no free slot. Ring the doorbell, then try again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Full;

impl fmt::Display for Full {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the queue is full")
    }
}

impl core::error::Error for Full {}

/// Writes packets to a queue's ring, as its only producer.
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
    /// The write index. The packets from here to `next` are staged.
    published: u64,
    /// The first word of the oldest staged packet, which its slot still lacks.
    held_header: u32,
    /// The address and the value of a byte to read back before the staged packets are published.
    read_back: Option<(NonZeroUsize, u8)>,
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
        Self {
            registers,
            slots,
            next,
            limit: next,
            unannounced: false,
            published: next,
            held_header: 0,
            read_back: None,
        }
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
        // An earlier producer may have filled the spare slot too.
        self.limit = (self.registers.read_index() + self.capacity()).max(self.next);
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

    /// Tells the packet processor of the packets pushed or staged since the last call, if there are
    /// any.
    #[inline(always)]
    pub fn ring_doorbell(&mut self) {
        if mem::take(&mut self.unannounced) {
            self.publish();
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
        // SAFETY: the caller's promise.
        let id = unsafe { self.stage_unchecked(packet) };
        self.publish();
        id
    }

    /// Publishes many packets, with one change of the write index.
    ///
    /// # Safety
    ///
    /// As for [`push_unchecked`](Self::push_unchecked), for each of them.
    #[inline]
    pub unsafe fn push_all_unchecked(&mut self, packets: &[Packet]) {
        // SAFETY: the caller's promise.
        packets.iter().for_each(|&packet| _ = unsafe { self.stage_unchecked(packet) });
        self.publish();
    }

    /// Writes a packet and returns its id. It cannot start before the next push or doorbell, which
    /// publishes all staged packets together.
    ///
    /// # Safety
    ///
    /// As for [`push_unchecked`](Self::push_unchecked). Also, it is published before the queue gets
    /// another producer.
    #[inline(always)]
    pub unsafe fn stage_unchecked(&mut self, packet: Packet) -> u64 {
        debug_assert!(self.next < self.limit, "the slot is still the processor's");
        let id = self.next;
        (self.next, self.unannounced) = (id + 1, true);
        // SAFETY: we are the one producer, and the read index has passed the slot's last packet.
        unsafe { self.slots.write_body(id, packet) };
        if id == self.published {
            self.held_header = packet.first;
        } else {
            // SAFETY: the body has just been written.
            unsafe { self.slots.write_header(id, packet.first) };
        }
        id
    }

    /// Makes sure that arguments which the CPU has written to device memory over PCIe arrive before
    /// the next packets are published. `address` is the last byte written, and `value` is that
    /// byte.
    ///
    /// Only the latest such byte is [read back](stores::read_back), when packets are next
    /// published. So staged packets share one round trip.
    ///
    /// # Safety
    ///
    /// Until those packets are published, `address` stays writable, and nothing else accesses it.
    #[inline(always)]
    pub unsafe fn read_back_before_publishing(&mut self, address: *mut u8, value: u8) {
        self.read_back = NonZeroUsize::new(address.expose_provenance()).map(|it| (it, value));
    }

    #[inline(always)]
    fn publish(&mut self) {
        let (oldest, header) = (mem::replace(&mut self.published, self.next), self.held_header);
        if oldest == self.next {
            return;
        }
        if let Some((address, value)) = self.read_back {
            self.read_back = None;
            // SAFETY: the promise of `read_back_before_publishing`.
            unsafe { stores::read_back(ptr::with_exposed_provenance_mut(address.get()), value) };
        }
        self.registers.order_stores();
        // Release: whoever sees the new write index sees the bodies too.
        fence(Ordering::Release);
        // SAFETY: we are the one producer, and have written all of these slots but this header.
        unsafe {
            self.registers.set_write_index(self.next);
            self.slots.write_header(oldest, header);
        }
    }
}
