//! Decides which launches on one hardware queue may run at once.

use hsa_aql::Scope;

use super::LaunchOptions;
use crate::dispatch::arguments::BufferUse;
use crate::dispatch::kernel::Footprint;
use crate::sync::Access;

/// A group ends at this many ranges, so that checking a launch against it stays cheap.
const MOST_RANGES: usize = 256;

/// A group of consecutive launches, none of which writes what another uses. Each is of another
/// stream, or else they are all independent. The first launch has the barrier bit, and so does the
/// packet after the group.
#[repr(C)]
pub(crate) struct Overlap {
    /// The epoch and the id of the packet that would continue the group. A group ends with its
    /// epoch, because whoever has been told to wait for that epoch may launch next.
    next: (u64, u64),
    /// The id of the group's first packet. Whatever has a lower id has finished when that starts.
    first: u64,
    is_all_independent: bool,
    /// Whether the group's first launch has an acquire fence, which then serves the others.
    has_acquired: bool,
    ranges: Ranges,
}

/// No packet has this id.
const NOWHERE: (u64, u64) = (0, u64::MAX);

/// What a stream's next launch must come after.
#[derive(Clone, Copy)]
pub(crate) struct StreamOrder {
    /// The stream's earlier packets have lower ids.
    pub(crate) after: u64,
    /// Whether only those that conflict with the launch count.
    pub(crate) is_dataflow: bool,
}

/// The start and the end of each range of addresses that a group uses, indexed by [`Access`]. The
/// two lists alternate, so that a small group lies in a cache line or two.
#[repr(C)]
struct Ranges {
    counts: [usize; 2],
    bounds: [[(u64, u64); 2]; MOST_RANGES],
}

impl Ranges {
    /// Keeps so many ranges of each list, and adds those of `buffers`, which fit.
    #[inline(always)]
    fn replace_after(&mut self, mut counts: [usize; 2], buffers: &[BufferUse]) {
        for used in buffers {
            let (list, range) = (used.access as usize, used.range());
            self.bounds[counts[list] % MOST_RANGES][list] = (range.start, range.end);
            counts[list] += 1;
        }
        self.counts = counts;
    }

    /// Whether any of `buffers` conflicts with a range that the group uses with this `access`. The
    /// latest range comes first, since a launch most often needs the result of the previous one.
    #[inline(always)]
    fn conflict(&self, access: Access, buffers: &[BufferUse]) -> bool {
        for index in (0..self.counts[access as usize]).rev() {
            let ((start, end), mut is_found) =
                (self.bounds[index % MOST_RANGES][access as usize], false);
            for used in buffers {
                let meets = (used.range().start < end) & (start < used.range().end);
                is_found |= meets & (used.access.max(access) == Access::Write);
            }
            if is_found {
                return true;
            }
        }
        false
    }
}

impl Overlap {
    pub(crate) fn new() -> Self {
        Self {
            next: NOWHERE,
            first: 0,
            is_all_independent: false,
            has_acquired: false,
            ranges: Ranges { counts: [0; 2], bounds: [[(0, 0); 2]; _] },
        }
    }

    /// Adds a launch whose packet has this epoch and id. Returns whether it needs the barrier bit,
    /// and its options with the fences that it needs.
    #[inline(always)]
    pub(crate) fn join(
        &mut self,
        Footprint { buffers, has_untracked, has_variable }: Footprint<'_>,
        (epoch, id): (u64, u64),
        StreamOrder { after, is_dataflow }: StreamOrder,
        options: LaunchOptions,
    ) -> (bool, LaunchOptions) {
        let is_independent = if is_dataflow { !has_untracked } else { options.is_independent };
        if has_variable || after == u64::MAX && !is_independent || buffers.len() > MOST_RANGES {
            self.end_group();
            return (true, options);
        }
        let joins = !self.ranges.conflict(Access::Write, buffers)
            && self.next == (epoch, id)
            && (after <= self.first || is_independent && self.is_all_independent)
            && self.ranges.counts[0] + self.ranges.counts[1] + buffers.len() <= MOST_RANGES
            && !self.ranges.conflict(Access::Read, buffers);
        if joins {
            self.is_all_independent &= is_independent;
            self.ranges.replace_after(self.ranges.counts, buffers);
        } else {
            (self.first, self.is_all_independent) = (id, is_independent);
            self.has_acquired = options.acquire != Scope::None;
            self.ranges.replace_after([0; 2], buffers);
        }
        self.next = (epoch, id + 1);
        let writes = buffers.iter().any(|used| used.access == Access::Write);
        match is_dataflow && is_independent {
            true => (!joins, options.narrowed(joins && self.has_acquired, writes)),
            false => (!joins, options),
        }
    }

    /// [`join`](Self::join), for a caller that would only grow from having it inline.
    #[inline(never)]
    pub(crate) fn join_out_of_line(
        &mut self,
        footprint: Footprint<'_>,
        place: (u64, u64),
        order: StreamOrder,
        options: LaunchOptions,
    ) -> (bool, LaunchOptions) {
        self.join(footprint, place, order, options)
    }

    /// Has the next launch wait for all before it.
    pub(crate) fn end_group(&mut self) {
        self.next = NOWHERE;
    }
}
