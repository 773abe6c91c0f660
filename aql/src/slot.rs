//! A ring's memory, and how a packet gets into it.
//!
//! A slot's body is written first. Its first word follows as one release store, because the packet
//! processor may take a valid header before the doorbell rings. A slot is never read back.
//!
//! The write index should cover a slot only once its body is written. On Intel hosts the firmware's
//! fetch of a slot can split, and would join a new header to the body of the last lap.

use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering;

use crate::Packet;
use crate::packet::INVALID;
use crate::stores::{prefetch, write_pair};
use crate::sync::{AtomicU32, UnsafeCell};

/// Eight slots ahead.
const PREFETCH_DISTANCE: usize = 8 * 64;

#[repr(C, align(64))]
pub(crate) struct Slot {
    pub(crate) first: AtomicU32,
    pub(crate) body: UnsafeCell<Body>,
}

/// Bytes 4 to 63. `rest` starts at byte 8 of the slot, so it is aligned after all.
#[repr(C, packed(4))]
pub(crate) struct Body {
    pub(crate) second: u32,
    pub(crate) rest: [u64; 7],
}

#[derive(Debug)]
pub(crate) struct Slots {
    base: NonNull<Slot>,
    mask: u64,
}

// SAFETY: the slots are plain shared memory, and each write asks for the right to each.
unsafe impl Send for Slots {}
// SAFETY: likewise.
unsafe impl Sync for Slots {}

impl Slots {
    /// # Safety
    ///
    /// `base` is a ring of `count` slots, a power of two above 1, that outlives the result.
    pub(crate) unsafe fn new(base: NonNull<u8>, count: u32) -> Self {
        debug_assert!(count.is_power_of_two() && count > 1);
        Self { base: base.cast(), mask: u64::from(count) - 1 }
    }

    /// One slot stays spare, as it does under HIP.
    #[inline]
    pub(crate) fn capacity(&self) -> u64 {
        self.mask
    }

    /// Writes all of packet `id` but its first word.
    ///
    /// # Safety
    ///
    /// The id is the caller's alone, who has seen the read index pass the slot's last packet.
    #[inline(always)]
    pub(crate) unsafe fn write_body(&self, id: u64, packet: Packet) {
        debug_assert_ne!(packet.first & 0xff, INVALID, "the queue would stall for good");
        let slot = self.slot(id);
        prefetch::<PREFETCH_DISTANCE>(ptr::from_ref(slot).cast());
        // SAFETY: the slot is ours, and the processor reads no body behind an invalid header.
        slot.body.with_mut(|body| unsafe {
            (&raw mut (*body).second).write(packet.second);
            let (rest, words) = ((&raw mut (*body).rest).cast::<u64>(), packet.rest);
            rest.write_unaligned(words[0]);
            write_pair(rest.add(1), words[1], words[2]);
            write_pair(rest.add(3), words[3], words[4]);
            write_pair(rest.add(5), words[5], words[6]);
        });
    }

    /// Makes packet `id` valid.
    ///
    /// # Safety
    ///
    /// `first` is the first word of the packet whose body has been written for this id.
    #[inline(always)]
    pub(crate) unsafe fn write_header(&self, id: u64, first: u32) {
        // Release: the body, and the arguments before it, are visible once the header is.
        self.slot(id).first.store(first, Ordering::Release);
    }

    #[inline(always)]
    fn slot(&self, id: u64) -> &Slot {
        // SAFETY: the masked id is inside the ring, which lives. All of a slot is in cells.
        unsafe { self.base.add((id & self.mask) as usize).as_ref() }
    }
}
