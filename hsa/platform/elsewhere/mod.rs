//! Systems without ROCr. Nothing here is reached, since the runtime never opens on them.

// The Linux half documents each item.
#![allow(missing_docs, clippy::missing_safety_doc)]

#[cfg(not(unix))]
pub(crate) mod fd;

use std::fs::File;
use std::io;
use std::ops::Range;
#[cfg(unix)]
pub(crate) use std::os::fd;
use std::path::Path;
use std::thread::JoinHandle;

pub(crate) unsafe fn ioctl<T>(_: &File, _: u32, _: &mut T) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) unsafe fn adopt_descriptor(_: i32) -> File {
    unreachable!("no ioctl has made a descriptor")
}

pub(crate) fn group_of(_: &Path) -> Option<u32> {
    None
}

pub(crate) fn group_name(_: u32) -> Option<String> {
    None
}

pub(crate) fn is_in_group(_: u32) -> bool {
    false
}

pub(crate) fn is_mapped(_: usize, _: usize) -> bool {
    false
}

pub(crate) fn prefer_huge_pages(_: &memmap2::MmapMut) {}

pub(crate) fn reserve_at(_: Range<usize>) -> Option<Range<usize>> {
    None
}

pub(crate) unsafe fn map_over(_: *mut u8, _: usize, _: Option<fd::OwnedFd>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) unsafe fn unmap(_: Range<usize>) {}

pub(crate) fn pin_own_module() {}

#[derive(Debug)]
pub(crate) struct SocketName(());

impl SocketName {
    pub(crate) fn hold(_: &str) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn is_held(_: &str) -> io::Result<bool> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

pub(crate) fn allowed_cpus() -> Vec<u32> {
    Vec::new()
}

pub(crate) fn keeping_allowed_cpus<T>(action: impl FnOnce() -> T) -> T {
    action()
}

pub(crate) fn has_symbol(_: &std::ffi::CStr) -> bool {
    false
}

pub(crate) fn can_load(_: &std::path::Path) -> bool {
    false
}

pub(crate) fn demote<T>(_: &JoinHandle<T>) {}

pub(crate) fn run_in_forked_children(_: extern "C" fn()) {}

pub(crate) fn thread_name() -> String {
    String::new()
}
