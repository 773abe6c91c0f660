//! A Ryzen's GPU: beside a discrete one, and alone with each kind of memory.

use hsa::{Error, Gpu, Grain, Grid, Placement, Pool};

use crate::child::Child;
use crate::harness::only_on;
use crate::kernels;
use crate::memory::shortage::exhaust;
use crate::rig::{LONG, Rig, SHORT, gpu, gpus, noise_words, one, two_gpus};

tests! {
    the_card_is_best_although_it_comes_second,
    the_card_is_best_although_it_is_smaller,
    the_integrated_gpu_is_best_when_it_is_alone,
    each_needs_code_of_its_own,
    they_work_on_one_buffer_in_turn,
    shared_buffers_fill_a_large_carve_out,
    shared_buffers_pass_a_small_carve_out_by,
    without_a_carve_out_the_hosts_buffers_make_room,
    a_trap_is_survived_when_the_gpu_has_taken_all_of_the_hosts_memory,
    an_overstated_count_of_free_memory_does_not_end_a_wait_for_room,
}

fn names(gpus: &[Gpu]) -> Vec<String> {
    gpus.iter().map(|gpu| gpu.name().unwrap()).collect()
}

fn the_card_is_best_although_it_comes_second() {
    only_on("desktop");
    Child::new().env("ROCR_VISIBLE_DEVICES", "1,0").run(|| {
        assert_eq!(names(&gpus()), ["gfx1036", "gfx1100"]);
        assert_eq!(gpu().name().unwrap(), "gfx1100");
    });
}

/// By compute units alone, the integrated GPU of this laptop would win.
fn the_card_is_best_although_it_is_smaller() {
    const REPORT: &str = r#"{"schema_version": 1, "agents": [
        {"number": 1, "kind": "cpu", "name": "AMD Ryzen 7 6800H"},
        {"number": 2, "kind": "gpu", "name": "gfx1035", "chip_id": 5761, "compute_units": 12},
        {"number": 3, "kind": "gpu", "name": "gfx1034", "chip_id": 29731, "compute_units": 8}
    ]}"#;
    only_on("desktop");
    Child::on_reported_machine(REPORT).run(|| {
        assert_eq!(names(&gpus()), ["gfx1035", "gfx1034"]);
        assert_eq!(gpu().name().unwrap(), "gfx1034");
    });
}

fn the_integrated_gpu_is_best_when_it_is_alone() {
    only_on("desktop");
    Child::simulated(&["--hide", "0"]).run(|| assert_eq!(gpu().name().unwrap(), "gfx1036"));
}

fn each_needs_code_of_its_own() {
    only_on("desktop");
    let [card, integrated] = two_gpus();
    // SAFETY: the object is clang's output.
    let module = unsafe { integrated.load_file(kernels::object(&card).unwrap()) };
    assert_error!(module, Error::CodeObject { .. }, "gfx1100", "gfx1036");
}

fn they_work_on_one_buffer_in_turn() {
    only_on("desktop");
    let [mut card, mut integrated] = two_gpus().map(|gpu| Rig::on(gpu, LONG));
    let (data, grid) = (noise_words(1000), Grid::items(1000));
    let from = card.gpu.upload(&data).unwrap();
    // The card makes it in its neighbour's memory, so both reach it.
    let pool = Pool::with_grain(&integrated.gpu, Grain::Coarse).unwrap();
    let mut between = card.gpu.memory(&pool).unwrap().zeros::<u32>(data.len()).unwrap();
    let mut to = integrated.zeros::<u32>(data.len());
    card.launch("copy", grid, (&mut between, &from));
    integrated.launch("copy", grid, (&mut to, &between));
    assert_eq!(to.to_vec().unwrap(), data);
}

const GIB: usize = 1 << 30;

/// A Strix Halo whose host and GPU have so many MiB.
fn strix_halo(host: u64, gpu: u64, has_carve_out: bool) -> Child {
    only_on("desktop");
    Child::on_reported_machine(&format!(
        r#"{{"schema_version": 1, "agents": [
            {{"number": 1, "kind": "cpu", "name": "AMD Ryzen AI Max+ 395", "memory_bytes": {}}},
            {{"number": 2, "kind": "gpu", "name": "gfx1151", "apu": true, "memory_bytes": {},
              "shares_host_memory": {}}}
        ]}}"#,
        host << 20,
        gpu << 20,
        !has_carve_out,
    ))
}

fn shared_buffers_fill_a_large_carve_out() {
    strix_halo(31_360, 96 << 10, true).run(|| {
        let shared = gpu().memory(Placement::shared()).unwrap();
        assert!(!shared.pool().is_on_host());
        shared.uninit::<u8>(60 * GIB).unwrap();
        let mut small = shared.zeros::<u32>(4).unwrap();
        small.modify(|words| words[1] = 7).unwrap();
        assert_eq!(small.to_vec().unwrap(), [0, 7, 0, 0]);
        assert!(gpu().memory(Placement::coherent()).unwrap().pool().is_on_host());
    });
}

fn shared_buffers_pass_a_small_carve_out_by() {
    strix_halo(31_360, 512, true)
        .run(|| assert!(gpu().memory(Placement::shared()).unwrap().pool().is_on_host()));
}

/// The GPU's limit is above all that the host has, and both draw on one memory.
fn without_a_carve_out_the_hosts_buffers_make_room() {
    strix_halo(4 << 10, 6 << 10, false).run(|| {
        let mut rig = Rig::new();
        let shared = rig.gpu.memory(Placement::shared()).unwrap();
        assert!(shared.pool().is_on_host());
        let mut ballast = shared.uninit::<u32>(3 * GIB / 4).unwrap();
        assert_error!(rig.gpu.uninit::<u8>(GIB), Error::OutOfMemory { .. });
        rig.launch("store", one(), (&mut ballast, 0u32, 1u32));
        drop(ballast);
        rig.gpu.uninit::<u8>(GIB).unwrap();
    });
}

/// The queue that writes the caches back after a trap needs host memory for its ring.
fn a_trap_is_survived_when_the_gpu_has_taken_all_of_the_hosts_memory() {
    strix_halo(4 << 10, 6 << 10, false).run(|| {
        let mut rig = Rig::new();
        let gate = rig.hold();
        rig.launch("trap", one(), ());
        exhaust(&rig.gpu);
        let host = rig.gpu.memory(Placement::host()).unwrap();
        let (pool, mut page) = (host.pool().raw(), std::ptr::null_mut());
        // SAFETY: the pool is valid. The memory is never touched or freed.
        let mut take =
            || unsafe { rig.gpu.api().hsa_amd_memory_pool_allocate(pool, 16 << 10, 0, &mut page) };
        while hsa::Status::check(take()).is_ok() {}
        gate.open();
        assert_error!(rig.queue.wait(LONG), Error::Failed { .. });
    });
}

fn an_overstated_count_of_free_memory_does_not_end_a_wait_for_room() {
    only_on("desktop");
    Child::simulated(&["--hide=0", "--inject=1=overstated-free"]).run(|| {
        let mut rig = Rig::new();
        let pool = rig.gpu.allocator().pool().clone();
        let size = pool.size().unwrap() as u64;
        assert!(rig.gpu.free_memory().unwrap() > size);
        assert_eq!(pool.free_memory(), Some(size));

        let mut first = rig.zeros::<u32>(2 << 20);
        exhaust(&rig.gpu);
        let gate = rig.gated_store(&mut first, 1);
        drop(first);
        assert_error!(
            rig.gpu.clone().with_timeout(SHORT).uninit::<u8>(8 << 20),
            Error::Timeout { .. }
        );
        gate.open();
        rig.gpu.uninit::<u8>(8 << 20).unwrap();
    });
}
