//! One GPU's accesses to memory, past its caches. It reaches only what is mapped to it.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use bytemuck::Pod;
use hsa_sim_isa::Fault;

use crate::memory::{Caching, Memory, Region};

/// Borrows the page tables, so that neither an ioctl nor `munmap` takes away what it has translated.
///
/// The C library unmaps without `munmap`. A client that frees shared virtual memory during the very
/// turn in which a GPU uses it therefore crashes, where hardware would give it a memory fault.
pub struct Bus<'a> {
    tables: &'a Memory,
    gpu: usize,
    recent: [Region; 8],
    oldest: usize,
}

/// Bytes of this process that a GPU may access, as it asked to.
#[derive(Clone, Copy)]
pub struct HostRange {
    pub host: *mut u8,
    /// At least 1, and no more than was asked for.
    pub size: usize,
    pub caching: Caching,
    pub is_device_memory: bool,
}

impl HostRange {
    pub fn addresses(self) -> Range<usize> {
        self.host.addr()..self.host.addr() + self.size
    }
}

impl<'a> Bus<'a> {
    pub fn new(tables: &'a Memory, gpu: usize) -> Self {
        Self { tables, gpu, recent: Default::default(), oldest: 0 }
    }

    /// Where the first of `size` bytes at `address` are.
    #[inline]
    pub fn locate(&mut self, address: u64, size: usize, writes: bool) -> Result<HostRange, Fault> {
        let serves = |region: &&Region| {
            address.wrapping_sub(region.start) < region.size && (region.writable || !writes)
        };
        let region = match self.recent.iter().find(serves) {
            Some(&region) => region,
            None => self.translate(address, size, writes)?,
        };
        let offset = address - region.start;
        Ok(HostRange {
            host: (region.host + offset as usize) as *mut u8,
            size: size.min((region.size - offset) as usize),
            caching: region.caching,
            is_device_memory: region.is_device_memory,
        })
    }

    fn translate(&mut self, address: u64, size: usize, writes: bool) -> Result<Region, Fault> {
        let region = self.tables.translate(self.gpu, address, size as u64, writes);
        let region = region.ok_or(Fault { address, read_only: false })?;
        if writes && !region.writable {
            return Err(Fault { address, read_only: true });
        }
        self.recent[self.oldest] = region;
        self.oldest = (self.oldest + 1) % self.recent.len();
        Ok(region)
    }

    /// Calls `access` with each contiguous piece of a range, and its offset in the range.
    #[inline]
    pub fn pieces(
        &mut self,
        address: u64,
        size: usize,
        writes: bool,
        mut access: impl FnMut(HostRange, usize),
    ) -> Result<(), Fault> {
        let mut done = 0;
        while done < size {
            let place = self.locate(address.wrapping_add(done as u64), size - done, writes)?;
            access(place, done);
            done += place.size;
        }
        Ok(())
    }

    #[inline]
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.pieces(address, bytes.len(), false, |place, offset| {
            // SAFETY: the place is readable.
            unsafe { read(place.host, &mut bytes[offset..][..place.size]) }
        })
    }

    #[inline]
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.pieces(address, bytes.len(), true, |place, offset| {
            // SAFETY: the place is writable.
            unsafe { write(place.host, &bytes[offset..][..place.size]) }
        })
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

    /// The place of a word of 4 or 8 bytes that an atomic operation changes.
    pub fn locate_word(&mut self, address: u64, size: usize) -> Result<HostRange, Fault> {
        if !address.is_multiple_of(size as u64) {
            return Err(Fault { address, read_only: false });
        }
        self.locate(address, size, true)
    }

    /// Atomically changes a word of 4 or 8 bytes, and returns the one before.
    pub fn update(
        &mut self,
        address: u64,
        size: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, Fault> {
        let word = self.locate_word(address, if size == 4 { 4 } else { 8 })?.host;
        // SAFETY: an aligned word does not cross a page, so all of it is writable.
        let (Ok(before) | Err(before)) = unsafe {
            match size {
                4 => AtomicU32::from_ptr(word.cast())
                    .fetch_update(AcqRel, Acquire, |old| Some(change(old.into()) as u32))
                    .map_or_else(|old| Err(old.into()), |old| Ok(old.into())),
                _ => AtomicU64::from_ptr(word.cast())
                    .fetch_update(AcqRel, Acquire, |old| Some(change(old))),
            }
        };
        Ok(before)
    }

    /// Aligned words of one allocation, for the price of one translation.
    pub fn words(&mut self, address: u64, count: usize) -> Result<&'a [AtomicU32], Fault> {
        let place = self.locate(address, 4 * count, true)?;
        if place.size < 4 * count || !address.is_multiple_of(4) {
            return Err(Fault { address: address + place.size as u64, read_only: false });
        }
        // SAFETY: the words are aligned, and stay mapped while the tables are borrowed.
        Ok(unsafe { std::slice::from_raw_parts(place.host.cast(), count) })
    }

    pub fn copy(&mut self, mut to: u64, mut from: u64, mut size: usize) -> Result<(), Fault> {
        while size > 0 {
            let source = self.locate(from, size, false)?;
            let HostRange { host, size: step, .. } = self.locate(to, source.size, true)?;
            // SAFETY: both ends are accessible for `step` bytes.
            unsafe { ptr::copy(source.host, host, step) };
            (to, from, size) = (to + step as u64, from + step as u64, size - step);
        }
        Ok(())
    }
}

/// Aligned words are read atomically, because headers, indices and signals are shared with the
/// client.
///
/// # Safety
///
/// `host` is readable for as many bytes.
#[inline]
pub unsafe fn read(host: *mut u8, bytes: &mut [u8]) {
    // SAFETY: the caller's promise, and the alignment is checked where it is needed.
    unsafe {
        match (host.addr() | bytes.len()) % 8 {
            0 => (0..).zip(bytes.as_chunks_mut().0).for_each(|(index, word)| {
                *word =
                    AtomicU64::from_ptr(host.cast::<u64>().add(index)).load(Acquire).to_le_bytes()
            }),
            4 => (0..).zip(bytes.as_chunks_mut().0).for_each(|(index, word)| {
                *word =
                    AtomicU32::from_ptr(host.cast::<u32>().add(index)).load(Acquire).to_le_bytes()
            }),
            _ => ptr::copy_nonoverlapping(host, bytes.as_mut_ptr(), bytes.len()),
        }
    }
}

/// Aligned words are written atomically, and in order.
///
/// # Safety
///
/// `host` is writable for as many bytes.
#[inline]
pub unsafe fn write(host: *mut u8, bytes: &[u8]) {
    // SAFETY: the caller's promise, and the alignment is checked where it is needed.
    unsafe {
        match (host.addr() | bytes.len()) % 8 {
            0 => (0..).zip(bytes.as_chunks().0).for_each(|(index, &word)| {
                AtomicU64::from_ptr(host.cast::<u64>().add(index))
                    .store(u64::from_le_bytes(word), Release)
            }),
            4 => (0..).zip(bytes.as_chunks().0).for_each(|(index, &word)| {
                AtomicU32::from_ptr(host.cast::<u32>().add(index))
                    .store(u32::from_le_bytes(word), Release)
            }),
            _ => ptr::copy_nonoverlapping(bytes.as_ptr(), host, bytes.len()),
        }
    }
}
