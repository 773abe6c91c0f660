//! The free ranges of a heap's slabs, for best fit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::pools::Placement;

/// Disjoint ranges of addresses. Each starts and ends at a multiple of the least alignment.
#[derive(Debug, Default)]
pub(super) struct Gaps {
    /// Each gap's end, by its start.
    ends: BTreeMap<usize, usize>,
    /// Each gap's length and start.
    by_length: BTreeSet<(usize, usize)>,
}

impl Gaps {
    /// Takes `size` aligned bytes from the shortest gap that is sure to have them.
    pub(super) fn take(&mut self, size: usize, alignment: usize) -> Option<Range<usize>> {
        let enough = size + (alignment - Placement::MIN_ALIGNMENT);
        let &(length, start) = self.by_length.range((enough, 0)..).next()?;
        self.remove(start..start + length);
        let at = start.next_multiple_of(alignment);
        self.insert(start..at);
        self.insert(at + size..start + length);
        Some(at..at + size)
    }

    /// Frees `range`, and merges it with its neighbours within `slab`. If the whole slab is then
    /// free, this forgets the slab and returns `true`.
    pub(super) fn give(&mut self, mut range: Range<usize>, slab: &Range<usize>) -> bool {
        let before = self.ends.range(slab.start..range.start).next_back();
        if let Some((&start, _)) = before.filter(|&(_, &end)| end == range.start) {
            self.remove(start..range.start);
            range.start = start;
        }
        if let Some(&end) = self.ends.get(&range.end).filter(|_| range.end < slab.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        let is_whole = range == *slab;
        if !is_whole {
            self.insert(range);
        }
        is_whole
    }

    pub(super) fn insert(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.ends.insert(range.start, range.end);
            self.by_length.insert((range.len(), range.start));
        }
    }

    fn remove(&mut self, range: Range<usize>) {
        self.ends.remove(&range.start);
        self.by_length.remove(&(range.len(), range.start));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SLAB: usize = 64 << 10;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(5),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// The slabs adjoin, so a join across their borders would show.
        #[test]
        fn ranges_never_meet_and_every_slab_comes_back(
            steps in prop::collection::vec((1..100usize, 8..14u32, any::<Option<u8>>()), 0..200),
        ) {
            let slab_of = |range: &Range<usize>| {
                let start = range.start / SLAB * SLAB;
                start..start + SLAB
            };
            let (mut gaps, mut live) = (Gaps::default(), Vec::<Range<usize>>::new());
            let (mut made, mut returned) = (0, 0);
            for (units, bits, victim) in steps {
                let (size, alignment) = (units * 256, 1 << bits);
                let range = gaps.take(size, alignment).unwrap_or_else(|| {
                    made += 1;
                    gaps.insert(made * SLAB..(made + 1) * SLAB);
                    gaps.take(size, alignment).unwrap()
                });
                prop_assert!(range.len() == size && range.start % alignment == 0);
                prop_assert!(range.end <= slab_of(&range).end);
                let is_apart = |old: &Range<_>| old.end <= range.start || range.end <= old.start;
                prop_assert!(live.iter().all(is_apart));
                live.push(range);
                if let Some(victim) = victim {
                    let range = live.swap_remove(usize::from(victim) % live.len());
                    let slab = slab_of(&range);
                    let is_empty = live.iter().all(|other| slab_of(other) != slab);
                    prop_assert_eq!(gaps.give(range, &slab), is_empty);
                    returned += usize::from(is_empty);
                }
            }
            for range in live {
                returned += usize::from(gaps.give(range.clone(), &slab_of(&range)));
            }
            prop_assert!(returned == made && gaps.ends.is_empty() && gaps.by_length.is_empty());
        }
    }
}
