//! Decides which launches on one hardware queue may run at once.

use std::ops::Range;

use hsa_aql::Scope;
use hsa_aql::stores::write_pair;

use super::LaunchOptions;
use crate::dispatch::arguments::BufferUse;
use crate::dispatch::kernel::Footprint;
use crate::sync::Access;

/// A group ends at this many ranges, so that checking a launch against it stays cheap.
const MOST_RANGES: usize = 256;

/// A group of consecutive launches, none of which writes what another uses. Each is of another
/// stream, or else they are all independent. The first launch has the barrier bit, and so does the
/// packet after the group.
///
/// Most launches start a new group, so the layout lets that take few stores.
#[repr(C)]
pub(crate) struct Overlap {
    /// The id of the group's first packet. Whatever has a lower id has finished when that starts.
    first: u64,
    /// The id after its last packet.
    end: u64,
    /// The length of each list of ranges.
    counts: [u32; 2],
    /// Whether its first launch has an acquire fence, which then serves the others.
    has_acquired: bool,
    is_all_independent: bool,
    /// The start and the size of each range of addresses that the group uses. The two lists
    /// alternate, and are indexed by [`Access`].
    ranges: [[[u64; 2]; 2]; MOST_RANGES],
}

/// No packet has this id.
const NOWHERE: u64 = u64::MAX;

/// What a stream's next launch must come after.
#[derive(Clone, Copy)]
pub(crate) struct StreamOrder {
    /// The stream's earlier packets have lower ids.
    pub(crate) after: u64,
    /// Whether only those that conflict with the launch count.
    pub(crate) is_dataflow: bool,
}

impl Overlap {
    pub(crate) fn new() -> Self {
        let (counts, has_acquired, is_all_independent) = Default::default();
        let ranges = [[[0; 2]; 2]; _];
        Self { first: NOWHERE, end: NOWHERE, counts, has_acquired, is_all_independent, ranges }
    }

    /// Adds a launch whose packet has the id `epoch.end`, after the other packets of its `epoch`.
    /// Returns whether it needs the barrier bit, and its options with the fences that it needs.
    ///
    /// A group ends with its epoch, because whoever has been told to wait for that epoch may launch
    /// next.
    #[inline(always)]
    pub(crate) fn join(
        &mut self,
        Footprint { buffers, has_untracked, has_variable }: Footprint<'_>,
        epoch: Range<u64>,
        StreamOrder { after, is_dataflow }: StreamOrder,
        options: LaunchOptions,
    ) -> (bool, LaunchOptions) {
        let is_independent = if is_dataflow { !has_untracked } else { options.is_independent };
        if has_variable || after == u64::MAX && !is_independent || buffers.len() > MOST_RANGES {
            self.end_group();
            return (true, options);
        }
        let writes = buffers.iter().any(|used| used.access == Access::Write);
        let may_narrow = is_dataflow && is_independent;
        if !self.conflicts(Access::Write, buffers)
            && self.end == epoch.end
            && self.first >= epoch.start
            && (is_independent && self.is_all_independent || after <= self.first)
            && (self.counts[0] + self.counts[1]) as usize + buffers.len() <= MOST_RANGES
            && !self.conflicts(Access::Read, buffers)
        {
            self.is_all_independent &= is_independent;
            // SAFETY: the counts have been checked.
            unsafe { self.add(self.counts, buffers, epoch.end) };
            let has_acquired = may_narrow && self.has_acquired;
            return (false, options.narrowed(has_acquired, !may_narrow || writes));
        }
        (self.first, self.is_all_independent) = (epoch.end, is_independent);
        self.has_acquired = options.acquire != Scope::None;
        // SAFETY: a launch with more buffers has been turned away.
        unsafe { self.add([0; 2], buffers, epoch.end) };
        (true, options.narrowed(false, !may_narrow || writes))
    }

    /// [`join`](Self::join), for a caller that would only grow from having it inline.
    #[inline(never)]
    pub(crate) fn join_out_of_line(
        &mut self,
        footprint: Footprint<'_>,
        epoch: Range<u64>,
        order: StreamOrder,
        options: LaunchOptions,
    ) -> (bool, LaunchOptions) {
        self.join(footprint, epoch, order, options)
    }

    /// Has the next launch wait for all before it.
    pub(crate) fn end_group(&mut self) {
        (self.end, self.counts) = (NOWHERE, [0; 2]);
    }

    /// Adds the launch of the packet `id`, after so many `earlier` ranges in each list.
    ///
    /// # Safety
    ///
    /// Each list has room for all `buffers`.
    #[inline(always)]
    unsafe fn add(&mut self, earlier: [u32; 2], buffers: &[BufferUse], id: u64) {
        let mut counts = earlier.map(|count| count as usize);
        for used in buffers {
            let list = used.access as usize;
            // SAFETY: the caller's promise, and a range has both words.
            unsafe {
                let range = &mut self.ranges.get_unchecked_mut(counts[list])[list];
                write_pair(range.as_mut_ptr(), used.address, used.size as u64);
            }
            counts[list] += 1;
        }
        (self.end, self.counts) = (id + 1, counts.map(|count| count as u32));
    }

    /// Whether any of `buffers` conflicts with a range that the group uses with this `access`. The
    /// latest range comes first, since a launch most often needs the result of the previous one.
    #[inline(always)]
    fn conflicts(&self, access: Access, buffers: &[BufferUse]) -> bool {
        let count = self.counts[access as usize] as usize;
        // SAFETY: `add` has written so many.
        for pair in unsafe { self.ranges.get_unchecked(..count) }.iter().rev() {
            let [start, size] = pair[access as usize];
            for used in buffers {
                // Two ranges meet if either starts within the other.
                let meets = used.address.wrapping_sub(start) < size
                    || start.wrapping_sub(used.address) < used.size as u64;
                if meets && used.access.max(access) == Access::Write {
                    return true;
                }
            }
        }
        false
    }
}
