//! Memory as a kernel sees it: coarse-grained through the caches, and fine-grained mostly not.

use std::ops::Range;

use hsa_sim_isa::{Fault, Platform, Scope, WaveSync};

use crate::device::bus::{self, HostRange};
use crate::device::queue::Turn;
use crate::gpu_clock;
use crate::memory::{Caching, PAGE};

/// The compute units that one kernel runs on.
pub struct Unit<'a, 'b> {
    pub turn: &'a mut Turn<'b>,
    /// Which first-level cache they have, or `None` if all memory is to be coherent.
    pub cache: Option<usize>,
}

/// Splits a place at the ends of pages: each part's address, and its range in the place.
fn by_page(place: HostRange) -> impl Iterator<Item = (usize, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let address = (done < place.size).then(|| place.host.addr() + done)?;
        let part = done..place.size.min(done + PAGE as usize - address % PAGE as usize);
        done = part.end;
        Some((address, part))
    })
}

fn is_read_through_caches(place: HostRange, scope: Scope) -> bool {
    match place.caching {
        Caching::None => false,
        Caching::Fine => scope < Scope::System,
        Caching::Reads | Caching::All => true,
    }
}

impl Platform for Unit<'_, '_> {
    fn fetch(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.turn.bus.read(address, bytes)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8], scope: Scope) -> Result<(), Fault> {
        let Turn { bus, caches, .. } = self.turn;
        bus.pieces(address, bytes.len(), false, |place, offset| {
            let bytes = &mut bytes[offset..][..place.size];
            if place.caching == Caching::Fine && scope == Scope::System {
                caches.invalidate(place.addresses());
            }
            // SAFETY: the place is readable.
            unsafe {
                match self.cache.filter(|_| is_read_through_caches(place, scope)) {
                    None => bus::read(place.host, bytes),
                    Some(cache) => by_page(place)
                        .for_each(|(host, part)| caches.read(cache, scope, host, &mut bytes[part])),
                }
            }
        })
    }

    fn write(&mut self, address: u64, bytes: &[u8], _: Scope) -> Result<(), Fault> {
        let Turn { bus, caches, .. } = self.turn;
        bus.pieces(address, bytes.len(), true, |place, offset| {
            let bytes = &bytes[offset..][..place.size];
            // SAFETY: the place is writable. Where writes are cached, only an ioctl or `munmap`
            // takes it away, and both tell the caches.
            unsafe {
                match self.cache.filter(|_| place.caching == Caching::All) {
                    None => bus::write(place.host, bytes),
                    Some(cache) => by_page(place)
                        .for_each(|(host, part)| caches.write(cache, host, &bytes[part])),
                }
            }
            if matches!(place.caching, Caching::Fine | Caching::Reads) {
                caches.invalidate(place.addresses());
            }
        })
    }

    /// On coarse-grained memory it is atomic within the GPU alone, whatever its scope.
    fn update(
        &mut self,
        address: u64,
        size: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Fault> {
        let place = self.turn.bus.locate_word(address, size)?;
        if place.caching == Caching::Fine {
            self.turn.caches.invalidate(place.addresses());
        }
        if self.cache.is_none() || !is_read_through_caches(place, Scope::System) {
            return self.turn.bus.update(address, size, change);
        }
        let mut word = [0; 8];
        self.read(address, &mut word[..size], Scope::Agent)?;
        let before = u64::from_le_bytes(word);
        self.write(address, &change(before).to_le_bytes()[..size], Scope::Agent)?;
        Ok(before)
    }

    fn acquire(&mut self, scope: Scope) {
        if scope >= Scope::Agent {
            // The kernel that it pairs with may have no release to run. See `Caches::read`.
            self.turn.caches.release(Scope::Agent);
        }
        self.turn.caches.acquire(scope);
    }

    fn release(&mut self, scope: Scope) {
        self.turn.caches.release(scope);
    }

    fn interrupt(&mut self, payload: u32) {
        self.turn.events.interrupt(payload);
    }

    fn clock(&mut self) -> u64 {
        gpu_clock()
    }

    fn wave_sync(&mut self) -> Option<&mut WaveSync> {
        self.turn.wave_sync.as_deref_mut()
    }
}
