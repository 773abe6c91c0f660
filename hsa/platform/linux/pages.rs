//! The process's address space.

use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::{io, ptr};

/// Whether all of these pages are mapped.
pub(crate) fn is_mapped(start: usize, size: usize) -> bool {
    // SAFETY: with this flag the call only looks the pages up.
    unsafe { libc::msync(ptr::without_provenance_mut(start), size, libc::MS_ASYNC) == 0 }
}

/// Faulting in small pages takes longer than filling them. It is only a hint.
pub(crate) fn prefer_huge_pages(map: &memmap2::MmapMut) {
    let _ = map.advise(memmap2::Advice::HugePage);
}

/// Maps `pages` with no access, unless one of them is taken. Before Linux 4.17 the address is only
/// a hint, so this returns the pages that it got.
pub(crate) fn reserve_at(pages: Range<usize>) -> Option<Range<usize>> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    let wanted = ptr::without_provenance_mut(pages.start);
    // SAFETY: with these flags it replaces nothing.
    let start = unsafe { libc::mmap(wanted, pages.len(), libc::PROT_NONE, flags, -1, 0) };
    (start != libc::MAP_FAILED).then(|| start.addr()..start.addr() + pages.len())
}

/// Puts the start of `file`, or else pages with no access, in place of what is at `start`.
///
/// # Safety
///
/// The range is whole pages that the caller owns, and no reference points into it.
pub(crate) unsafe fn map_over(
    start: *mut u8,
    size: usize,
    file: Option<OwnedFd>,
) -> io::Result<()> {
    let (access, flags, fd) = match &file {
        Some(file) => (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED, file.as_raw_fd()),
        None => (libc::PROT_NONE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1),
    };
    // SAFETY: the caller's promise.
    let mapped = unsafe { libc::mmap(start.cast(), size, access, flags | libc::MAP_FIXED, fd, 0) };
    if mapped == start.cast() { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Gives `pages` back.
///
/// # Safety
///
/// The caller owns the pages, and nothing uses them.
pub(crate) unsafe fn unmap(pages: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(ptr::without_provenance_mut(pages.start), pages.len()) };
}
