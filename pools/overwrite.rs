//! Lets a write that replaces some bytes make good the earlier writes to them that fail.

use std::ops::Range;

use crate::pools::{Block, Held};
use crate::sync::{Completion, Cut};

/// While this lives, the earlier writes to some bytes need only end. Unless it is
/// [confirmed](Self::confirm), they count again afterwards: a refused copy replaces nothing.
#[must_use]
pub(crate) struct Overwrite(Option<(Held, Vec<Cut>)>);

impl Overwrite {
    /// Notes that every byte at `addresses` is about to be replaced, by work that needs `after` to
    /// succeed. The caller may write them.
    ///
    /// # Safety
    ///
    /// `block` belongs to a borrowed buffer.
    pub(crate) unsafe fn new(block: &Block, addresses: &Range<u64>, after: &Completion) -> Self {
        let whole = block.whole();
        let start = whole.address.addr().get() as u64;
        let extent = start..start + whole.registration.size() as u64;
        let cuts = block.usage.overwrite(addresses, &extent, after);
        // SAFETY: the caller's promise, and no bytes are asked for.
        Self((!cuts.is_empty()).then(|| (unsafe { Held::new(block, start..start) }, cuts)))
    }

    /// Says that work which replaces every byte has been submitted.
    #[inline]
    pub(crate) fn confirm(mut self) {
        self.0 = None;
    }
}

impl Drop for Overwrite {
    #[inline]
    fn drop(&mut self) {
        if let Some((held, cuts)) = &self.0 {
            held.block().usage.restore(cuts);
        }
    }
}
