//! Size classes: four to each doubling, in units of the least alignment.

use crate::pools::Placement;

const UNIT: usize = Placement::MIN_ALIGNMENT;

/// How many classes the sizes up to `isize::MAX` have.
pub(super) const CLASSES: usize = 216;

/// What a block must offer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Request {
    /// From 1 to `isize::MAX`.
    pub(crate) bytes: usize,
    /// A power of two. A block may have more.
    pub(crate) alignment: usize,
}

impl Request {
    /// Classes rise with the size, and have no gaps.
    #[inline]
    pub(super) fn class(self) -> usize {
        let (step, shift) = self.step();
        4 * shift as usize + step
    }

    /// The largest size of its class. That wastes under a quarter, or less than a unit.
    pub(super) fn class_size(self) -> usize {
        let (step, shift) = self.step();
        ((step + 1) << shift) * UNIT
    }

    /// The top three bits of the index of its last unit, and how many bits follow them.
    #[inline]
    fn step(self) -> (usize, u32) {
        let last = (self.bytes - 1) / UNIT;
        let shift = (last | 4).ilog2() - 2;
        (last >> shift, shift)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_tile_the_sizes_and_waste_little() {
        let request = |bytes| Request { bytes, alignment: UNIT };
        let (mut least, mut class) = (1, 0);
        while least <= isize::MAX as usize {
            let most = request(least).class_size();
            for bytes in [least, least.midpoint(most), most] {
                assert_eq!((request(bytes).class(), request(bytes).class_size()), (class, most));
            }
            assert!(most.is_multiple_of(UNIT) && most - least < UNIT.max(least / 4 + 1));
            (least, class) = (most + 1, class + 1);
        }
        assert_eq!(class, CLASSES);
    }
}
