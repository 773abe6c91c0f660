//! Reports and topologies of real machines. They are other people's, so they are not in the
//! repository: these tests look for them in `../shared`, or in `$HSA_TEST_FIELD_DATA`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::skip;
use crate::run::{Ran, agents, info, info_reading, squeezed, without_colour};

tests! {
    every_report_reads_without_loss,
    every_report_has_its_agents_and_its_findings,
    summaries_tell_shared_memory_from_a_carve_out,
    two_mi300a_nodes_differ_where_it_matters,
    partitions_keep_their_own_render_nodes,
    hops_are_counted_across_hives_and_sockets,
    an_old_kernel_gives_targets_by_pci_id,
}

/// Each file's CPU nodes, its GPUs' processors, and its findings.
const REPORTS: [(&str, usize, &str, &str); 22] = [
    ("krackan-860m-npu", 1, "1152", "apu-memory"),
    ("mi210-mi100-mi50-mixed-rocm5", 2, "90a 906 908 90a 90a", ""),
    ("mi210-x2-1numa", 1, "90a 90a", ""),
    ("mi210-x8-rocm6.1", 2, "90a 90a 90a 90a 90a 90a 90a 90a", ""),
    ("mi250x-1gcd-4numa-rocm5", 4, "90a", ""),
    ("mi250x-3gcd-4numa", 4, "90a 90a 90a", ""),
    ("mi300a-no-gpu-agents", 4, "", "no-gpu"),
    ("mi300a-x4-blank-name", 4, "942 942 942 942", "apu-memory no-name"),
    ("mi300a-x4-no-vmm", 4, "942 942 942 942", "no-vmm apu-memory"),
    ("mi300a-x4-unindented", 4, "942 942 942 942", "apu-memory"),
    ("mi300x-vf", 1, "942", ""),
    ("mi300x-x8", 2, "942 942 942 942 942 942 942 942", ""),
    ("raven-apu-old", 1, "902", ""),
    ("rx580", 1, "803", "old-gpu"),
    ("rx6600-mi210-override-gfx1030", 1, "1030 1030", "override override"),
    ("rx7900xt-raphael", 1, "1100 1036", "integrated-gpu"),
    ("rx7900xtx-rt1.21", 1, "1100", ""),
    ("rx9070xt-gfx1036", 1, "1201 1036", "integrated-gpu"),
    ("strix-halo-npu-aie2p", 1, "1151", "apu-memory"),
    ("vega64-oldest-format", 1, "900", ""),
    ("wsl2-cpu-only", 1, "", "no-gpu"),
    ("wsl2-rx7900xtx", 1, "1100", ""),
];

/// The path of the report of this name.
pub fn report_file(name: &str) -> String {
    data(&format!("rocminfo/{name}.txt"))
}

pub fn report_names() -> [&'static str; 22] {
    REPORTS.map(|(name, ..)| name)
}

fn data(path: &str) -> String {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared");
    let path = env::var_os("HSA_TEST_FIELD_DATA").map_or_else(beside, PathBuf::from).join(path);
    if !path.exists() {
        skip("the reports of real machines are not here");
    }
    path.to_str().unwrap().into()
}

fn from(name: &str, view: &[&str]) -> Ran {
    info(&[&["--from", &report_file(name)], view].concat())
}

/// The lines that say something, without what differs between rocminfo's versions.
fn statements(text: &str) -> Vec<String> {
    let renamed = [
        ("Acessible", "Accessible"),
        ("Clock Frequency", "Clock Freq."),
        ("Max Waves Per", "Waves Per"),
        ("number Of fbarriers Per Workgroup", "fbarriers/Workgrp"),
        ("(number of timestamp)", "(timestamp count)"),
    ];
    let text = renamed.iter().fold(without_colour(text), |text, (old, new)| text.replace(old, new));
    let without_hex = |line: &str| match line.split_once("(0x") {
        Some((before, after)) => before.to_owned() + after.split_once(')').unwrap().1,
        None => line.into(),
    };
    let lines = squeezed(&text).into_iter().filter(|line| line.contains(char::is_alphanumeric));
    lines.map(|line| without_hex(&line).replace(' ', "")).collect()
}

fn unknown_lines(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) if fields.contains_key("after") => {
            vec![fields["text"].as_str().unwrap().into()]
        }
        Value::Object(fields) => fields.values().flat_map(unknown_lines).collect(),
        Value::Array(items) => items.iter().flat_map(unknown_lines).collect(),
        _ => Vec::new(),
    }
}

fn every_report_reads_without_loss() {
    for entry in fs::read_dir(data("rocminfo")).unwrap() {
        let path = entry.unwrap().path();
        let json = info(&["--json", "--from", path.to_str().unwrap()]).succeeded();
        assert_eq!(json.err, "", "{path:?}");
        let printed = info_reading(&json.out, &["--from", "-"]).succeeded().out;
        assert_eq!(
            statements(&printed),
            statements(&fs::read_to_string(&path).unwrap()),
            "{path:?}"
        );
        let unknown = unknown_lines(&json.json());
        assert!(
            unknown.iter().all(|line| line == "N/A" || line.starts_with("Failed to get user")),
            "{unknown:?}"
        );
    }
}

fn every_report_has_its_agents_and_its_findings() {
    for (name, cpus, processors, codes) in REPORTS {
        let fails = codes.contains("no-gpu") || codes.contains("override");
        let report = from(name, &["--check", "--json"]).ended(fails.into()).json();
        let findings = report["check"]["findings"].as_array().unwrap();
        let found =
            Vec::from_iter(findings.iter().map(|finding| finding["code"].as_str().unwrap()));
        assert_eq!((agents(&report, "cpu").len(), &*found.join(" ")), (cpus, codes), "{name}");
        let gpus = agents(&report, "gpu")
            .into_iter()
            .map(|gpu| format!("{} {}", gpu["gpu_index"], gpu["name"]));
        let expected = processors
            .split_whitespace()
            .enumerate()
            .map(|(index, name)| format!("{index} \"gfx{name}\""));
        assert!(gpus.eq(expected), "{name}");
        assert_eq!(agents(&report, "npu").len(), usize::from(name.contains("npu")), "{name}");
    }
}

fn summaries_tell_shared_memory_from_a_carve_out() {
    from("strix-halo-npu-aie2p", &["--summary"])
        .prints("gfx1151 APU 96.0 GiB -")
        .prints("126.6 GiB in all");
    from("krackan-860m-npu", &["--summary"])
        .prints("gfx1152 APU 15.3 GiB*")
        .prints("30.6 GiB in all");
    from("rx7900xt-raphael", &["--summary"])
        .prints("gfx1100 discrete 20.0 GiB")
        .prints("50.5 GiB in all");
    from("mi300a-x4-blank-name", &["--summary"]).prints("GPU 0-3: AMD GPU [1002:74a0], gfx942");
}

fn two_mi300a_nodes_differ_where_it_matters() {
    let [a, b] =
        ["no-vmm", "blank-name"].map(|name| data(&format!("rocminfo/mi300a-x4-{name}.txt")));
    let ran = info(&["--diff", &a, &b]).ended(1).prints("machine system.vmm no yes");
    let ran = ran.prints("GPU 0-3 memory_bytes 62.8 GiB 93.8 GiB");
    assert!(ran.out.matches("_bytes").count() == 2 && !ran.out.contains("uuid"), "{}", ran.out);
}

/// A folder that holds the topology of this name.
pub fn unpacked(name: &str) -> TempDir {
    let (archive, folder) = (data(&format!("topologies/{name}.tar.gz")), TempDir::new().unwrap());
    assert!(
        Command::new("tar")
            .args(["-xzf", &archive, "-C"])
            .arg(folder.path())
            .status()
            .unwrap()
            .success()
    );
    folder
}

fn tree(name: &str, view: &[&str]) -> Ran {
    let folder = unpacked(name);
    info(&[&["--sysfs", folder.path().to_str().unwrap()], view].concat()).succeeded()
}

fn partitions_keep_their_own_render_nodes() {
    let report = tree("mi308x-cpx", &["--check", "--json"]).json();
    let gpus = agents(&report, "gpu");
    let distinct = |field: &str| {
        gpus.iter().map(|gpu| &gpu[field]).collect::<std::collections::HashSet<_>>().len()
    };
    assert_eq!(
        ["name", "uuid", "render_node", "pci_address", "nearest_cpu"].map(distinct),
        [1, 8, 32, 32, 2]
    );
    assert_eq!(
        (&gpus[31]["gpu_index"], &gpus[31]["node"], &gpus[31]["name"]),
        (&31.into(), &33.into(), &"gfx942".into())
    );
    assert!(
        report["check"]["findings"][0]["evidence"]
            .as_str()
            .unwrap()
            .contains("partitions of 8 cards")
    );
}

fn hops_are_counted_across_hives_and_sockets() {
    let row = "GPU 0 PCIe 1 PCIe 2 self XGMI 1 XGMI 1 XGMI 1 PCIe 3 PCIe 3 PCIe 3 PCIe 3";
    tree("mi210-x8-xgmi-pcie", &["--topology"]).prints(row).prints("GPU 4 0000:e3:00.0 CPU 1");
    assert_eq!(tree("mi210-x8-xgmi-pcie", &["targets"]).out, "gfx90a\n".repeat(8));
}

fn an_old_kernel_gives_targets_by_pci_id() {
    tree("vega10-old-kernel", &[])
        .prints("1 2 0000:19:00.0 GPU-c34ec50444dd0a6d gfx900 discrete 16.0 GiB");
}
