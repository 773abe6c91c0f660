//! An integrated GPU beside a discrete one.

use hsa::{Error, Gpu, Grain, Grid, Pool};

use crate::child::Child;
use crate::harness::only_on;
use crate::kernels;
use crate::rig::{LONG, Rig, gpu, gpus, noise_words, two_gpus};

tests! {
    the_card_is_best_although_it_comes_second,
    the_card_is_best_although_it_is_smaller,
    the_integrated_gpu_is_best_when_it_is_alone,
    each_needs_code_of_its_own,
    they_work_on_one_buffer_in_turn,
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
