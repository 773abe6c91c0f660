//! Copies and fills by raw pointers, for runtimes that track lifetimes themselves.

use std::ptr::{self, NonNull};
use std::slice;

use super::route;
use crate::Result;
use crate::pools::copy::{Plan, check_pattern, repeat};
use crate::pools::{Allocator, size_of_array};
use crate::sync::{Completion, Visibility};

impl Allocator {
    /// Starts a copy of `bytes` that runs after the work in `after`.
    ///
    /// Either pointer can be to memory of any pool, or to ordinary host memory. If the destination
    /// is ordinary memory, the call waits for the copy. If the source is, it has been read when the
    /// call returns. For a copy in a queue's order, use
    /// [`Submit::copy_raw`](crate::Submit::copy_raw).
    ///
    /// # Safety
    ///
    /// `to` and `from` are each valid for `bytes`, and do not overlap. The bytes of `from` are
    /// initialised. Until the copy has finished, even after a timeout, both stay allocated, nothing
    /// else writes `from`, and nothing else uses `to`.
    #[doc(alias = "hipMemcpyAsync")]
    pub unsafe fn copy_raw(
        &self,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
        after: &[Completion],
    ) -> Result<Completion> {
        if size_of_array::<u8>(bytes)? == 0 {
            return Ok(Completion::finished());
        }
        let from = from.cast_mut();
        // SAFETY: the caller vouches for both ends, and what ROCr does not know is the host's.
        unsafe {
            let wrap = |end| self.wrap::<u8>(end, bytes, after, Visibility::Hidden);
            match (wrap(to)?, wrap(from)?) {
                (Some(mut to), Some(from)) => return to.copy_from_async(&from),
                (Some(mut to), None) => {
                    // The work in `after` may write the source.
                    self.wait_for(after)?;
                    return to.copy_from_async(slice::from_raw_parts(from, bytes));
                }
                (None, Some(from)) => {
                    self.wait_for(after)?;
                    let to = NonNull::new(to).expect("`wrap` refuses null");
                    route::download(to, &from, Plan::linear(bytes), self.wait())?;
                }
                (None, None) => {
                    self.wait_for(after)?;
                    ptr::copy_nonoverlapping(from, to, bytes);
                }
            }
        }
        Ok(Completion::finished())
    }

    /// Starts to fill `bytes` at `to` with repeats of `pattern`, after the work in `after`. If `to`
    /// is ordinary host memory, the call waits for the fill.
    ///
    /// # Safety
    ///
    /// As for the destination of [`copy_raw`](Self::copy_raw).
    #[doc(alias = "hipMemsetAsync")]
    pub unsafe fn fill_raw(
        &self,
        to: *mut u8,
        bytes: usize,
        pattern: &[u8],
        after: &[Completion],
    ) -> Result<Completion> {
        check_pattern(pattern, size_of_array::<u8>(bytes)?)?;
        if bytes == 0 {
            return Ok(Completion::finished());
        }
        // SAFETY: the caller vouches for the memory, and what ROCr does not know is the host's.
        unsafe {
            if let Some(mut to) = self.wrap::<u8>(to, bytes, after, Visibility::Hidden)? {
                return to.fill_pattern_async(pattern);
            }
            self.wait_for(after)?;
            // A slice must be initialised.
            to.write_bytes(0, bytes);
            repeat(slice::from_raw_parts_mut(to, bytes), pattern);
        }
        Ok(Completion::finished())
    }

    fn wait_for(&self, work: &[Completion]) -> Result<()> {
        let wait = self.wait();
        work.iter().try_for_each(|work| work.wait(wait))
    }
}
