//! Finds the memory behind a bare pointer, and makes a buffer of it for the length of a copy.

use std::ptr::NonNull;
use std::sync::Arc;

use super::{RawAllocation, listed};
use crate::Result;
use crate::pools::block::Backing;
use crate::pools::copy::in_place;
use crate::pools::pointer::bad_pointer;
use crate::pools::site::Site;
use crate::pools::{Allocator, Block, Buffer, Grain, PointerKind};
use crate::sync::Visibility;

/// Where some bytes are that GPUs reach.
pub(super) struct Place {
    pub(super) address: NonNull<u8>,
    pub(super) host: Option<NonNull<u8>>,
    pub(super) site: Arc<Site>,
    /// Its GPU reaches them, and so its engine can copy them.
    pub(super) allocator: Allocator,
}

impl Allocator {
    /// A buffer over the `bytes` at `start`, or `None` if they are ordinary host memory.
    ///
    /// It is made from `spare` if there is one, and then keeps that buffer's usage record. A stream
    /// that passes the same one each time keeps its permits, and shares no record with other streams.
    ///
    /// # Safety
    ///
    /// The bytes stay allocated until the work on the result has ended. `spare` is from this call,
    /// and no recording holds it.
    #[inline]
    pub(crate) unsafe fn bare(
        &self,
        start: *const u8,
        bytes: usize,
        spare: &mut Option<Buffer<u8>>,
    ) -> Result<Option<Buffer<u8>>> {
        let Some(Place { address, host, site, allocator }) =
            self.locate(start.cast_mut(), bytes)?
        else {
            return Ok(None);
        };
        let mut block = match spare.take() {
            Some(spare) => spare.into_block().moved_to(address, bytes, site),
            None => Block::new(address, bytes, site, Backing::Bare, Visibility::Hidden),
        };
        block.host = host;
        // SAFETY: the block is these bytes, and the caller keeps them.
        Ok(Some(unsafe { Buffer::from_block(block, &allocator, bytes) }))
    }

    /// `None` for ordinary host memory. `bytes` is not 0.
    #[inline]
    pub(super) fn locate(&self, start: *mut u8, bytes: usize) -> Result<Option<Place>> {
        let address = NonNull::new(start).ok_or_else(|| bad_pointer(start, "is null"))?;
        let of_allocation = |allocation: &RawAllocation, offset: usize| {
            let (block, left) = (allocation.block(), allocation.len() - offset);
            let allocator =
                if block.is_reached_by(self.agent()) { self } else { block.allocator() };
            let (host, site) = (block.host.map(|_| address), block.site.clone());
            (Place { address, host, site, allocator: allocator.clone() }, left)
        };
        match listed::with_allocation(start, of_allocation) {
            Some((_, left)) if left < bytes => Err(too_short(start, left, bytes)),
            Some((place, _)) => Ok(Some(place)),
            None => self.ask_rocr(start, bytes),
        }
    }

    fn ask_rocr(&self, start: *mut u8, bytes: usize) -> Result<Option<Place>> {
        let Some(info) = in_place::lasting_info(self.agent(), start, bytes)? else {
            return Ok(None);
        };
        let offset = info.offset_of(start);
        let left = info.room(self.agent().instance(), start, bytes)?;
        if let Some(left) = left.filter(|&left| left < bytes) {
            // Ordinary memory can begin in a page that was pinned for something else.
            if info.kind == PointerKind::LOCKED {
                return Ok(None);
            }
            return Err(too_short(start, left, bytes));
        }

        let at = |base: *mut u8| NonNull::new(base).map(|base| base.as_ptr().wrapping_add(offset));
        let [address, host] = [info.gpu_base, info.host_base].map(|base| NonNull::new(at(base)?));
        let owner = info.owner.unwrap_or_else(|| self.agent().clone());
        let site = Site::foreign(owner, info.grain.unwrap_or(Grain::Coarse), info.gpus);
        let allocator = match site.gpus.first() {
            _ if site.gpus.contains(self.agent()) => self.clone(),
            Some(other) => self.for_other_gpu(other)?,
            None if site.is_on_host => return Ok(None),
            None => return Err(bad_pointer(start, "is mapped for no GPU")),
        };
        let address = address.ok_or_else(|| bad_pointer(start, "has no address on a GPU"))?;
        let host = host.filter(|_| site.is_on_host);
        Ok(Some(Place { address, host, site: site.into(), allocator }))
    }
}

fn too_short(start: *mut u8, left: usize, bytes: usize) -> crate::Error {
    bad_pointer(start, format!("has {left} bytes after it, not {bytes}"))
}
