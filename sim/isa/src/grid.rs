//! Deals out the workgroups of a grid in a scrambled order.

use fastrand::Rng;

use crate::Dispatch;

/// A workgroup's place in its grid.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Position {
    pub(crate) id: [u32; 3],
    /// Its work-items, which are fewer at the grid's far edges.
    pub(crate) size: [u32; 3],
}

/// The workgroups that have not started.
#[derive(Debug)]
pub(crate) struct Grid {
    axes: [Axis; 3],
    next: Option<[u32; 3]>,
    first: [u32; 3],
    share: Option<(u32, u32)>,
}

/// Visits each workgroup along an axis once, in steps that have no factor in common with their
/// count. Unlike a shuffle that takes no memory.
#[derive(Debug, Clone, Copy)]
struct Axis {
    items: u32,
    group_size: u32,
    groups: u32,
    start: u32,
    step: u32,
}

impl Axis {
    fn new(items: u32, group_size: u32, rng: &mut Rng) -> Self {
        let groups = items.div_ceil(group_size);
        let step = (1..=rng.u32(1..=groups)).rfind(|&step| are_coprime(step, groups)).unwrap_or(1);
        Self { items, group_size, groups, start: rng.u32(..groups), step }
    }

    fn id(self, turn: u32) -> u32 {
        let distance = u64::from(self.start) + u64::from(turn) * u64::from(self.step);
        (distance % u64::from(self.groups)) as u32
    }

    fn size(self, id: u32) -> u32 {
        (self.items - id * self.group_size).min(self.group_size)
    }
}

impl Grid {
    pub(crate) fn new(dispatch: &Dispatch, rng: &mut Rng) -> Self {
        let axes = [0, 1, 2].map(|at| Axis::new(dispatch.grid[at], dispatch.workgroup[at], rng));
        Self { axes, next: Some([0; 3]), first: dispatch.first_workgroup, share: dispatch.share }
    }

    /// The next workgroup of the whole grid, counted from its corner.
    fn next_place(&mut self) -> Option<[u32; 3]> {
        let mut turn = self.next?;
        let place = [0, 1, 2].map(|at| self.axes[at].id(turn[at]));
        self.next = count_up(&mut turn, self.axes.map(|axis| axis.groups)).then_some(turn);
        Some(place)
    }

    /// Dies take one workgroup each in turn, with the first axis fastest.
    fn is_ours(&self, place: [u32; 3]) -> bool {
        self.share.is_none_or(|(own, dies)| {
            let step = |outer: u64, at: usize| {
                (outer * u64::from(self.axes[at].groups) + u64::from(place[at])) % u64::from(dies)
            };
            [2, 1, 0].into_iter().fold(0, step) == u64::from(own)
        })
    }
}

impl Iterator for Grid {
    type Item = Position;

    fn next(&mut self) -> Option<Position> {
        let mut place = self.next_place()?;
        while !self.is_ours(place) {
            place = self.next_place()?;
        }
        Some(Position {
            id: [0, 1, 2].map(|at| self.first[at] + place[at]),
            size: [0, 1, 2].map(|at| self.axes[at].size(place[at])),
        })
    }
}

/// Steps to the next point of a box, with the first axis fastest. Returns false after the last.
#[inline]
pub(crate) fn count_up(point: &mut [u32; 3], size: [u32; 3]) -> bool {
    point.iter_mut().zip(size).any(|(coordinate, size)| {
        *coordinate = if *coordinate + 1 < size { *coordinate + 1 } else { 0 };
        *coordinate != 0
    })
}

fn are_coprime(a: u32, b: u32) -> bool {
    if b == 0 { a == 1 } else { are_coprime(b, a % b) }
}
