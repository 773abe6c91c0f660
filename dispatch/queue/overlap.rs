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
pub(crate) struct Overlap {
    /// The epoch and the id of the packet that would continue the group. A group ends with its
    /// epoch, because whoever has been told to wait for that epoch may launch next.
    next: (u64, u64),
    /// The id of the group's first packet. Whatever has a lower id has finished when that starts.
    first: u64,
    is_all_independent: bool,
    /// Whether the group's first launch has an acquire fence, which then serves the others.
    has_acquired: bool,
    writes: Ranges,
    reads: Ranges,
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

/// The start and the end of each range of addresses that a group reads, or of each that it writes.
struct Ranges {
    count: usize,
    bounds: [(u64, u64); MOST_RANGES],
}

impl Ranges {
    const EMPTY: Self = Self { count: 0, bounds: [(0, 0); _] };

    /// Keeps the first `kept` ranges, and adds those of `buffers` that have this `access`. They fit.
    #[inline(always)]
    fn replace_after(&mut self, kept: usize, buffers: &[BufferUse], access: Access) {
        let mut count = kept;
        for used in buffers {
            if used.access == access {
                self.bounds[count % MOST_RANGES] = (used.range().start, used.range().end);
                count += 1;
            }
        }
        self.count = count;
    }

    /// Whether any of `buffers` with at least this `access` meets a range. The latest range comes
    /// first, since a launch most often needs the result of the previous one.
    #[inline(always)]
    fn meets(&self, buffers: &[BufferUse], least: Access) -> bool {
        for index in (0..self.count).rev() {
            let (start, end) = self.bounds[index % MOST_RANGES];
            for used in buffers {
                if used.access >= least && used.range().start < end && start < used.range().end {
                    return true;
                }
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
            writes: Ranges::EMPTY,
            reads: Ranges::EMPTY,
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
        let joins = !self.writes.meets(buffers, Access::Read)
            && self.next == (epoch, id)
            && (after <= self.first || is_independent && self.is_all_independent)
            && self.writes.count + self.reads.count + buffers.len() <= MOST_RANGES
            && !self.reads.meets(buffers, Access::Write);
        if joins {
            self.is_all_independent &= is_independent;
            self.writes.replace_after(self.writes.count, buffers, Access::Write);
            self.reads.replace_after(self.reads.count, buffers, Access::Read);
        } else {
            (self.first, self.is_all_independent) = (id, is_independent);
            self.has_acquired = options.acquire != Scope::None;
            self.writes.replace_after(0, buffers, Access::Write);
            self.reads.replace_after(0, buffers, Access::Read);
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
