//! The caches through which a GPU's kernels reach coarse-grained memory.
//!
//! A few first-level caches stand for the compute units', and share a second level. Kernels that
//! follow each other use different ones, so they need fences of agent scope. The CPU, the copy
//! engines and other GPUs see only memory, so they need fences of system scope.
//!
//! PM4 commands name caches one by one, so the kernels that they start use those of a [`Die`].

use std::ops::Range;
use std::ptr;

use hsa_sim_isa::Scope;

use super::cache::{Cache, Front, Level};

const UNITS: usize = 8;
/// Each die has three unit numbers from here on. See [`Caches::units_of_die`].
const FIRST_DIE: usize = Caches::PROCESSOR + 1;

const FIRST_LEVEL_SIZE: usize = 8 << 20;
const SECOND_LEVEL_SIZE: usize = 64 << 20;
const EVERYTHING: Range<usize> = 0..usize::MAX;

pub struct Caches {
    first: [Cache; UNITS],
    second: Cache,
    kernels: usize,
    /// What the packet processor has fetched of PM4 buffers.
    commands: Cache,
    /// Empty until PM4 commands start a kernel.
    dies: Vec<Die>,
    line_size: usize,
}

/// What lies between one die's waves and the second level. Only `own` holds writes.
struct Die {
    scalar: Cache,
    vector: Cache,
    /// The cache of a shader array, behind both of those.
    array: Option<Cache>,
    /// Its L2, if the GPU has several dies. The second level is then what their fences share.
    own: Option<Cache>,
}

/// A cache that only some GPUs have, in front of its next level.
enum Optional<'a, Next> {
    Present(Front<'a, Next>),
    Absent(Next),
}

impl<'a, Next> Optional<'a, Next> {
    fn new(cache: Option<&'a mut Cache>, next: Next) -> Self {
        match cache {
            Some(cache) => Self::Present(Front(cache, next)),
            None => Self::Absent(next),
        }
    }
}

impl<Next: Level> Level for Optional<'_, Next> {
    fn read(&mut self, address: usize, bytes: &mut [u8]) {
        match self {
            Self::Present(cache) => cache.read(address, bytes),
            Self::Absent(next) => next.read(address, bytes),
        }
    }

    fn write(&mut self, address: usize, bytes: &[u8]) {
        match self {
            Self::Present(cache) => cache.write(address, bytes),
            Self::Absent(next) => next.write(address, bytes),
        }
    }
}

impl Die {
    fn each(&mut self) -> impl Iterator<Item = &mut Cache> {
        [&mut self.scalar, &mut self.vector].into_iter().chain(&mut self.array).chain(&mut self.own)
    }

    fn read(&mut self, way: usize, second: &mut Cache, address: usize, bytes: &mut [u8]) {
        let mut l2 = Optional::new(self.own.as_mut(), Front(second, Host));
        match [&mut self.scalar, &mut self.vector].into_iter().nth(way) {
            Some(near) => Front(near, Optional::new(self.array.as_mut(), l2)).read(address, bytes),
            None => l2.read(address, bytes),
        }
    }

    fn write_back(&mut self, second: &mut Cache, range: Range<usize>) {
        if let Some(own) = &mut self.own {
            Front(own, Front(second, Host)).write_back(range);
        }
    }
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
    /// The unit that fetches PM4 commands. No source says which caches it uses on which GPU, so it
    /// sees only memory, and keeps that until the L2 is invalidated.
    pub const FETCH: usize = UNITS;
    /// The unit for what those commands read and write through the L2.
    pub const PROCESSOR: usize = UNITS + 1;

    pub fn new(line_size: usize) -> Self {
        let small = || Cache::new(FIRST_LEVEL_SIZE, line_size);
        let (first, second) =
            (std::array::from_fn(|_| small()), Cache::new(SECOND_LEVEL_SIZE, line_size));
        Self { first, second, kernels: 0, commands: small(), dies: Vec::new(), line_size }
    }

    /// A first level for the next kernel. It avoids those with unreleased writes, and otherwise
    /// alternates between two, so that it meets the stale lines of the kernel before last.
    pub fn assign_unit(&mut self) -> usize {
        self.kernels += 1;
        let mut clean = (0..UNITS).filter(|&unit| !self.first[unit].is_dirty());
        clean.nth(self.kernels % 2).unwrap_or(self.kernels % UNITS)
    }

    /// The units that read through a die's scalar cache, through its vector cache, and past both.
    /// Each writes past both, and leaves them stale.
    pub fn units_of_die(&mut self, die: usize, dies: usize, has_arrays: bool) -> [usize; 3] {
        let cache = || Cache::new(FIRST_LEVEL_SIZE, self.line_size);
        self.dies.resize_with(dies, || Die {
            scalar: cache(),
            vector: cache(),
            array: has_arrays.then(cache),
            own: (dies > 1).then(cache),
        });
        [0, 1, 2].map(|way| FIRST_DIE + 3 * die + way)
    }

    /// # Safety
    ///
    /// The bytes are within one readable page.
    pub unsafe fn read(&mut self, unit: usize, scope: Scope, address: usize, bytes: &mut [u8]) {
        let range = address..address + bytes.len();
        match (unit, scope) {
            (Self::FETCH, _) => return Front(&mut self.commands, Host).read(address, bytes),
            (Self::PROCESSOR, _) => {
                self.write_back(Scope::Agent, pages(range.clone()));
                self.second.invalidate_range(range);
            }
            (..UNITS, Scope::Workgroup) => return self.first(unit).read(address, bytes),
            (_, Scope::Workgroup) => {
                let (die, way) = ((unit - FIRST_DIE) / 3, (unit - FIRST_DIE) % 3);
                return self.dies[die].read(way, &mut self.second, address, bytes);
            }
            _ => {
                // Some GPUs write through their first level, so their code has no agent-scope
                // release.
                self.release(Scope::Agent);
                match unit.checked_sub(FIRST_DIE) {
                    None => self.first[unit].invalidate_range(range),
                    Some(way) => {
                        self.dies[way / 3].each().for_each(|it| it.invalidate_range(range.clone()));
                    }
                }
            }
        }
        self.second().read(address, bytes);
    }

    /// A write of any scope stays in the first level, since a read of agent scope finds it there.
    ///
    /// # Safety
    ///
    /// The bytes are within one writable page, which stays so until it is passed to
    /// [`Self::evict`] or [`Self::discard`].
    pub unsafe fn write(&mut self, unit: usize, address: usize, bytes: &[u8]) {
        match unit {
            ..UNITS => self.first(unit).write(address, bytes),
            FIRST_DIE.. => {
                let own = self.dies[(unit - FIRST_DIE) / 3].own.as_mut();
                Optional::new(own, Front(&mut self.second, Host)).write(address, bytes);
            }
            _ => {
                let range = address..address + bytes.len();
                self.write_back(Scope::Agent, pages(range.clone()));
                let own = self.dies.iter_mut().flat_map(|die| &mut die.own);
                own.for_each(|cache| cache.invalidate_range(range.clone()));
                self.second().write(address, bytes);
            }
        }
    }

    pub fn acquire(&mut self, scope: Scope) {
        if scope >= Scope::Agent {
            let of_dies = self.dies.iter_mut().flat_map(Die::each);
            self.first.iter_mut().chain(of_dies).for_each(Cache::invalidate);
        }
        if scope == Scope::System {
            self.second.invalidate();
            self.commands.invalidate();
        }
    }

    pub fn release(&mut self, scope: Scope) {
        self.write_back(scope, EVERYTHING);
    }

    /// Drops lines from those of a die's scalar, vector and shader array caches that are chosen.
    pub fn invalidate_near(&mut self, die: usize, chosen: [bool; 3], range: Range<usize>) {
        let [_, vector, _] = chosen;
        let of_die = self.dies.get_mut(die).into_iter().flat_map(|die| {
            [Some(&mut die.scalar), Some(&mut die.vector), die.array.as_mut()]
                .into_iter()
                .zip(chosen)
        });
        let of_die = of_die.filter_map(|(cache, is_chosen)| cache.filter(|_| is_chosen));
        let of_units = self.first.iter_mut().filter(|_| vector);
        of_die.chain(of_units).for_each(|cache| drop_lines(cache, range.clone()));
    }

    /// Drops lines from a die's L2.
    pub fn invalidate_l2(&mut self, die: usize, range: Range<usize>) {
        let own = self.dies.get_mut(die).and_then(|die| die.own.as_mut());
        let caches = own.into_iter().chain([&mut self.second, &mut self.commands]);
        caches.for_each(|cache| drop_lines(cache, range.clone()));
    }

    /// Writes back a die's L2, and no other die's.
    pub fn write_back_l2(&mut self, die: usize, range: Range<usize>) {
        let range = pages(range);
        (0..UNITS).for_each(|unit| self.first(unit).write_back(range.clone()));
        if let Some(die) = self.dies.get_mut(die) {
            die.write_back(&mut self.second, range.clone());
        }
        self.second().write_back(range);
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
            self.dies.iter_mut().for_each(|die| die.write_back(&mut self.second, range.clone()));
        }
        if scope == Scope::System {
            self.second().write_back(range);
        }
    }

    fn each(&mut self) -> impl Iterator<Item = &mut Cache> {
        let of_dies = self.dies.iter_mut().flat_map(Die::each);
        self.first.iter_mut().chain(of_dies).chain([&mut self.second, &mut self.commands])
    }

    fn first(&mut self, unit: usize) -> Front<'_, Front<'_, Host>> {
        Front(&mut self.first[unit], Front(&mut self.second, Host))
    }

    fn second(&mut self) -> Front<'_, Host> {
        Front(&mut self.second, Host)
    }
}

/// The range, from the start of its first page.
fn pages(range: Range<usize>) -> Range<usize> {
    range.start - range.start % super::PAGE as usize..range.end
}

/// Dropping every line also frees the pages that held them.
fn drop_lines(cache: &mut Cache, range: Range<usize>) {
    if range == EVERYTHING { cache.invalidate() } else { cache.invalidate_range(range) }
}
