//! Buffer objects: the memory that the driver itself provides.
//!
//! Each is a sparse file of its own. A descriptor for it is therefore a dma-buf in all that a
//! client can see: it can be mapped, sized and sent to another process, and it keeps the memory
//! alive.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::{Arc, Weak};

use super::budget::Charge;
use super::{PAGE, system};
use crate::kfd::abi;
use crate::{Errno, errno, give_up};

static JUNK: [u8; 32 << 10] = [0xcd; _];
/// A larger object has junk in only so many bytes, so that it takes little of the host's memory.
const MOST_JUNK: u64 = 32 << 20;
/// Of those, this many are at each end, and the rest are pages spread between.
const JUNK_AT_ENDS: u64 = 1 << 20;
const JUNK_PAGES_BETWEEN: u64 = 256;

/// The kernel's offsets keep the low 32 bits for the place within a doorbell page, and ROCr 5.2
/// relies on it.
const OFFSET_ALIGNMENT: u64 = 1 << 32;

/// How an object was made. It is the name of its file, so that it reaches other processes.
#[derive(Debug, Clone, Copy)]
pub struct Origin {
    pub gpu: usize,
    /// Those of the allocation ioctl.
    pub flags: u32,
}

impl Origin {
    const PREFIX: &str = "hsa-sim buffer ";

    pub fn has(self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    fn name(self) -> String {
        format!("{}{} {}", Self::PREFIX, self.gpu, self.flags)
    }

    fn of(file: &File) -> Option<Self> {
        let link = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()?;
        let name = link.to_str()?.strip_prefix("/memfd:")?.strip_prefix(Self::PREFIX)?;
        let mut numbers = name.split(' ');
        Some(Self { gpu: numbers.next()?.parse().ok()?, flags: numbers.next()?.parse().ok()? })
    }
}

pub struct Object {
    pub file: File,
    pub inode: u64,
    pub origin: Origin,
    offset: u64,
    host: usize,
    size: u64,
    _charge: Option<Charge>,
}

impl Object {
    /// Where the GPUs' own mapping is. The client's may be absent or inaccessible.
    pub fn host(&self) -> usize {
        self.host
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// What the client passes to `mmap`, with any device's descriptor.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn fill_with_junk(&self) {
        // Through the mapping, each page would take a fault and be zeroed first.
        let fill = |start: u64, size: u64| {
            for at in (start..start + size).step_by(JUNK.len()) {
                let junk = &JUNK[..JUNK.len().min((start + size - at) as usize)];
                if let Err(error) = self.file.write_all_at(junk, at) {
                    give_up(format_args!("the host cannot back a GPU's memory: {error}"));
                }
            }
        };
        if self.size <= MOST_JUNK {
            return fill(0, self.size);
        }
        fill(0, JUNK_AT_ENDS);
        fill(self.size - JUNK_AT_ENDS, JUNK_AT_ENDS);
        let stride = self.size / JUNK_PAGES_BETWEEN / PAGE * PAGE;
        (0..JUNK_PAGES_BETWEEN).for_each(|page| fill(page * stride, PAGE));
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: the mapping is this object's own.
        let _ = unsafe { system::unmap(self.host, self.size as usize) };
    }
}

/// The objects of this process.
#[derive(Default)]
pub struct Objects {
    by_offset: BTreeMap<u64, Weak<Object>>,
    by_inode: HashMap<u64, Weak<Object>>,
    /// Offsets are never reused, so a stale one cannot name a new object.
    last_offset: u64,
    prune_at: usize,
}

impl Objects {
    /// A new object of whole pages. Device memory is not cleared.
    pub fn create(
        &mut self,
        origin: Origin,
        size: u64,
        charge: Option<Charge>,
    ) -> Result<Arc<Object>, Errno> {
        let file = system::anonymous_file(&origin.name()).unwrap_or_else(|error| {
            give_up(format_args!("each allocation needs a file, and there is none left: {error}"))
        });
        file.set_len(size).or(Err(libc::ENOMEM))?;
        let object = self.adopt(file, origin, charge)?;
        if origin.has(abi::ALLOCATE_VRAM) {
            object.fill_with_junk();
        }
        Ok(object)
    }

    /// The object behind a dma-buf, which may be one of this process's own.
    pub fn import(&mut self, file: File) -> Result<Arc<Object>, Errno> {
        let origin = Origin::of(&file).ok_or(libc::EINVAL)?;
        let inode = file.metadata().map_err(errno)?.ino();
        let known = self.by_inode.get(&inode).and_then(Weak::upgrade);
        known.map_or_else(|| self.adopt(file, origin, None), Ok)
    }

    /// The object that an `mmap` offset falls in.
    pub fn at(&self, offset: u64) -> Option<Arc<Object>> {
        let object = self.by_offset.range(..=offset).next_back()?.1.upgrade()?;
        (offset - object.offset < object.size).then_some(object)
    }

    /// Fills with junk the device memory of the GPUs whose indices `is_lost` holds for.
    pub fn lose(&self, is_lost: impl Fn(usize) -> bool) {
        (self.by_offset.values().filter_map(Weak::upgrade))
            .filter(|object| object.origin.has(abi::ALLOCATE_VRAM) && is_lost(object.origin.gpu))
            .for_each(|object| object.fill_with_junk());
    }

    fn adopt(
        &mut self,
        file: File,
        origin: Origin,
        charge: Option<Charge>,
    ) -> Result<Arc<Object>, Errno> {
        let metadata = file.metadata().map_err(errno)?;
        let (inode, size) = (metadata.ino(), metadata.len());
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_NORESERVE);
        // SAFETY: the kernel picks the address, so nothing is replaced. A forked child has a driver
        // of its own, and no use for the mapping.
        let host = unsafe {
            let host = system::map(0, size as usize, access, flags, (file.as_raw_fd(), 0))?;
            libc::madvise(host as _, size as usize, libc::MADV_DONTFORK);
            host
        };
        let offset = (self.last_offset + 1).next_multiple_of(OFFSET_ALIGNMENT);
        self.last_offset = offset + size;
        let object = Arc::new(Object { file, inode, origin, offset, host, size, _charge: charge });
        self.prune();
        self.by_offset.insert(offset, Arc::downgrade(&object));
        self.by_inode.insert(inode, Arc::downgrade(&object));
        Ok(object)
    }

    fn prune(&mut self) {
        if self.by_offset.len() >= self.prune_at {
            self.by_offset.retain(|_, object| object.strong_count() > 0);
            self.by_inode.retain(|_, object| object.strong_count() > 0);
            self.prune_at = 2 * self.by_offset.len();
        }
    }
}
