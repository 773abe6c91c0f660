//! How many of a kernel's workgroups the GPU holds, and which size suits it.

use crate::boundary::{Failure, answer, required};
use crate::kernel::hsadrv_kernel_t;
use crate::status::hsadrv_status_t;

/// Number: how many workgroups one unit holds at once. A unit is HIP's multiprocessor: a compute
/// unit, or a pair of them for HSADRV_KERNEL_USES_WORKGROUP_PROCESSORS.
pub const HSADRV_OCCUPANCY_WORKGROUPS_PER_UNIT: u32 = 1700;
/// Number: how many wavefronts the workgroups on one unit have in all.
pub const HSADRV_OCCUPANCY_WAVEFRONTS_PER_UNIT: u32 = 1701;
/// Number: the wavefronts that a unit has slots for.
pub const HSADRV_OCCUPANCY_MAX_WAVEFRONTS_PER_UNIT: u32 = 1702;
/// Number: the units of the GPU.
pub const HSADRV_OCCUPANCY_UNITS: u32 = 1703;

/// Gets how many workgroups of `workgroup_size` work-items the whole GPU holds at once, if a launch
/// adds `group_memory` bytes to each.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_kernel_occupancy(
    kernel: Option<&hsadrv_kernel_t>,
    workgroup_size: u32,
    group_memory: u32,
    workgroups: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(workgroups, || {
        required!(kernel);
        Ok(kernel.current().occupancy(workgroup_size as usize, group_memory)?.workgroups().into())
    })
}

/// Like hsadrv_kernel_occupancy, but gets the number that one of HSADRV_OCCUPANCY_* names.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_kernel_occupancy_get(
    kernel: Option<&hsadrv_kernel_t>,
    workgroup_size: u32,
    group_memory: u32,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(kernel);
        let occupancy = kernel.current().occupancy(workgroup_size as usize, group_memory)?;
        Ok(u64::from(match key {
            HSADRV_OCCUPANCY_WORKGROUPS_PER_UNIT => occupancy.workgroups_per_unit,
            HSADRV_OCCUPANCY_WAVEFRONTS_PER_UNIT => occupancy.wavefronts_per_unit,
            HSADRV_OCCUPANCY_MAX_WAVEFRONTS_PER_UNIT => occupancy.max_wavefronts_per_unit,
            HSADRV_OCCUPANCY_UNITS => occupancy.units,
            _ => return Err(Failure::unknown("a number of an occupancy", key)),
        }))
    })
}

/// Suggests the largest of the workgroup sizes that keep the most work-items resident. A launch
/// adds `group_memory` bytes to each workgroup, and `group_memory_per_item` for each work-item.
/// `workgroups`, which may be null, gets how many such workgroups the whole GPU holds.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_kernel_suggest_workgroup(
    kernel: Option<&hsadrv_kernel_t>,
    group_memory: u32,
    group_memory_per_item: u32,
    workgroup_size: Option<&mut u32>,
    workgroups: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(workgroup_size, || {
        required!(kernel);
        let bytes = |size| group_memory_per_item.saturating_mul(size).saturating_add(group_memory);
        let best = kernel.current().suggest_workgroup(bytes)?;
        *workgroups.unwrap_or(&mut 0) = best.workgroups().into();
        Ok(best.workgroup_size)
    })
}
