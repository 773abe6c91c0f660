//! Hands results and handles to C, and takes handles back.

use std::ffi::c_char;
use std::ptr;

use super::failure::catch;
use super::{Failure, Outcome, guard, slice_mut};
use crate::status::{HSADRV_ERROR_TOO_SMALL, hsadrv_status_t};

/// Stores what `find` gives. It is not called if there is nowhere to put that.
#[inline]
pub(crate) fn answer<T>(
    result: Option<&mut T>,
    find: impl FnOnce() -> Outcome<T>,
) -> hsadrv_status_t {
    guard(|| {
        let result =
            result.ok_or_else(|| Failure::invalid("the pointer for the result is null"))?;
        *result = find()?;
        Ok(())
    })
}

/// The bounds are the header's rule for threads.
pub(crate) fn handle<T: Send + Sync>(object: T) -> *mut T {
    Box::into_raw(Box::new(object))
}

/// So that a caller can destroy the result of a call that failed.
pub(crate) fn clear<T>(result: &mut Option<&mut *mut T>) {
    if let Some(result) = result {
        **result = ptr::null_mut();
    }
}

/// Stores a handle to what `make` gives, or null if that is nothing or a failure.
pub(crate) fn create_if<T: Send + Sync>(
    mut result: Option<&mut *mut T>,
    make: impl FnOnce() -> Outcome<Option<T>>,
) -> hsadrv_status_t {
    clear(&mut result);
    answer(result, || Ok(make()?.map_or(ptr::null_mut(), handle)))
}

/// The same where success always gives one.
pub(crate) fn create<T: Send + Sync>(
    result: Option<&mut *mut T>,
    make: impl FnOnce() -> Outcome<T>,
) -> hsadrv_status_t {
    create_if(result, || make().map(Some))
}

pub(crate) fn destroy<T>(handle: Option<Box<T>>) {
    catch(|| {
        drop(handle);
        Ok(())
    });
}

/// The caller's room for a string.
pub(crate) struct Text<'a> {
    pub(crate) text: *mut c_char,
    pub(crate) capacity: usize,
    pub(crate) length: Option<&'a mut usize>,
}

impl Text<'_> {
    /// Stores as many whole characters as fit of what `find` gives, and its full length.
    ///
    /// # Safety
    ///
    /// `text` is null, or has room for `capacity` bytes.
    pub(crate) unsafe fn answer<S: AsRef<[u8]>>(
        self,
        find: impl FnOnce() -> Outcome<S>,
    ) -> hsadrv_status_t {
        let Self { text, capacity, length } = self;
        guard(|| {
            // SAFETY: the caller's promise.
            let room = unsafe { slice_mut(text.cast(), capacity, "text") }?;
            room.iter_mut().take(1).for_each(|first| *first = 0);
            let found = find()?;
            let found = found.as_ref();
            if let Some(length) = length {
                *length = found.len();
            }
            let Some(most) = capacity.checked_sub(1) else { return Ok(()) };
            let kept = str::from_utf8(found)
                .map_or(most.min(found.len()), |found| found.floor_char_boundary(most));
            room[..kept].copy_from_slice(&found[..kept]);
            room[kept] = 0;
            if kept < found.len() {
                let needed = found.len() + 1;
                let message = format_args!("the text needs {needed} bytes, and has {capacity}");
                return Err(Failure::new(HSADRV_ERROR_TOO_SMALL, message));
            }
            Ok(())
        })
    }
}
