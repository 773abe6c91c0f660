//! Which bytes a copy moves. A linear copy is a box of one row.

use std::iter;

use crate::pools::Elements;

/// Where a box lies at one end, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Layout {
    pub(crate) offset: usize,
    /// The pitch from one row to the next.
    pub(crate) row: usize,
    /// The pitch from one plane to the next.
    pub(crate) plane: usize,
}

/// A box of bytes, and where it lies at each end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Plan {
    pub(crate) width: usize,
    pub(crate) rows: usize,
    pub(crate) planes: usize,
    pub(crate) to: Layout,
    pub(crate) from: Layout,
}

impl Layout {
    /// Where GPUs find the box in `elements`.
    pub(super) fn start(self, elements: &Elements<u8>) -> *mut u8 {
        elements.as_ptr().wrapping_add(self.offset)
    }

    #[inline]
    fn at(self, [x, y, z]: [usize; 3]) -> Self {
        Self { offset: self.offset + x + y * self.row + z * self.plane, ..self }
    }
}

impl Plan {
    /// All of two ranges that are `bytes` long.
    #[inline]
    pub(crate) fn linear(bytes: usize) -> Self {
        Self::shifted(0, 0, bytes)
    }

    #[inline]
    pub(crate) fn shifted(to: usize, from: usize, bytes: usize) -> Self {
        let [to, from] = [to, from].map(|offset| Layout { offset, row: bytes, plane: bytes });
        Self { width: bytes, rows: 1, planes: 1, to, from }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.bytes() == 0
    }

    #[inline]
    pub(crate) fn is_linear(&self) -> bool {
        self.rows == 1 && self.planes == 1
    }

    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.width * self.rows * self.planes
    }

    /// The offset after its last byte at the end that has `layout`. It must not be empty.
    #[inline]
    pub(crate) fn end(&self, layout: Layout) -> usize {
        layout.at([self.width, self.rows - 1, self.planes - 1]).offset
    }

    /// The same bytes in as few dimensions as both ends allow.
    pub(super) fn flattened(mut self) -> Self {
        let both = |plan: &Self, holds: fn(&Self, Layout) -> bool| {
            holds(plan, plan.to) && holds(plan, plan.from)
        };
        if self.rows > 1 && both(&self, |plan, end| end.row == plan.width) {
            (self.width, self.rows) = (self.width * self.rows, 1);
        }
        if self.rows == 1 {
            (self.to.row, self.from.row) = (self.to.plane, self.from.plane);
            (self.rows, self.planes) = (self.planes, 1);
        } else if both(&self, |plan, end| end.plane == end.row * plan.rows) {
            (self.rows, self.planes) = (self.rows * self.planes, 1);
        }
        if both(&self, |plan, end| end.row == plan.width) {
            (self.width, self.rows) = (self.width * self.rows, 1);
        }
        self
    }

    /// Cuts it into boxes of at most this width, rows and planes.
    pub(super) fn tiles(self, most: [usize; 3]) -> impl Iterator<Item = Self> {
        let steps = |count: usize, most: usize| {
            (0..count).step_by(most).map(move |at| (at, most.min(count - at)))
        };
        steps(self.planes, most[2]).flat_map(move |(z, planes)| {
            steps(self.rows, most[1]).flat_map(move |(y, rows)| {
                steps(self.width, most[0]).map(move |(x, width)| {
                    let (to, from) = (self.to.at([x, y, z]), self.from.at([x, y, z]));
                    Self { width, rows, planes, to, from }
                })
            })
        })
    }

    /// Splits one plane into `ways` boxes, each of which takes every `ways`th row.
    pub(super) fn interleaved(self, ways: usize) -> impl Iterator<Item = Self> {
        (0..ways.min(self.rows)).map(move |first| {
            let deal = |end: Layout| Layout { row: end.row * ways, ..end.at([0, first, 0]) };
            let rows = (self.rows - first).div_ceil(ways);
            Self { rows, to: deal(self.to), from: deal(self.from), ..self }
        })
    }

    /// Cuts it into pieces that each fit `chunk` bytes of staging, a multiple of 4. Each piece is a
    /// pair of plans: into the staging buffer, and out of it.
    pub(super) fn staged(self, chunk: usize) -> impl Iterator<Item = (Self, Self)> {
        // Copy engines take a box at once only if its pitches are multiples of 4.
        let row = self.width.min(chunk).next_multiple_of(4);
        let rows = self.rows.min(chunk / row);
        let planes = if rows == self.rows { chunk / (row * rows) } else { 1 };
        let packed = Layout { offset: 0, row, plane: row * rows };
        (self.tiles([chunk, rows, planes]))
            .map(move |tile| (Self { to: packed, ..tile }, Self { from: packed, ..tile }))
    }

    /// Like [`run`](Self::run), and touches no byte between the rows.
    ///
    /// # Safety
    ///
    /// The CPU may write the box at `to` and read it at `from`, and the two do not overlap.
    pub(crate) unsafe fn run_bare(self, to: *mut u8, from: *const u8) {
        for row in self.tiles([self.width, 1, 1]) {
            // SAFETY: the caller's promise.
            unsafe {
                to.add(row.to.offset).copy_from_nonoverlapping(from.add(row.from.offset), row.width)
            };
        }
    }

    /// Makes the copy with the CPU.
    #[inline]
    pub(crate) fn run(self, to: &mut [u8], from: &[u8]) {
        for row in self.tiles([self.width, 1, 1]) {
            to[row.to.offset..][..row.width].copy_from_slice(&from[row.from.offset..][..row.width]);
        }
    }
}

/// Repeats `pattern` over `bytes`, by doubling.
pub(crate) fn repeat(bytes: &mut [u8], pattern: &[u8]) {
    bytes[..pattern.len()].copy_from_slice(pattern);
    for step in doublings(pattern.len(), bytes.len()) {
        bytes.copy_within(..step.width, step.to.offset);
    }
}

/// The copies that repeat the first `seed` bytes of a range over all its `bytes`.
pub(super) fn doublings(seed: usize, bytes: usize) -> impl Iterator<Item = Plan> {
    iter::successors(Some(seed), |done| done.checked_mul(2))
        .take_while(move |&done| done < bytes)
        .map(move |done| Plan::shifted(done, 0, done.min(bytes - done)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn plans() -> impl Strategy<Value = Plan> {
        let padding = || (0..9usize, prop::option::of(0..5usize), prop::option::of(0..3usize));
        ((1..20usize, 1..7usize, 1..4usize), padding(), padding()).prop_map(|(shape, to, from)| {
            let (width, rows, planes) = shape;
            let [to, from] = [to, from].map(|(offset, columns, lines)| {
                let row = width + columns.unwrap_or(0);
                Layout { offset, row, plane: row * (rows + lines.unwrap_or(0)) }
            });
            Plan { width, rows, planes, to, from }
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(5),
            failure_persistence: None,
            ..ProptestConfig::with_cases(2000)
        })]

        #[test]
        fn every_way_to_cut_a_box_moves_the_same_bytes(plan in plans(), words in 1..40usize) {
            let from = Vec::from_iter((0..plan.end(plan.from)).map(|at| (at % 255) as u8 + 1));
            let blank = vec![0; plan.end(plan.to)];
            let mut expected = blank.clone();
            for at in 0..plan.bytes() {
                let (x, row) = (at % plan.width, at / plan.width);
                let (y, z) = (row % plan.rows, row / plan.rows);
                let offset = |end: Layout| end.offset + x + y * end.row + z * end.plane;
                expected[offset(plan.to)] = from[offset(plan.from)];
            }

            let (mut whole, mut dealt, mut staged) = (blank.clone(), blank.clone(), blank);
            let plan = plan.flattened();
            plan.run(&mut whole, &from);
            for plane in plan.tiles([plan.width, plan.rows, 1]) {
                plane.interleaved(4).for_each(|part| part.run(&mut dealt, &from));
            }
            for (inward, outward) in plan.staged(4 * words) {
                let mut chunk = vec![0; 4 * words];
                inward.run(&mut chunk, &from);
                outward.run(&mut staged, &chunk);
            }
            prop_assert_eq!([&whole, &dealt, &staged], [&expected; 3]);
        }
    }

    #[test]
    fn a_box_without_gaps_is_one_row() {
        let packed = Layout { offset: 3, row: 5, plane: 20 };
        let plan = Plan { width: 5, rows: 4, planes: 3, to: packed, from: packed }.flattened();
        assert!(plan.is_linear() && plan.width == 60);
    }
}
