//! The shape of a launch.

mod limits;

pub(crate) use self::limits::{DeviceLimits, Limits};
use crate::dispatch::LaunchError;

/// A size in one, two or three dimensions: `n`, `[x, y]` or `[x, y, z]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    size: [u64; 3],
    dimensions: u16,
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

/// How many work-items a launch has, and how they are grouped. It is checked at launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Grid {
    items: Extent,
    workgroup: Option<[u64; 3]>,
    group_memory: u32,
}

impl Grid {
    /// Exactly this many work-items, so the last workgroup may be partial.
    ///
    /// The workgroup is the one that the kernel requires, or else up to 256 work-items along x.
    #[inline]
    pub fn items(items: impl Into<Extent>) -> Self {
        Self { items: items.into(), workgroup: None, group_memory: 0 }
    }

    /// `count` whole workgroups of `size` work-items each, as HIP counts them.
    #[inline]
    pub fn groups(count: impl Into<Extent>, size: impl Into<Extent>) -> Self {
        let (count, size) = (count.into(), size.into());
        let items = Extent {
            size: each(|axis| count.size[axis].saturating_mul(size.size[axis])),
            dimensions: count.dimensions.max(size.dimensions),
        };
        Self::items(items).workgroup(size)
    }

    /// Sets the size of a workgroup. Where it is larger than the grid it is cut down, as HIP does.
    #[inline]
    pub fn workgroup(self, size: impl Into<Extent>) -> Self {
        Self { workgroup: Some(size.into().size), ..self }
    }

    /// Adds group memory after the kernel's fixed amount: HIP's `extern __shared__` array.
    #[inline]
    pub fn group_memory(self, bytes: u32) -> Self {
        Self { group_memory: bytes, ..self }
    }

    #[inline(always)]
    pub(crate) fn check(&self, limits: &Limits) -> Result<Geometry, Box<LaunchError>> {
        let grid = self.items.size;
        let workgroup =
            self.workgroup.unwrap_or(each(|axis| limits.default_workgroup[axis].get().into()));
        if any(|axis| grid[axis] == 0 || self.workgroup.is_some() && workgroup[axis] == 0) {
            return Err(LaunchError::Empty { grid, workgroup }.into());
        }
        if self.workgroup.is_some() && volume(workgroup) > limits.max_workgroup.into() {
            return Err(LaunchError::WorkgroupTooLarge {
                workgroup,
                max_total: limits.max_workgroup,
            }
            .into());
        }
        // The compiler sees which grids are rows, and folds their other axes away.
        let (max, max_total) = (&limits.device.max_grid, limits.device.max_grid_total);
        let is_row = grid[1] == 1 && grid[2] == 1;
        let is_too_large = match is_row {
            true => grid[0] > limits.longest_row.into(),
            false => any(|axis| grid[axis] > max[axis].into()) || volume(grid) > max_total.into(),
        };
        if is_too_large {
            return Err(LaunchError::GridTooLarge { grid, max: *max, max_total }.into());
        }

        let cut = |axis: usize| workgroup[axis].min(grid[axis]).max(1);
        let (workgroup, grid) = (each(|axis| cut(axis) as u32), each(|axis| grid[axis] as u32));
        let parts = each(|axis| (grid[axis] / workgroup[axis], grid[axis] % workgroup[axis]));
        if limits.restricts_workgroups {
            if let Some(required) = limits.required_workgroup
                && any(|axis| required[axis] != workgroup[axis])
            {
                return Err(LaunchError::WorkgroupMismatch { workgroup, required }.into());
            }
            if limits.uniform_workgroups && any(|axis| parts[axis].1 != 0) {
                return Err(LaunchError::PartialWorkgroup { grid, workgroup }.into());
            }
        }
        Ok(Geometry {
            dimensions: self.items.dimensions,
            grid,
            workgroup,
            whole_groups: each(|axis| parts[axis].0),
            remainder: each(|axis| parts[axis].1),
            group_memory: self.group_memory,
        })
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
