//! Checks what C passes in, as far as anything can.

use std::ffi::{CStr, OsStr, c_char};
use std::mem::{self, MaybeUninit};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{Failure, Outcome};
use crate::status::HSADRV_ERROR_UNSUPPORTED;

/// Unwraps parameters that must not be null, or returns a failure that names the first that is.
macro_rules! required {
    ($($name:ident),+) => {$(
        let $name = $name.ok_or_else(|| $crate::boundary::Failure::null(stringify!($name)))?;
    )+};
}
pub(crate) use required;

/// Like [`required`], for handles that the header takes without `const` and threads still share.
macro_rules! shared {
    ($($name:ident),+) => {$(
        // SAFETY: by the header, a handle is null or lasts for the call.
        let $name = unsafe { $name.as_ref() };
        $crate::boundary::required!($name);
    )+};
}
pub(crate) use shared;

#[inline(always)]
fn is_array<T>(start: *const T, count: usize) -> bool {
    let bytes = count.checked_mul(size_of::<T>()).filter(|&bytes| isize::try_from(bytes).is_ok());
    !start.is_null() && bytes.is_some_and(|bytes| start.addr().checked_add(bytes).is_some())
}

#[inline(always)]
pub(crate) fn check_array<T>(start: *const T, count: usize, name: &str) -> Outcome {
    if is_array(start, count) { Ok(()) } else { Err(no_array(start.is_null(), count, name)) }
}

#[cold]
fn no_array(is_null: bool, count: usize, name: &str) -> Failure {
    if is_null {
        return Failure::null(name);
    }
    Failure::invalid(format_args!("`{name}` overflows the address space with {count} elements"))
}

/// An empty array may be null.
///
/// # Safety
///
/// If an array can have this start and count, it is one, and nothing writes it during `'a`.
#[inline(always)]
pub(crate) unsafe fn array<'a, T>(start: *const T, count: usize) -> Option<&'a [T]> {
    if count == 0 {
        return Some(&[]);
    }
    // SAFETY: the caller's promise.
    is_array(start, count).then(|| unsafe { std::slice::from_raw_parts(start, count) })
}

/// An [`array`], or a failure that calls it `name`.
///
/// # Safety
///
/// As for [`array`].
#[inline(always)]
pub(crate) unsafe fn slice<'a, T>(start: *const T, count: usize, name: &str) -> Outcome<&'a [T]> {
    // SAFETY: the caller's promise.
    unsafe { array(start, count) }.ok_or_else(|| no_array(start.is_null(), count, name))
}

/// # Safety
///
/// As for [`slice`], and nothing else reads it either.
pub(crate) unsafe fn slice_mut<'a>(
    start: *mut u8,
    size: usize,
    name: &str,
) -> Outcome<&'a mut [u8]> {
    if size == 0 {
        return Ok(&mut []);
    }
    check_array(start, size, name)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::slice::from_raw_parts_mut(start, size) })
}

/// An array of handles, none of them null.
///
/// # Safety
///
/// As for [`slice`], and each is null or a handle that can be shared during `'a`.
pub(crate) unsafe fn handles<'a, T: 'static>(
    start: *const *mut T,
    count: usize,
    name: &str,
) -> Outcome<impl Iterator<Item = &'a T>> {
    // SAFETY: the caller's promise.
    let list = unsafe { slice(start, count, name) }?;
    if let Some(index) = list.iter().position(|handle| handle.is_null()) {
        return Err(Failure::null(&format!("{name}[{index}]")));
    }
    // SAFETY: none is null, so each is a handle.
    Ok(list.iter().map(|&handle| unsafe { &*handle }))
}

/// # Safety
///
/// `start` is null, or a C string that lasts for `'a`.
pub(crate) unsafe fn path<'a>(start: *const c_char, name: &str) -> Outcome<&'a Path> {
    if start.is_null() {
        return Err(Failure::null(name));
    }
    // SAFETY: the caller's promise.
    Ok(OsStr::from_bytes(unsafe { CStr::from_ptr(start) }.to_bytes()).as_ref())
}

/// # Safety
///
/// As for [`path`].
pub(crate) unsafe fn text<'a>(start: *const c_char, name: &str) -> Outcome<&'a str> {
    // SAFETY: the caller's promise.
    let bytes = unsafe { path(start, name) }?;
    bytes.to_str().ok_or_else(|| Failure::invalid(format_args!("`{name}` is not UTF-8: {bytes:?}")))
}

#[inline]
pub(crate) fn check_flags(flags: u32, known: u32) -> Outcome {
    match flags & !known {
        0 => Ok(()),
        unknown => Err(Failure::unknown("a flag of this call", 1u32 << unknown.trailing_zeros())),
    }
}

/// A setting that is on or off.
pub(crate) fn truth(value: u64) -> Outcome<bool> {
    match value {
        0 | 1 => Ok(value == 1),
        _ => Err(Failure::invalid(format_args!("the setting takes 0 or 1, not {value}"))),
    }
}

/// A struct that later versions may add fields to.
///
/// # Safety
///
/// It starts with its `struct_size: u32`, has no padding, and any bytes are a value of it.
pub(crate) unsafe trait Extensible: Sized {
    /// Its size when it was first released.
    const FIRST_SIZE: usize;
}

/// More than any struct will grow to, so a larger size is one that was never set.
const LARGEST_STRUCT: usize = 1024;

/// Reads a struct of any version. Fields that the caller lacks are zero, and so must be those that
/// we lack.
///
/// # Safety
///
/// `start` is null, or leads to as many bytes as its `struct_size` says.
pub(crate) unsafe fn extensible<T: Extensible>(start: *const T, name: &str) -> Outcome<T> {
    if start.is_null() {
        return Err(Failure::null(name));
    }
    // SAFETY: every version starts with its size, and has that many bytes.
    unsafe {
        match start.cast::<u32>().read() as usize {
            size if size == size_of::<T>() => Ok(start.read()),
            size => of_other_version(start, size, name),
        }
    }
}

/// Like [`extensible`], with no copy of a struct that has our own version. Any other goes to
/// `room`.
///
/// # Safety
///
/// As for [`extensible`], and nothing writes the struct while `room` is borrowed.
#[inline(always)]
pub(crate) unsafe fn in_place<'a, T: Extensible>(
    start: *const T,
    room: &'a mut MaybeUninit<T>,
    name: &str,
) -> Outcome<&'a T> {
    // SAFETY: every version starts with its size, and has that many bytes.
    unsafe {
        if !start.is_null() && start.cast::<u32>().read() as usize == size_of::<T>() {
            return Ok(&*start);
        }
        Ok(room.write(extensible(start, name)?))
    }
}

/// # Safety
///
/// If a struct can have `size` bytes, `start` leads to that many.
#[cold]
unsafe fn of_other_version<T: Extensible>(start: *const T, size: usize, name: &str) -> Outcome<T> {
    if !(T::FIRST_SIZE..=LARGEST_STRUCT).contains(&size) {
        let message = format_args!("`{name}` has a struct_size of {size}: set it to its sizeof");
        return Err(Failure::invalid(message));
    }
    // SAFETY: the caller's promise.
    let bytes = unsafe { slice(start.cast::<u8>(), size, name) }?;
    let (known, newer) = bytes.split_at(size.min(size_of::<T>()));
    if newer.iter().any(|&byte| byte != 0) {
        let message = format_args!("`{name}` sets a field that is newer than this library");
        return Err(Failure::new(HSADRV_ERROR_UNSUPPORTED, message));
    }
    // SAFETY: any bytes are a `T`, and `known` is no longer than one.
    unsafe {
        let mut value: T = mem::zeroed();
        (&raw mut value).cast::<u8>().copy_from(known.as_ptr(), known.len());
        Ok(value)
    }
}

/// The same for options, where null stands for all zeros.
///
/// # Safety
///
/// As for [`extensible`].
pub(crate) unsafe fn options<T: Extensible>(start: *const T) -> Outcome<T> {
    // SAFETY: the caller's promise, and zeros are a `T`.
    unsafe { if start.is_null() { Ok(mem::zeroed()) } else { extensible(start, "options") } }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As if its last field had been added after a release.
    #[repr(C)]
    struct Grown([u32; 3]);

    // SAFETY: it is three integers.
    unsafe impl Extensible for Grown {
        const FIRST_SIZE: usize = 8;
    }

    #[test]
    fn a_struct_of_any_version_is_read() {
        let read = |words: [u32; 4]| {
            // SAFETY: no size below is more than the words have.
            unsafe { extensible(words.as_ptr().cast::<Grown>(), "it") }.ok().map(|grown| grown.0)
        };
        assert_eq!(read([8, 1, 2, 3]), Some([8, 1, 0]));
        assert_eq!(read([12, 1, 2, 3]), Some([12, 1, 2]));
        assert_eq!(read([16, 1, 2, 0]), Some([16, 1, 2]));
        assert_eq!(read([16, 1, 2, 3]), None);
        assert_eq!(read([4, 1, 2, 3]), None);
    }
}
