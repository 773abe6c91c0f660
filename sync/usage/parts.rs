//! The records of a buffer's parts, found by the addresses that they overlap.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::Access;
use super::record::{Extent, Locked, Record};
use crate::sync::Completion;

/// Records are swept once there are this many more than twice what the last sweep left.
const SLACK: usize = 64;

/// A size class, a start and an end. A range of class `n` is shorter than 2ⁿ bytes, which bounds
/// how far before an address a search must look.
type Key = (u32, u64, u64);

#[derive(Debug)]
#[repr(C)]
pub(super) struct PartRecord {
    pub(super) record: Record,
    pub(super) extent: Extent,
}

impl PartRecord {
    pub(super) fn lock(&self) -> Locked<'_> {
        self.record.lock(&self.extent)
    }
}

/// A record stays after its part is dropped, at least until its work has finished.
#[derive(Debug, Default)]
pub(super) struct Parts {
    records: BTreeMap<Key, Arc<PartRecord>>,
    /// A bit for each class that has had a record.
    classes: u64,
    left_by_last_sweep: usize,
}

impl Parts {
    /// The record of exactly this `extent`, which is shorter than 2⁶³ bytes.
    pub(super) fn record(&mut self, extent: Extent) -> Arc<PartRecord> {
        let range = &extent.addresses;
        let key = (u64::BITS - (range.end - range.start).leading_zeros(), range.start, range.end);
        if let Some(known) = self.records.get(&key) {
            return known.clone();
        }
        if self.records.len() > 2 * self.left_by_last_sweep + SLACK {
            self.records.retain(|_, record| !is_obsolete(record));
            self.left_by_last_sweep = self.records.len();
        }
        // Or each use of a range that is carved again and again would visit all its earlier parts.
        let obsolete = self.overlapping(range.clone()).filter(|(_, record)| is_obsolete(record));
        for key in Vec::from_iter(obsolete.map(|(key, _)| *key)) {
            self.records.remove(&key);
        }
        self.classes |= 1 << key.0;
        let new = Arc::new(PartRecord { record: Record::default(), extent });
        self.records.insert(key, new.clone());
        new
    }

    pub(super) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub(super) fn overlapping(
        &self,
        range: Range<u64>,
    ) -> impl Iterator<Item = (&Key, &Arc<PartRecord>)> {
        let highest = u64::BITS - self.classes.leading_zeros();
        let classes = (0..highest).filter(|class| self.classes >> class & 1 != 0);
        let near = classes.flat_map(move |class| {
            let earliest = range.start.saturating_sub(1 << class);
            self.records.range((class, earliest, 0)..(class, range.end, 0))
        });
        near.filter(move |((_, _, end), _)| *end > range.start)
    }
}

/// Whether the record's part is dropped, and its work has finished. A failed write keeps it.
fn is_obsolete(record: &Arc<PartRecord>) -> bool {
    Arc::strong_count(record) == 1 && {
        // Whoever dropped the part stored to its slots before that.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        let mut is_idle = true;
        let note = |work: Completion| is_idle = is_idle && work.is_finished();
        record.lock().visit_conflicts(Access::Write, &record.extent.addresses, None, note);
        is_idle
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(parts: &mut Parts, range: Range<u64>) -> Arc<PartRecord> {
        parts.record(Extent { addresses: range, is_shared: false })
    }

    #[test]
    fn exactly_the_overlapping_ranges_are_found() {
        let ranges = || (0..24).flat_map(|start| (start + 1..=24).map(move |end| start..end));
        let mut parts = Parts::default();
        let records = Vec::from_iter(ranges().map(|it| (record(&mut parts, it.clone()), it)));
        for range in ranges() {
            let overlaps = |it: &Range<u64>| it.start < range.end && range.start < it.end;
            let expected = records.iter().filter(|(_, it)| overlaps(it));
            let mut expected = Vec::from_iter(expected.map(|(record, _)| Arc::as_ptr(record)));
            let mut found =
                Vec::from_iter(parts.overlapping(range.clone()).map(|it| Arc::as_ptr(it.1)));
            expected.sort();
            found.sort();
            assert_eq!(found, expected, "{range:?}");
        }
    }

    #[test]
    fn the_records_of_dropped_parts_do_not_pile_up() {
        let mut parts = Parts::default();
        let kept = record(&mut parts, 0..1);
        (2..10_000).for_each(|end| drop(record(&mut parts, 0..end)));
        assert_eq!(parts.records.len(), 2);
        (1..10_000).for_each(|at| drop(record(&mut parts, at..at + 1)));
        assert!(parts.records.len() < 2 * SLACK);
        assert!(Arc::ptr_eq(&kept, &record(&mut parts, 0..1)));
    }
}
