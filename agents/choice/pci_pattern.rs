//! A PCI address as people give it.

use std::fmt;

use crate::hsa::PciAddress;

/// A PCI address whose domain or function may be left out. A missing part matches any value.
///
/// So `0000:c1:00` stands for all partitions of a card. `c1:00.0` does not assume domain 0, since
/// on some machines the GPUs' addresses differ only in the domain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PciPattern {
    domain: Option<u32>,
    bus: u32,
    device: u32,
    function: Option<u32>,
}

impl PciPattern {
    /// Every function of the device at `address`: all partitions of its card.
    pub fn card(address: PciAddress) -> Self {
        Self { function: None, ..address.into() }
    }

    /// Whether `address` has every part that this pattern gives.
    pub fn matches(self, address: PciAddress) -> bool {
        let whole = Self::from(address);
        let domain = self.domain.or(whole.domain);
        whole == Self { domain, function: self.function.or(whole.function), ..self }
    }

    /// Reads `[domain:]bus:device[.function]`, in hex.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let hex = |digits: &str, most: u32| {
            let number = u32::from_str_radix(digits, 16).ok()?;
            (number <= most && !digits.starts_with('+')).then_some(number)
        };
        let (rest, function) = match text.split_once('.') {
            Some((rest, function)) => (rest, Some(hex(function, 7)?)),
            None => (text, None),
        };
        let (domain, bus, device) = match *Vec::from_iter(rest.split(':')) {
            [domain, bus, device] => (Some(hex(domain, u32::MAX)?), bus, device),
            [bus, device] => (None, bus, device),
            _ => return None,
        };
        // Going by the widths, `0000:03` is a domain and a bus with no device, so refuse it.
        if bus.len() > 2 || device.len() > 2 {
            return None;
        }
        Some(Self { domain, bus: hex(bus, 0xff)?, device: hex(device, 31)?, function })
    }
}

impl From<PciAddress> for PciPattern {
    fn from(address: PciAddress) -> Self {
        let (domain, bdf) = (Some(address.domain()), u32::from(address.bdf()));
        Self { domain, bus: bdf >> 8, device: bdf >> 3 & 31, function: Some(bdf & 7) }
    }
}

impl fmt::Display for PciPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let domain = self.domain.map(|domain| format!("{domain:04x}:")).unwrap_or_default();
        let function = self.function.map(|function| format!(".{function}")).unwrap_or_default();
        f.pad(&format!("{domain}{:02x}:{:02x}{function}", self.bus, self.device))
    }
}
