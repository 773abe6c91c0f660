//! The machines that `hsa-sim` builds from real reports, compared with those reports.

use std::fs;

use serde_json::Value;

use crate::field_data::{report_file, report_names};
use crate::harness::skip;
use crate::run::{
    Environment, agents, extensions_reach, info, is_after_rocm_7_2, rocminfo, squeezed,
    without_colour,
};

tests! {
    rocminfo_reproduces_the_mi300a_report_byte_for_byte,
    rocminfo_reproduces_the_other_reports_of_its_time,
    every_report_comes_back_with_its_figures,
    an_rx_580_is_listed_or_stops_rocr_as_it_was_foretold,
    what_is_not_modelled_is_named,
}

/// Lines that depend on ROCr's build. AMD's packages give the library's version, and Debian's 1.1.
const LINES_OF_THE_BUILD: [&str; 1] = ["Runtime Version:"];
/// Between releases there is one more, which counts the additions to the API.
const LINES_OF_THE_RELEASE: [&str; 2] = ["Runtime Version:", "Runtime Ext Version:"];
/// After ROCm 7.2 the limits of a grid change too.
const LINES_OF_LATER_RELEASES: [&str; 5] =
    ["Runtime Ext Version:", "Grid Max Size:", "x ", "y ", "z "];

fn needs_rocm_7() {
    if !extensions_reach(8) {
        skip("it needs a ROCr as new as the reports");
    }
}

/// The machine of a report, with the override that its owner had.
fn replica(name: &str, options: &str) -> Environment {
    let place = Environment::on(&report_file(name), options);
    if name.contains("override") { place.with("HSA_OVERRIDE_GFX_VERSION", "10.3.0") } else { place }
}

/// Releases after ROCm 7.2 refuse the override that one report was made with.
fn can_be_replicated(name: &str) -> bool {
    !(name.contains("override") && is_after_rocm_7_2())
}

#[track_caller]
fn assert_same_lines(name: &str, real: &[String], simulated: &[String], except: &[&str]) {
    let later: &[&str] = if is_after_rocm_7_2() { &LINES_OF_LATER_RELEASES } else { &[] };
    for (number, (real, simulated)) in (1..).zip(real.iter().zip(simulated)) {
        let has_label =
            |label: &&str| [real, simulated].iter().all(|it| it.trim().starts_with(label));
        if !except.iter().chain(later).any(has_label) {
            assert_eq!(real, simulated, "line {number} of {name}");
        }
    }
    assert_eq!(real.len(), simulated.len(), "the lines of {name}");
}

fn rocminfo_reproduces_the_mi300a_report_byte_for_byte() {
    needs_rocm_7();
    let name = "mi300a-x4-no-vmm";
    let real = without_colour(&fs::read_to_string(report_file(name)).unwrap());
    let simulated = rocminfo(&replica(name, "")).succeeded().out;
    let [real, simulated] =
        [real, simulated].map(|text| Vec::from_iter(text.lines().map(String::from)));
    assert_same_lines(name, &real, &simulated, &LINES_OF_THE_BUILD);
}

/// Those of ROCm 6.4 and later, whose rocminfo has the same lines. Pasting changed their spaces.
fn rocminfo_reproduces_the_other_reports_of_its_time() {
    needs_rocm_7();
    for (name, options) in [
        ("krackan-860m-npu", ""),
        ("mi210-x2-1numa", ""),
        ("mi300a-no-gpu-agents", ""),
        ("mi300a-x4-blank-name", ""),
        ("mi300x-vf", ""),
        // It has no line on the module, which rocminfo leaves out for a built-in driver.
        ("rx6600-mi210-override-gfx1030", "--module built-in"),
        ("rx7900xtx-rt1.21", ""),
        ("rx9070xt-gfx1036", ""),
        ("strix-halo-npu-aie2p", ""),
    ] {
        if !can_be_replicated(name) {
            continue;
        }
        let mut real = squeezed(&without_colour(&fs::read_to_string(report_file(name)).unwrap()));
        if name.contains("npu") {
            let heading = real.iter().position(|line| line == "Agent 3").unwrap();
            real.drain(heading - 1..real.len() - 1);
        }
        if !real.iter().any(|line| line == "Runtime Version: 1.18") {
            real = with_grid_limits_of_rocm_7_2(real);
        }
        let simulated = rocminfo(&replica(name, options)).succeeded().out;
        assert_same_lines(name, &real, &squeezed(&simulated), &LINES_OF_THE_RELEASE);
    }
}

/// They are constants of ROCr's, which are higher in earlier and in later releases.
fn with_grid_limits_of_rocm_7_2(lines: Vec<String>) -> Vec<String> {
    let lowered = |line: String| match &*line {
        "x 4294967295(0xffffffff)" => "x 2147483647(0x7fffffff)".into(),
        "y 4294967295(0xffffffff)" | "z 4294967295(0xffffffff)" => {
            line[..2].to_owned() + "65535(0xffff)"
        }
        _ => line,
    };
    lines.into_iter().map(lowered).collect()
}

/// What an agent has from the machine and not from the runtime.
const FIGURES: [&str; 23] = [
    "name",
    "target",
    "product_name",
    "uuid",
    "node",
    "apu",
    "memory_bytes",
    "pci_bdf",
    "chip_id",
    "asic_revision",
    "firmware_version",
    "sdma_firmware_version",
    "compute_units",
    "simds_per_compute_unit",
    "max_waves_per_compute_unit",
    "shader_engines",
    "shader_arrays_per_engine",
    "watch_points",
    "max_clock_mhz",
    "wavefront_size",
    "caches",
    "cache_line_bytes",
    "coherent_host_access",
];

/// Whether this figure of an old report cannot be had from today's driver and runtime.
fn is_out_of_date(name: &str, kind: &str, figure: &str) -> bool {
    match (name, kind) {
        // Its CPU and its GPU were one node, and both showed the GPU's figures.
        ("raven-apu-old", "cpu") => !["name", "memory_bytes", "compute_units"].contains(&figure),
        // They list no second-level cache, and the newest ROCr has another default for its line.
        ("raven-apu-old" | "vega64-oldest-format", _) if figure == "cache_line_bytes" => {
            is_after_rocm_7_2()
        }
        // The newest ROCr denies it XNACK.
        ("raven-apu-old", _) if figure == "target" => is_after_rocm_7_2(),
        ("raven-apu-old", _) => figure == "node",
        // Targets had no features yet.
        ("vega64-oldest-format", _) => figure == "target",
        _ => false,
    }
}

fn assert_same_figures(name: &str) {
    let real = info(&["--json", "--from", &report_file(name)]).json();
    let simulated = replica(name, "").report();
    let has_fine_pool =
        |gpu: &Value| gpu["pools"].as_array().unwrap().iter().any(|pool| pool["grain"] == "fine");
    for kind in ["cpu", "gpu"] {
        let (real, simulated) = (agents(&real, kind), agents(&simulated, kind));
        assert_eq!(real.len(), simulated.len(), "{name}");
        for (real, simulated) in real.into_iter().zip(simulated) {
            // WSL gives a GPU an empty UUID.
            let is_given = |figure: &str| {
                !real[figure].is_null() && (figure, &real[figure]) != ("uuid", &"".into())
            };
            for figure in
                FIGURES.into_iter().filter(|it| is_given(it) && !is_out_of_date(name, kind, it))
            {
                assert_eq!(
                    real[figure], simulated[figure],
                    "{name}: {figure} of {}",
                    real["number"]
                );
            }
            assert_eq!(has_fine_pool(real), has_fine_pool(simulated), "{name}");
        }
    }
}

fn every_report_comes_back_with_its_figures() {
    needs_rocm_7();
    report_names()
        .into_iter()
        .filter(|name| *name != "rx580" && can_be_replicated(name))
        .for_each(assert_same_figures);
}

fn an_rx_580_is_listed_or_stops_rocr_as_it_was_foretold() {
    let ran = replica("rx580", "").info(&[]).remarks("ROCr 7.2 does not start beside it");
    if extensions_reach(16) {
        assert!(!ran.succeeded().out.contains("gfx803"), "ROCr passes over it");
    } else if extensions_reach(8) {
        ran.ended(1).remarks("is too old for this ROCr");
    } else if extensions_reach(6) {
        assert_same_figures("rx580");
    } else {
        // It has a name of its own for the card.
        ran.succeeded().prints("Name: gfx803");
    }
}

fn what_is_not_modelled_is_named() {
    for (name, remark) in [
        ("strix-halo-npu-aie2p", "agent 3, \"aie2p\", which is an NPU"),
        ("vega64-oldest-format", "gfx900's instructions, so GPU 0 cannot run kernels"),
        ("wsl2-rx7900xtx", "not modelled: WSL"),
        ("raven-apu-old", "the full profile and IOMMU v2 of GPU 0"),
        ("rx6600-mi210-override-gfx1030", "GPU 1 is gfx90a, and passes for gfx1030"),
        ("mi300a-no-gpu-agents", "lists no GPU"),
        ("mi300a-x4-blank-name", "PCI domain"),
        ("mi300x-x8", "guessed for the machine: a driver with VMM"),
    ] {
        let mut nothing = Environment::on(&report_file(name), "").bare_command("true");
        crate::run::run(&mut nothing, b"").succeeded().remarks(remark);
    }
}
