//! `--check` on sound machines and broken ones.

use std::ffi::CString;
use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{built_in_machine, launcher, only_on, skip};
use crate::run::{
    Environment, HSA_INFO, SAMPLE_JSON, SAMPLE_TEXT, agents, extensions_reach, gpus_at_least, info,
    info_reading, is_after_rocm_7_2, run,
};

tests! {
    every_pool_and_every_pair_is_exercised,
    a_hung_gpu_is_reported_and_the_rest_are_checked,
    a_faulting_gpu_is_reported_and_the_rest_are_checked,
    a_reset_gpu_is_reported_and_the_rest_are_checked,
    wrong_data_is_reported_and_the_rest_are_checked,
    a_gpu_without_queues_is_reported_and_the_rest_are_checked,
    the_overall_timeout_holds_when_a_gpu_hangs,
    the_overall_timeout_holds_when_the_runtime_hangs,
    a_daemon_that_ignores_its_children_can_run_it,
    hidden_gpus_are_no_failure_unless_they_are_expected,
    a_job_with_no_gpu_is_a_warning,
    every_device_that_refuses_is_named,
    visible_devices_is_read_as_rocr_reads_it,
    an_empty_item_in_visible_devices_is_the_cause,
    overrides_are_seen_through,
    a_gpu_that_the_runtime_does_not_know_is_named,
    another_copy_of_rocr_is_named,
    an_apus_limit_is_traced_to_the_drivers_setting,
    an_integrated_gpu_beside_a_card_is_checked_and_named,
    links_bars_and_ecc_errors_are_read_from_sysfs,
    strict_fails_on_a_warning,
    a_saved_check_keeps_what_the_hardware_showed,
}

/// Ample for sound GPUs on a busy host.
const PATIENT: [&str; 6] = ["--check", "--json", "--timeout", "600", "--gpu-timeout", "120"];

/// A broken GPU, and a pair of sound ones.
const FEW: usize = 3;

fn check(place: &Environment, status: i32) -> Value {
    let report = place.info(&PATIENT).ended(status).json();
    assert_eq!(report["check"]["ok"], status == 0);
    report
}

fn findings<'a>(report: &'a Value, code: &str) -> Vec<&'a Value> {
    let findings = report["check"]["findings"].as_array().unwrap();
    assert!(findings.iter().all(|finding| finding["evidence"] != "" && finding["remedy"] != ""));
    findings.iter().filter(|finding| finding["code"] == code).collect()
}

#[track_caller]
fn assert_finding(report: &Value, code: &str, severity: &str, evidence: &str) {
    let suits = |finding: &&Value| {
        finding["severity"] == severity && finding["evidence"].as_str().unwrap().contains(evidence)
    };
    assert!(findings(report, code).iter().any(suits), "{:#}", report["check"]["findings"]);
}

fn steps(report: &Value, gpu: usize, start: &str) -> usize {
    let passed = report["check"]["gpus"][gpu]["passed"].as_array().unwrap();
    passed.iter().filter(|step| step.as_str().unwrap().starts_with(start)).count()
}

/// Whether each of the two GPUs reaches the other's memory.
fn are_peers(a: &Value, b: &Value) -> bool {
    let reaches = |from: &Value, to: &Value| {
        let links = from["links"].as_array().unwrap();
        links.iter().any(|link| link["to"] == to["number"] && link["access"] != "never")
    };
    reaches(a, b) && reaches(b, a)
}

/// How many of the GPUs from index `first` on are peers of GPU `index`.
fn peers(report: &Value, index: usize, first: usize) -> usize {
    let gpus = agents(report, "gpu");
    gpus[first..].iter().filter(|other| are_peers(gpus[index], other)).count()
}

/// The machine with at most three GPUs in view. A check's time grows with the pairs of them.
fn few_gpus(options: &str) -> Environment {
    let indices = (0..gpus_at_least(1).min(FEW)).map(|gpu| gpu.to_string());
    Environment::simulated(options).with("ROCR_VISIBLE_DEVICES", Vec::from_iter(indices).join(","))
}

/// The same with this defect in the second GPU.
fn second_gpu(defect: &str) -> Environment {
    gpus_at_least(2);
    few_gpus(&format!("--inject 1={defect}"))
}

fn every_pool_and_every_pair_is_exercised() {
    let report = check(&Environment::simulated(""), 0);
    let pools = |agent: &Value| {
        agent["pools"].as_array().unwrap().iter().filter(|pool| pool["allocatable"] == true).count()
    };
    let on_host: usize = agents(&report, "cpu").into_iter().map(pools).sum();
    let gpus = agents(&report, "gpu");
    for (index, gpu) in gpus.iter().enumerate() {
        for start in ["allocate from the", "fill the", "copy to and from the"] {
            assert_eq!(steps(&report, index, start), on_host + pools(gpu), "{start}");
        }
        assert_eq!(steps(&report, index, "round-trip a packet"), 1);
        assert_eq!(steps(&report, index, "copy to and from GPU"), peers(&report, index, index + 1));
    }
    let ran = few_gpus("").info(&[&PATIENT[..1], &PATIENT[2..]].concat()).succeeded();
    let ran = ran.prints("Tested: GPU 0").prints("a fill and copies in ").prints("Not tested: ");
    let count = ["1 GPU", "2 GPUs", "3 GPUs"][gpus.len().min(FEW) - 1];
    assert!(ran.out.lines().last().unwrap().starts_with(&format!("OK: {count} passed")));
}

/// GPU 1 is blamed, and GPU 0 gets as far as its other peers.
#[track_caller]
fn assert_only_gpu_1_failed(report: &Value) {
    let gpus = report["check"]["gpus"].as_array().unwrap();
    let states = Vec::from_iter(gpus.iter().map(|gpu| gpu["ok"] == true));
    assert_eq!(
        states,
        Vec::from_iter((0..gpus_at_least(2).min(FEW)).map(|gpu| gpu != 1)),
        "{:#}",
        report["check"]["findings"]
    );
    assert_eq!(steps(report, 0, "copy to and from GPU"), peers(report, 0, 2));
    assert_eq!(report["check"]["findings"][0]["gpus"], serde_json::json!([1]));
    assert!(report["check"]["reason"].as_str().unwrap().starts_with("FAILED: GPU 1 (gfx"));
}

fn a_hung_gpu_is_reported_and_the_rest_are_checked() {
    let arguments = ["--check", "--json", "--gpu-timeout", "10"];
    let report = second_gpu("hang").info(&arguments).ended(1).json();
    assert_finding(&report, "gpu-hang", "failure", "did not finish within 10.0s");
    assert_only_gpu_1_failed(&report);
}

fn a_faulting_gpu_is_reported_and_the_rest_are_checked() {
    let report = check(&second_gpu("fault"), 1);
    assert_finding(&report, "gpu-error", "failure", "memory fault at address 0x0");
    assert_only_gpu_1_failed(&report);
}

fn a_reset_gpu_is_reported_and_the_rest_are_checked() {
    let report = check(&second_gpu("reset"), 1);
    assert_finding(&report, "gpu-error", "failure", "the driver reset the GPU");
    assert_only_gpu_1_failed(&report);
}

fn wrong_data_is_reported_and_the_rest_are_checked() {
    let report = check(&second_gpu("corrupt"), 1);
    assert_finding(&report, "gpu-error", "failure", "wrong data: word 0");
    assert_only_gpu_1_failed(&report);
}

fn a_gpu_without_queues_is_reported_and_the_rest_are_checked() {
    let report = check(&second_gpu("no-queue"), 1);
    // Some builds of ROCr abort here.
    assert!(report["check"]["reason"].as_str().unwrap().contains("failed to make a queue"));
    assert_only_gpu_1_failed(&report);
}

fn the_overall_timeout_holds_when_a_gpu_hangs() {
    // Without it, this would take a day.
    let ran = Environment::simulated("--inject 0=hang").info(&[
        "--check",
        "--timeout",
        "3",
        "--gpu-timeout",
        "86400",
    ]);
    ran.ended(1).prints("FAILED: ").prints(" within ");
}

fn the_overall_timeout_holds_when_the_runtime_hangs() {
    // To load a pipe blocks for good.
    let prefix = TempDir::new().unwrap();
    fs::create_dir(prefix.path().join("lib")).unwrap();
    let pipe =
        CString::new(prefix.path().join("lib/libhsa-runtime64.so.1").to_str().unwrap()).unwrap();
    // SAFETY: the path is a C string.
    assert_eq!(unsafe { libc::mkfifo(pipe.as_ptr(), 0o600) }, 0);
    let ran =
        Environment::here().with("ROCM_PATH", prefix.path()).info(&["--check", "--timeout", "0.5"]);
    ran.ended(1).prints("failure [init-hang]");
}

fn a_daemon_that_ignores_its_children_can_run_it() {
    let mut words = launcher::invocation();
    *words.last_mut().unwrap() = HSA_INFO.into();
    let mut command = Environment::gpu().with("ROCR_VISIBLE_DEVICES", "0").bare_command("env");
    command.arg("--ignore-signal=CHLD").args(words).args(PATIENT);
    run(&mut command, b"").succeeded().prints("OK: 1 GPU passed");
}

fn hidden_gpus_are_no_failure_unless_they_are_expected() {
    let all = gpus_at_least(3);
    let place = Environment::simulated("--hide 0 --deny /dev/dri/renderD129=ENOENT");
    let report = check(&place, 0);
    assert_finding(&report, "hidden-gpus", "note", "hides 2 GPUs");
    assert!(
        findings(&report, "unclaimed-gpu").is_empty()
            && findings(&report, "unknown-gpu").is_empty()
    );
    let expecting =
        |count: usize| place.info(&[&PATIENT[..], &["--expect-gpus", &count.to_string()]].concat());
    expecting(all - 2).succeeded();
    expecting(all).ended(1).prints(&format!("FAILED: expected {all} GPUs, found {}", all - 2));
}

fn a_job_with_no_gpu_is_a_warning() {
    let hiding: String = (0..gpus_at_least(1)).map(|gpu| format!("--hide {gpu} ")).collect();
    assert_finding(
        &check(&Environment::simulated(&hiding), 0),
        "no-gpu",
        "warning",
        "Operation not permitted",
    );
}

fn every_device_that_refuses_is_named() {
    gpus_at_least(2);
    let options =
        "--deny /dev/kfd=EACCES --deny /dev/dri/renderD128=EACCES --deny /dev/dri/renderD129=EIO";
    let report = check(&Environment::simulated(options), 1);
    assert_finding(
        &report,
        "permission",
        "failure",
        "/dev/kfd: Permission denied (os error 13). It belongs to group",
    );
    assert_finding(&report, "permission", "failure", "/dev/dri/renderD128: Permission denied");
    assert_finding(&report, "device", "failure", "/dev/dri/renderD129: Input/output error");
    assert_eq!(findings(&report, "permission").len(), 2);
}

fn visible_devices_is_read_as_rocr_reads_it() {
    gpus_at_least(3);
    let place = Environment::simulated("");
    let uuid = agents(&place.report(), "gpu")[2]["uuid"].as_str().unwrap().to_owned();
    let by_prefix = format!("{}, 0", uuid[..7].to_lowercase());
    for (value, left, problem) in [
        ("2,0x1", 2, None),
        (&*by_prefix, 2, None),
        ("1,", 1, None),
        ("0,99,1", 1, Some("\"99\" is out of range")),
        ("1,1,0", 1, Some("\"1\" is repeated")),
        ("0,GPU-XX", 1, Some("matches no GPU")),
        ("all", 0, Some("is neither an index nor a UUID")),
        ("", 0, None),
    ] {
        let json = place.clone().with("ROCR_VISIBLE_DEVICES", value).info(&["--json"]).out;
        let report = info_reading(json, &["--from", "-", "--check", "--json"])
            .ended((left == 0).into())
            .json();
        assert_eq!(agents(&report, "gpu").len(), left, "{value}");
        assert_finding(
            &report,
            "visible-devices",
            problem.map_or("note", |_| "warning"),
            &format!("leaves {left} of"),
        );
        problem.inspect(|problem| assert_finding(&report, "visible-devices", "warning", problem));
        assert!(findings(&report, "unknown-gpu").is_empty(), "{value}");
    }
}

fn an_empty_item_in_visible_devices_is_the_cause() {
    let all: String = (0..gpus_at_least(2)).map(|gpu| format!("{gpu},")).collect();
    let report = check(&Environment::simulated("").with("ROCR_VISIBLE_DEVICES", "0,,1"), 1);
    assert_finding(&report, "bad-visible-devices", "failure", "\"0,,1\" has an empty item");
    assert!(findings(&report, "visible-devices").is_empty());
    // ROCr does not read so far.
    Environment::simulated("").with("ROCR_VISIBLE_DEVICES", all + ",").info(&[]).succeeded();
}

fn overrides_are_seen_through() {
    let unread = few_gpus("").with("HSA_OVERRIDE_GFX_VERSION_99", "bad");
    assert_finding(&check(&unread, 0), "override", "note", "changes no listed GPU");
    let with = |value| Environment::simulated("").with("HSA_OVERRIDE_GFX_VERSION", value);
    assert_finding(&check(&with("11.0"), 1), "bad-override", "failure", "\"11.0\"");
    // Only listed, since the GPU could not run what ROCr would then give it.
    let json = with("10.3.0").info(&["--json"]).out;
    let report = info_reading(json, &["--from", "-", "--check", "--json"]).ended(1).json();
    if is_after_rocm_7_2() {
        return assert_finding(&report, "bad-override", "failure", "names another generation");
    }
    assert_finding(
        &report,
        "override",
        "failure",
        "passes for gfx1030, through HSA_OVERRIDE_GFX_VERSION=\"10.3.0\"",
    );
}

fn a_gpu_that_the_runtime_does_not_know_is_named() {
    let place = Environment::simulated("--add-card future");
    if !extensions_reach(0) {
        skip("ROCr 5 does not pass over a GPU that it does not know");
    }
    assert_finding(&check(&place, 0), "unknown-gpu", "warning", "gfx1900 at 0000:e");
}

fn another_copy_of_rocr_is_named() {
    let prefix = TempDir::new().unwrap();
    fs::create_dir(prefix.path().join("lib")).unwrap();
    fs::write(prefix.path().join("lib/libhsa-runtime64.so.1"), "").unwrap();
    let place =
        Environment::gpu().with("CONDA_PREFIX", prefix.path()).with("ROCR_VISIBLE_DEVICES", "0");
    assert_finding(&check(&place, 0), "runtime-copies", "warning", prefix.path().to_str().unwrap());
}

fn an_apus_limit_is_traced_to_the_drivers_setting() {
    let (gpu, evidence) = match &*built_in_machine() {
        "mi300a" => {
            ("2", Some("62.8 GiB of the APU's 125.6 GiB: the driver's ttm.pages_limit of 65829722"))
        }
        "desktop" => {
            ("1", Some("15.2 GiB of the APU's 30.5 GiB: the driver's ttm.pages_limit of 3997263"))
        }
        "strix-halo" => {
            ("0", Some("96.0 GiB of the APU's 126.6 GiB: the firmware sets that aside"))
        }
        _ => ("0", None),
    };
    let report = check(&Environment::simulated("").with("ROCR_VISIBLE_DEVICES", gpu), 0);
    match evidence {
        Some(evidence) => {
            assert_finding(&report, "apu-memory", "note", &format!("GPU 0 may use {evidence}"))
        }
        None => assert!(findings(&report, "apu-memory").is_empty()),
    }
    assert!(findings(&report, "no-vmm").is_empty());
}

fn an_integrated_gpu_beside_a_card_is_checked_and_named() {
    only_on("desktop");
    let evidence = "GPU 1 (gfx1036) is integrated, beside the discrete GPU 0 (gfx1100)";
    let report = check(&Environment::gpu(), 0);
    assert_finding(&report, "integrated-gpu", "warning", evidence);
    assert!(findings(&report, "apu-memory").is_empty(), "it is to be left out, not given more");
    assert_eq!([0, 1].map(|gpu| steps(&report, gpu, "round-trip a packet")), [1, 1]);

    // The remedy works, although it was given with the GPUs in another order.
    let report = check(&Environment::gpu().with("ROCR_VISIBLE_DEVICES", "1,0"), 0);
    let remedy = findings(&report, "integrated-gpu")[0]["remedy"].as_str().unwrap();
    let list = remedy.split_once('=').unwrap().1.split_once(", ").unwrap().0;
    let report = check(&Environment::gpu().with("ROCR_VISIBLE_DEVICES", list), 0);
    assert!(agents(&report, "gpu").iter().map(|gpu| &gpu["name"]).eq(["gfx1100"]));
    assert!(findings(&report, "integrated-gpu").is_empty());
}

fn links_bars_and_ecc_errors_are_read_from_sysfs() {
    let name = built_in_machine();
    gpus_at_least(2);
    let from_sysfs = |options| {
        Environment::simulated(options)
            .info(&["--no-runtime", "--check", "--json"])
            .succeeded()
            .json()
    };
    // A Radeon's link is slow while it is idle, and that is no finding.
    let sound = from_sysfs("");
    assert!(findings(&sound, "pcie-link").is_empty() && findings(&sound, "ecc-errors").is_empty());
    match &*name {
        "small-bar" => assert_finding(
            &sound,
            "small-bar",
            "warning",
            "GPU 0-1 has a small BAR, which shows 256 MiB of its 64.0 GiB",
        ),
        _ => assert!(findings(&sound, "small-bar").is_empty()),
    }

    let report = check(&few_gpus("--inject 0=narrow-link --inject 1=ecc-errors"), 0);
    assert_finding(&report, "ecc-errors", "warning", "GPU 1 has had 2 errors");
    let speed = match &*name {
        // Their way to the host is XGMI.
        "mi300a" | "mi250x" => return assert!(findings(&report, "pcie-link").is_empty()),
        "mi300x" | "mi355x" | "rx9070" => 32,
        _ => 16,
    };
    let evidence =
        format!("GPU 0 runs x4 at {speed} GT/s, and both of its ends can do x16 at {speed} GT/s");
    assert_finding(&report, "pcie-link", "warning", &evidence);
    assert_eq!(findings(&report, "pcie-link").len(), 1);
    if !["desktop", "rx9070"].contains(&&*name) {
        assert_finding(
            &from_sysfs("--inject 1=slow-link"),
            "pcie-link",
            "warning",
            "GPU 1 runs x16 at 2.5 GT/s",
        );
    }
}

fn strict_fails_on_a_warning() {
    info(&["--from", SAMPLE_TEXT, "--check"])
        .succeeded()
        .prints("warning [no-vmm]")
        .prints("hipMallocAsync");
    let ran = info(&["--from", SAMPLE_TEXT, "--check", "--strict"]).ended(1);
    assert!(ran.out.lines().last().unwrap().starts_with("FAILED: the runtime is from ROCm 7"));
}

fn a_saved_check_keeps_what_the_hardware_showed() {
    info(&["--from", SAMPLE_JSON, "--check"]).ended(1).prints("failure [gpu-hang]: GPU 1");
}
