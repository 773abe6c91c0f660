//! The parent's reasoning, on children's words that the simulator cannot bring about.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::child::{Ending, Run};
use super::exercise::{DISTURBED, DONE, ERROR, OPENING, SKIPPED, STEP, WITH_PEER};
use super::{record, schedule};
use crate::report::{Agent, Finding, GpuCheck, Kind, Report};

fn check(child: impl Fn(u64, &[u64]) -> Run + Sync) -> (Vec<GpuCheck>, Vec<Finding>) {
    let gpu = |index| Agent { kind: Some(Kind::Gpu), gpu_index: Some(index), ..Agent::default() };
    let report = Report { agents: (0..4).map(gpu).collect(), ..Report::default() };
    schedule::run(&report, Duration::ZERO, Instant::now(), |arguments, _| {
        let numbers = Vec::from_iter(arguments[1..].iter().map(|number| number.parse().unwrap()));
        child(numbers[0], &numbers[1..])
    })
}

fn exited(output: String) -> Run {
    let status = ExitStatus::from_raw(if output.contains(DONE) { 0 } else { 1 << 8 });
    Run { output: format!("{STEP}{OPENING}\n{output}"), ending: Ending::Exited(status) }
}

fn late(output: &str, silent_ms: u64) -> Run {
    let (waited, silent) = (Duration::from_secs(15), Duration::from_millis(silent_ms));
    Run { ending: Ending::Late { waited, silent }, ..exited(output.into()) }
}

fn with_bad_links(is_bad: fn(u64, u64) -> bool) -> (Vec<GpuCheck>, Vec<Finding>) {
    check(|gpu, peers| {
        let step = |&peer: &u64| match is_bad(gpu, peer) {
            true => format!("{STEP}{WITH_PEER}{peer}\n{ERROR}wrong data\n"),
            false => format!("{STEP}{WITH_PEER}{peer}\n"),
        };
        let output: String = peers.iter().map(step).chain([DONE.into()]).collect();
        exited(output.split_inclusive("wrong data").next().unwrap().into())
    })
}

fn failed(gpus: &[GpuCheck]) -> Vec<u64> {
    gpus.iter().filter(|gpu| !gpu.ok).map(|gpu| gpu.gpu_index).collect()
}

#[test]
fn a_gpu_whose_links_are_all_bad_is_blamed_and_its_peers_go_on() {
    let (gpus, findings) = with_bad_links(|from, to| from == 2 || to == 2);
    assert_eq!((failed(&gpus), findings.len()), (vec![2], 3));
    assert_eq!(gpus[0].passed, ["copy to and from GPU 1", "copy to and from GPU 3"]);
}

#[test]
fn one_bad_link_is_blamed_on_both_ends() {
    assert_eq!(failed(&with_bad_links(|from, to| (from, to) == (1, 3)).0), [1, 3]);
}

#[test]
fn a_peer_out_of_reach_is_neither_passed_nor_failed() {
    let (gpus, findings) = check(|_, _| exited(format!("{STEP}{WITH_PEER}3\n{SKIPPED}\n{DONE}")));
    assert!(findings.is_empty() && gpus.iter().all(|gpu| gpu.passed.is_empty()));
}

#[test]
fn only_a_step_that_had_time_is_a_hang() {
    let code = |child: &(dyn Fn() -> Run + Sync)| check(|_, _| child()).1.pop().map(|it| it.code);
    let step = format!("{STEP}make a queue\n");
    assert_eq!(code(&|| late(&step, 14_000)).unwrap(), "gpu-hang");
    assert_eq!(code(&|| late(&step, 20)).unwrap(), "unchecked");
    assert_eq!(code(&|| late("", 15_000)).unwrap(), "unchecked");
    assert_eq!(code(&|| exited(format!("{step}{DISTURBED}a reset"))).unwrap(), "unchecked");
    assert_eq!(code(&|| exited(step.clone())).unwrap(), "gpu-crash");
    assert_eq!(code(&|| late(&format!("{step}{DONE}"), 14_000)), None);
}

#[test]
fn a_saved_check_keeps_its_verdict_wherever_it_is_cut() {
    let failed = include_str!("../../tests/data/schema-1.json");
    let passed = failed.replace("\"ok\":false", "\"ok\":true").replace("gpu-hang", "gpu-fine");
    for (text, is_ok) in [(failed, false), (&passed, true)] {
        for end in (text.find("\"reason\"").unwrap()..text.len()).step_by(23) {
            let report = crate::paste::read(&text.as_bytes()[..end]).unwrap().report;
            let check = record(report, &Default::default()).check.unwrap();
            assert!(check.ok == is_ok && check.reason.len() > 20, "{end}: {}", check.reason);
            assert!(!is_ok || check.gpus.iter().all(|gpu| gpu.ok), "{end}");
        }
    }
}
