//! Makes good a failed write, by replacing all that it spoiled.

use std::ops::Range;

use super::Elements;
use crate::pools::Block;
use crate::sync::{Access, Completion, Usage, WorkSet};

/// While this lives, the earlier writes to some bytes need only end. Unless it is
/// [confirmed](Self::confirm), they count again afterwards: a refused copy replaces nothing.
#[must_use]
pub(crate) struct Overwrite(Option<(Usage, Vec<Completion>)>);

impl Overwrite {
    /// Says that work which replaces every byte has been submitted.
    #[inline]
    pub(crate) fn confirm(mut self) {
        self.0 = None;
    }
}

impl Drop for Overwrite {
    #[inline]
    fn drop(&mut self) {
        if let Some((usage, writes)) = &self.0 {
            writes.iter().for_each(|it| usage.record_job(it, Access::Write, &WorkSet::default()));
        }
    }
}

impl Block {
    /// Notes that every byte at `addresses` is about to be replaced. The caller may write them.
    pub(crate) fn overwrite(&self, addresses: &Range<u64>) -> Overwrite {
        let writes = self.usage.conflicts_at(Access::Read, addresses);
        if writes.is_empty() || self.usage.is_shared() {
            return Overwrite(None);
        }
        let whole = self.whole();
        let start = whole.address.addr().get() as u64;
        self.usage.overwrite(addresses, &(start..start + whole.registration.size() as u64));
        Overwrite(Some((self.usage.clone(), writes)))
    }
}

impl<T> Elements<T> {
    /// Notes that every element is about to be replaced.
    pub(crate) fn overwrite(&mut self) -> Overwrite {
        self.block().overwrite(&self.addresses())
    }
}
