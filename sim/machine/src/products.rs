//! The GPUs of the built-in machines. Their figures follow reports and topologies of real ones.

use crate::Model;

impl Model {
    /// The built-in product with this PCI device id, or else one with this processor.
    pub fn nearest(target_version: u32, device_id: Option<u32>) -> Option<Self> {
        let instincts = [mi210(), mi250x(), mi300x(), mi300a(), mi355x()];
        (instincts.into_iter().chain([rx7900xt(), rx9070xt(), raphael(), strix_halo(), rx580()]))
            .filter(|product| product.target_version == target_version)
            .min_by_key(|product| Some(product.device_id) != device_id)
    }
}

pub fn mi210() -> Model {
    Model {
        name: "AMD Instinct MI210".into(),
        device_id: 0x740f,
        revision: 1,
        memory: 67_092_480 << 10,
        memory_width: 4096,
        memory_mhz: 1600,
        mhz: 1700,
        compute_units: 104,
        shader_engines: 8,
        caches_kib: vec![16, 8192],
        cache_line: 128,
        firmware: 96,
        sdma_firmware: 9,
        xgmi_sdma_engines: 3,
        ..Model::typical(90010)
    }
}

/// One of the card's two dies, each of which is a GPU.
pub fn mi250x() -> Model {
    Model {
        name: "AMD Instinct MI250X".into(),
        device_id: 0x7408,
        coherent_host_access: true,
        compute_units: 110,
        cache_line: 64,
        firmware: 78,
        sdma_firmware: 8,
        ..mi210()
    }
}

pub fn mi300x() -> Model {
    Model {
        name: "AMD Instinct MI300X".into(),
        device_id: 0x74a1,
        revision: 1,
        memory: 201_310_208 << 10,
        memory_width: 8192,
        memory_mhz: 1300,
        mhz: 2100,
        compute_units: 304,
        shader_engines: 32,
        dies: 8,
        caches_kib: vec![32, 4096, 262_144],
        firmware: 166,
        sdma_firmware: 22,
        xgmi_sdma_engines: 14,
        ..Model::typical(90402)
    }
}

pub fn mi300a() -> Model {
    Model {
        name: "AMD Instinct MI300A".into(),
        device_id: 0x74a0,
        is_apu: true,
        coherent_host_access: true,
        memory: 65_829_720 << 10,
        compute_units: 228,
        shader_engines: 24,
        dies: 6,
        firmware: 180,
        sdma_firmware: 19,
        xgmi_sdma_engines: 10,
        ..mi300x()
    }
}

pub fn mi355x() -> Model {
    Model {
        name: "AMD Instinct MI355X".into(),
        target_version: 90500,
        device_id: 0x75a3,
        memory: 301_662_208 << 10,
        memory_mhz: 2000,
        compute_units: 256,
        group_memory_kib: 160,
        cache_line: 128,
        firmware: 177,
        sdma_firmware: 24,
        ..mi300x()
    }
}

pub fn rx7900xt() -> Model {
    Model {
        name: "AMD Radeon RX 7900 XT".into(),
        device_id: 0x744c,
        memory: 20_955_136 << 10,
        memory_width: 320,
        memory_mhz: 1249,
        mhz: 2025,
        compute_units: 84,
        shader_engines: 6,
        caches_kib: vec![32, 6144, 81_920],
        firmware: 522,
        sdma_firmware: 24,
        ..Model::typical(110_000)
    }
}

pub fn rx9070xt() -> Model {
    Model {
        name: "AMD Radeon RX 9070 XT".into(),
        device_id: 0x7550,
        revision: 1,
        memory: 16_695_296 << 10,
        memory_mhz: 1258,
        mhz: 2520,
        compute_units: 64,
        shader_engines: 4,
        caches_kib: vec![32, 8192, 65_536],
        firmware: 128,
        sdma_firmware: 662,
        ..Model::typical(120_001)
    }
}

/// The GPU in a Ryzen AI Max+ 395, to which the firmware has given 96 of the machine's 128 GiB.
pub fn strix_halo() -> Model {
    Model {
        name: "Radeon 8060S Graphics".into(),
        device_id: 0x1586,
        is_carved_out: true,
        memory: 96 << 30,
        memory_width: 256,
        mhz: 2900,
        compute_units: 40,
        caches_kib: vec![32, 2048, 32_768],
        firmware: 32,
        sdma_firmware: 17,
        ..Model::typical(110_501)
    }
}

/// The GPU in a Ryzen 7000. The driver gives it half of the host's memory.
pub fn raphael() -> Model {
    Model {
        name: "AMD Radeon Graphics".into(),
        device_id: 0x164e,
        revision: 1,
        memory: 15_989_052 << 10,
        memory_mhz: 2400,
        mhz: 2200,
        compute_units: 2,
        shader_engines: 1,
        arrays_per_engine: 1,
        caches_kib: vec![16, 256],
        firmware: 21,
        sdma_firmware: 9,
        ..Model::typical(100_306)
    }
}

pub fn rx580() -> Model {
    Model {
        name: "Radeon RX 580 Series".into(),
        device_id: 0x67df,
        memory: 4 << 30,
        memory_mhz: 1750,
        mhz: 1340,
        compute_units: 36,
        caches_kib: vec![16],
        firmware: 730,
        sdma_firmware: 58,
        ..Model::typical(80003)
    }
}
