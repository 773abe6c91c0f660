//! A compute queue's ring of packets, and its `amd_queue_t`.

use std::ptr;
use std::sync::atomic::Ordering;

use hsa_sim_isa::Fault;

use super::packet::{self, Words};
use super::tearing::Tearing;
use crate::device::Doorbell;
use crate::device::bus::Bus;
use crate::kfd::abi;

/// Offsets in `amd_queue_t`.
const READ_INDEX: u64 = 128;
const PROPERTIES: u64 = 180;
const INACTIVE_SIGNAL: u64 = 192;

/// Bits of its properties.
pub const PROFILING: u32 = 1 << 3;
pub const USE_SCRATCH_ONCE: u32 = 1 << 4;

/// In packets. Each is in the cache of the client's core.
const FETCH_AHEAD: u64 = 32;

pub struct Ring {
    setup: abi::CreateQueue,
    doorbell: Doorbell,
    /// The write index when the doorbell last rang.
    announced: u64,
    /// The id of the next packet to launch.
    pub next: u64,
    /// That packet, once it has been read.
    fetched: Option<Words>,
    read_index: u64,
    /// The slots of the packets before this have been asked for.
    prefetched: u64,
    /// The profiler has seen the packets before this.
    profiled: u64,
    tearing: Option<Tearing>,
}

impl Ring {
    pub fn new(setup: &abi::CreateQueue, doorbell: Doorbell, tears: bool) -> Self {
        let (announced, next, fetched, read_index, prefetched, profiled) = Default::default();
        let (setup, tearing) = (*setup, tears.then(Tearing::default));
        Self {
            setup,
            doorbell,
            announced,
            next,
            fetched,
            read_index,
            prefetched,
            profiled,
            tearing,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.next >= self.announced && !self.doorbell.has_rung() && self.tearing.is_none()
    }

    /// Producers may ring out of order, so the doorbell only says when to look.
    pub fn listen(&mut self, bus: &mut Bus<'_>) -> Result<(), Fault> {
        if self.doorbell.poll().is_some() {
            self.announced = bus.load(self.setup.write_pointer)?;
        }
        if let Some(read) = self.tearing.as_ref().map(|tearing| tearing.end) {
            for id in read..bus.load::<u64>(self.setup.write_pointer)?.min(self.lap_end()) {
                let half = bus.load(self.slot(id) + packet::SIZE / 2)?;
                self.tearing.iter_mut().for_each(|tearing| tearing.push(half));
            }
        }
        Ok(())
    }

    /// The next packet that a doorbell has announced, and that the profiler has not yet seen.
    pub fn next_to_profile(&mut self, bus: &mut Bus<'_>) -> Result<Option<Words>, Fault> {
        let id = self.profiled.max(self.next);
        let words = if id < self.announced { self.read(bus, id)? } else { None };
        Ok(words.inspect(|_| self.profiled = id + 1))
    }

    /// Packet `id`, if its header is valid.
    fn read(&self, bus: &mut Bus<'_>, id: u64) -> Result<Option<Words>, Fault> {
        let slot = self.slot(id);
        let is_valid = id < self.lap_end() && bus.load::<u32>(slot)? as u8 != packet::INVALID;
        is_valid.then(|| bus.load(slot)).transpose()
    }

    /// The slots of this packet and later ones still have packets that are in flight.
    fn lap_end(&self) -> u64 {
        self.read_index + u64::from(self.setup.ring_size) / packet::SIZE
    }

    /// The next packet, once it is valid and its doorbell has rung. If the processor `is_eager`, it
    /// reads the packet as soon as it is valid, and sees no later change.
    pub fn peek(&mut self, bus: &mut Bus<'_>, is_eager: bool) -> Result<Option<Words>, Fault> {
        let is_announced = self.next < self.announced;
        if self.fetched.is_none()
            && (is_announced || is_eager)
            && let Some(words) = self.read(bus, self.next)?
        {
            // ROCr moves the write index of its own queues first, which no client can mend.
            self.tearing.take_if(|_| packet::is_rocrs(bus, words));
            self.fetched =
                Some(self.tearing.as_mut().map_or(words, |it| it.join(self.next, words)));
        }
        Ok(self.fetched.filter(|_| is_announced))
    }

    /// The next packet has been launched.
    pub fn pop(&mut self) {
        (self.next, self.fetched) = (self.next + 1, None);
    }

    /// Gives the slots of the packets before `id` back to the producers.
    pub fn free_until(&mut self, bus: &mut Bus<'_>, id: u64) -> Result<(), Fault> {
        if self.read_index == id {
            return Ok(());
        }
        for freed in std::mem::replace(&mut self.read_index, id)..id {
            bus.store(self.slot(freed), u32::from(packet::INVALID))?;
        }
        bus.store(self.setup.read_pointer, id)
    }

    /// Passes over kernels that are not to run and have no signal. None may be in flight.
    ///
    /// A benchmark measures its client only if this is faster than any client can submit.
    pub fn skip_silent_dispatches(&mut self, bus: &mut Bus<'_>) -> Result<(), Fault> {
        let words = bus.words(self.setup.ring, self.setup.ring_size as usize / 4)?;
        let slots = words.as_chunks::<16>().0;
        let at = |id: u64| &slots[id as usize & (slots.len() - 1)];
        (self.fetched, self.prefetched) = (None, self.prefetched.max(self.next));
        while self.next < self.announced {
            // Never past what is announced, which would take a line from the client.
            while self.prefetched < self.announced.min(self.next + FETCH_AHEAD) {
                fetch_to_write(at(self.prefetched));
                self.prefetched += 1;
            }
            let slot = at(self.next);
            // SAFETY: a client leaves a slot alone once its header is valid.
            let read = || unsafe { ptr::from_ref(slot).cast::<Words>().read() };
            let is_valid = slot[0].load(Ordering::Acquire) as u8 != packet::INVALID;
            if !(is_valid && packet::is_silent_dispatch(read())) {
                break;
            }
            slot[0].store(packet::INVALID.into(), Ordering::Relaxed);
            self.next += 1;
        }
        if std::mem::replace(&mut self.read_index, self.next) == self.next {
            return Ok(());
        }
        bus.store(self.setup.read_pointer, self.next)
    }

    pub fn slot(&self, id: u64) -> u64 {
        self.setup.ring + (id.wrapping_mul(packet::SIZE) & u64::from(self.setup.ring_size - 1))
    }

    /// Where the `amd_queue_t` is.
    pub fn descriptor(&self) -> u64 {
        self.setup.read_pointer - READ_INDEX
    }

    pub fn save_area(&self) -> u64 {
        self.setup.save_area
    }

    pub fn has_property(&self, bus: &mut Bus<'_>, property: u32) -> Result<bool, Fault> {
        Ok(bus.load::<u32>(self.descriptor() + PROPERTIES)? & property != 0)
    }

    /// The signal through which firmware calls the runtime.
    pub fn inactive_signal(&self, bus: &mut Bus<'_>) -> Result<u64, Fault> {
        bus.load(self.descriptor() + INACTIVE_SIGNAL)
    }
}

fn fetch_to_write<T>(line: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which neither faults nor changes memory.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, preserves_flags, readonly));
    }
    let _ = line;
}
