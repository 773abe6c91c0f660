//! The traits in which GPUs' commands and registers differ.

use hsa_sim_machine::Model;

pub struct Chip {
    pub target_version: u32,
    /// 9 for gfx9, and so on.
    pub generation: u32,
    pub dies: u32,
    pub units_per_die: u32,
    /// The most bytes for one workgroup.
    pub group_memory: u32,
    pub is_kind: bool,
}

impl Chip {
    pub fn new(model: &Model, is_kind: bool) -> Self {
        let dies = model.dies.max(1);
        Self {
            target_version: model.target_version,
            generation: model.target_version / 10_000,
            dies,
            units_per_die: model.compute_units / dies,
            group_memory: model.group_memory_kib << 10,
            is_kind,
        }
    }

    /// Whether it is an MI300 or its successor, however many dies this partition has.
    pub fn is_made_of_dies(&self) -> bool {
        matches!(self.target_version / 100, 904 | 905)
    }

    /// Whether each shader array has a cache, which the manuals call GL1.
    pub fn has_array_caches(&self) -> bool {
        matches!(self.generation, 10 | 11)
    }

    /// The unit of `LDS_SIZE`, in bytes.
    pub fn group_memory_granule(&self) -> u32 {
        if self.target_version / 100 == 905 { 1280 } else { 512 }
    }

    /// The unit of a wave's scratch memory in bytes, if registers can say where that memory is.
    pub fn scratch_granule(&self) -> Option<u32> {
        match self.generation {
            11.. => Some(256),
            _ => self.is_made_of_dies().then_some(1024),
        }
    }
}
