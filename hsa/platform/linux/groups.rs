//! The groups that own files and that the process is in.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, ptr};

pub(crate) fn group_of(path: &Path) -> Option<u32> {
    fs::metadata(path).ok().map(|file| file.gid())
}

pub(crate) fn group_name(id: u32) -> Option<String> {
    let mut group = MaybeUninit::<libc::group>::uninit();
    // The record holds the member list too, which is long on a cluster.
    let mut text = vec![0; 1 << 20];
    let mut found = ptr::null_mut();
    // SAFETY: every pointer is to storage of the stated size.
    unsafe { libc::getgrgid_r(id, group.as_mut_ptr(), text.as_mut_ptr(), text.len(), &mut found) };
    // SAFETY: `found` is null or points to `group`, whose name is a C string inside `text`.
    unsafe { found.as_ref().map(|group| CStr::from_ptr(group.gr_name).to_string_lossy().into()) }
}

/// Whether the process has the rights of this group now.
pub(crate) fn is_in_group(id: u32) -> bool {
    const MOST_GROUPS: usize = 65_536;
    let mut groups = vec![0; MOST_GROUPS];
    // SAFETY: the list has the stated length, and `getegid` has no conditions.
    let (count, own) =
        unsafe { (libc::getgroups(MOST_GROUPS as i32, groups.as_mut_ptr()), libc::getegid()) };
    own == id || groups[..count.max(0) as usize].contains(&id)
}
