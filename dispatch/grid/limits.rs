//! What a GPU and a kernel allow a launch.

use super::{Extent, Grid, volume};
use crate::Result;
use crate::agents::{Agent, Target};
use crate::dispatch::LaunchError;
use crate::dispatch::code_object::{LaunchFacts, generation};
use crate::dispatch::kernel::Chip;
use crate::pools::Pool;

/// Four wavefronts of 64, which suits most kernels.
const DEFAULT_WORKGROUP: u32 = 256;

#[derive(Debug, Clone, Copy)]
pub(crate) struct DeviceLimits {
    /// The most workgroups along y, and along z. ROCr's limits are not used: they count work-items
    /// before ROCm 7 and workgroups since, and neither HIP nor the hardware keeps to them.
    pub(super) max_groups_yz: u32,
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
            max_groups_yz: max_groups_yz(gpu.target()?.as_ref()),
            max_workgroup: gpu.workgroup_max_dimensions()?.into_iter().fold(total, u16::min),
            group_memory,
            chip: Chip::of(gpu, group_memory)?,
        })
    }
}

/// From gfx12 on, a workgroup's y and z ids share one register.
fn max_groups_yz(gpu: Option<&Target>) -> u32 {
    if gpu.is_some_and(|gpu| generation(gpu) < 12) { u32::MAX } else { 1 << 16 }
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
    pub(crate) fn new(device: DeviceLimits, kernel: &LaunchFacts) -> Self {
        // Where the metadata requires more than it allows, HIP launches what it requires.
        let size = |required: [u32; 3]| volume(required.map(u64::from));
        let allowed =
            kernel.required_workgroup.map_or(0, size).max(kernel.max_workgroup_size.into());
        let max_workgroup = allowed.min(device.max_workgroup.into()).max(1) as u32;
        let required = kernel.required_workgroup.filter(|&it| size(it) <= max_workgroup.into());
        let default = required.unwrap_or([max_workgroup.min(DEFAULT_WORKGROUP), 1, 1]);
        Self {
            device,
            max_workgroup,
            default_workgroup: default.map(u64::from),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dispatch::CodeObject;

    fn check(processor: &str, grid: Grid) -> Result<[u32; 3], LaunchError> {
        let code = CodeObject::parse(include_bytes!("../../kernels/objects/gfx90a.hsaco")).unwrap();
        let device = DeviceLimits {
            max_groups_yz: max_groups_yz(Some(&Target::parse(processor))),
            max_workgroup: 1024,
            group_memory: 0,
            chip: Chip::new(processor, 1, 0),
        };
        let limits = Limits::new(device, &code.kernel_entries()[0].facts);
        grid.check(&limits).map(|geometry| geometry.grid).map_err(|problem| *problem)
    }

    #[test]
    fn each_axis_takes_32_bits_of_work_items_whatever_their_product() {
        let (most, all) = (u32::MAX as usize, Ok([u32::MAX; 3]));
        for processor in ["gfx90a", "gfx942", "gfx1036", "gfx1151"] {
            assert_eq!(check(processor, Grid::items([most; 3])), all);
            assert_eq!(check(processor, Grid::groups([most / 5; 3], [5; 3])), all);
            let problem = check(processor, Grid::groups([1, 1 << 28], [1, 16])).unwrap_err();
            assert!(matches!(
                problem,
                LaunchError::GridTooLarge { max: [u32::MAX, u32::MAX, _], .. }
            ));
        }
    }

    #[test]
    fn from_gfx12_on_y_and_z_take_65536_workgroups() {
        for processor in ["gfx1200", "gfx1201", "gfx1250-strict", "gfx1310"] {
            let full = Grid::groups([1 << 20, 1 << 16, 1 << 16], [1, 16, 2]);
            assert_eq!(check(processor, full), Ok([1 << 20, 1 << 20, 1 << 17]));
            for grid in [
                Grid::groups([1, 65_537, 1], [1, 16, 2]),
                Grid::groups([1, 1, 65_537], [1, 16, 2]),
                Grid::items([1, (1 << 20) + 1, 2]).workgroup([1, 16, 2]),
            ] {
                let problem = check(processor, grid).unwrap_err().to_string();
                assert!(problem.ends_with("[4294967295, 1048576, 131072] work-items"), "{problem}");
            }
        }
    }
}
