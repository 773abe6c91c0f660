//! Memory between addresses that stay unmapped: the guard pages of debug mode.

use std::ops::Range;
use std::sync::Arc;

use super::{Addresses, Mapping, PhysicalMemory, require};
use crate::agents::Agent;
use crate::hsa::platform;
use crate::hsa::platform::fd::OwnedFd;
use crate::pools::sharing::Feature;
use crate::pools::site::Site;
use crate::pools::{Allocation, Pool};
use crate::{Error, Result};

const PAGE: usize = Allocation::ALIGNMENT;
/// The unmapped bytes on each side. More than a page, so that an overrun by a row still faults.
const FENCE: usize = 16 * PAGE;

/// Memory between guard pages. It is freed on drop, so its owner must hold it until the device has
/// finished with it.
pub(crate) struct Fenced {
    mapping: Mapping,
    addresses: Arc<Addresses>,
    offset: usize,
}

impl Fenced {
    /// Whether memory of `site`, which is in `pool`, can have guard pages. It makes a trial.
    pub(crate) fn serves(site: &Site, pool: &Pool) -> Result<bool> {
        if site.is_on_host || pool.granule()? != PAGE {
            return Ok(false);
        }
        match Self::new(site, pool, PAGE, PAGE, PAGE) {
            Ok(_) => Ok(true),
            Err(error @ Error::OutOfMemory { .. }) => Err(error),
            Err(_) => Ok(false),
        }
    }

    /// One attempt to map `size` bytes, in whole pages, for all agents of `site`. Errors say that
    /// `asked` were wanted.
    pub(crate) fn new(
        site: &Site,
        pool: &Pool,
        size: usize,
        alignment: usize,
        asked: usize,
    ) -> Result<Self> {
        let (calls, offset) = (require(pool.owner())?, FENCE.max(alignment));
        let memory = PhysicalMemory::attempt(calls, pool, size, asked)?;
        let (instance, all) = (pool.owner().instance(), offset.saturating_add(size + FENCE));
        let addresses = Addresses::new(calls, instance, all, alignment, PAGE)?;
        // ROCr 6 backs a reservation with host memory, which a GPU with XNACK might reach.
        // SAFETY: the reservation is new.
        unsafe { map_on_cpu(&addresses, 0..all, None) }?;
        let mapping = Mapping::new(&addresses, offset, memory, &site.gpus)?;
        // ROCr can map for the CPU too. But it leaves a hole when it unmaps, and with the
        // reservation it would free whatever another thread has put there.
        if site.cpu.is_some() {
            let file = mapping.memory.export()?;
            // SAFETY: nothing uses the memory yet.
            unsafe { map_on_cpu(&addresses, offset..offset + size, Some(file)) }?;
        }
        Ok(Self { mapping, addresses, offset })
    }

    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.addresses.at(self.offset).as_ptr()
    }

    /// The addresses of the memory and of both fences.
    pub(crate) fn addresses(&self) -> Range<usize> {
        let start = self.as_ptr().addr();
        start - FENCE..start + self.mapping.memory.size() + FENCE
    }

    pub(crate) fn grant(&self, gpus: &[Agent]) -> Result<()> {
        self.mapping.grant(gpus)
    }
}

/// Maps a dma-buf, or else inaccessible pages, for the CPU at these offsets. The mapping lasts as
/// long as the reservation.
///
/// # Safety
///
/// They are whole pages of the reservation, to which the CPU holds no reference.
unsafe fn map_on_cpu(
    addresses: &Addresses,
    offsets: Range<usize>,
    file: Option<OwnedFd>,
) -> Result<()> {
    let (start, size) = (addresses.at(offsets.start).as_ptr(), offsets.len());
    // SAFETY: the caller's promise.
    unsafe { platform::map_over(start, size, file) }.map_err(|error| {
        Feature::Vmm.unsupported(format!("{size} bytes cannot be mapped: {error}"))
    })
}
