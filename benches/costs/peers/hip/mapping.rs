//! HIP's virtual memory management.

use std::ffi::c_int;

use anyhow::{Result, ensure};

use super::{Handle, Hip, NONE};

const PINNED: c_int = 1;
const ON_DEVICE: c_int = 1;
pub const READ_ONLY: c_int = 1;
pub const READ_WRITE: c_int = 3;

/// `hipMemAllocationProp`.
#[repr(C)]
#[derive(Default)]
pub struct Properties {
    kind: c_int,
    handle_kind: c_int,
    location: [c_int; 2],
    unused: [u64; 2],
}

/// `hipMemAccessDesc`.
#[repr(C)]
pub struct Access {
    location: [c_int; 2],
    flags: c_int,
}

/// Physical memory that is mapped in a reservation of its size.
pub struct HipMapping<'a> {
    hip: &'a Hip,
    address: Handle,
    memory: Handle,
    bytes: usize,
}

impl Hip {
    pub(super) fn reserve(&self, bytes: usize) -> Result<Handle> {
        // SAFETY: HIP chooses the addresses.
        Ok(unsafe { make!(self, hipMemAddressReserve(bytes, 0, NONE, 0)) })
    }

    pub(super) fn physical(&self, bytes: usize) -> Result<Handle> {
        let location = [ON_DEVICE, self.device];
        let properties = Properties { kind: PINNED, location, ..Properties::default() };
        // SAFETY: the properties have the header's layout.
        Ok(unsafe { make!(self, hipMemCreate(bytes, &properties, 0)) })
    }
}

impl<'a> HipMapping<'a> {
    pub fn new(hip: &'a Hip, bytes: usize) -> Result<Self> {
        let this = Self { hip, address: hip.reserve(bytes)?, memory: hip.physical(bytes)?, bytes };
        this.map().map(|()| this)
    }

    fn map(&self) -> Result<()> {
        // SAFETY: the addresses are reserved and free, and the memory has their size.
        unsafe { call!(self.hip, hipMemMap(self.address, self.bytes, 0, self.memory, 0)) };
        self.grant(READ_WRITE)
    }

    pub fn grant(&self, flags: c_int) -> Result<()> {
        let access = Access { location: [ON_DEVICE, self.hip.device], flags };
        // SAFETY: this is all of the mapping, and `access` has the header's layout.
        unsafe { call!(self.hip, hipMemSetAccess(self.address, self.bytes, &access, 1)) };
        Ok(())
    }

    pub fn remap(&self) -> Result<()> {
        // SAFETY: this is all of the mapping, which no work uses.
        unsafe { call!(self.hip, hipMemUnmap(self.address, self.bytes)) };
        self.map()
    }
}

impl Drop for HipMapping<'_> {
    fn drop(&mut self) {
        let hip = &self.hip.functions;
        // SAFETY: the handles are this mapping's, which no work uses.
        unsafe {
            (hip.hipMemUnmap)(self.address, self.bytes);
            (hip.hipMemRelease)(self.memory);
            (hip.hipMemAddressFree)(self.address, self.bytes);
        }
    }
}
