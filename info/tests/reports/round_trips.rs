//! A machine, reported and then built again from the report.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use hsa_sim_machine::NAMES;
use tempfile::NamedTempFile;

use crate::field_data::unpacked;
use crate::harness::skip;
use crate::run::{Environment, Ran, extensions_reach, info, run};

tests! {
    a_real_topology_comes_back_line_for_line,
    json_brings_back_each_built_in_machine,
    text_brings_back_each_built_in_machines_listing,
    the_drivers_state_comes_back,
    a_subset_of_gpus_keeps_its_order,
    the_drivers_nodes_stand_in_when_the_runtime_failed,
}

/// A file that holds what `hsa-info` printed, and the machine that is built from it.
fn rebuilt(ran: &Ran) -> (NamedTempFile, Environment) {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, &ran.out).unwrap();
    let place = Environment::on(file.path().to_str().unwrap(), "");
    (file, place)
}

/// The built-in machines that this ROCr knows.
fn known_machines() -> impl Iterator<Item = &'static str> {
    if !extensions_reach(0) {
        skip("ROCr 5 knows few of the machines");
    }
    // ROCr 6.3 has extensions 1.6, and 6.4 has 1.7.
    NAMES.into_iter().filter(|&name| match name {
        "strix-halo" | "rx9070" => extensions_reach(6),
        "mi355x" => extensions_reach(7),
        _ => true,
    })
}

/// Every line of the files in a topology's `folder`, which the shell expands, by file.
fn nodes_in(place: &Environment, folder: &str) -> BTreeMap<String, Vec<String>> {
    let script = format!("cd \"{folder}/nodes\" && grep -r ''");
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for line in run(place.bare_command("sh").args(["-c", &script]), b"").succeeded().out.lines() {
        let (file, line) = line.split_once(':').unwrap();
        files.entry(file.into()).or_default().push(line.into());
    }
    files
}

fn topology(place: &Environment) -> BTreeMap<String, Vec<String>> {
    nodes_in(place, "$HSA_SIM_ROOT/sys/class/kfd/kfd/topology")
}

/// Eight MI210s in two hives on two sockets. The simulator supplies what its JSON lacks.
fn a_real_topology_comes_back_line_for_line() {
    const NOT_MODELLED: [(&str, &str); 4] = [
        ("caches_count", "there is one cache for each level, not for each compute unit"),
        ("cpu_core_id_base", "ROCr refuses more processors than the host has"),
        ("simd_id_base", "the numbers are arbitrary"),
        ("recommended_sdma_engine_id_mask", "it came with a later driver"),
    ];
    let name = "mi210-x8-xgmi-pcie";
    let top = unpacked(name);
    let folder = top.path().join(name);
    let folder = folder.to_str().unwrap();
    let (_file, copy) = rebuilt(&info(&["--json", "--sysfs", folder]).succeeded());
    let (real, simulated) = (nodes_in(&Environment::here(), folder), topology(&copy));
    let modelled = |lines: &[String]| {
        let is_modelled = |line: &&String| !NOT_MODELLED.iter().any(|it| line.starts_with(it.0));
        Vec::from_iter(lines.iter().filter(is_modelled).cloned())
    };
    // The kernel numbers a node's links in the order in which it finds them.
    let alike = |files: &BTreeMap<String, Vec<String>>, file: &str| {
        let list = Vec::from_iter(file.split('/').take(2)).join("/");
        let files = files.iter().filter(|(other, _)| other.starts_with(&list));
        BTreeSet::from_iter(files.map(|(_, lines)| modelled(lines)))
    };
    assert_eq!(real.len(), 100);
    for file in real.keys() {
        assert_eq!(alike(&real, file), alike(&simulated, file), "{file}");
    }
}

fn json_brings_back_each_built_in_machine() {
    for name in known_machines() {
        let original = Environment::on(name, "");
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
    for name in known_machines() {
        let listing = Environment::on(name, "").info(&[]).succeeded();
        let (_file, copy) = rebuilt(&listing);
        assert_eq!(copy.info(&[]).succeeded().out, listing.out, "{name}");
    }
}

fn the_drivers_state_comes_back() {
    for state in ["6.16.13", "built-in", "unlisted"] {
        let json =
            Environment::on("mi210", &format!("--module {state}")).info(&["--json"]).succeeded();
        let (file, copy) = rebuilt(&json);
        assert_eq!(copy.report(), json.json(), "{state}");
        let overridden = Environment::on(file.path().to_str().unwrap(), "--module 7.0");
        assert_eq!(overridden.report()["driver_version"], "7.0");
    }
}

fn a_subset_of_gpus_keeps_its_order() {
    let subset = Environment::on("mi210", "").with("ROCR_VISIBLE_DEVICES", "2,0");
    for view in [&[][..], &["--json"]] {
        let (_file, copy) = rebuilt(&subset.info(view).succeeded());
        let ran = copy.info(&["--summary"]).succeeded().remarks("nodes 3,1 become 1-2");
        let ran = ran.prints("0 1 0000:83:00.0 GPU-c21").prints("1 2 0000:03:00.0 GPU-a21");
        assert!(!ran.out.contains("GPU-b21"));
    }
    let (_file, copy) = rebuilt(&Environment::on("mi210", "--hide 1").info(&["--json"]));
    copy.info(&[]).succeeded().remarks("It has 2 of the driver's 3");
}

fn the_drivers_nodes_stand_in_when_the_runtime_failed() {
    let broken = Environment::on("small-bar", "--deny /dev/kfd=EACCES");
    let (_file, copy) = rebuilt(&broken.info(&["--json"]).ended(1));
    let ran =
        copy.info(&["--topology"]).succeeded().remarks("failure to start (cannot open /dev/kfd");
    assert_eq!(ran.out, Environment::on("small-bar", "").info(&["--topology"]).out);

    let (_file, copy) = rebuilt(&broken.info(&[]).ended(1));
    copy.info(&[]).ended(125).remarks("because the runtime did not start");
}
