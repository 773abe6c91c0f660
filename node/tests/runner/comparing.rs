//! The comparison of nodes.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::node::{Node, RUNNER, assert_holds, printed};

#[track_caller]
fn compare(folder: &TempDir, nodes: &[&str], status: i32) -> String {
    let mut command = Command::new(RUNNER);
    printed(command.arg("compare").arg(folder.path()).args(nodes).output().unwrap(), status)
}

#[test]
fn the_odd_nodes_are_pointed_out() {
    let folder = TempDir::new().unwrap();
    let node = |name| Node::writing_to(&folder.path().join(name), "gpu::passes");
    node("a").with("FIRMWARE", "99").ends(0);
    node("b").ends(0);
    node("c").ends(0);
    node("d").with_a_broken_gpu().ends(1);
    fs::create_dir(folder.path().join("e")).unwrap();
    fs::write(folder.path().join("e/results.json"), "{\"archive\":").unwrap();
    fs::write(folder.path().join("e/log.txt"), "out of \x1b[2J memory\n").unwrap();

    assert_holds(&compare(&folder, &["b", "c"], 0), &["passed: b c\n  2 x MI300A", "PASSED: 2"]);
    assert_holds(
        &compare(&folder, &[], 1),
        &[
            "passed: b c\n",
            "\nDIFFERS: a\n",
            "GPU 0-1: firmware_version is 99, not 100",
            "FAILED and DIFFERS: d\n",
            "node: hsa-info --check: a GPU is broken",
            "GPU 1: gpu::passes is skipped, not passed",
            "NO ANSWER: e\n",
            "out of \\u{1b}[2J memory",
            "FAILED: 5 nodes, 1 failed, 2 differing, 1 silent",
        ],
    );
    assert_holds(&compare(&folder, &["b", "gone"], 1), &["NO ANSWER: gone"]);
    assert_holds(&compare(&folder, &["d", "d"], 1), &["FAILED: d d\n"]);
    assert_holds(&compare(&folder, &["d", "b"], 1), &["passed: b\n", "DIFFERS: d\n"]);
}

#[test]
fn earlier_results_do_not_stand_for_a_run_that_could_not_be_made() {
    let folder = TempDir::new().unwrap();
    assert_holds(&compare(&folder, &[], 2), &["no node's results"]);
    Node::writing_to(&folder.path().join("a"), "--check-only").ends(0);
    compare(&folder, &[], 0);
    Node::writing_to(&folder.path().join("a"), "no-such-test").ends(2);
    assert_holds(&compare(&folder, &[], 1), &["NO ANSWER: a"]);
}
