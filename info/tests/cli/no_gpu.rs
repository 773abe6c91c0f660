//! The program on a machine whose driver works and has no GPU.

use crate::harness::only_on;
use crate::run::{Environment, agents, info, rocminfo};

tests! {
    the_cpus_are_listed_as_rocminfo_lists_them,
    every_view_works,
    the_check_fails_and_says_why,
    there_are_no_targets,
}

fn the_cpus_are_listed_as_rocminfo_lists_them() {
    only_on("cpu-only");
    let theirs = rocminfo(&Environment::here()).succeeded().prints("Agent 2");
    assert_eq!(info(&[]).succeeded().out, theirs.out);
}

fn every_view_works() {
    only_on("cpu-only");
    info(&["--summary"]).succeeded().prints("CPU 0-1: AMD EPYC 7452").prints("503.7 GiB in all");
    info(&["--topology"]).succeeded().prints("CPU 0 self HT 1*");
    for source in [&["--json"][..], &["--json", "--no-runtime"]] {
        let report = info(source).succeeded().json();
        assert_eq!(["cpu", "gpu"].map(|kind| agents(&report, kind).len()), [2, 0]);
    }
}

fn the_check_fails_and_says_why() {
    only_on("cpu-only");
    info(&["--check"]).ended(1).prints("failure [no-gpu]");
}

fn there_are_no_targets() {
    only_on("cpu-only");
    for arguments in [&["targets"][..], &["targets", "-name"]] {
        assert_eq!(info(arguments).succeeded().out, "");
    }
}
