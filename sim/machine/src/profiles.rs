//! The built-in machines. Their figures follow rocminfo reports and driver topologies of real ones.

use crate::{Cpu, Gpu, Machine, Model, products};

/// The names that [`Machine::named`] knows.
pub const NAMES: [&str; 10] = [
    "mi300a",
    "mi210",
    "mi250x",
    "mi300x",
    "mi355x",
    "desktop",
    "strix-halo",
    "rx9070",
    "small-bar",
    "cpu-only",
];

/// The names that [`Machine::add_card`] knows.
pub const CARDS: [&str; 2] = ["rx580", "future"];

impl Machine {
    /// The built-in machine of this name.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "mi300a" => mi300a(),
            "mi210" => mi210(),
            "mi250x" => mi250x(),
            "mi300x" => mi300x(),
            "mi355x" => mi355x(),
            "desktop" => desktop(),
            "strix-halo" => strix_halo(),
            "rx9070" => rx9070(),
            "small-bar" => small_bar(),
            "cpu-only" => cpu_only(),
            _ => return None,
        })
    }

    /// A host with a recent mainline driver, and no GPU yet.
    pub fn host(cpu_name: &str, cpu_mhz: u32, cpus: Vec<Cpu>) -> Self {
        Self {
            cpu_name: cpu_name.into(),
            cpu_mhz,
            cpu_cache_kib: 32,
            cpus,
            gpus: Vec::new(),
            hive: 0,
            pcie_peers: true,
            kfd_minor: 16,
            xnack: false,
            module: None,
        }
    }

    /// Adds an RX 580, which ROCr 7 refuses, or a GPU whose processor no ROCr knows.
    pub fn add_card(&mut self, name: &str) -> Option<()> {
        let model = match name {
            "rx580" => products::rx580(),
            "future" => Model::typical(190_000),
            _ => return None,
        };
        let index = self.gpus.len() as u32;
        let is_free = |location: &u32| self.gpus.iter().all(|gpu| gpu.location != *location);
        let mut slots = (0..256).map(|bus| ((0xe0 + index + bus) % 256) << 8);
        let location = slots.find(is_free)?;
        self.gpus.push(Gpu::new(index, model, location));
        Some(())
    }

    /// Adds a GPU for each unique id, PCI bus and NUMA node.
    fn with_gpus(mut self, model: Model, hive: u64, places: &[(u64, u32, usize)]) -> Self {
        for &(unique_id, bus, cpu) in places {
            let gpu = Gpu::new(self.gpus.len() as u32, model.clone(), bus << 8);
            self.gpus.push(Gpu { unique_id, cpu, hive, ..gpu });
        }
        self
    }
}

fn numa_nodes(threads: u32, memory_kib: &[u64]) -> Vec<Cpu> {
    memory_kib.iter().map(|kib| Cpu { threads, memory: kib << 10 }).collect()
}

/// Four APUs in one hive, each with a NUMA node of its own.
fn mi300a() -> Machine {
    let cpus = numa_nodes(48, &[131_274_592, 131_804_804, 131_804_804, 131_753_576]);
    let gpus = [
        (0x5bfd_cd27_8a27_0cfe, 0x02, 0),
        (0x90e7_8dce_ed5c_dbab, 0x41, 1),
        (0xf3fb_7480_6abd_06de, 0x81, 2),
        (0x2780_b67a_5ee0_0f90, 0xc1, 3),
    ];
    let hive = 0x300a;
    let host = Machine { hive, ..Machine::host("AMD Instinct MI300A Accelerator", 3700, cpus) };
    host.with_gpus(products::mi300a(), hive, &gpus)
}

/// Three cards on PCIe with large BARs, on one NUMA node.
fn mi210() -> Machine {
    let gpus = [
        (0xa210_0000_0000_0001, 0x03, 0),
        (0xb210_0000_0000_0002, 0x43, 0),
        (0xc210_0000_0000_0003, 0x83, 0),
    ];
    let host = Machine::host("AMD EPYC 7763 64-Core Processor", 2450, numa_nodes(64, &[256 << 20]));
    host.with_gpus(products::mi210(), 0, &gpus)
}

/// Four cards of two GPUs, in one hive with the CPU. Their order is not that of their NUMA nodes.
fn mi250x() -> Machine {
    let cpus = numa_nodes(32, &[131_342_572, 132_063_852, 132_111_292, 132_056_216]);
    let gpus = [
        (0xa250_0000_0000_0001, 0xc1, 3),
        (0xb250_0000_0000_0002, 0xc6, 3),
        (0xc250_0000_0000_0003, 0xc9, 1),
        (0xd250_0000_0000_0004, 0xce, 1),
        (0xe250_0000_0000_0005, 0xd1, 0),
        (0xf250_0000_0000_0006, 0xd6, 0),
        (0x1250_0000_0000_0007, 0xd9, 2),
        (0x2250_0000_0000_0008, 0xde, 2),
    ];
    let hive = 0x250;
    let host = Machine { hive, ..Machine::host("AMD EPYC 7A53 64-Core Processor", 2000, cpus) };
    host.with_gpus(products::mi250x(), hive, &gpus)
}

/// Eight cards in a hive of their own, on PCIe to two sockets.
fn mi300x() -> Machine {
    let cpus = numa_nodes(52, &[263_651_180, 264_172_012]);
    let gpus = [
        (0xa300_0000_0000_0001, 0x1c, 0),
        (0xb300_0000_0000_0002, 0x3e, 0),
        (0xc300_0000_0000_0003, 0x4f, 0),
        (0xd300_0000_0000_0004, 0x60, 0),
        (0xe300_0000_0000_0005, 0x9e, 1),
        (0xf300_0000_0000_0006, 0xbe, 1),
        (0x1300_0000_0000_0007, 0xce, 1),
        (0x2300_0000_0000_0008, 0xde, 1),
    ];
    let host = Machine::host("Intel(R) Xeon(R) Platinum 8470", 0, cpus);
    Machine { cpu_cache_kib: 48, ..host }.with_gpus(products::mi300x(), 0x300, &gpus)
}

/// Two cards of a hive, as a virtual machine gets them.
fn mi355x() -> Machine {
    let gpus = [(0xa355_0000_0000_0001, 0x05, 0), (0xb355_0000_0000_0002, 0x06, 0)];
    let host = Machine::host("Intel(R) Xeon(R) Platinum 8470", 0, numa_nodes(26, &[461_787_240]));
    host.with_gpus(products::mi355x(), 0x355, &gpus)
}

/// A card beside the CPU's own GPU, which has no UUID.
fn desktop() -> Machine {
    Machine::host("AMD Ryzen 7 7700X 8-Core Processor", 5573, numa_nodes(16, &[31_978_104]))
        .with_gpus(products::rx7900xt(), 0, &[(0xa790_0000_0000_0001, 0x03, 0)])
        .with_gpus(products::raphael(), 0, &[(0, 0x0e, 0)])
}

/// One APU. The GPU reaches the quarter of the memory that is left to the host through its GTT.
fn strix_halo() -> Machine {
    let cpus = numa_nodes(32, &[32_113_080]);
    let host = Machine::host("AMD RYZEN AI MAX+ 395 w/ Radeon 8060S", 5187, cpus);
    Machine { cpu_cache_kib: 48, ..host }.with_gpus(products::strix_halo(), 0, &[(0, 0xc2, 0)])
}

/// Like `desktop`, two generations later.
fn rx9070() -> Machine {
    let cpus = numa_nodes(16, &[63_382_676]);
    let host = Machine::host("AMD Ryzen 7 9800X3D 8-Core Processor", 5271, cpus);
    let integrated =
        Model { device_id: 0x13c0, memory: 31_691_336 << 10, firmware: 121, ..products::raphael() };
    Machine { cpu_cache_kib: 48, ..host }
        .with_gpus(products::rx9070xt(), 0, &[(0xa907_0000_0000_0001, 0x03, 0)])
        .with_gpus(integrated, 0, &[(0, 0x7c, 0)])
}

/// Two of `mi210`'s cards with small BARs, so that each one's memory is open to itself alone.
fn small_bar() -> Machine {
    let mut machine = mi210();
    machine.gpus.truncate(2);
    machine.gpus.iter_mut().for_each(|gpu| gpu.model.large_bar = false);
    machine
}

/// Two sockets, and a driver that found no GPU.
fn cpu_only() -> Machine {
    let cpus = numa_nodes(64, &[264_016_376, 264_181_660]);
    Machine::host("AMD EPYC 7452 32-Core Processor", 2350, cpus)
}
