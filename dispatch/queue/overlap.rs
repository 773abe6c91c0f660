//! Decides which launches on one hardware queue may run at once.

use std::ops::Range;

use crate::dispatch::arguments::BufferUse;
use crate::sync::Access;

/// A group ends at this many ranges, so that checking a launch against it stays cheap.
const MOST_RANGES: usize = 256;

/// A group of consecutive launches, none of which writes what another uses. Each is of another
/// stream, or else they are all independent. The first launch has the barrier bit, and so does the
/// packet after the group.
#[derive(Default)]
pub(crate) struct Overlap {
    /// The epoch and the id of the packet that would continue the group. A group ends with its
    /// epoch, because whoever has been told to wait for that epoch may launch next.
    next: Option<(u64, u64)>,
    /// The id of the group's first packet. Whatever has a lower id has finished when that starts.
    first: u64,
    is_all_independent: bool,
    ranges: Vec<(Range<u64>, Access)>,
}

impl Overlap {
    /// Adds a launch that uses `buffers`, and whose packet has this epoch and id. Its stream's
    /// earlier packets have lower ids than `after`. Returns `false` if it needs the barrier bit.
    ///
    /// # Safety
    ///
    /// The buffers are borrowed or held.
    pub(crate) unsafe fn join(
        &mut self,
        (epoch, id): (u64, u64),
        after: u64,
        is_independent: bool,
        buffers: &[BufferUse],
    ) -> bool {
        // A module's launches use its variables without listing them.
        // SAFETY: the caller's promise.
        let has_variable = buffers.iter().any(|used| unsafe { used.block() }.usage.is_shared());
        if has_variable || after == u64::MAX && !is_independent {
            self.next = None;
            return false;
        }
        let joins = self.next == Some((epoch, id))
            && (after <= self.first || is_independent && self.is_all_independent)
            && self.ranges.len() < MOST_RANGES
            && !buffers.iter().any(|used| self.conflicts_with(used));
        if !joins {
            (self.first, self.is_all_independent) = (id, true);
            self.ranges.clear();
        }
        self.is_all_independent &= is_independent;
        let used = buffers.iter().filter(|used| used.size > 0);
        self.ranges.extend(used.map(|used| (used.range(), used.access)));
        self.next = Some((epoch, id + 1));
        joins
    }

    fn conflicts_with(&self, used: &BufferUse) -> bool {
        let range = used.range();
        self.ranges.iter().any(|(other, access)| {
            range.start.max(other.start) < range.end.min(other.end)
                && used.access.max(*access) == Access::Write
        })
    }
}
