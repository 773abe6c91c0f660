//! The built-in machines as ROCr sees them, against the figures of the real ones.

use hsa::{Agent, Gpu, Grain, LinkKind, Pool, PoolAccess};

use crate::harness::{built_in_machine, skip};
use crate::rig::{gpus, has_small_bar, runtime};

tests! {
    rocr_sees_each_gpu,
    rocr_sees_the_way_to_the_host,
    rocr_sees_the_ways_between_gpus,
}

#[derive(Clone, Copy)]
struct Product {
    name: &'static str,
    target: &'static str,
    is_apu: bool,
    compute_units: u32,
    wave_size: u32,
    memory_kib: usize,
    caches_kib: &'static [u64],
}

const MI210: Product = Product {
    name: "AMD Instinct MI210",
    target: "gfx90a:sramecc+:xnack-",
    is_apu: false,
    compute_units: 104,
    wave_size: 64,
    memory_kib: 67_092_480,
    caches_kib: &[16, 8192],
};
const MI250X: Product = Product { name: "AMD Instinct MI250X", compute_units: 110, ..MI210 };
const MI300X: Product = Product {
    name: "AMD Instinct MI300X",
    target: "gfx942:sramecc+:xnack-",
    compute_units: 304,
    memory_kib: 201_310_208,
    caches_kib: &[32, 4096, 262_144],
    ..MI210
};
const MI300A: Product = Product {
    name: "AMD Instinct MI300A",
    is_apu: true,
    compute_units: 228,
    memory_kib: 65_829_720,
    ..MI300X
};
const MI355X: Product = Product {
    name: "AMD Instinct MI355X",
    target: "gfx950:sramecc+:xnack-",
    compute_units: 256,
    memory_kib: 301_662_208,
    ..MI300X
};
const RX_7900_XT: Product = Product {
    name: "AMD Radeon RX 7900 XT",
    target: "gfx1100",
    is_apu: false,
    compute_units: 84,
    wave_size: 32,
    memory_kib: 20_955_136,
    caches_kib: &[32, 6144, 81_920],
};
const RAPHAEL: Product = Product {
    name: "AMD Radeon Graphics",
    target: "gfx1036",
    is_apu: true,
    compute_units: 2,
    wave_size: 32,
    memory_kib: 15_989_052,
    caches_kib: &[16, 256],
};
const RX_9070_XT: Product = Product {
    name: "AMD Radeon RX 9070 XT",
    target: "gfx1201",
    compute_units: 64,
    memory_kib: 16_695_296,
    caches_kib: &[32, 8192, 65_536],
    ..RX_7900_XT
};
const GRANITE_RIDGE: Product = Product { memory_kib: 31_691_336, ..RAPHAEL };
const STRIX_HALO: Product = Product {
    name: "Radeon 8060S Graphics",
    target: "gfx1151",
    compute_units: 40,
    memory_kib: 100_663_296,
    caches_kib: &[32, 2048, 32_768],
    ..RAPHAEL
};

struct Expected {
    products: Vec<Product>,
    cpus: usize,
    /// Each GPU's nearest CPU node.
    nearest: &'static [usize],
    to_host: LinkKind,
    /// `None` where small BARs keep the GPUs apart.
    to_peers: Option<LinkKind>,
}

fn expected() -> (Expected, Vec<Gpu>) {
    const PCIE: LinkKind = LinkKind::PCIE;
    const XGMI: LinkKind = LinkKind::XGMI;
    let gpus = gpus();
    let (products, cpus, nearest, to_host, to_peers): (_, _, &[_], _, _) =
        match &*built_in_machine() {
            "mi300a" => (vec![MI300A; 4], 4, &[0, 1, 2, 3], XGMI, Some(XGMI)),
            "mi210" => (vec![MI210; 3], 1, &[0; 3], PCIE, Some(PCIE)),
            "mi250x" => (vec![MI250X; 8], 4, &[3, 3, 1, 1, 0, 0, 2, 2], XGMI, Some(XGMI)),
            "mi300x" => (vec![MI300X; 8], 2, &[0, 0, 0, 0, 1, 1, 1, 1], PCIE, Some(XGMI)),
            "desktop" => (vec![RX_7900_XT, RAPHAEL], 1, &[0; 2], PCIE, Some(PCIE)),
            "mi355x" => (vec![MI355X; 2], 1, &[0; 2], PCIE, Some(XGMI)),
            "strix-halo" => (vec![STRIX_HALO], 1, &[0], PCIE, Some(PCIE)),
            "rx9070" => (vec![RX_9070_XT, GRANITE_RIDGE], 1, &[0; 2], PCIE, Some(PCIE)),
            "small-bar" => (vec![MI210; 2], 1, &[0; 2], PCIE, None),
            other => panic!("no figures for {other}"),
        };
    assert_eq!(gpus.len(), products.len());
    (Expected { products, cpus, nearest, to_host, to_peers }, gpus)
}

fn rocr_sees_each_gpu() {
    let (Expected { products, cpus, .. }, gpus) = expected();
    for (node, (gpu, product)) in (cpus..).zip(gpus.iter().zip(products)) {
        assert_eq!(gpu.node().unwrap() as usize, node);
        assert_eq!(gpu.target().unwrap().unwrap().to_string(), product.target);
        assert_eq!(gpu.compute_units().unwrap(), product.compute_units);
        assert_eq!(gpu.wavefront_size().unwrap(), product.wave_size);
        let caches = gpu.caches().unwrap().into_iter().map(|cache| cache.size().unwrap() >> 10);
        assert_eq!(Vec::from_iter(caches), product.caches_kib);
        let memory = Pool::with_grain(gpu, Grain::Coarse).unwrap();
        assert_eq!(memory.size().unwrap() >> 10, product.memory_kib);
        // Older runtimes name GPUs from a list of their own, and do not say which are APUs.
        if runtime().extension_version_minor().is_ok_and(|minor| minor >= 6) {
            assert_eq!(gpu.product_name().unwrap(), product.name);
            assert_eq!(gpu.is_apu().unwrap(), product.is_apu);
        }
    }
}

fn rocr_sees_the_way_to_the_host() {
    let (expected, gpus) = expected();
    let cpus = Vec::from_iter(runtime().agents().unwrap().into_iter().filter(Agent::is_cpu));
    assert_eq!(cpus.len(), expected.cpus);
    for (gpu, &nearest) in gpus.iter().zip(expected.nearest) {
        let host = Pool::on_host(gpu, Grain::Fine).unwrap();
        assert_eq!(host.owner(), &cpus[nearest]);
        assert_eq!(host.links(gpu).unwrap()[0].kind, expected.to_host);
        assert_eq!(has_small_bar(gpu), expected.to_peers.is_none());
    }
}

fn rocr_sees_the_ways_between_gpus() {
    let (Expected { to_peers, .. }, gpus) = expected();
    if gpus.len() == 1 {
        skip("it needs two GPUs");
    }
    for (gpu, peer) in gpus.iter().zip(gpus.iter().cycle().skip(1)) {
        let memory = Pool::with_grain(peer, Grain::Coarse).unwrap();
        assert_eq!(memory.links(gpu).unwrap().first().map(|link| link.kind), to_peers);
        assert_eq!(memory.access(gpu).unwrap() == PoolAccess::NEVER, to_peers.is_none());
        let has_fine_memory = Pool::with_grain(gpu, Grain::Fine).is_ok();
        assert_eq!(has_fine_memory, to_peers == Some(LinkKind::XGMI), "only a hive has it");
    }
}
