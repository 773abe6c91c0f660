//! `hsa-info targets` in rocm_agent_enumerator's place.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use tempfile::TempDir;

use crate::harness::{built_in_machine, launcher, skip};
use crate::run::{
    Environment, HSA_INFO, SAMPLE_TEXT, extensions_reach, gpus_at_least, info, info_reading, peer,
    run,
};

tests! {
    it_prints_what_the_script_prints,
    full_names_are_the_scripts_too,
    full_names_come_from_the_runtime,
    a_list_beside_the_program_comes_first,
    the_pci_bus_serves_where_the_driver_shows_no_gpu,
    a_malformed_override_is_an_error,
    it_reads_saved_reports_too,
}

const PYTHON: &str = "/usr/bin/python3";

fn assert_same_as_script(place: &Environment, arguments: &[&str]) {
    let script = peer("rocm_agent_enumerator");
    if !Path::new(PYTHON).exists() {
        skip("there is no Python to run the script");
    }
    let theirs =
        run(place.bare_command(PYTHON).arg(script).args(arguments), b"").succeeded().prints("gfx");
    assert_eq!(place.info(&[&["targets"], arguments].concat()).succeeded().out, theirs.out);

    let folder = TempDir::new().unwrap();
    let link = folder.path().join("rocm_agent_enumerator");
    symlink(HSA_INFO, &link).unwrap();
    assert_eq!(run(place.command(link).args(arguments), b"").succeeded().out, theirs.out);
}

fn it_prints_what_the_script_prints() {
    for arguments in [&[][..], &["-t", "GPU"], &["-name", "-t"], &["--unknown"]] {
        assert_same_as_script(&Environment::gpu(), arguments);
    }
    let folder = TempDir::new().unwrap();
    let list = folder.path().join("list");
    fs::write(&list, "#gfx906\ngfx90a:xnack-\r\n gfx908\ngfx9-4-generic\n\ngfx1100 # mine")
        .unwrap();
    for (name, value) in [
        ("ROCM_TARGET_LST", list.to_str().unwrap()),
        ("ROCM_TARGET_LST", "/no/such/list"),
        ("HSA_OVERRIDE_GFX_VERSION", "9.0.12"),
        ("ROCR_VISIBLE_DEVICES", ""),
    ] {
        assert_same_as_script(&Environment::gpu().with(name, value), &[]);
    }
}

fn full_names_are_the_scripts_too() {
    if launcher::invocation().len() > 1 || !extensions_reach(6) {
        skip("the script cannot run rocminfo 7.2.4 on this ROCr");
    }
    assert_same_as_script(&Environment::gpu(), &["-name"]);
}

fn full_names_come_from_the_runtime() {
    let name = built_in_machine();
    let index = if name == "strix-halo" { "0" } else { "1" };
    let place = Environment::gpu().with("ROCR_VISIBLE_DEVICES", index);
    let (own, generic) = match &*name {
        "mi300a" | "mi300x" => ("gfx942:sramecc+:xnack-\n", "gfx9-4-generic:sramecc+:xnack-\n"),
        "mi355x" => ("gfx950:sramecc+:xnack-\n", "gfx9-4-generic:sramecc+:xnack-\n"),
        "strix-halo" => ("gfx1151\n", "gfx11-generic\n"),
        "desktop" | "rx9070" => ("gfx1036\n", "gfx10-3-generic\n"),
        _ => ("gfx90a:sramecc+:xnack-\n", ""),
    };
    let expected = [own, if extensions_reach(7) { generic } else { "" }].concat();
    assert_eq!(place.info(&["targets", "-name"]).succeeded().out, expected);
    Environment::simulated("--deny /dev/kfd=EACCES")
        .info(&["targets", "-name"])
        .ended(1)
        .remarks("/dev/kfd");
}

fn a_list_beside_the_program_comes_first() {
    // A link, since a file that is open for writing in any thread's child cannot be run.
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().join("rocm_agent_enumerator");
    fs::hard_link(HSA_INFO, &program).unwrap();
    fs::write(folder.path().join("target.lst"), "gfx1201\n").unwrap();
    assert_eq!(run(&mut Environment::here().command(program), b"").succeeded().out, "gfx1201\n");
}

fn the_pci_bus_serves_where_the_driver_shows_no_gpu() {
    gpus_at_least(2);
    let all = Environment::simulated("").info(&["targets"]).prints("gfx").out;
    let hiding: String = (0..all.lines().count()).map(|gpu| format!("--hide {gpu} ")).collect();
    assert_eq!(Environment::simulated(&hiding).info(&["targets"]).succeeded().out, all);
    assert_eq!(
        Environment::simulated("--hide 1").info(&["targets"]).out.lines().count(),
        all.lines().count() - 1
    );
}

fn a_malformed_override_is_an_error() {
    let ran = Environment::gpu().with("HSA_OVERRIDE_GFX_VERSION", "gfx90a").info(&["targets"]);
    assert_eq!(ran.ended(1).remarks("set HSA_OVERRIDE_GFX_VERSION=9.0.10").out, "");
}

fn it_reads_saved_reports_too() {
    let failure = "Unable to open /dev/kfd read-write: Permission denied";
    info_reading(failure, &["targets", "--from", "-"]).ended(1).remarks(failure);
    assert_eq!(info(&["--from", SAMPLE_TEXT, "targets"]).out, "gfx90a\n".repeat(2));
    assert_eq!(
        info(&["targets", "-name", "--from", SAMPLE_TEXT]).out,
        "gfx90a:sramecc+:xnack-\n".repeat(2)
    );
}
