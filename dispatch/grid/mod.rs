//! The shape of a launch.

mod limits;

use std::hint::{black_box, select_unpredictable};

pub(crate) use self::limits::{DeviceLimits, Limits};
use crate::dispatch::LaunchError;

/// A size in one, two or three dimensions: `n`, `[x, y]` or `[x, y, z]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    size: [u64; 3],
    dimensions: u16,
}

impl Extent {
    /// The first `dimensions` elements of `size`. Returns `None` unless that is 1, 2 or 3.
    #[inline(always)]
    pub fn new(size: [usize; 3], dimensions: usize) -> Option<Self> {
        let size = each(|axis| select_unpredictable(axis < dimensions, size[axis] as u64, 1));
        (1..=3).contains(&dimensions).then_some(Self { size, dimensions: dimensions as u16 })
    }
}

impl From<usize> for Extent {
    #[inline]
    fn from(x: usize) -> Self {
        Self { size: [x as u64, 1, 1], dimensions: 1 }
    }
}

impl From<[usize; 2]> for Extent {
    #[inline]
    fn from([x, y]: [usize; 2]) -> Self {
        Self { size: [x as u64, y as u64, 1], dimensions: 2 }
    }
}

impl From<[usize; 3]> for Extent {
    #[inline]
    fn from([x, y, z]: [usize; 3]) -> Self {
        Self { size: [x as u64, y as u64, z as u64], dimensions: 3 }
    }
}

/// The shape of a launch: how many work-items (HIP's threads) it has, and how they form workgroups
/// (blocks). It is checked at launch.
#[derive(Debug, Clone, Copy, Eq)]
#[must_use]
pub struct Grid {
    extent: Extent,
    /// Whether `extent` counts workgroups, which spares a launch its divisions.
    counts_groups: bool,
    workgroup: Option<[u64; 3]>,
    group_memory: u32,
}

impl Grid {
    /// A grid of exactly this many work-items, so the last workgroup may be partial. Kernels that
    /// need whole workgroups, as HIP's do, refuse such a launch: use [`groups`](Self::groups).
    ///
    /// Unless [`workgroup`](Self::workgroup) sets it, a workgroup has the size that the kernel
    /// requires, or else up to 256 work-items along x.
    #[inline]
    pub fn items(items: impl Into<Extent>) -> Self {
        Self { extent: items.into(), counts_groups: false, workgroup: None, group_memory: 0 }
    }

    /// A grid of `count` whole workgroups of `size` work-items each: HIP's `<<<count, size>>>`.
    #[inline]
    pub fn groups(count: impl Into<Extent>, size: impl Into<Extent>) -> Self {
        let (count, size) = (count.into(), size.into());
        let extent = Extent { dimensions: count.dimensions.max(size.dimensions), ..count };
        Self { extent, counts_groups: true, workgroup: Some(size.size), group_memory: 0 }
    }

    /// Sets the size of a workgroup, and keeps the total of work-items. In a dimension where the
    /// workgroup is larger than the grid, it is cut down to the grid, as in HIP.
    #[inline]
    pub fn workgroup(self, size: impl Into<Extent>) -> Self {
        Self {
            extent: self.work_items(),
            counts_groups: false,
            workgroup: Some(size.into().size),
            ..self
        }
    }

    /// Sets each workgroup's dynamic group memory: HIP's `extern __shared__` array. It comes on top
    /// of the kernel's fixed amount.
    #[inline]
    pub fn group_memory(self, bytes: u32) -> Self {
        Self { group_memory: bytes, ..self }
    }

    #[inline]
    fn work_items(&self) -> Extent {
        let Some(workgroup) = self.workgroup.filter(|_| self.counts_groups) else {
            return self.extent;
        };
        Extent {
            size: each(|axis| self.extent.size[axis].saturating_mul(workgroup[axis])),
            ..self.extent
        }
    }

    #[inline(always)]
    pub(crate) fn check(self, limits: &Limits) -> Result<Geometry, Box<LaunchError>> {
        let (size, device) = (self.extent.size, &limits.device);
        let workgroup = self.workgroup.unwrap_or(limits.default_workgroup);
        // With these bounds no product below overflows. Subtracting 1 wraps a size of 0, which then
        // fails as too large.
        let is_narrow = (size[0] | size[1] | size[2]) >> 32
            | (workgroup[0] | workgroup[1] | workgroup[2]) >> 16
            == 0;
        if !is_narrow
            || (workgroup[0] * workgroup[1] * workgroup[2]).wrapping_sub(1)
                >= limits.max_workgroup.into()
        {
            return Err(black_box(self).wrong_size(limits));
        }
        let grid =
            if self.counts_groups { each(|axis| size[axis] * workgroup[axis]) } else { size };
        // One workgroup always fits, which lets the unused axes of a grid fold away.
        let fits = |axis: usize| {
            size[axis] == 1 || grid[axis] <= u64::from(device.max_groups_yz) * workgroup[axis]
        };
        if any(|axis| grid[axis].wrapping_sub(1) >= u32::MAX.into()) || !fits(1) || !fits(2) {
            return Err(black_box(self).wrong_size(limits));
        }

        let (grid, mut workgroup) =
            (each(|axis| grid[axis] as u32), each(|axis| workgroup[axis] as u32));
        let (mut whole_groups, mut remainder) = (each(|axis| size[axis] as u32), [0; 3]);
        if !self.counts_groups {
            workgroup = each(|axis| workgroup[axis].min(grid[axis]).max(1));
            whole_groups = each(|axis| grid[axis] / workgroup[axis]);
            remainder = each(|axis| grid[axis] % workgroup[axis]);
        }
        if let Some(required) = limits.required_workgroup
            && any(|axis| required[axis] != workgroup[axis])
        {
            return Err(LaunchError::WorkgroupMismatch { workgroup, required }.into());
        }
        if any(|axis| remainder[axis] != 0) && limits.uniform_workgroups {
            return Err(LaunchError::PartialWorkgroup { grid, workgroup }.into());
        }
        let (dimensions, group_memory) = (self.extent.dimensions, self.group_memory);
        Ok(Geometry { dimensions, grid, workgroup, whole_groups, remainder, group_memory })
    }

    /// The error for a size that [`check`](Self::check) has refused. `check` copies the grid
    /// through `black_box` for this call, or every launch would store it in memory.
    #[cold]
    fn wrong_size(self, limits: &Limits) -> Box<LaunchError> {
        let (grid, workgroup) =
            (self.work_items().size, self.workgroup.unwrap_or(limits.default_workgroup));
        Box::new(if any(|axis| grid[axis] == 0 || workgroup[axis] == 0) {
            LaunchError::Empty { grid, workgroup }
        } else if volume(workgroup) > limits.max_workgroup.into() {
            LaunchError::WorkgroupTooLarge { workgroup, max_total: limits.max_workgroup }
        } else {
            let groups = [u32::MAX, limits.device.max_groups_yz, limits.device.max_groups_yz];
            let max = each(|axis| groups[axis].saturating_mul(workgroup[axis] as u32));
            LaunchError::GridTooLarge { grid, max }
        })
    }
}

impl PartialEq for Grid {
    fn eq(&self, other: &Self) -> bool {
        let meaning = |grid: &Self| (grid.work_items(), grid.workgroup, grid.group_memory);
        meaning(self) == meaning(other)
    }
}

// These are written out, so that the unused axes of a grid fold away as constants.
#[inline(always)]
fn any(test: impl Fn(usize) -> bool) -> bool {
    test(0) || test(1) || test(2)
}

#[inline(always)]
fn each<T>(value: impl Fn(usize) -> T) -> [T; 3] {
    [value(0), value(1), value(2)]
}

#[inline(always)]
fn volume([x, y, z]: [u64; 3]) -> u64 {
    x.saturating_mul(y).saturating_mul(z)
}

/// A grid that has passed its checks, so the sizes and remainders of workgroups fit 16 bits.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Geometry {
    pub(crate) dimensions: u16,
    pub(crate) grid: [u32; 3],
    pub(crate) workgroup: [u32; 3],
    pub(crate) whole_groups: [u32; 3],
    pub(crate) remainder: [u32; 3],
    pub(crate) group_memory: u32,
}
