//! How many workgroups of a kernel a GPU holds at once.

mod chip;
#[cfg(test)]
mod tests;

pub(crate) use self::chip::Chip;
use self::chip::Needs;
use super::{HeldLaunch, Kernel};
use crate::Result;
use crate::dispatch::{Extent, LaunchError};

/// How many workgroups of one size can be resident at once, if the GPU runs nothing else and has
/// scratch memory for them all.
///
/// A *unit* is what a workgroup's wavefronts share: a compute unit, or the pair of them that a
/// kernel in [workgroup processor mode](crate::KernelInfo::workgroup_processor_mode) uses. HIP
/// calls it a multiprocessor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// Work-items in each workgroup.
    pub workgroup_size: u32,
    /// How many workgroups a unit holds at once.
    pub workgroups_per_unit: u32,
    /// How many wavefronts those workgroups have in all.
    pub wavefronts_per_unit: u32,
    /// The wavefronts that a unit has slots for.
    pub max_wavefronts_per_unit: u32,
    /// The compute units in a unit: 1 or 2.
    pub compute_units_per_unit: u32,
    /// How many units the GPU has.
    pub units: u32,
    /// The resource that leaves no room for one more workgroup.
    pub limit: OccupancyLimit,
}

/// The resource that a unit runs out of. If several run out, the first in this list is named.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OccupancyLimit {
    /// Slots for wavefronts.
    Wavefronts,
    /// Barriers, of which each workgroup of several wavefronts takes one.
    Barriers,
    /// Vector and accumulation registers.
    VectorRegisters,
    /// Scalar registers, before gfx10.
    ScalarRegisters,
    /// Group memory.
    GroupMemory,
}

impl Occupancy {
    /// The workgroups that the whole GPU holds.
    pub fn workgroups(&self) -> u32 {
        self.workgroups_per_unit * self.units
    }
}

impl Kernel {
    /// The occupancy of workgroups of this size, each with `group_memory` bytes beyond the kernel's
    /// fixed amount. It fails if no launch could have such workgroups.
    #[doc(alias = "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor")]
    pub fn occupancy(&self, workgroup: impl Into<Extent>, group_memory: u32) -> Result<Occupancy> {
        (self.0.limits.check_workgroup(workgroup.into()))
            .and_then(|size| self.occupancy_with(self.needs(), size, group_memory))
            .map_err(|problem| self.refusal(problem))
    }

    /// Suggests a workgroup size: the largest of the sizes that keep the most work-items resident.
    ///
    /// `group_memory` takes a workgroup size, and returns the bytes of group memory that a launch
    /// would add to each workgroup. The call fails if that is too much at every size.
    #[doc(alias = "hipModuleOccupancyMaxPotentialBlockSize")]
    pub fn suggest_workgroup(&self, mut group_memory: impl FnMut(u32) -> u32) -> Result<Occupancy> {
        let (limits, needs) = (&self.0.limits, self.needs());
        let mut with = |size| self.occupancy_with(needs, size, group_memory(size));
        if let Some(size) = self.info().required_workgroup {
            let size = limits.check_workgroup(size.map(|n| n as usize).into());
            return size.and_then(with).map_err(|problem| self.refusal(problem));
        }
        let (step, max) = (self.wavefront_size(), limits.max_workgroup);
        let resident = |it: &Occupancy| it.workgroups_per_unit * it.workgroup_size;
        // No size can beat lone wavefronts with no group memory, so the search can end early.
        let most = resident(&limits.device.chip.occupancy(&needs, step));
        let mut best = with(max);
        for size in (1..max.div_ceil(step)).rev().map(|count| count * step) {
            best = match best {
                Ok(best) if resident(&best) == most => return Ok(best),
                Ok(best) => {
                    Ok(with(size).ok().filter(|it| resident(it) > resident(&best)).unwrap_or(best))
                }
                Err(_) => with(size),
            };
        }
        best.map_err(|problem| self.refusal(problem))
    }

    fn occupancy_with(
        &self,
        needs: Needs,
        size: u32,
        group_memory: u32,
    ) -> Result<Occupancy, Box<LaunchError>> {
        let bytes = u64::from(self.0.group_segment_size) + u64::from(group_memory);
        let group_memory = self.0.limits.check_group_memory(bytes)?;
        Ok(self.0.limits.device.chip.occupancy(&Needs { group_memory, ..needs }, size))
    }

    /// What it takes besides group memory.
    fn needs(&self) -> Needs {
        let info = self.info();
        let mut needs = Needs {
            wavefront_size: self.wavefront_size(),
            vector_registers: info.vector_registers,
            scalar_registers: info.scalar_registers,
            group_memory: 0,
            takes_pair: info.workgroup_processor_mode,
        };
        // Code object version 4 does not give the mode. Assuming a single compute unit never
        // overstates the count, so assume a pair only if the largest workgroup needs two units.
        let (chip, largest) = (&self.0.limits.device.chip, self.0.limits.max_workgroup);
        if chip.is_rdna && !needs.takes_pair {
            needs.takes_pair = chip.occupancy(&needs, largest).workgroups_per_unit == 0;
        }
        needs
    }
}

impl HeldLaunch {
    /// The occupancy of its workgroups, with all their group memory.
    pub(crate) fn occupancy(&self) -> Occupancy {
        let size = self.dispatch.workgroup.into_iter().map(u32::from).product();
        let needs = Needs { group_memory: self.dispatch.group_segment_size, ..self.kernel.needs() };
        self.kernel.0.limits.device.chip.occupancy(&needs, size)
    }
}
