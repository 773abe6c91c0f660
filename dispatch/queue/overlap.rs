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
/// A launch [notes](Self::note) its buffers, and then asks to [join](Self::join).
pub(crate) struct Overlap {
    /// The epoch and the id of the packet that would continue the group. A group ends with its
    /// epoch, because whoever has been told to wait for that epoch may launch next.
    next: Option<(u64, u64)>,
    /// The id of the group's first packet. Whatever has a lower id has finished when that starts.
    first: u64,
    is_all_independent: bool,
    /// Whether the group's first launch has an acquire fence, which then serves the others.
    has_acquired: bool,
    /// A ring of the group's ranges from `group_start`, and the new launch's from `launch_start`.
    ranges: Box<[UsedRange; MOST_RANGES]>,
    group_start: usize,
    launch_start: usize,
    end: usize,
    /// Whether the new launch is given a variable, which its module's launches use unlisted.
    has_variable: bool,
    has_untracked: bool,
    writes: bool,
}

/// What a stream's next launch must come after.
#[derive(Clone, Copy)]
pub(crate) struct StreamOrder {
    /// The stream's earlier packets have lower ids.
    pub(crate) after: u64,
    /// Whether only those that conflict with the launch count.
    pub(crate) is_dataflow: bool,
}

#[derive(Clone, Copy, Default)]
struct UsedRange {
    start: u64,
    end: u64,
    is_written: bool,
}

impl UsedRange {
    #[inline(always)]
    fn conflicts_with(&self, other: &Self) -> bool {
        (self.start < other.end) & (other.start < self.end) & (self.is_written | other.is_written)
    }
}

impl Overlap {
    pub(crate) fn new() -> Self {
        Self {
            next: None,
            first: 0,
            is_all_independent: false,
            ranges: Box::new([UsedRange::default(); MOST_RANGES]),
            group_start: 0,
            launch_start: 0,
            end: 0,
            has_acquired: false,
            has_variable: false,
            has_untracked: false,
            writes: false,
        }
    }

    /// # Safety
    ///
    /// The buffer is borrowed or held.
    #[inline(always)]
    pub(crate) unsafe fn note(&mut self, used: BufferUse) {
        // SAFETY: the caller's promise.
        self.has_variable |= unsafe { used.block() }.usage.is_shared();
        let (range, is_written) = (used.range(), used.access == Access::Write);
        self.writes |= is_written;
        if !range.is_empty() {
            self.ranges[self.end % MOST_RANGES] =
                UsedRange { start: range.start, end: range.end, is_written };
            self.end += 1;
        }
    }

    /// Notes whether the new launch may also touch untracked memory.
    #[inline(always)]
    pub(crate) fn note_untracked(&mut self, may: bool) {
        self.has_untracked |= may;
    }

    #[inline(always)]
    pub(crate) fn has_noted_nothing(&self) -> bool {
        self.end == self.launch_start
    }

    /// Adds the launch whose buffers have been noted, and whose packet has this epoch and id.
    /// Returns whether it needs the barrier bit, and its options with the fences that it needs.
    #[inline(always)]
    pub(crate) fn join(
        &mut self,
        (epoch, id): (u64, u64),
        StreamOrder { after, is_dataflow }: StreamOrder,
        options: LaunchOptions,
    ) -> (bool, LaunchOptions) {
        let (has_variable, has_untracked, writes) =
            (self.has_variable, self.has_untracked, self.writes);
        (self.has_variable, self.has_untracked, self.writes) = (false, false, false);
        let is_independent = if is_dataflow { !has_untracked } else { options.is_independent };
        let is_solitary = has_variable
            || after == u64::MAX && !is_independent
            || self.end - self.launch_start > MOST_RANGES;
        let joins = !is_solitary
            && self.next == Some((epoch, id))
            && (after <= self.first || is_independent && self.is_all_independent)
            && self.end - self.group_start <= MOST_RANGES
            && !self.has_conflict();
        if !joins {
            (self.first, self.is_all_independent, self.group_start) = (id, true, self.launch_start);
            self.has_acquired = options.acquire != Scope::None;
        }
        self.is_all_independent &= is_independent;
        (self.launch_start, self.next) = (self.end, (!is_solitary).then_some((epoch, id + 1)));
        match is_dataflow && is_independent && !is_solitary {
            true => (!joins, options.narrowed(joins && self.has_acquired, writes)),
            false => (!joins, options),
        }
    }

    /// Has the next launch wait for all before it.
    pub(crate) fn end_group(&mut self) {
        self.next = None;
    }

    #[inline(always)]
    fn has_conflict(&self) -> bool {
        let range = |index: usize| &self.ranges[index % MOST_RANGES];
        // A launch is most likely to need the results of the one before.
        (self.group_start..self.launch_start).rev().map(range).any(|earlier| {
            (self.launch_start..self.end).any(|new| range(new).conflicts_with(earlier))
        })
    }
}
