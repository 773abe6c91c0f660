//! Decides which independent launches may really run at once.

use std::ops::Range;

use crate::dispatch::arguments::BufferUse;
use crate::sync::Access;

/// A group ends at this many ranges, so that checking a launch against it stays cheap.
const MOST_RANGES: usize = 256;

/// A group of consecutive independent launches, none of which writes what another uses. The first
/// launch has the barrier bit, and so does the packet after the group.
#[derive(Default)]
pub(crate) struct Overlap {
    /// The epoch and the id of the packet that would continue the group. A group ends with its
    /// epoch, because whoever has been told to wait for that epoch may launch next.
    next: Option<(u64, u64)>,
    ranges: Vec<(Range<u64>, Access)>,
}

impl Overlap {
    /// Adds an independent launch that uses `buffers`, and whose packet has this epoch and id.
    /// Returns `false` if it starts a new group.
    pub(crate) fn join(&mut self, (epoch, id): (u64, u64), buffers: &[BufferUse]) -> bool {
        let joins = self.next == Some((epoch, id))
            && self.ranges.len() < MOST_RANGES
            && !buffers.iter().any(|used| self.conflicts_with(used));
        if !joins {
            self.ranges.clear();
        }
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
