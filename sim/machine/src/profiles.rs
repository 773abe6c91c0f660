//! The built-in machines. Their figures follow rocminfo reports and driver topologies of real ones.

use crate::{Cpu, Gpu, Machine, Model};

/// The names that [`Machine::named`] knows.
pub const NAMES: [&str; 2] = ["mi300a", "mi210"];

/// The names that [`Machine::add_card`] knows.
pub const CARDS: [&str; 2] = ["rx580", "future"];

impl Machine {
    /// The built-in machine of this name.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "mi300a" => Some(mi300a()),
            "mi210" => Some(mi210()),
            _ => None,
        }
    }

    /// Adds an RX 580, which ROCr 7 refuses, or a GPU whose processor no ROCr knows.
    pub fn add_card(&mut self, name: &str) -> Option<()> {
        let model = match name {
            "rx580" => rx580(),
            "future" => {
                Model { name: "".into(), target_version: 190_000, device_id: 0x7fff, ..rx580() }
            }
            _ => return None,
        };
        let index = self.gpus.len() as u32;
        self.gpus.push(gpu(&model, index, (0, 0xe000 + (index << 8), 0)));
        Some(())
    }
}

fn rx580() -> Model {
    Model {
        name: "Radeon RX 580 Series".into(),
        target_version: 80003,
        device_id: 0x67df,
        is_apu: false,
        large_bar: true,
        memory: 4 << 30,
        memory_width: 256,
        memory_mhz: 1750,
        mhz: 1340,
        compute_units: 36,
        shader_engines: 4,
        dies: 1,
        caches_kib: vec![16],
        cache_line: 64,
        firmware: 730,
        sdma_firmware: 58,
        xgmi_sdma_engines: 0,
    }
}

/// Four APUs in one hive, each with a NUMA node of its own.
fn mi300a() -> Machine {
    let model = Model {
        name: "AMD Instinct MI300A".into(),
        target_version: 90402,
        device_id: 0x74a0,
        is_apu: true,
        large_bar: true,
        memory: 65_829_720 << 10,
        memory_width: 8192,
        memory_mhz: 1300,
        mhz: 2100,
        compute_units: 228,
        shader_engines: 24,
        dies: 6,
        caches_kib: vec![32, 4096, 262_144],
        cache_line: 64,
        firmware: 180,
        sdma_firmware: 19,
        xgmi_sdma_engines: 10,
    };
    let memory_kib = [131_274_592, 131_804_804, 131_804_804, 131_753_576];
    let gpus = [
        (0x5bfd_cd27_8a27_0cfe, 0x0200, 0),
        (0x90e7_8dce_ed5c_dbab, 0x4100, 1),
        (0xf3fb_7480_6abd_06de, 0x8100, 2),
        (0x2780_b67a_5ee0_0f90, 0xc100, 3),
    ];
    Machine {
        cpu_name: "AMD Instinct MI300A Accelerator".into(),
        cpu_mhz: 3700,
        cpus: memory_kib.map(|kib: u64| Cpu { threads: 48, memory: kib << 10 }).into(),
        gpus: install(&model, &gpus),
        hive: 0x300a,
        kfd_minor: 16,
        xnack: false,
    }
}

/// Three cards on PCIe with large BARs, on one NUMA node.
fn mi210() -> Machine {
    let model = Model {
        name: "AMD Instinct MI210".into(),
        target_version: 90010,
        device_id: 0x740f,
        is_apu: false,
        large_bar: true,
        memory: 67_092_480 << 10,
        memory_width: 4096,
        memory_mhz: 1600,
        mhz: 1700,
        compute_units: 104,
        shader_engines: 8,
        dies: 1,
        caches_kib: vec![16, 8192],
        cache_line: 128,
        firmware: 96,
        sdma_firmware: 9,
        xgmi_sdma_engines: 3,
    };
    let gpus = [
        (0xa210_0000_0000_0001, 0x0300, 0),
        (0xb210_0000_0000_0002, 0x4300, 0),
        (0xc210_0000_0000_0003, 0x8300, 0),
    ];
    Machine {
        cpu_name: "AMD EPYC 7763 64-Core Processor".into(),
        cpu_mhz: 2450,
        cpus: vec![Cpu { threads: 64, memory: 256 << 30 }],
        gpus: install(&model, &gpus),
        hive: 0,
        kfd_minor: 16,
        xnack: false,
    }
}

/// A GPU's unique id, PCI location and NUMA node.
type Place = (u64, u32, usize);

fn install(model: &Model, places: &[Place]) -> Vec<Gpu> {
    (0..).zip(places).map(|(index, &place)| gpu(model, index, place)).collect()
}

fn gpu(model: &Model, index: u32, (unique_id, location, cpu): Place) -> Gpu {
    let (id, render_minor) = (20_001 + 1111 * index, 128 + index);
    Gpu { model: model.clone(), id, unique_id, location, render_minor, cpu }
}
