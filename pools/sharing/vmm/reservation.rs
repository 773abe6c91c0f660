//! Addresses that have no memory.

use std::collections::BTreeMap;
use std::ptr::{self, NonNull};
use std::sync::{Arc, Mutex};

use super::{Calls, check_size, require};
use crate::Result;
use crate::hsa::{Instance, Status, format_as, lock, process};
use crate::pools::allocator::size_of_array;
use crate::pools::{Allocator, BufferError, Grain, Pool, SharingError};

/// A range of addresses into which [`PhysicalMemory`](super::PhysicalMemory) is mapped.
///
/// The addresses are released once the reservation and every buffer in it are dropped.
#[derive(Clone)]
pub struct Reservation {
    pub(super) addresses: Arc<Addresses>,
    pub(super) allocator: Allocator,
}

impl Allocator {
    /// Reserves `bytes` of addresses, a multiple of the [granule](Pool::granule), and no memory.
    /// Buffers in them are for this allocator's GPUs.
    #[doc(alias = "hsa_amd_vmem_address_reserve", alias = "hipMemAddressReserve")]
    pub fn reserve(&self, bytes: usize) -> Result<Reservation> {
        self.reserve_aligned(bytes, 1)
    }

    /// Like [`reserve`](Self::reserve), starting at a multiple of `alignment`, a power of two.
    pub fn reserve_aligned(&self, bytes: usize, alignment: usize) -> Result<Reservation> {
        let (gpu, calls) = (self.agent(), require(self.agent())?);
        if !alignment.is_power_of_two() {
            return Err(BufferError::Alignment { alignment }.into());
        }
        let granule = Pool::with_grain(gpu, Grain::Coarse)?.granule()?;
        check_size("the size of a reservation", size_of_array::<u8>(bytes)?, granule)?;
        let addresses = Addresses::new(calls, gpu.instance(), bytes, alignment, granule)?;
        Ok(Reservation { addresses, allocator: self.clone() })
    }
}

impl Reservation {
    /// Its first address.
    pub fn as_ptr(&self) -> *mut u8 {
        self.addresses.at(0).as_ptr()
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.addresses.size
    }
}

format_as!(Debug for Reservation, |it| "Reservation({} bytes at {:p})", it.size(), it.as_ptr());

/// A reservation of ROCr's, and the parts of it that are taken.
pub(super) struct Addresses {
    pub(super) calls: Calls,
    /// Keeps the runtime open.
    _instance: Instance,
    /// ROCr aligns only from 6.2 on, so its range has `slack` bytes more, to choose a start from.
    base: NonNull<u8>,
    slack: usize,
    alignment: usize,
    size: usize,
    granule: usize,
    /// The end of each mapping, by its start. Both are offsets.
    taken: Mutex<BTreeMap<usize, usize>>,
}

// SAFETY: it only owns addresses, and ROCr frees them from any thread.
unsafe impl Send for Addresses {}
// SAFETY: a shared reference gives out nothing but raw pointers.
unsafe impl Sync for Addresses {}

impl Addresses {
    pub(super) fn new(
        calls: Calls,
        instance: &Instance,
        size: usize,
        alignment: usize,
        granule: usize,
    ) -> Result<Arc<Self>> {
        let (slack, mut base) = (alignment.saturating_sub(granule), ptr::null_mut());
        let padded = size_of_array::<u8>(size.saturating_add(slack))?;
        let _call = process::Call::begin()?;
        // SAFETY: ROCr picks a free range, and writes only `base`.
        let base = Status::check(unsafe { (calls.reserve)(&mut base, padded, 0, 0) })
            .and_then(|()| NonNull::new(base.cast()).ok_or(Status::ERROR))
            .map_err(|status| SharingError::Addresses { bytes: size, alignment, status })?;
        let (_instance, taken) = (instance.clone(), Mutex::default());
        Ok(Arc::new(Self { calls, _instance, base, slack, alignment, size, granule, taken }))
    }

    pub(super) fn at(&self, offset: usize) -> NonNull<u8> {
        let padding = self.base.addr().get().wrapping_neg() % self.alignment;
        self.base.map_addr(|base| base.saturating_add(padding).saturating_add(offset))
    }

    /// Takes `bytes` at `offset`, if they are inside the reservation and free.
    pub(super) fn claim(&self, offset: usize, bytes: usize) -> Result<(), SharingError> {
        let Self { size, granule, .. } = *self;
        if !offset.is_multiple_of(granule) {
            let what = "the offset of a mapping";
            return Err(SharingError::Granule { what, value: offset, granule });
        }
        let Some(end) = offset.checked_add(bytes).filter(|&end| end <= size) else {
            return Err(SharingError::OutOfRange { offset, bytes, within: "reservation", size });
        };
        // The range may still be mapped for a dropped buffer whose work has finished.
        crate::sync::release_finished();
        let mut taken = lock(&self.taken);
        if let Some((&start, &stop)) = taken.range(..end).next_back()
            && stop > offset
        {
            return Err(SharingError::Overlap { offset, bytes, taken: start..stop });
        }
        taken.insert(offset, end);
        Ok(())
    }

    pub(super) fn give_back(&self, offset: usize) {
        lock(&self.taken).remove(&offset);
    }
}

impl Drop for Addresses {
    fn drop(&mut self) {
        let Some(_call) = process::Call::begin_in_drop() else { return };
        // SAFETY: we reserved this range, and no mapping is left to hold it.
        unsafe { (self.calls.free)(self.base.as_ptr().cast(), self.size + self.slack) };
    }
}
