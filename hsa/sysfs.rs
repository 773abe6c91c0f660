//! The files in which the kernel driver describes its nodes.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::hsa::PciAddress;

/// Holds a numbered folder for each node.
pub(crate) const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";

/// The kernel's files hold a page at most. A saved tree may hold anything.
const LONGEST_FILE: u64 = 64 << 10;

/// A file with a name and a number on each line.
#[derive(Debug, Clone)]
pub(crate) struct Properties(HashMap<String, u64>);

impl Properties {
    pub(crate) fn read(folder: &Path) -> io::Result<Self> {
        let pair = |line: &str| {
            let (name, value) = line.trim().split_once(' ')?;
            Some((name.to_owned(), value.trim().parse().ok()?))
        };
        let pairs: HashMap<_, _> =
            text(folder.join("properties"))?.lines().filter_map(pair).collect();
        if pairs.is_empty() {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it lists no property"));
        }
        Ok(Self(pairs))
    }

    /// A property, if it is there and fits `T`.
    pub(crate) fn get<T: TryFrom<u64>>(&self, name: &str) -> Option<T> {
        T::try_from(*self.0.get(name)?).ok()
    }

    /// Like [`get`](Self::get), for a property where 0 means that there is no value.
    pub(crate) fn nonzero<T: TryFrom<u64>>(&self, name: &str) -> Option<T> {
        self.get::<u64>(name).filter(|&value| value != 0)?.try_into().ok()
    }

    pub(crate) fn is_gpu(&self) -> bool {
        self.nonzero::<u64>("simd_count").is_some()
    }

    /// The GPU's processor. Old kernels do not give it.
    pub(crate) fn processor(&self) -> Option<String> {
        let version: u32 = self.nonzero("gfx_target_version")?;
        Some(processor_name([version / 10_000, version / 100 % 100, version % 100]))
    }

    /// The GPU's address. Old kernels omit the domain, and a virtual machine may give only that.
    pub(crate) fn pci_address(&self) -> Option<PciAddress> {
        let address = PciAddress::new(self.get("domain").unwrap_or(0), self.get("location_id")?);
        (address != PciAddress::new(0, 0)).then_some(address)
    }

    /// The GPU's device file. A partition has no PCI device that would lead to it.
    pub(crate) fn render_node(&self) -> Option<PathBuf> {
        Some(format!("/dev/dri/renderD{}", self.nonzero::<u32>("drm_render_minor")?).into())
    }

    /// Whether the GPU has the kind of doorbell from before Vega, which ROCr 7 refuses.
    pub(crate) fn has_old_doorbells(&self) -> bool {
        self.get::<u64>("capability").is_some_and(|bits| bits >> 12 & 3 < 2)
    }
}

/// `gfx90a` for version 9.0.10.
pub(crate) fn processor_name([major, minor, stepping]: [u32; 3]) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}

/// The entries of `folder` that are named by a number, in order.
pub(crate) fn numbered(folder: impl AsRef<Path>) -> io::Result<Vec<(u32, PathBuf)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(number) = entry.file_name().to_str().and_then(|name| name.parse().ok()) {
            entries.push((number, entry.path()));
        }
    }
    entries.sort_unstable();
    Ok(entries)
}

/// A short file's text, without the white space around it.
pub(crate) fn text(path: impl AsRef<Path>) -> io::Result<String> {
    // To open a pipe would block.
    if !fs::metadata(&path)?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a plain file"));
    }
    let mut bytes = Vec::with_capacity(4096);
    File::open(path)?.take(LONGEST_FILE).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}
