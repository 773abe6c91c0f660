//! `--gpu`.

use serde_json::Value;

use crate::harness::only_on;
use crate::run::{Environment, SAMPLE_TEXT, agents, gpus_at_least, info, info_reading};

tests! {
    a_gpu_is_chosen_by_any_of_its_names_from_any_source,
    the_best_is_the_librarys,
    a_choice_of_nothing_says_what_there_is,
    the_check_keeps_to_the_chosen_gpu,
}

fn indices(report: &Value) -> Vec<u64> {
    agents(report, "gpu").iter().map(|gpu| gpu["gpu_index"].as_u64().unwrap()).collect()
}

fn a_gpu_is_chosen_by_any_of_its_names_from_any_source() {
    gpus_at_least(2);
    let (place, whole) = (Environment::gpu(), Environment::gpu().report());
    let second = agents(&whole, "gpu")[1];
    let (address, uuid) =
        (second["pci_address"].as_str().unwrap(), second["uuid"].as_str().unwrap());
    let listing = place.info(&[]).out;
    for name in ["1", address, &uuid.to_uppercase()].into_iter().filter(|name| *name != "GPU-XX") {
        let arguments = ["--json", "--gpu", name, "--from", "-"];
        let ran = place.info(&arguments[..3]).succeeded();
        assert_eq!(indices(&ran.json()), [1], "{name}");
        assert_eq!(indices(&info_reading(&listing, &arguments).succeeded().json()), [1], "{name}");
        // The other GPUs are not missing from such a report, and can be chosen again.
        let again = info_reading(&ran.out, &["--from", "-", "--json", "--gpu", "0"]).succeeded();
        assert_eq!((indices(&again.json()), &*again.err), (vec![0], ""));
    }
    assert_eq!(place.info(&["--gpu", "1"]).out.matches("Device Type:             GPU").count(), 1);
    assert_eq!(place.info(&["targets", "--gpu", "1"]).out.trim(), second["name"]);
}

fn the_best_is_the_librarys() {
    only_on("desktop");
    let place = Environment::gpu().with("ROCR_VISIBLE_DEVICES", "1,0");
    for name in ["best", "nearest"] {
        assert_eq!(indices(&place.info(&["--json", "--gpu", name]).json()), [1]);
    }
    let saved =
        info_reading(place.info(&["--json"]).out, &["--from", "-", "--json", "--gpu", "best"]);
    assert_eq!(indices(&saved.json()), [1]);
}

fn a_choice_of_nothing_says_what_there_is() {
    gpus_at_least(2);
    let place = Environment::gpu().with("ROCR_VISIBLE_DEVICES", "0");
    place.info(&["--summary", "--gpu", "1"]).ended(1).remarks("ROCR_VISIBLE_DEVICES=\"0\"");
    place.info(&["--check", "--gpu", "99"]).ended(1).prints("failure [no-such-gpu]");
    info(&["--from", SAMPLE_TEXT, "--gpu", "2"])
        .ended(1)
        .remarks("2 names none of the report's 2 GPUs");
    info(&["--from", SAMPLE_TEXT, "--gpu", "nearest"])
        .ended(1)
        .remarks("needs this machine's runtime");
}

fn the_check_keeps_to_the_chosen_gpu() {
    let all = gpus_at_least(2).to_string();
    let place = Environment::simulated("--inject 0=fault --inject 0=ecc-errors");
    let ran = place.info(&[
        "--check",
        "--gpu",
        "1",
        "--expect-gpus",
        &all,
        "--gpu-timeout",
        "120",
        "--timeout",
        "600",
    ]);
    let ran = ran.succeeded().prints("OK: 1 GPU passed");
    assert!(!ran.out.contains("ecc-errors") && !ran.out.contains("unknown-gpu"), "{}", ran.out);
}
