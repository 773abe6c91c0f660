//! What a GPU and a kernel allow a launch.

use super::{Extent, Grid, volume};
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::kernel::Chip;
use crate::dispatch::{KernelInfo, LaunchError};
use crate::pools::Pool;

/// Four wavefronts of 64, which suits most kernels.
const DEFAULT_WORKGROUP: u32 = 256;

#[derive(Debug, Clone, Copy)]
pub(crate) struct DeviceLimits {
    pub(super) max_grid: [u32; 3],
    pub(super) max_grid_total: u32,
    max_workgroup: u16,
    group_memory: u32,
    pub(crate) chip: Chip,
}

impl DeviceLimits {
    pub(crate) fn of(gpu: &Agent) -> Result<Self> {
        let total = gpu.workgroup_max_size()?.try_into().unwrap_or(u16::MAX);
        let group_pool = Pool::all(gpu)?.into_iter().find(Pool::is_group);
        let group_memory = group_pool.map_or(Ok(0), |pool| pool.size())?;
        let group_memory = group_memory.try_into().unwrap_or(u32::MAX);
        Ok(Self {
            max_grid: gpu.grid_max_dimensions()?.map(|max| max.max(1)),
            max_grid_total: gpu.grid_max_size()?,
            max_workgroup: gpu.workgroup_max_dimensions()?.into_iter().fold(total, u16::min),
            group_memory,
            chip: Chip::of(gpu, group_memory)?,
        })
    }
}

/// What one kernel allows on one GPU.
#[derive(Debug, Clone)]
pub(crate) struct Limits {
    pub(crate) device: DeviceLimits,
    pub(crate) max_workgroup: u32,
    /// Always within `max_workgroup`.
    pub(super) default_workgroup: [u64; 3],
    pub(super) required_workgroup: Option<[u32; 3]>,
    pub(super) uniform_workgroups: bool,
}

impl Limits {
    pub(crate) fn new(device: DeviceLimits, kernel: &KernelInfo) -> Self {
        let max_workgroup = kernel.max_workgroup_size.min(device.max_workgroup.into()).max(1);
        let required = kernel
            .required_workgroup
            .filter(|size| volume(size.map(|n| n.max(1).into())) <= max_workgroup.into());
        let default = required.unwrap_or([max_workgroup.min(DEFAULT_WORKGROUP), 1, 1]);
        Self {
            device,
            max_workgroup,
            default_workgroup: default.map(|size| size.max(1).into()),
            required_workgroup: kernel.required_workgroup,
            uniform_workgroups: kernel.uniform_workgroups,
        }
    }

    /// Returns the number of work-items in a workgroup of `size`.
    pub(crate) fn check_workgroup(&self, size: Extent) -> Result<u32, Box<LaunchError>> {
        Grid::groups(1, size).check(self)?;
        Ok(volume(size.size) as u32)
    }

    #[inline(always)]
    pub(crate) fn check_group_memory(&self, bytes: u64) -> Result<u32, Box<LaunchError>> {
        let max = self.device.group_memory;
        if bytes > max.into() {
            return Err(LaunchError::GroupMemory { bytes, max }.into());
        }
        Ok(bytes as u32)
    }
}
