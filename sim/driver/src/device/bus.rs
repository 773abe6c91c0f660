//! One GPU's accesses to memory. It reaches only what is mapped to it.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use bytemuck::Pod;
use hsa_sim_isa::{Fault, Platform, Scope};

use crate::kfd::{self, Region};

/// Borrows the page tables, so that nothing it has translated can be unmapped while it lives.
pub struct Bus<'a> {
    tables: &'a kfd::Memory,
    gpu: usize,
    recent: [Region; 6],
    oldest: usize,
}

impl<'a> Bus<'a> {
    pub fn new(tables: &'a kfd::Memory, gpu: usize) -> Self {
        Self { tables, gpu, recent: Default::default(), oldest: 0 }
    }

    /// Where `address` is in this process, and how many bytes follow it there.
    #[inline]
    fn locate(&mut self, address: u64, writes: bool) -> Result<(*mut u8, usize), Fault> {
        let holds = |region: &&Region| address.wrapping_sub(region.start) < region.size;
        let region = match self.recent.iter().find(holds) {
            Some(&region) => region,
            None => {
                let region = self
                    .tables
                    .translate(self.gpu, address)
                    .ok_or(Fault { address, read_only: false })?;
                self.recent[self.oldest] = region;
                self.oldest = (self.oldest + 1) % self.recent.len();
                region
            }
        };
        if writes && !region.writable {
            return Err(Fault { address, read_only: true });
        }
        let offset = address - region.start;
        Ok(((region.host + offset as usize) as *mut u8, (region.size - offset) as usize))
    }

    /// Calls `access` with each contiguous piece of a range: its place, its offset in the range,
    /// its size.
    #[inline]
    fn pieces(
        &mut self,
        address: u64,
        size: usize,
        writes: bool,
        mut access: impl FnMut(*mut u8, usize, usize),
    ) -> Result<(), Fault> {
        let mut done = 0;
        while done < size {
            let (place, room) = self.locate(address.wrapping_add(done as u64), writes)?;
            let step = room.min(size - done);
            access(place, done, step);
            done += step;
        }
        Ok(())
    }

    #[inline]
    pub fn load<T: Pod>(&mut self, address: u64) -> Result<T, Fault> {
        let mut value = T::zeroed();
        self.read(address, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    #[inline]
    pub fn store<T: Pod>(&mut self, address: u64, value: T) -> Result<(), Fault> {
        self.write(address, bytemuck::bytes_of(&value))
    }

    /// Aligned words of one allocation, for the price of one translation.
    pub fn words(&mut self, address: u64, count: usize) -> Result<&'a [AtomicU32], Fault> {
        let (place, room) = self.locate(address, true)?;
        if room < 4 * count || !address.is_multiple_of(4) {
            return Err(Fault { address: address + room as u64, read_only: false });
        }
        // SAFETY: the words are aligned, and stay mapped while the tables are borrowed.
        Ok(unsafe { std::slice::from_raw_parts(place.cast(), count) })
    }

    pub fn copy(&mut self, mut to: u64, mut from: u64, mut size: usize) -> Result<(), Fault> {
        while size > 0 {
            let ((source, readable), (target, writable)) =
                (self.locate(from, false)?, self.locate(to, true)?);
            let step = size.min(readable).min(writable);
            // SAFETY: both ends are mapped for `step` bytes.
            unsafe { ptr::copy(source, target, step) };
            (to, from, size) = (to + step as u64, from + step as u64, size - step);
        }
        Ok(())
    }
}

/// Aligned words are accessed atomically, because headers, indices and signals are shared with the
/// client.
impl Bus<'_> {
    #[inline]
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.pieces(address, bytes.len(), false, |place, offset, size| {
            let bytes = &mut bytes[offset..][..size];
            // SAFETY: the place is mapped for `size` bytes, and is aligned where it is used as a
            // word.
            unsafe {
                match (size, place.addr() % 8) {
                    (4, 0 | 4) => bytes.copy_from_slice(
                        &AtomicU32::from_ptr(place.cast()).load(Acquire).to_le_bytes(),
                    ),
                    (8, 0) => bytes.copy_from_slice(
                        &AtomicU64::from_ptr(place.cast()).load(Acquire).to_le_bytes(),
                    ),
                    _ => ptr::copy_nonoverlapping(place, bytes.as_mut_ptr(), size),
                }
            }
        })
    }

    #[inline]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.pieces(address, bytes.len(), true, |place, offset, size| {
            let bytes = &bytes[offset..][..size];
            // SAFETY: the place is mapped for `size` bytes, and is aligned where it is used as a
            // word.
            unsafe {
                match (size, place.addr() % 8) {
                    (4, 0 | 4) => AtomicU32::from_ptr(place.cast())
                        .store(bytemuck::pod_read_unaligned(bytes), Release),
                    (8, 0) => AtomicU64::from_ptr(place.cast())
                        .store(bytemuck::pod_read_unaligned(bytes), Release),
                    _ => ptr::copy_nonoverlapping(bytes.as_ptr(), place, size),
                }
            }
        })
    }

    pub fn update(
        &mut self,
        address: u64,
        size: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Fault> {
        if !address.is_multiple_of(size as u64) {
            return Err(Fault { address, read_only: false });
        }
        let (place, _) = self.locate(address, true)?;
        // SAFETY: an aligned word does not cross a page, so all of it is mapped.
        let (Ok(before) | Err(before)) = unsafe {
            match size {
                4 => AtomicU32::from_ptr(place.cast())
                    .fetch_update(AcqRel, Acquire, |old| Some(change(old.into()) as u32))
                    .map_or_else(|old| Err(old.into()), |old| Ok(old.into())),
                _ => AtomicU64::from_ptr(place.cast())
                    .fetch_update(AcqRel, Acquire, |old| Some(change(old))),
            }
        };
        Ok(before)
    }
}

impl Platform for Bus<'_> {
    fn fetch(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.read(address, bytes)
    }
    fn read(&mut self, address: u64, bytes: &mut [u8], _: Scope) -> Result<(), Fault> {
        self.read(address, bytes)
    }
    fn write(&mut self, address: u64, bytes: &[u8], _: Scope) -> Result<(), Fault> {
        self.write(address, bytes)
    }
    fn update(
        &mut self,
        address: u64,
        size: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Fault> {
        self.update(address, size, change)
    }
    fn acquire(&mut self, _: Scope) {}
    fn release(&mut self, _: Scope) {}
    fn interrupt(&mut self, _: u32) {
        crate::give_up("interrupts from kernels are not modelled")
    }
    fn clock(&mut self) -> u64 {
        crate::gpu_clock()
    }
}
