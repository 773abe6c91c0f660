//! Decides which independent launches may really run at once.

use std::ops::Range;

use crate::dispatch::footprint::Footprint;
use crate::sync::Access;

/// A group ends at this many ranges, so that checking a launch against it stays cheap.
const MOST_RANGES: usize = 256;

/// A group of consecutive independent launches, of which none writes what another uses. The first
/// has the barrier bit, and so has whatever follows the last.
#[derive(Default)]
pub(crate) struct Overlap {
    /// The id of the packet that would continue the group.
    next_id: Option<u64>,
    ranges: Vec<(Range<u64>, Access)>,
}

impl Overlap {
    /// Adds the independent launch that has packet `id`. Returns `false` if it starts a new group.
    pub(crate) fn join(&mut self, id: u64, launch: &impl Footprint) -> bool {
        let joins = self.next_id == Some(id)
            && self.ranges.len() < MOST_RANGES
            && launch.try_each_resource(|used| self.admit(&used.range, used.access)).is_ok();
        if !joins {
            self.ranges.clear();
        }
        launch.for_each_resource(|used| {
            self.ranges.extend((!used.range.is_empty()).then_some((used.range, used.access)));
        });
        self.next_id = Some(id + 1);
        joins
    }

    /// Makes the next launch start a new group.
    pub(super) fn end(&mut self) {
        self.next_id = None;
    }

    fn admit(&self, range: &Range<u64>, access: Access) -> Result<(), ()> {
        let conflicts = |(other, others_access): &(Range<u64>, Access)| {
            range.start.max(other.start) < range.end.min(other.end)
                && [access, *others_access].contains(&Access::Write)
        };
        if self.ranges.iter().any(conflicts) { Err(()) } else { Ok(()) }
    }
}
