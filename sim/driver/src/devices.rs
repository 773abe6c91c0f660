//! Descriptors for `/dev/kfd` and the render nodes. All are open on one empty file.

use std::ffi::c_int;
use std::fs::{File, OpenOptions};
use std::io::{self, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;

use crate::memory::anonymous_file;
use crate::{Errno, errno};

/// Stands for `/dev/kfd` among the render nodes' numbers, which start at 128.
pub const KFD_MINOR: u32 = 1;

pub struct Devices {
    file: File,
    identity: (u64, u64),
}

impl Devices {
    pub fn new() -> io::Result<Self> {
        let file = anonymous_file("hsa-sim device")?;
        let metadata = file.metadata()?;
        Ok(Self { file, identity: (metadata.dev(), metadata.ino()) })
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
}
