//! The caches through which a GPU's kernels reach coarse-grained memory.
//!
//! A few first-level caches stand for the compute units', and share a second level. Kernels that
//! follow each other use different ones, so they need fences of agent scope. The CPU, the copy
//! engines and other GPUs see only memory, so they need fences of system scope.

use std::ops::Range;
use std::ptr;

use hsa_sim_isa::Scope;

use super::cache::{Cache, Front, Level};

const UNITS: usize = 8;

const FIRST_LEVEL_SIZE: usize = 8 << 20;
const SECOND_LEVEL_SIZE: usize = 64 << 20;
const EVERYTHING: Range<usize> = 0..usize::MAX;

pub struct Caches {
    first: [Cache; UNITS],
    second: Cache,
    kernels: usize,
}

/// The memory of this process. Only [`Caches`] makes one, and its callers vouch for the addresses.
struct Host;

impl Level for Host {
    fn read(&mut self, address: usize, bytes: &mut [u8]) {
        // SAFETY: the page is mapped, by the promise of whoever accessed it through the caches.
        unsafe { ptr::copy(address as *const u8, bytes.as_mut_ptr(), bytes.len()) }
    }

    fn write(&mut self, address: usize, bytes: &[u8]) {
        // SAFETY: likewise, and it is still mapped, since it has not been evicted.
        unsafe { ptr::copy(bytes.as_ptr(), address as *mut u8, bytes.len()) }
    }
}

impl Caches {
    pub fn new(line_size: usize) -> Self {
        let first = std::array::from_fn(|_| Cache::new(FIRST_LEVEL_SIZE, line_size));
        Self { first, second: Cache::new(SECOND_LEVEL_SIZE, line_size), kernels: 0 }
    }

    /// A first level for the next kernel. It avoids those with unreleased writes, and otherwise
    /// alternates between two, so that it meets the stale lines of the kernel before last.
    pub fn assign_unit(&mut self) -> usize {
        self.kernels += 1;
        let mut clean = (0..UNITS).filter(|&unit| !self.first[unit].is_dirty());
        clean.nth(self.kernels % 2).unwrap_or(self.kernels % UNITS)
    }

    /// # Safety
    ///
    /// The bytes are within one readable page.
    pub unsafe fn read(&mut self, unit: usize, scope: Scope, address: usize, bytes: &mut [u8]) {
        if scope == Scope::Workgroup {
            return self.first(unit).read(address, bytes);
        }
        // Some GPUs write through their first level, so their code has no agent-scope release.
        self.release(Scope::Agent);
        self.first[unit].invalidate_range(address..address + bytes.len());
        self.second().read(address, bytes);
    }

    /// A write of any scope stays in the first level, since a read of agent scope finds it there.
    ///
    /// # Safety
    ///
    /// The bytes are within one writable page, which stays so until it is passed to
    /// [`Self::evict`] or [`Self::discard`].
    pub unsafe fn write(&mut self, unit: usize, address: usize, bytes: &[u8]) {
        self.first(unit).write(address, bytes);
    }

    pub fn acquire(&mut self, scope: Scope) {
        if scope >= Scope::Agent {
            self.first.iter_mut().for_each(Cache::invalidate);
        }
        if scope == Scope::System {
            self.second.invalidate();
        }
    }

    pub fn release(&mut self, scope: Scope) {
        self.write_back(scope, EVERYTHING);
    }

    /// Drops the lines that hold these addresses, from every level.
    pub fn invalidate(&mut self, range: Range<usize>) {
        self.each().for_each(|cache| cache.invalidate_range(range.clone()));
    }

    /// Writes back and drops these whole pages, before they are unmapped.
    pub fn evict(&mut self, pages: Range<usize>) {
        self.write_back(Scope::System, pages.clone());
        self.discard(pages);
    }

    /// Drops these whole pages, which are gone already.
    pub fn discard(&mut self, pages: Range<usize>) {
        self.each().for_each(|cache| cache.discard(pages.clone()));
    }

    fn write_back(&mut self, scope: Scope, range: Range<usize>) {
        if scope >= Scope::Agent {
            (0..UNITS).for_each(|unit| self.first(unit).write_back(range.clone()));
        }
        if scope == Scope::System {
            self.second().write_back(range);
        }
    }

    fn each(&mut self) -> impl Iterator<Item = &mut Cache> {
        self.first.iter_mut().chain([&mut self.second])
    }

    fn first(&mut self, unit: usize) -> Front<'_, Front<'_, Host>> {
        Front(&mut self.first[unit], Front(&mut self.second, Host))
    }

    fn second(&mut self) -> Front<'_, Host> {
        Front(&mut self.second, Host)
    }
}
