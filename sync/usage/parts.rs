//! The records of a buffer and of its parts, found by the addresses that they overlap.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Access;
use super::record::Record;

/// Records are swept once there are this many more than twice what the last sweep left.
const SLACK: usize = 64;

/// A record stays after its part is dropped, at least until its work has finished.
#[derive(Debug, Default)]
pub(super) struct Parts {
    /// By size class, start and end. A range of class `n` is shorter than 2ⁿ bytes, which bounds
    /// how far before an address a search must look.
    records: BTreeMap<(u32, u64, u64), Arc<Record>>,
    /// A bit for each class that has had a record.
    classes: u64,
    left_by_last_sweep: usize,
}

impl Parts {
    /// The record of exactly `range`, which is shorter than 2⁶³ bytes. If there is none, it is
    /// `new`.
    pub(super) fn record(
        &mut self,
        range: &Range<u64>,
        new: impl FnOnce() -> Arc<Record>,
    ) -> Arc<Record> {
        if self.records.len() > 2 * self.left_by_last_sweep + SLACK {
            self.records.retain(|_, record| {
                Arc::strong_count(record) > 1 || {
                    // Whoever dropped the part stored to its slots before that.
                    std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
                    record.lock().conflicts(Access::Write, None).next().is_some()
                }
            });
            self.left_by_last_sweep = self.records.len();
        }
        let class = u64::BITS - (range.end - range.start).leading_zeros();
        self.classes |= 1 << class;
        self.records.entry((class, range.start, range.end)).or_insert_with(new).clone()
    }

    pub(super) fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = &Arc<Record>> {
        let classes = (0..u64::BITS).filter(|class| self.classes >> class & 1 != 0);
        let near = classes.flat_map(move |class| {
            let earliest = range.start.saturating_sub(1 << class);
            self.records.range((class, earliest, 0)..(class, range.end, 0))
        });
        near.filter(move |((_, _, end), _)| *end > range.start).map(|(_, record)| record)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_overlapping_ranges_are_found() {
        let ranges = || (0..24).flat_map(|start| (start + 1..=24).map(move |end| start..end));
        let mut parts = Parts::default();
        let records = Vec::from_iter(ranges().map(|it| (parts.record(&it, Record::new), it)));
        for range in ranges() {
            let overlaps = |it: &Range<u64>| it.start < range.end && range.start < it.end;
            let expected = records.iter().filter(|(_, it)| overlaps(it));
            let mut expected = Vec::from_iter(expected.map(|(record, _)| Arc::as_ptr(record)));
            let mut found = Vec::from_iter(parts.overlapping(range.clone()).map(Arc::as_ptr));
            expected.sort();
            found.sort();
            assert_eq!(found, expected, "{range:?}");
        }
    }

    #[test]
    fn the_records_of_dropped_parts_do_not_pile_up() {
        let mut parts = Parts::default();
        let kept = parts.record(&(0..1), Record::new);
        (2..10_000).for_each(|end| drop(parts.record(&(0..end), Record::new)));
        assert!(parts.records.len() < 2 * SLACK);
        assert!(Arc::ptr_eq(&kept, &parts.record(&(0..1), Record::new)));
    }
}
