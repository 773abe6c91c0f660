//! One sparse file behind every device. The driver hands out offsets, and ROCr's own `mmap` does
//! the rest.

use std::ffi::c_int;
use std::fs::{File, OpenOptions};
use std::io::{self, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Errno;

/// Stands for `/dev/kfd` among the render nodes' numbers, which start at 128.
pub const KFD_MINOR: u32 = 1;

/// Offsets are never reused, so a stale mapping cannot alias a new allocation.
const SIZE: u64 = 1 << 62;
/// The kernel's offsets keep the low 32 bits for the place within a doorbell page, and ROCr 5.2
/// relies on it.
const DOORBELL_STRIDE: u64 = 1 << 32;
/// The doorbell pages come first.
const FIRST_ALLOCATION: u64 = 1 << 44;

pub struct DeviceFile {
    file: File,
    identity: (u64, u64),
    next_offset: AtomicU64,
}

/// A range of the file, with the GPU's own mapping of it. The CPU's may be absent or inaccessible.
#[derive(Debug)]
pub struct View {
    pub offset: u64,
    pub address: usize,
    size: usize,
}

fn errno(error: io::Error) -> Errno {
    error.raw_os_error().unwrap_or(libc::EIO)
}

impl DeviceFile {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let fd = unsafe { libc::memfd_create(c"hsa-sim".as_ptr(), libc::MFD_CLOEXEC) };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new.
        let file = unsafe { File::from_raw_fd(fd) };
        file.set_len(SIZE)?;
        let metadata = file.metadata()?;
        Ok(Self {
            file,
            identity: (metadata.dev(), metadata.ino()),
            next_offset: AtomicU64::new(FIRST_ALLOCATION),
        })
    }

    /// Opens a device. Its number is kept as the file position, which follows the descriptor
    /// through `dup`.
    pub fn open(&self, minor: u32) -> Result<c_int, Errno> {
        let path = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let mut device = OpenOptions::new().read(true).write(true).open(path).map_err(errno)?;
        device.seek(SeekFrom::Start(minor.into())).map_err(errno)?;
        Ok(device.into_raw_fd())
    }

    /// The device that `fd` is open on, if it is one of ours.
    pub fn minor(&self, fd: c_int) -> Option<u32> {
        let mut status = MaybeUninit::<libc::stat>::uninit();
        // SAFETY: `fstat` fills `status` when it succeeds, and neither call changes the descriptor.
        unsafe {
            let status =
                (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init())?;
            ((status.st_dev, status.st_ino) == self.identity)
                .then(|| libc::lseek(fd, 0, libc::SEEK_CUR) as u32)
        }
    }

    /// A fresh range of whole pages. It takes memory only where it is touched.
    pub fn allocate(&self, size: u64) -> Result<View, Errno> {
        self.view(self.next_offset.fetch_add(size, Ordering::Relaxed), size)
    }

    /// The range for a GPU's doorbells.
    pub fn doorbells(&self, gpu: usize, size: u64) -> Result<View, Errno> {
        self.view((gpu as u64 + 1) * DOORBELL_STRIDE, size)
    }

    fn view(&self, offset: u64, size: u64) -> Result<View, Errno> {
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_NORESERVE);
        // SAFETY: the kernel picks the address, so nothing is replaced.
        let address = unsafe {
            libc::mmap(
                ptr::null_mut(),
                size as usize,
                access,
                flags,
                self.file.as_raw_fd(),
                offset as i64,
            )
        };
        if address == libc::MAP_FAILED {
            return Err(libc::ENOMEM);
        }
        Ok(View { offset, address: address as usize, size: size as usize })
    }
}

impl View {
    pub fn fill(&mut self, byte: u8) {
        // SAFETY: the mapping is this view's own, and writable.
        unsafe { (self.address as *mut u8).write_bytes(byte, self.size) };
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the mapping is this view's own. Removing the range gives its pages back to the
        // system.
        unsafe {
            libc::madvise(self.address as *mut _, self.size, libc::MADV_REMOVE);
            libc::munmap(self.address as *mut _, self.size);
        }
    }
}
