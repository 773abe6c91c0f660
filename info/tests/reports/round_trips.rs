//! A simulated machine, reported and then built again from the report.

use std::fs;

use hsa_sim_machine::NAMES;
use tempfile::NamedTempFile;

use crate::harness::skip;
use crate::run::{Place, Ran, extensions_reach, run};

tests! {
    json_brings_back_each_built_in_machine,
    text_brings_back_each_built_in_machines_listing,
    the_drivers_state_comes_back,
    a_subset_of_gpus_keeps_its_order,
    the_drivers_nodes_stand_in_when_the_runtime_failed,
}

/// A file that holds what `hsa-info` printed, and the machine that is built from it.
fn rebuilt(ran: &Ran) -> (NamedTempFile, Place) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, &ran.out).unwrap();
    let place = Place::on(file.path().to_str().unwrap(), "");
    (file, place)
}

fn needs_every_machine() {
    if !extensions_reach(0) {
        skip("ROCr 5 does not know every machine");
    }
}

/// Every line of the driver's topology, after its file's name.
fn topology(place: &Place) -> Vec<String> {
    let mut grep = place.bare_command("sh");
    grep.args(["-c", "grep -r '' \"$HSA_SIM_ROOT/sys/devices/virtual/kfd\""]);
    let ran = run(&mut grep, b"").succeeded();
    let lines = ran.out.lines().map(|line| line.split_once("/topology/").unwrap().1.to_owned());
    let mut lines = Vec::from_iter(lines);
    lines.sort();
    lines
}

fn json_brings_back_each_built_in_machine() {
    needs_every_machine();
    for name in NAMES {
        let original = Place::on(name, "");
        let (_file, copy) = rebuilt(&original.info(&["--json"]).succeeded());
        for view in [&[][..], &["--topology"], &["--json"]] {
            assert_eq!(copy.info(view).succeeded().out, original.info(view).out, "{name} {view:?}");
        }
        // Older runtimes do not give every figure.
        if extensions_reach(6) {
            assert_eq!(topology(&copy), topology(&original), "{name}");
            let remarks = copy.info(&[]).err;
            assert!(!remarks.contains("guessed"), "{name}: {remarks}");
        }
    }
}

fn text_brings_back_each_built_in_machines_listing() {
    needs_every_machine();
    for name in NAMES {
        let listing = Place::on(name, "").info(&[]).succeeded();
        let (_file, copy) = rebuilt(&listing);
        assert_eq!(copy.info(&[]).succeeded().out, listing.out, "{name}");
    }
}

fn the_drivers_state_comes_back() {
    for state in ["6.16.13", "built-in", "unlisted"] {
        let json = Place::on("mi210", &format!("--module {state}")).info(&["--json"]).succeeded();
        let (file, copy) = rebuilt(&json);
        assert_eq!(copy.report(), json.json(), "{state}");
        let overridden = Place::on(file.path().to_str().unwrap(), "--module 7.0");
        assert_eq!(overridden.report()["driver_version"], "7.0");
    }
}

fn a_subset_of_gpus_keeps_its_order() {
    let subset = Place::on("mi210", "").with("ROCR_VISIBLE_DEVICES", "2,0");
    for view in [&[][..], &["--json"]] {
        let (_file, copy) = rebuilt(&subset.info(view).succeeded());
        let ran = copy.info(&["--summary"]).succeeded().remarks("nodes 3,1 become 1-2");
        let ran = ran.prints("0 1 0000:83:00.0 GPU-c21").prints("1 2 0000:03:00.0 GPU-a21");
        assert!(!ran.out.contains("GPU-b21"));
    }
    let (_file, copy) = rebuilt(&Place::on("mi210", "--hide 1").info(&["--json"]));
    copy.info(&[]).succeeded().remarks("It has 2 of the driver's 3");
}

fn the_drivers_nodes_stand_in_when_the_runtime_failed() {
    let broken = Place::on("small-bar", "--deny /dev/kfd=EACCES");
    let (_file, copy) = rebuilt(&broken.info(&["--json"]).ended(1));
    let ran =
        copy.info(&["--topology"]).succeeded().remarks("failure to start (cannot open /dev/kfd");
    assert_eq!(ran.out, Place::on("small-bar", "").info(&["--topology"]).out);

    let (_file, copy) = rebuilt(&broken.info(&[]).ended(1));
    copy.info(&[]).ended(125).remarks("because the runtime did not start");
}
