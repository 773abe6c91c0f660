//! What is mapped to one GPU.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Object;
use crate::Errno;

/// Addresses of the GPU's, and where this process really keeps their bytes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Region {
    pub start: u64,
    pub size: u64,
    pub host: usize,
    pub writable: bool,
    pub caching: Caching,
    pub is_device_memory: bool,
}

/// Which of a kernel's accesses go through the caches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Caching {
    #[default]
    None,
    /// It is fine-grained. Only on gfx12 is it cached, for reads of less than system scope.
    Fine,
    /// It is coarse-grained, but the C library can unmap or reuse it unseen, so no write is kept.
    Reads,
    All,
}

impl Region {
    pub fn addresses(&self) -> Range<u64> {
        self.start..self.start + self.size
    }

    pub fn host_addresses(&self) -> Range<usize> {
        self.host..self.host + self.size as usize
    }
}

/// Each region by its start, with the object that it keeps alive.
#[derive(Default)]
pub struct PageTable(BTreeMap<u64, (Region, Option<Arc<Object>>)>);

impl PageTable {
    pub fn map(&mut self, region: Region, object: Option<Arc<Object>>) -> Result<(), Errno> {
        let last_below_end = self.0.range(..region.addresses().end).next_back();
        if last_below_end.is_some_and(|(_, (other, _))| other.addresses().end > region.start) {
            return Err(libc::EINVAL);
        }
        self.0.insert(region.start, (region, object));
        Ok(())
    }

    pub fn unmap(&mut self, start: u64) {
        self.0.remove(&start);
    }

    /// The region that holds `address`.
    pub fn translate(&self, address: u64) -> Option<Region> {
        let (_, &(region, _)) = self.0.range(..=address).next_back()?;
        region.addresses().contains(&address).then_some(region)
    }
}
