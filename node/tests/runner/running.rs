//! One node's run.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use quick_xml::events::Event;
use tempfile::TempDir;

use crate::node::{ARCHIVE, Node, assert_holds, printed};

#[track_caller]
fn eventually(is_so: impl Fn() -> bool) {
    let end = Instant::now() + Duration::from_secs(30);
    while !is_so() {
        assert!(Instant::now() < end);
        thread::sleep(Duration::from_millis(10));
    }
}

/// The process that the test `hangs` has started.
fn assert_child_dies(node: &Node) {
    let status = format!("/proc/{}/stat", node.file("child").trim().parse::<u32>().unwrap());
    eventually(|| !fs::read_to_string(&status).is_ok_and(|status| !status.contains(") Z ")));
}

#[test]
fn each_gpu_is_tested_alone_and_then_all_together() {
    let node = Node::new("--jobs=1 passes").with("ROCR_VISIBLE_DEVICES", "3, GPU-ab").ends(0);
    let all = "passes on 3,GPU-ab\n";
    assert_eq!(node.file("ran"), format!("passes on 3\npasses on GPU-ab\n{all}{all}"));
    node.reports(&["real hardware", "version 1.14", "firmware 100", "PASSED: 5 passed, 0 failed"]);
}

#[test]
fn only_the_option_allows_faults() {
    let run = |arguments| {
        let node = Node::new(arguments).with("GPUS", "1").with("HSA_TEST_FAULTS", "1");
        node.with("HSA_TEST_MACHINE", "mi300a").ends(0).file("ran")
    };
    assert_eq!(run("gpu::passes"), "passes on 0\n");
    assert_eq!(run("gpu::passes --faults"), "passes on 0 with faults\n");
}

#[test]
fn a_crash_or_an_early_exit_is_a_failure_and_the_run_goes_on() {
    let node = Node::new("gpu:: --skip hangs --skip breaks").with("GPUS", "1").ends(1).reports(&[
        "gpu::panics: it ended with exit status: 101\n  left ]]> & \\u{1b}[2J",
        "gpu::crashes: it ended with signal: 11",
        "gpu::vanishes: it exited before its end",
        "     1  it needs \"two\" <GPUs>",
        "FAILED: 3 passed, 3 failed, 1 skipped",
    ]);

    let junit = node.file("results/junit.xml");
    assert!(!junit.contains(['\x1b', '\u{ffff}']));
    assert_holds(
        &junit,
        &[r#"tests="6" failures="3" errors="0" skipped="1""#, "left ]]&gt; &amp;"],
    );
    let (mut reader, mut elements) = (quick_xml::Reader::from_str(&junit), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Empty(element) if !element.starts_with("property") => {
                elements.push(element.to_string())
            }
            Event::Eof => break,
            _ => {}
        }
    }
    assert_eq!(elements.len(), 4);
    assert_eq!(elements[0], r#"skipped message="it needs &quot;two&quot; &lt;GPUs&gt;""#);
    assert!(elements[1..].iter().all(|element| element.starts_with("failure ")));
}

#[test]
fn a_test_that_hangs_is_ended_with_its_children() {
    let node = Node::new("--timeout=2 gpu::hangs gpu::comes_last").with("GPUS", "1").ends(1);
    assert_child_dies(&node);
    node.reports(&["gpu::hangs: it did not end within 2 s", "FAILED: 2 passed, 1 failed"]);
}

#[test]
fn an_interrupted_run_ends_its_test_and_reports() {
    let mut node = Node::new("gpu::hangs gpu::comes_last").with("GPUS", "1");
    let runner = node.command.stdout(Stdio::piped()).spawn().unwrap();
    eventually(|| !node.file("child").is_empty());
    // SAFETY: the id is that of our own child, which has not been waited for.
    unsafe { libc::kill(runner.id() as i32, libc::SIGTERM) };
    printed(runner.wait_with_output().unwrap(), 1);
    assert_child_dies(&node);
    node.reports(&["run: it was interrupted", "     1  the run was interrupted"]);
}

#[test]
fn a_broken_gpu_fails_the_run_and_is_left_alone() {
    let node = Node::new("--jobs=1 gpu::passes").with("GPUS", "3").with_a_broken_gpu().ends(1);
    assert_eq!(node.file("ran"), "passes on 0\npasses on 1\npasses on 0,1\n");
    assert_holds(&node.file("results/junit.xml"), &["GPU 2 did not pass the health check"]);

    let node = Node::new("gpu::breaks gpu::comes_last").with("GPUS", "1").ends(1);
    assert_eq!(node.file("ran"), "breaks_the_gpu on 0\n");
    node.reports(&["the health check failed after gpu::breaks_the_gpu"]);
}

#[test]
fn a_run_that_tests_nothing_is_no_pass() {
    Node::new("--check-only").with("GPUS", "0").ends(1).reports(&["no GPU is visible"]);
    Node::new("skips").ends(1).reports(&["no test could run"]);
    let typo = printed(Node::new("pases").command.output().unwrap(), 2);
    assert_holds(&typo, &["the filters leave no test"]);
}

#[test]
fn the_simulator_is_named_and_its_figures_are_not_trusted() {
    Node::new("bench::launch")
        .ends(0)
        .reports(&["GPU 1 benchmarks: bench::launch\n  launch: 24 ns\n"]);
    let node = Node::new("bench::launch").with("HSA_SIM_ROOT", "/any").ends(0);
    assert_holds(&node.file("results/junit.xml"), &[r#"classname="node (simulated)""#]);
    node.reports(&[
        "SIMULATED",
        "mean nothing)\n  launch: 24 ns, briefly",
        "PASSED on the simulator",
    ]);
}

#[test]
fn a_missing_program_is_a_failure() {
    let archive = TempDir::new().unwrap();
    Command::new("cp").args(["-R", &format!("{ARCHIVE}/.")]).arg(archive.path()).status().unwrap();
    fs::remove_file(archive.path().join("benches/costs")).unwrap();
    let node = Node::of(archive.path(), "results".as_ref(), "bench::alloc");
    node.ends(1).reports(&["bench::alloc: cannot run"]);
}
