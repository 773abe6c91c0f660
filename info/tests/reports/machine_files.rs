//! `hsa-sim --machine FILE` on reports that are partial, unusual or absurd.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::skip;
use crate::run::{Environment, Ran, SAMPLE_TEXT, agents, extensions_reach, info, run};

tests! {
    the_drivers_features_follow_the_report,
    links_follow_the_json,
    a_report_that_is_cut_off_is_completed_from_its_first_gpu,
    a_list_of_names_is_enough,
    of_several_reports_the_fullest_is_taken,
    partitions_are_gpus_of_one_card,
    figures_at_the_limits_start_rocr,
    absurd_figures_are_refused_by_name,
    absurd_counts_are_refused,
    names_stay_text,
    what_is_no_report_is_refused,
}

/// The simulator's status when it cannot go on.
const REFUSED: i32 = 125;

fn sample_text() -> String {
    fs::read_to_string(SAMPLE_TEXT).unwrap()
}

/// A CPU and two MI210s.
fn sample() -> Value {
    info(&["--json", "--from", SAMPLE_TEXT]).json()
}

fn on<T>(report: impl ToString, action: impl FnOnce(Environment) -> T) -> T {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("report");
    fs::write(&file, report.to_string()).unwrap();
    action(Environment::on(file.to_str().unwrap(), ""))
}

fn json_on(report: impl ToString) -> Ran {
    on(report, |place| place.info(&["--json"]))
}

fn with(mut report: Value, pointer: &str, value: Value) -> Value {
    *report.pointer_mut(pointer).unwrap() = value;
    report
}

fn the_drivers_features_follow_the_report() {
    if !extensions_reach(6) {
        skip("this ROCr does not report them all");
    }
    let system = |text: String| json_on(text).succeeded().json()["system"].clone();
    let features =
        |text| ["dmabuf", "vmm", "xnack"].map(|name| system(String::clone(&text))[name] == true);
    let text = sample_text();
    assert_eq!(features(text.clone()), [true, false, false]);
    assert_eq!(
        features(text.replace("VMM Support:             NO", "VMM Support: YES")),
        [true, true, false]
    );
    assert_eq!(
        features(text.replace("DMAbuf Support:          YES", "DMAbuf Support: NO")),
        [false; 3]
    );
    assert_eq!(features(text.replace(":xnack-", ":xnack+")), [true, false, true]);
}

fn links_follow_the_json() {
    let original = Environment::on("mi210", "").with("ROCR_VISIBLE_DEVICES", "0,1").report();
    let link = |report: Value, pointer| json_on(report).json().pointer(pointer).unwrap().clone();
    let apart = ["/agents/1/links/1/access", "/agents/2/links/1/access"];
    let report = apart.iter().fold(original.clone(), |it, path| with(it, path, json!("never")));
    assert_eq!(link(original.clone(), apart[0]), "when_granted");
    assert_eq!(link(report, apart[0]), "never");

    let report = with(original, "/agents/1/links/0/atomics", json!(false));
    assert_eq!(link(report.clone(), "/agents/1/links/0/atomics"), false);
    assert_eq!(link(report, "/agents/2/links/0/atomics"), true);
}

fn a_report_that_is_cut_off_is_completed_from_its_first_gpu() {
    let text = sample_text().replace("67092480(0x3ffc000)", "33554432(0x2000000)");
    let ran = json_on(&text[..text.rfind("Chip ID").unwrap()]).succeeded().remarks("is cut off");
    let report = ran.remarks("guessed for GPU 1: chip id, ").json();
    assert_eq!(agents(&report, "gpu")[1]["memory_bytes"], 32u64 << 30);
}

fn a_list_of_names_is_enough() {
    let names =
        sample_text().lines().filter(|line| line.contains("Name:")).collect::<Vec<_>>().join("\n");
    let report = json_on(names).succeeded().remarks("guessed for agent 2-3: chip id").json();
    assert_eq!(report["agents"][0]["name"], "AMD EPYC 7763 64-Core Processor");
    assert!(
        agents(&report, "gpu")
            .iter()
            .map(|gpu| &gpu["compute_units"])
            .eq(&[json!(104), json!(104)])
    );
}

fn of_several_reports_the_fullest_is_taken() {
    let text = sample_text();
    let smaller = format!("{}*** Done ***\n", &text[..text.find("Agent 3").unwrap()]);
    let ran = json_on(format!("Before:\n{smaller}\nAfter:\n{text}")).remarks("holds 2 reports");
    assert_eq!(agents(&ran.json(), "gpu").len(), 2);
}

fn partitions_are_gpus_of_one_card() {
    let mut report = with(sample(), "/agents/2/pci_bdf", json!(0x301));
    report["agents"][2]["uuid"] = report["agents"][1]["uuid"].clone();
    let report = json_on(report).succeeded().json();
    assert_eq!(agents(&report, "gpu")[1]["pci_address"], "0000:03:00.1");
    assert_eq!(report["machine"]["pci_gpus"].as_array().unwrap().len(), 1);
}

fn figures_at_the_limits_start_rocr() {
    for (units, engines, bytes) in [(1, 1, 16u64 << 20), (1024, 128, 1 << 40)] {
        let mut report = sample();
        let gpu = &mut report["agents"][1];
        (gpu["compute_units"], gpu["shader_engines"]) = (json!(units), json!(engines));
        gpu["memory_bytes"] = json!(bytes);
        let gpu = &json_on(report).succeeded().json()["agents"][1];
        assert_eq!((&gpu["compute_units"], &gpu["memory_bytes"]), (&json!(units), &json!(bytes)));
    }
}

fn absurd_figures_are_refused_by_name() {
    for (pointer, value, complaint) in [
        ("/agents/0/compute_units", json!(0), "CPU 0: threads: 0 is not from 1 to 8192"),
        ("/agents/0/memory_bytes", json!(0), "no CPU node has any memory"),
        ("/agents/0/memory_bytes", json!(u64::MAX), "CPU 0: memory size: 1844"),
        ("/agents/1/memory_bytes", json!(0), "GPU 0: memory size: 0 is not from"),
        ("/agents/2/compute_units", json!(1u64 << 32), "GPU 1: compute units: 4294967296 is not"),
        ("/agents/1/shader_engines", json!(0), "shader engines: 0 is not from 1 to 104"),
        ("/agents/1/shader_arrays_per_engine", json!(0), "shader arrays: 0"),
        ("/agents/1/simds_per_compute_unit", json!(0), "SIMDs per compute unit: 0"),
        ("/agents/1/wavefront_size", json!(48), "48 is neither 32 nor 64"),
        ("/agents/1/caches/0/level", json!(5), "cache level: 5 is not from 1 to 4"),
        ("/agents/1/asic_revision", json!(16), "revision: 16"),
        ("/agents/1/pci_bdf", json!(1 << 16), "GPU 0: PCI address: 65536"),
        ("/agents/1", json!({"number": 2, "kind": "gpu", "name": "gfx€"}), "is not a processor"),
        ("/agents", json!([]), "it lists no CPU and no GPU"),
    ] {
        json_on(with(sample(), pointer, value)).ended(REFUSED).remarks(complaint);
    }
}

fn absurd_counts_are_refused() {
    for (agent, complaint) in [(0, "lists 65 CPU nodes, and the limit is 64"), (1, "lists 65 GPUs")]
    {
        let copies = Value::Array(vec![sample()["agents"][agent].clone(); 65]);
        json_on(with(sample(), "/agents", copies)).ended(REFUSED).remarks(complaint);
    }
}

fn names_stay_text() {
    for (pointer, value, complaint) in [
        ("/agents/0/name", "EPYC\napicid\t: 7", "has a control character"),
        ("/agents/1/product_name", "\x1b[2J", "has a control character"),
        ("/agents/1/product_name", "a\u{202e}b", "has a control character"),
        ("/agents/1/product_name", &"x".repeat(64), "has 64 bytes, and the limit is 63"),
        ("/driver_version", "6\0", "has a control character"),
        ("/driver_version", "unlisted", "is not a number"),
    ] {
        let ran = json_on(with(sample(), pointer, json!(value))).ended(REFUSED).remarks(complaint);
        assert!(ran.err.trim_end().chars().all(|it| it == ' ' || it.is_ascii_graphic()), "{ran:?}");
    }
    let npu = json!({"number": 3, "kind": "npu", "name": "aie\x1b[2J"});
    let ran = json_on(with(sample(), "/agents/2", npu)).succeeded().remarks("which is an NPU");
    assert!(!ran.err.contains('\x1b'));

    let name = "$(id) %s ../é \\n";
    let cpuinfo = on(with(sample(), "/agents/0/name", json!(name)), |place| {
        run(place.bare_command("cat").arg("/proc/cpuinfo"), b"")
    });
    cpuinfo.prints(&format!("model name : {name}\n"));
}

fn what_is_no_report_is_refused() {
    json_on("").ended(REFUSED).remarks("it is empty");
    let damaged = r#"{"schema_version": 1, "cut_off": NaN, "agents": []}"#;
    json_on(damaged).ended(REFUSED).remarks("is cut off (");
    json_on("It does not work!").ended(REFUSED).remarks("it holds no report");
    Environment::on("/", "").info(&[]).ended(REFUSED).remarks("cannot read /: ");
    let ran = Environment::on("mi\x1b[2J", "").info(&[]).ended(REFUSED);
    let ran = ran.remarks("is neither a file nor a built-in machine: mi300a, mi210");
    assert!(!ran.err.contains('\x1b'));
}
