//! A plain [`Platform`]: buffers with gaps between them, and a record of what was asked of it.

use hsa_sim_isa::{Fault, Platform, Scope};

/// Buffers are this far apart, so that a stray access faults. Their addresses differ in both
/// halves.
const SPACING: u64 = 0x1_0010_0000;
/// Just under a multiple of 4 GiB, so that addresses within the first buffer need a carry.
const FIRST_ADDRESS: u64 = 0x7e00_ffff_f000;

/// A call that matters to coherence, or to the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Read(u64, Scope),
    Write(u64, Scope),
    Acquire(Scope),
    Release(Scope),
    Interrupt(u32),
}

#[derive(Debug)]
struct Region {
    address: u64,
    bytes: Vec<u8>,
    writable: bool,
}

#[derive(Debug, Default)]
pub struct Memory {
    regions: Vec<Region>,
    reservations: u64,
    ticks: u64,
    pub events: Vec<Event>,
}

impl Memory {
    /// An address with nothing mapped near it.
    pub fn reserve(&mut self) -> u64 {
        self.reservations += 1;
        FIRST_ADDRESS + (self.reservations - 1) * SPACING
    }

    pub fn map(&mut self, address: u64, bytes: Vec<u8>, writable: bool) {
        self.regions.push(Region { address, bytes, writable });
    }

    pub fn allocate(&mut self, bytes: Vec<u8>, writable: bool) -> u64 {
        let address = self.reserve();
        self.map(address, bytes, writable);
        address
    }

    /// The bytes at `address`, as the host sees them: it may change read-only ones too.
    pub fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8], Fault> {
        self.access(address, size, false)
    }

    fn access(&mut self, address: u64, size: usize, writes: bool) -> Result<&mut [u8], Fault> {
        let found = self.regions.iter_mut().find_map(|region| {
            let offset = address.checked_sub(region.address)? as usize;
            Some((region.bytes.get_mut(offset..)?.get_mut(..size)?, region.writable))
        });
        match found {
            Some((_, false)) if writes => Err(Fault { address, read_only: true }),
            Some((bytes, _)) => Ok(bytes),
            None => Err(Fault { address, read_only: false }),
        }
    }
}

impl Platform for Memory {
    fn fetch(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        bytes.copy_from_slice(self.bytes(address, bytes.len())?);
        Ok(())
    }

    fn read(&mut self, address: u64, bytes: &mut [u8], scope: Scope) -> Result<(), Fault> {
        self.events.push(Event::Read(address, scope));
        self.fetch(address, bytes)
    }

    fn write(&mut self, address: u64, bytes: &[u8], scope: Scope) -> Result<(), Fault> {
        self.events.push(Event::Write(address, scope));
        self.access(address, bytes.len(), true)?.copy_from_slice(bytes);
        Ok(())
    }

    fn update(
        &mut self,
        address: u64,
        size: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Fault> {
        let bytes = self.access(address, size, true)?;
        let mut word = [0; 8];
        word[..size].copy_from_slice(bytes);
        let before = u64::from_le_bytes(word);
        bytes.copy_from_slice(&change(before).to_le_bytes()[..size]);
        Ok(before)
    }

    fn acquire(&mut self, scope: Scope) {
        self.events.push(Event::Acquire(scope));
    }

    fn release(&mut self, scope: Scope) {
        self.events.push(Event::Release(scope));
    }

    fn interrupt(&mut self, payload: u32) {
        self.events.push(Event::Interrupt(payload));
    }

    fn clock(&mut self) -> u64 {
        self.ticks += 1;
        self.ticks
    }
}
