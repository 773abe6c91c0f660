//! Shared virtual memory: the client's own pages, which GPUs reach at the same addresses.
//!
//! Pages never migrate. A location is remembered, and changes only timing on hardware.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::RangeMap;

use super::{Caching, PAGE, Region, system};
use crate::Errno;
use crate::kfd::abi::SvmAttribute;

const PREFERRED_LOCATION: u32 = 0;
const PREFETCH_LOCATION: u32 = 1;
const ACCESS: u32 = 2;
const ACCESS_IN_PLACE: u32 = 3;
const NO_ACCESS: u32 = 4;
const SET_FLAGS: u32 = 5;
const CLEAR_FLAGS: u32 = 6;
const GRANULARITY: u32 = 7;

const SYSTEM_MEMORY: u32 = 0;
const NO_LOCATION: u32 = u32::MAX;

const HOST_ACCESS: u32 = 1 << 0;
const COHERENT: u32 = 1 << 1;
const READ_ONLY: u32 = 1 << 3;
const EXTENDED_COHERENT: u32 = 1 << 7;

/// What a range of pages has been told.
#[derive(Clone, PartialEq, Eq)]
struct Settings {
    preferred: u32,
    prefetched: u32,
    flags: u32,
    granularity: u32,
    /// The access of each `gpu_id` that has been given one.
    access: BTreeMap<u32, u32>,
}

static UNSET: Settings = Settings {
    preferred: NO_LOCATION,
    prefetched: NO_LOCATION,
    flags: HOST_ACCESS | COHERENT,
    granularity: 9,
    access: BTreeMap::new(),
};

pub struct Svm {
    ranges: RangeMap<u64, Settings>,
    gpu_ids: Vec<u32>,
    /// Whether GPUs retry after a fault, so that they reach any page without being told of it.
    pub xnack: bool,
}

impl Svm {
    pub fn new(gpu_ids: Vec<u32>, xnack: bool) -> Self {
        Self { ranges: RangeMap::new(), gpu_ids, xnack }
    }

    pub fn set(&mut self, pages: Range<u64>, attributes: &[SvmAttribute]) -> Result<(), Errno> {
        if !attributes.iter().all(|&attribute| self.is_valid(attribute)) {
            return Err(libc::EINVAL);
        }
        let gaps: Vec<Range<u64>> = self.ranges.gaps(&pages).collect();
        self.ranges.extend(gaps.into_iter().map(|gap| (gap, UNSET.clone())));
        let changed: Vec<(Range<u64>, Settings)> = (self.ranges.overlapping(&pages))
            .map(|(range, settings)| (overlap(range, &pages), settings.with(attributes)))
            .collect();
        self.ranges.extend(changed);
        Ok(())
    }

    /// Answers with what all of the ranges that have been set agree on.
    pub fn get(&self, pages: Range<u64>, attributes: &mut [SvmAttribute]) -> Result<(), Errno> {
        let mut all: Vec<&Settings> = self.ranges.overlapping(&pages).map(|(_, set)| set).collect();
        if all.is_empty() {
            all.push(&UNSET);
        }
        let agreed = |field: &dyn Fn(&Settings) -> u32| {
            Some(field(all[0])).filter(|&first| all.iter().all(|set| field(set) == first))
        };
        for SvmAttribute { kind, value } in attributes {
            let id = *value;
            match *kind {
                PREFERRED_LOCATION => *value = agreed(&|set| set.preferred).unwrap_or(NO_LOCATION),
                PREFETCH_LOCATION => *value = agreed(&|set| set.prefetched).unwrap_or(NO_LOCATION),
                ACCESS if self.gpu_ids.contains(&id) => {
                    *kind = agreed(&|set| self.access(set, id)).unwrap_or(NO_ACCESS)
                }
                SET_FLAGS => *value = all.iter().fold(!0, |flags, set| flags & set.flags),
                CLEAR_FLAGS => *value = all.iter().fold(!0, |flags, set| flags & !set.flags),
                GRANULARITY => *value = all.iter().fold(!0, |low, set| low.min(set.granularity)),
                _ => return Err(libc::EINVAL),
            }
        }
        Ok(())
    }

    /// Whether a GPU might reach any of these pages.
    pub fn covers(&self, pages: &Range<u64>) -> bool {
        self.xnack || self.ranges.overlaps(pages)
    }

    pub fn forget(&mut self, pages: Range<u64>) {
        self.ranges.remove(pages);
    }

    /// A region at the start of `pages`, if `gpu` and the CPU could both make this access to it.
    pub fn translate(&self, gpu: usize, pages: Range<u64>, writes: bool) -> Option<Region> {
        let (alike, settings) = match self.ranges.get_key_value(&pages.start) {
            Some((range, settings)) => (overlap(range, &pages), settings),
            None => (self.ranges.gaps(&pages).next()?, &UNSET),
        };
        if self.access(settings, self.gpu_ids[gpu]) == NO_ACCESS {
            return None;
        }
        let writable = writes && settings.flags & READ_ONLY == 0;
        let first_page = pages.start..pages.start + PAGE;
        let (pages, writable) =
            [(alike, writable), (first_page.clone(), writable), (first_page, false)]
                .into_iter()
                .find(|(pages, writes)| system::is_accessible(pages, *writes))?;
        let is_fine_grained = settings.flags & (COHERENT | EXTENDED_COHERENT) != 0;
        Some(Region {
            start: pages.start,
            size: pages.end - pages.start,
            host: pages.start as usize,
            writable,
            caching: if is_fine_grained { Caching::Fine } else { Caching::Reads },
            is_device_memory: false,
        })
    }

    fn access(&self, settings: &Settings, gpu_id: u32) -> u32 {
        settings.access.get(&gpu_id).copied().unwrap_or(if self.xnack { ACCESS } else { NO_ACCESS })
    }

    fn is_valid(&self, SvmAttribute { kind, value }: SvmAttribute) -> bool {
        match (kind, value) {
            (PREFERRED_LOCATION, NO_LOCATION | SYSTEM_MEMORY) => true,
            (PREFETCH_LOCATION, SYSTEM_MEMORY) => true,
            (PREFERRED_LOCATION..=NO_ACCESS, _) => self.gpu_ids.contains(&value),
            _ => kind <= GRANULARITY,
        }
    }
}

impl Settings {
    fn with(&self, attributes: &[SvmAttribute]) -> Self {
        let mut new = self.clone();
        for &SvmAttribute { kind, value } in attributes {
            match kind {
                PREFERRED_LOCATION => new.preferred = value,
                PREFETCH_LOCATION => new.prefetched = value,
                ACCESS | ACCESS_IN_PLACE | NO_ACCESS => _ = new.access.insert(value, kind),
                SET_FLAGS => new.flags |= value,
                CLEAR_FLAGS => new.flags &= !value,
                _ => new.granularity = value.min(63),
            }
        }
        new
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}
