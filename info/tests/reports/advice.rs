//! Findings and remedies on machines from bug reports. Where a remedy can be followed, it is.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use crate::harness::skip;
use crate::run::{Environment, agents, extensions_reach, info_reading, is_after_rocm_7_2};

tests! {
    rocr_is_found_in_a_core_folder_and_in_a_wheel,
    a_rocm_path_without_rocr_is_named,
    wsl_is_told_what_its_variable_needs,
    a_noexec_dev_is_named,
    an_rx_580_keeps_its_name_and_stays_out_of_the_mask,
    a_strix_halos_memory_is_counted_once,
    an_mi355x_runs_kernels,
    a_strix_halo_runs_kernels,
    an_r9700_runs_kernels,
    a_strict_gfx1250_is_a_machine,
    the_override_that_applies_is_the_one_that_is_named,
    a_malformed_override_is_corrected,
}

/// What `--check` finds without exercising a GPU.
fn check(place: &Environment) -> Value {
    info_reading(place.info(&["--json"]).out, &["--from", "-", "--check", "--json"]).json()
}

/// The evidence and the remedy of each finding with this code.
fn found(report: &Value, code: &str) -> Vec<(String, String)> {
    let findings = report["check"]["findings"].as_array().unwrap().iter();
    let text = |finding: &Value, field: &str| finding[field].as_str().unwrap().to_owned();
    findings
        .filter(|it| it["code"] == code)
        .map(|it| (text(it, "evidence"), text(it, "remedy")))
        .collect()
}

#[track_caller]
fn only(report: &Value, code: &str) -> (String, String) {
    let mut all = found(report, code);
    assert_eq!(all.len(), 1, "{code}: {:#}", report["check"]["findings"]);
    all.remove(0)
}

/// `place` with the first `NAME=value` of `remedy` that starts with `stem`.
fn following(remedy: &str, stem: &str, place: Environment) -> Environment {
    let setting =
        remedy.split(' ').find(|word| word.starts_with(stem) && word.contains('=')).unwrap();
    let (name, value) = setting.trim_end_matches(',').split_once('=').unwrap();
    place.with(name, value)
}

fn names(report: &Value) -> Vec<&str> {
    agents(report, "gpu").iter().map(|gpu| gpu["name"].as_str().unwrap()).collect()
}

fn needs_rocm_6_3() {
    if !extensions_reach(6) {
        skip("this ROCr is too old for the machine");
    }
}

fn rocr_is_found_in_a_core_folder_and_in_a_wheel() {
    let place = Environment::on("mi210", "").with("ROCR_VISIBLE_DEVICES", "0");
    let library = place.report()["machine"]["library"].as_str().unwrap().to_owned();
    for folder in ["core-7.14", "lib/python3.13/site-packages/_rocm_sdk_core"] {
        let top = TempDir::new().unwrap();
        fs::create_dir_all(top.path().join(folder)).unwrap();
        symlink(Path::new(&library).parent().unwrap(), top.path().join(folder).join("lib"))
            .unwrap();
        let ran =
            place.clone().with("ROCM_PATH", top.path()).with("LD_DEBUG", "files").info(&["--json"]);
        let ran = ran.succeeded().remarks(&format!("{folder}/lib/libhsa-runtime64.so.1"));
        assert_eq!(ran.json()["machine"]["obstacles"], json!([]));
    }
}

fn a_rocm_path_without_rocr_is_named() {
    let (place, empty) = (Environment::on("mi210", ""), TempDir::new().unwrap());
    let report = check(&place.with("ROCM_PATH", empty.path()));
    let (evidence, _) = only(&report, "rocm-path");
    assert!(
        evidence.starts_with(&format!("ROCM_PATH={:?} has no ROCr", empty.path())),
        "{evidence}"
    );
}

fn wsl_is_told_what_its_variable_needs() {
    const NAME: &str = "HSA_ENABLE_DXG_DETECTION";
    let place = Environment::on("desktop", "--module wsl");
    for (place, advice) in [
        (place.clone(), "set HSA_ENABLE_DXG_DETECTION=1"),
        (place.clone().with(NAME, "true"), "Change HSA_ENABLE_DXG_DETECTION=\"true\" to 1"),
        (place.with(NAME, "1"), "is set as it should be"),
    ] {
        let (evidence, remedy) =
            only(&place.info(&["--check", "--json"]).ended(1).json(), "no-driver");
        assert!(
            evidence.contains("WSL2") && remedy.contains(advice) && remedy.contains("librocdxg"),
            "{remedy}"
        );
    }
}

fn a_noexec_dev_is_named() {
    let (evidence, remedy) = only(&check(&Environment::on("mi210", "--noexec-dev")), "noexec");
    assert!(
        evidence.starts_with("/dev is mounted noexec") && remedy.contains("remount,exec /dev`")
    );
}

fn an_rx_580_keeps_its_name_and_stays_out_of_the_mask() {
    needs_rocm_6_3();
    let place = Environment::on("desktop", "--add-card rx580");
    let report = check(&place);
    if !report["failure"].is_null() {
        // No mask helps here, so none is advised.
        let (evidence, remedy) = only(&report, "unsupported-gpu");
        assert!(evidence.contains("gfx803") && remedy.contains("hide /dev/dri/renderD130"));
        assert!(!report["check"].to_string().contains("Set ROCR_VISIBLE_DEVICES"));
        let hidden = Environment::on("desktop", "--add-card rx580 --hide 2").report();
        return assert_eq!(names(&hidden), ["gfx1100", "gfx1036"]);
    }
    let (evidence, remedy) = only(&report, "integrated-gpu");
    assert!(evidence.contains("beside the discrete GPU 0 (gfx1100)."), "{evidence}");
    let old = found(&report, "old-gpu");
    assert_eq!(old.len(), names(&report).len() - 2);
    assert!(old.iter().all(|(evidence, _)| evidence.starts_with("GPU 2 (gfx803)")));
    for remedy in old.into_iter().map(|finding| finding.1).chain([remedy]) {
        assert_eq!(names(&following(&remedy, "ROCR_VISIBLE", place.clone()).report()), ["gfx1100"]);
    }
}

/// A machine file with one GPU, and memory sizes in MiB.
fn machine_file(processor: &str, host: u64, gpu: u64, shares: bool) -> NamedTempFile {
    let report = json!({"schema_version": 1, "agents": [
        {"number": 1, "kind": "cpu", "name": "CPU", "memory_bytes": host << 20},
        {"number": 2, "kind": "gpu", "name": processor, "memory_bytes": gpu << 20,
         "shares_host_memory": shares},
    ]});
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, report.to_string()).unwrap();
    file
}

fn on(file: &NamedTempFile) -> Environment {
    Environment::on(file.path().to_str().unwrap(), "")
}

fn a_strix_halos_memory_is_counted_once() {
    needs_rocm_6_3();
    const FIRMWARE: &str = "the firmware sets that aside";
    for (host, gpu, total, cause) in [
        (120_397, 124 << 10, "117.6", "is above what the host has"),
        (127_900, 128 << 10, "124.9", "is above what the host has"),
        (127_900, 96 << 10, "124.9", "decides that"),
        (127_900, 64 << 10, "124.9", "decides that"),
        (31_360, 96 << 10, "126.6", FIRMWARE),
        (80_300, 48 << 10, "126.4", FIRMWARE),
        (31_360, 512, "31.1", FIRMWARE),
    ] {
        // The runtime's source has the driver's word on the carve-out, and the text has none.
        let file = machine_file("gfx1151", host, gpu, cause != FIRMWARE);
        for view in [&["--json"][..], &[]] {
            let report = on(&file).info(view).succeeded().out;
            info_reading(&report, &["--from", "-", "--summary"])
                .prints(&format!("Memory: {total} GiB in all"));
            let (evidence, _) = only(
                &info_reading(report, &["--from", "-", "--check", "--json"]).json(),
                "apu-memory",
            );
            assert!(evidence.contains(cause), "{host} {gpu}: {evidence}");
        }
    }
}

/// The check's fills, and its copies within a GPU, are kernels.
fn assert_runs_kernels(processor: &str) {
    let file = machine_file(processor, 1 << 17, 1 << 15, processor == "gfx1151");
    let ran = on(&file).info(&["--check", "--expect-gpus=1"]).succeeded();
    ran.prints(&format!("{processor} at 0000:01:00.0: passed"));
}

fn an_mi355x_runs_kernels() {
    if !extensions_reach(7) {
        skip("this ROCr is too old for the machine");
    }
    assert_runs_kernels("gfx950");
}

fn a_strix_halo_runs_kernels() {
    needs_rocm_6_3();
    assert_runs_kernels("gfx1151");
}

fn an_r9700_runs_kernels() {
    needs_rocm_6_3();
    assert_runs_kernels("gfx1201");
}

fn a_strict_gfx1250_is_a_machine() {
    let file = machine_file("gfx1250-strict", 1 << 16, 1 << 16, false);
    let ran = on(&file)
        .info(&["--no-runtime", "--json"])
        .succeeded()
        .remarks("HSA_DISABLE_GFX12_STRICT=0");
    assert_eq!(names(&ran.json()), ["gfx1250"]);
}

fn the_override_that_applies_is_the_one_that_is_named() {
    needs_rocm_6_3();
    const NAME: &str = "HSA_OVERRIDE_GFX_VERSION";
    let place = Environment::on("desktop", "");
    let report = check(&place.clone().with(NAME, "10.3.0").with(&format!("{NAME}_0"), "bad"));
    let remedy = if is_after_rocm_7_2() {
        let (evidence, remedy) = only(&report, "bad-override");
        assert!(evidence.contains("\"10.3.0\" names another generation than that of gfx1100"));
        remedy
    } else {
        let [(card, remedy), (integrated, _), (idle, nodes)] = &found(&report, "override")[..]
        else {
            panic!("{report:#}")
        };
        assert!(
            card.starts_with("GPU 0 is gfx1100 and passes for gfx1030") && !card.contains("bad")
        );
        assert!(integrated.starts_with("GPU 1 is gfx1036") && !integrated.contains("bad"));
        assert!(idle.contains("_0=\"bad\" changes no listed GPU") && nodes.ends_with("here 1-2"));
        remedy.clone()
    };

    let report = check(&following(&remedy, NAME, place));
    assert_eq!(names(&report), ["gfx1100", "gfx1030"]);
    assert!(only(&report, "override").0.contains("through HSA_OVERRIDE_GFX_VERSION_2=\"10.3.0\""));
}

fn a_malformed_override_is_corrected() {
    const NAME: &str = "HSA_OVERRIDE_GFX_VERSION";
    let place = Environment::on("mi210", "");
    for value in ["gfx908", "'9.0.8'"] {
        let (_, remedy) = only(&check(&place.clone().with(NAME, value)), "bad-override");
        assert_eq!(names(&following(&remedy, NAME, place.clone()).report()), ["gfx908"; 3]);
    }
    // ROCr reads no variable for a node that has no GPU, so that is not what stopped it.
    let broken = Environment::on("mi210", "--deny /dev/kfd=EIO").with(&format!("{NAME}_9"), "bad");
    assert!(found(&check(&broken), "bad-override").is_empty());
}
