//! Where a device is on the PCI bus.

use std::fmt;

/// A PCI address, which prints as `0000:c1:00.0`.
///
/// The partitions of a card differ in the function, though only the first is a real PCI device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PciAddress {
    domain: u32,
    bdf: u16,
}

impl PciAddress {
    /// The address in `domain` whose bus, device and function are 8, 5 and 3 bits of `bdf`.
    pub const fn new(domain: u32, bdf: u16) -> Self {
        Self { domain, bdf }
    }

    /// The domain.
    pub const fn domain(self) -> u32 {
        self.domain
    }

    /// The bus, device and function, in 8, 5 and 3 bits.
    pub const fn bdf(self) -> u16 {
        self.bdf
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bus, device, function) = (self.bdf >> 8, self.bdf >> 3 & 31, self.bdf & 7);
        f.pad(&format!("{:04x}:{bus:02x}:{device:02x}.{function}", self.domain))
    }
}
