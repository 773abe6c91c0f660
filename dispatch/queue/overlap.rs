//! Decides which launches on one hardware queue may run at once.

use hsa_aql::Scope;

use super::LaunchOptions;
use crate::dispatch::arguments::BufferUse;
use crate::sync::Access;

/// A group ends at this many ranges, so that checking a launch against it stays cheap.
const MOST_RANGES: usize = 256;

/// A group of consecutive launches, none of which writes what another uses. Each is of another
/// stream, or else they are all independent. The first launch has the barrier bit, and so does the
/// packet after the group.
///
/// A launch takes [`notes`](Self::notes) of its buffers, and then asks to [join](Self::join).
pub(crate) struct Overlap {
    /// The epoch and the id of the packet that would continue the group. A group ends with its
    /// epoch, because whoever has been told to wait for that epoch may launch next.
    next: (u64, u64),
    /// The id of the group's first packet. Whatever has a lower id has finished when that starts.
    first: u64,
    is_all_independent: bool,
    /// Whether the group's first launch has an acquire fence, which then serves the others.
    has_acquired: bool,
    /// The group's latest write, which is what a launch most often needs.
    last_write: UsedRange,
    group_start: usize,
    group_end: usize,
    /// A ring of the group's ranges, which those of the new launch follow.
    ranges: Box<[UsedRange; MOST_RANGES]>,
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

/// Both ends are doubled, which leaves the lowest bit of `end` to say whether the range is written.
#[derive(Clone, Copy, Default)]
struct UsedRange {
    start: u64,
    end: u64,
}

impl UsedRange {
    #[inline(always)]
    fn of(used: BufferUse) -> Self {
        let range = used.range();
        Self {
            start: range.start << 1 | 1,
            end: range.end << 1 | u64::from(used.access == Access::Write),
        }
    }

    #[inline(always)]
    fn is_written(self) -> bool {
        self.end & 1 == 1
    }

    #[inline(always)]
    fn meets(self, other: Self) -> bool {
        (self.start < other.end) & (other.start < self.end)
    }
}

/// Collects a launch's [`Footprint`]. It is passed by value, so that it stays in registers.
pub(crate) struct Notes<'a> {
    ranges: &'a mut [UsedRange; MOST_RANGES],
    earlier_write: UsedRange,
    pub(crate) footprint: Footprint,
}

/// What a new launch touches.
#[derive(Clone, Copy, Default)]
pub(crate) struct Footprint {
    start: usize,
    end: usize,
    last_write: UsedRange,
    meets_earlier_write: bool,
    /// Whether it is given a variable, which its module's launches use unlisted.
    has_variable: bool,
    pub(crate) has_untracked: bool,
}

impl Footprint {
    #[inline(always)]
    pub(crate) fn has_buffers(&self) -> bool {
        self.end != self.start
    }
}

impl Notes<'_> {
    /// # Safety
    ///
    /// The buffer is borrowed or held.
    #[inline(always)]
    pub(crate) unsafe fn add(&mut self, used: BufferUse) {
        let (range, footprint) = (UsedRange::of(used), &mut self.footprint);
        // SAFETY: the caller's promise.
        footprint.has_variable |= unsafe { used.block() }.usage.is_shared();
        footprint.meets_earlier_write |= range.meets(self.earlier_write);
        if used.access == Access::Write {
            footprint.last_write = range;
        }
        self.ranges[footprint.end % MOST_RANGES] = range;
        footprint.end += 1;
    }
}

impl Overlap {
    pub(crate) fn new() -> Self {
        Self {
            next: NOWHERE,
            first: 0,
            is_all_independent: false,
            has_acquired: false,
            last_write: UsedRange::default(),
            group_start: 0,
            group_end: 0,
            ranges: Box::new([UsedRange::default(); MOST_RANGES]),
        }
    }

    /// The launch must then join, or else the group must [end](Self::end_group).
    #[inline(always)]
    pub(crate) fn notes(&mut self) -> Notes<'_> {
        let footprint =
            Footprint { start: self.group_end, end: self.group_end, ..Footprint::default() };
        Notes { ranges: &mut self.ranges, earlier_write: self.last_write, footprint }
    }

    /// Adds a launch whose packet has this epoch and id. Returns whether it needs the barrier bit,
    /// and its options with the fences that it needs.
    #[inline(always)]
    pub(crate) fn join(
        &mut self,
        new: Footprint,
        (epoch, id): (u64, u64),
        StreamOrder { after, is_dataflow }: StreamOrder,
        options: LaunchOptions,
    ) -> (bool, LaunchOptions) {
        let is_independent = if is_dataflow { !new.has_untracked } else { options.is_independent };
        let is_solitary = new.has_variable
            | (after == u64::MAX) & !is_independent
            | (new.end - new.start > MOST_RANGES);
        let joins = !(new.meets_earlier_write | is_solitary)
            && self.next == (epoch, id)
            && (after <= self.first || is_independent && self.is_all_independent)
            && new.end - self.group_start <= MOST_RANGES
            && !self.has_conflict(new.end);
        let writes = new.last_write.is_written();
        if joins {
            self.is_all_independent &= is_independent;
        } else {
            (self.first, self.group_start) = (id, new.start);
            (self.is_all_independent, self.has_acquired) =
                (is_independent, options.acquire != Scope::None);
        }
        if writes || !joins {
            self.last_write = new.last_write;
        }
        (self.group_end, self.next) =
            (new.end, if is_solitary { NOWHERE } else { (epoch, id + 1) });
        match is_dataflow && is_independent && !is_solitary {
            true => (!joins, options.narrowed(joins && self.has_acquired, writes)),
            false => (!joins, options),
        }
    }

    /// Has the next launch wait for all before it.
    pub(crate) fn end_group(&mut self) {
        self.next = NOWHERE;
    }

    /// Whether the ranges from the group's end to `end` conflict with the group.
    #[inline(always)]
    fn has_conflict(&self, end: usize) -> bool {
        for new in self.group_end..end {
            let (new, mut is_found) = (self.ranges[new % MOST_RANGES], false);
            for earlier in self.group_start..self.group_end {
                let earlier = self.ranges[earlier % MOST_RANGES];
                is_found |= new.meets(earlier) & (new.is_written() | earlier.is_written());
            }
            if is_found {
                return true;
            }
        }
        false
    }
}
