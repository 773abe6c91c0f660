//! The resources of each generation's compute units. ROCr reports no register files, so
//! the figures are LLVM's, and Mesa's for the blocks of group memory from gfx10.3 on.

use super::{Occupancy, OccupancyLimit};
use crate::Result;
use crate::agents::{Agent, Target};

const BARRIERS_PER_COMPUTE_UNIT: u32 = 16;

/// A register file or a memory that is allocated in whole blocks.
#[derive(Debug, Clone, Copy)]
struct Store {
    size: u32,
    block: u32,
}

/// A SIMD's scalar registers, before gfx10. Later chips have a full set for each wavefront.
const SCALAR_REGISTERS: Store = Store { size: 800, block: 16 };

#[derive(Debug, Clone, Copy)]
pub(crate) struct Chip {
    compute_units: u32,
    /// From gfx10 on, a compute unit has two SIMDs and not four, and is one of a pair.
    pub(super) is_rdna: bool,
    wavefronts_per_simd: u32,
    /// A SIMD's vector registers, for each lane of a wavefront of 64.
    vector_registers: Store,
    /// A compute unit's group memory, in bytes.
    group_memory: Store,
}

/// The resources that a kernel takes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Needs {
    /// 32 or 64.
    pub(super) wavefront_size: u32,
    /// The compiler's count, which includes accumulation registers.
    pub(super) vector_registers: u32,
    pub(super) scalar_registers: u32,
    pub(super) group_memory: u32,
    pub(super) takes_pair: bool,
}

impl Chip {
    pub(crate) fn of(gpu: &Agent, group_memory: u32) -> Result<Self> {
        // An override of the GPU's version changes its name, and not its register file.
        let processor = match Target::of_chip(gpu.chip_id()?) {
            Some(target) => target.processor().to_owned(),
            None => gpu.name()?,
        };
        Ok(Self::new(&processor, gpu.compute_units()?, group_memory))
    }

    /// A processor that is newer than these is taken to have the smaller register file.
    pub(crate) fn new(processor: &str, compute_units: u32, group_memory: u32) -> Self {
        let number = processor.trim_start_matches("gfx").as_bytes();
        let (wavefronts_per_simd, size, block, group_block) = match number {
            b"90a" | [b'9', b'4', _] => (8, 512, 8, 512),
            [b'9', b'5', _] => (8, 512, 8, 1280),
            [_, _, _] => (10, 256, 4, 512),
            [b'1', b'0', b'1', _] => (20, 512, 4, 512),
            b"1100" | b"1101" | b"1151" | b"1200" | b"1201" => (16, 768, 12, 1024),
            _ => (16, 512, 8, 1024),
        };
        Self {
            compute_units,
            is_rdna: number.len() > 3,
            wavefronts_per_simd,
            vector_registers: Store { size, block },
            group_memory: Store { size: group_memory, block: group_block },
        }
    }

    /// `workgroup_size` must not be 0.
    pub(super) fn occupancy(&self, needs: &Needs, workgroup_size: u32) -> Occupancy {
        let width = if self.is_rdna && needs.takes_pair { 2 } else { 1 };
        let simds = width * if self.is_rdna { 2 } else { 4 };
        let wavefronts = workgroup_size.div_ceil(needs.wavefront_size);
        let workgroups = |per_simd: u32| per_simd.saturating_mul(simds) / wavefronts;

        let narrow = 64 / needs.wavefront_size;
        let Store { size, block } = self.vector_registers;
        let vector = Store { size: size * narrow, block: block * narrow };
        let scalar = (!self.is_rdna).then(|| SCALAR_REGISTERS.shares(needs.scalar_registers));
        let group = Store { size: width * self.group_memory.size, ..self.group_memory };
        let barriers = if wavefronts > 1 { width * BARRIERS_PER_COMPUTE_UNIT } else { u32::MAX };
        let limits = [
            (workgroups(self.wavefronts_per_simd), OccupancyLimit::Wavefronts),
            (barriers, OccupancyLimit::Barriers),
            (workgroups(vector.shares(needs.vector_registers)), OccupancyLimit::VectorRegisters),
            (scalar.map_or(u32::MAX, workgroups), OccupancyLimit::ScalarRegisters),
            (group.shares(needs.group_memory), OccupancyLimit::GroupMemory),
        ];
        let (count, limit) = limits.into_iter().min_by_key(|it| it.0).unwrap_or(limits[0]);
        Occupancy {
            workgroup_size,
            workgroups_per_unit: count,
            wavefronts_per_unit: count * wavefronts,
            max_wavefronts_per_unit: self.wavefronts_per_simd * simds,
            compute_units_per_unit: width,
            units: self.compute_units / width,
            limit,
        }
    }
}

impl Store {
    /// How many allocations of `amount` fit.
    fn shares(self, amount: u32) -> u32 {
        (self.size / self.block).checked_div(amount.div_ceil(self.block)).unwrap_or(u32::MAX)
    }
}
