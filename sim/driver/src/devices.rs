//! Descriptors for `/dev/kfd` and the render nodes. All are open on one empty file.

use std::collections::HashMap;
use std::ffi::c_int;
use std::fs::{File, OpenOptions};
use std::io::{self, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;

use hsa_sim_machine::Denial;

use crate::memory::anonymous_file;
use crate::{Errno, errno, unpoisoned};

/// Stands for `/dev/kfd` among the render nodes' numbers, which start at 128.
pub const KFD_MINOR: u32 = 1;

pub struct Devices {
    file: File,
    identity: (u64, u64),
    /// How often the process has tried to open each device.
    attempts: Mutex<HashMap<u32, u32>>,
}

impl Devices {
    pub fn new() -> io::Result<Self> {
        let file = anonymous_file("hsa-sim device")?;
        let metadata = file.metadata()?;
        Ok(Self { file, identity: (metadata.dev(), metadata.ino()), attempts: Mutex::default() })
    }

    /// Opens a device. Its number is kept as the file position, which follows the descriptor
    /// through `dup`.
    pub fn open(&self, minor: u32, denials: &[Denial]) -> Result<c_int, Errno> {
        let attempt =
            *unpoisoned(self.attempts.lock()).entry(minor).and_modify(|it| *it += 1).or_insert(1);
        let file = match minor {
            KFD_MINOR => "/dev/kfd".into(),
            _ => format!("/dev/dri/renderD{minor}"),
        };
        let is_due = |denial: &&Denial| denial.attempt == Some(attempt) && denial.file == file;
        if let Some(denial) = denials.iter().find(is_due) {
            return Err(denial.errno);
        }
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
