//! A GPU product, and what follows from its processor.

use serde::{Deserialize, Serialize};

/// A GPU product.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The marketing name.
    pub name: String,
    /// The processor, as the driver numbers it: gfx90a is 90010.
    pub target_version: u32,
    /// The PCI device id.
    pub device_id: u32,
    /// The chip's revision, from 0 to 15.
    pub revision: u32,
    /// Whether it is part of an APU.
    pub is_apu: bool,
    /// Whether an APU's memory is a carve-out that the firmware sets aside, and not the host's.
    pub is_carved_out: bool,
    /// Whether the CPU's caches are coherent with its memory, which takes an XGMI link to the CPU.
    pub coherent_host_access: bool,
    /// Whether the CPU can map all of its memory.
    pub large_bar: bool,
    /// Whether error correction is on, which makes its target `sramecc+`.
    pub ecc: bool,
    /// Bytes of memory.
    pub memory: u64,
    /// The width of the memory bus, in bits.
    pub memory_width: u32,
    /// The highest memory clock rate.
    pub memory_mhz: u32,
    /// The highest clock rate.
    pub mhz: u32,
    /// Compute units.
    pub compute_units: u32,
    /// SIMD units in a compute unit.
    pub simds_per_compute_unit: u32,
    /// The wavefronts that a SIMD unit holds.
    pub waves_per_simd: u32,
    /// Work-items in a wavefront.
    pub wave_size: u32,
    /// KiB of group memory for a workgroup.
    pub group_memory_kib: u32,
    /// Shader engines.
    pub shader_engines: u32,
    /// Shader arrays in an engine.
    pub arrays_per_engine: u32,
    /// Compute dies.
    pub dies: u32,
    /// KiB of data cache at each level, from 1. A level that it lacks has 0.
    pub caches_kib: Vec<u32>,
    /// Bytes in a cache line.
    pub cache_line: u32,
    /// The packet processor's firmware version.
    pub firmware: u32,
    /// The copy engines' firmware version.
    pub sdma_firmware: u32,
    /// Whether it has global wave sync, and so cooperative queues.
    pub global_wave_sync: bool,
    /// Copy engines for the host link.
    pub sdma_engines: u32,
    /// Copy engines for XGMI links, besides those.
    pub xgmi_sdma_engines: u32,
}

impl Model {
    /// A nameless GPU with this processor. Its figures are those that the processor fixes, and
    /// modest ones for the rest.
    pub fn typical(target_version: u32) -> Self {
        let is_rdna = target_version >= 100_000;
        let is_apu = matches!(
            target_version,
            70000
                | 80001
                | 90002
                | 90012
                | 100_103
                | 100_303
                | 100_305
                | 100_306
                | 110_003
                | 110_500..120_000
        );
        Self {
            name: String::new(),
            target_version,
            device_id: 0x7fff,
            revision: 0,
            is_apu,
            is_carved_out: false,
            coherent_host_access: false,
            large_bar: true,
            ecc: matches!(target_version, 90006 | 90008 | 90010 | 90400..100_000),
            memory: 8 << 30,
            memory_width: if is_apu { 128 } else { 256 },
            memory_mhz: 1000,
            mhz: 1500,
            compute_units: 32,
            simds_per_compute_unit: if is_rdna { 2 } else { 4 },
            waves_per_simd: match target_version {
                90010 | 90400..100_000 => 8,
                ..100_000 => 10,
                100_000..100_300 => 20,
                _ => 16,
            },
            wave_size: if is_rdna { 32 } else { 64 },
            group_memory_kib: if target_version == 90500 { 160 } else { 64 },
            shader_engines: if is_rdna { 2 } else { 4 },
            arrays_per_engine: if is_rdna { 2 } else { 1 },
            dies: 1,
            caches_kib: vec![16, 2048],
            cache_line: match target_version {
                ..100_000 => 64,
                100_000..120_000 => 128,
                _ => 256,
            },
            firmware: 1000,
            sdma_firmware: 1000,
            global_wave_sync: !matches!(target_version, ..90000 | 100_000..100_300),
            sdma_engines: if is_apu { 1 } else { 2 },
            xgmi_sdma_engines: if target_version == 90008 { 6 } else { 0 },
        }
    }

    /// Whether the driver serves it from the host's memory, through the GTT, as it does a Ryzen's
    /// GPU with a small carve-out.
    pub fn uses_gtt(&self) -> bool {
        self.is_apu && !self.is_carved_out && !self.coherent_host_access
    }

    /// Whether its L2 cache holds fine-grained memory too. On gfx1200 and gfx1201 the driver maps only
    /// memory that was asked for as uncached past that cache.
    pub fn caches_fine_memory(&self) -> bool {
        matches!(self.target_version, 120_000..120_500)
    }

    /// The PCIe generation of its sixteen lanes.
    pub fn pcie_generation(&self) -> u32 {
        match self.target_version {
            ..90006 => 3,
            90400..100_000 | 120_000.. => 5,
            _ => 4,
        }
    }

    /// The queues that one copy engine gives to programs. From gfx11 the kernel keeps two of eight.
    pub fn sdma_queues_per_engine(&self) -> u32 {
        match self.target_version {
            ..90006 | 90012 | 100_303 | 100_305 | 100_306 => 2,
            110_000.. => 6,
            _ => 8,
        }
    }

    /// The hardware's slots for compute queues. Further queues take turns in them.
    pub fn compute_queue_slots(&self) -> u32 {
        match self.target_version {
            ..100_300 => 24,
            100_300..120_000 => 8,
            _ => 4,
        }
    }

    /// Its `AMDGPU_FAMILY_*` in `amdgpu_drm.h`.
    pub fn family(&self) -> u32 {
        match self.target_version {
            70000 => 125,
            ..80000 => 120,
            80001 => 135,
            80000..90000 => 130,
            90002 | 90012 => 142,
            90000..100_000 => 141,
            100_303 => 144,
            100_305 => 146,
            100_306 => 149,
            100_000..110_000 => 143,
            110_003 => 148,
            110_000..110_500 => 145,
            110_500..120_000 => 150,
            _ => 152,
        }
    }
}

/// The major version, minor version and stepping in a [`Model::target_version`].
pub fn version_parts(version: u32) -> [u32; 3] {
    [version / 10_000, version / 100 % 100, version % 100]
}

/// The processor of a [`Model::target_version`], such as gfx90a.
pub fn processor_name(version: u32) -> String {
    let [major, minor, step] = version_parts(version);
    format!("gfx{major}{minor:x}{step:x}")
}
