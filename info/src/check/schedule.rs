//! Exercises each GPU alone, and then the healthy ones in pairs, so that a broken GPU is not
//! blamed on its peers.

use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::attempt::Attempt;
use super::child::Run;
use crate::report::{Finding, GpuCheck, Report};

/// Each child starts the runtime on every GPU, which takes memory on all of them.
const CHILDREN_AT_ONCE: usize = 8;

/// `child` runs this program with some arguments, until a deadline.
pub fn run(
    report: &Report,
    gpu_timeout: Duration,
    end: Instant,
    child: impl Fn(&[String], Instant) -> Run + Sync,
) -> (Vec<GpuCheck>, Vec<Finding>) {
    let attempt = |gpu: u64, peers: &[u64]| {
        // Half of the time is kept back, so that a hung GPU leaves some for what comes after it.
        let now = Instant::now();
        let deadline = now + gpu_timeout.min(end.saturating_duration_since(now) / 2);
        let numbers = [gpu].into_iter().chain(peers.iter().copied()).map(|it| it.to_string());
        let arguments = Vec::from_iter(["exercise".into()].into_iter().chain(numbers));
        Attempt::read(report, gpu, &child(&arguments, deadline))
    };
    let gpus = Vec::from_iter(report.gpus().filter_map(|gpu| gpu.gpu_index));
    let mut attempts = in_parallel(&gpus, |gpu| vec![attempt(gpu, &[])]);
    let healthy =
        Vec::from_iter(attempts.iter().filter(|it| it.finding.is_none()).map(|it| it.gpu));
    attempts.extend(in_parallel(&healthy, |gpu| {
        // A child copies both ways, so each pair is needed once. After a bad peer another goes on.
        let mut peers = after(&healthy, gpu);
        let mut attempts = Vec::new();
        while !peers.is_empty() {
            let next = attempt(gpu, peers);
            peers = next.failed_peer.map_or(&[], |peer| after(peers, peer));
            attempts.push(next);
        }
        attempts
    }));

    let findings = findings(&attempts);
    let check = |gpu_index: u64| {
        let own = attempts.iter().filter(|attempt| attempt.gpu == gpu_index);
        let ok = !findings.iter().any(|finding| finding.gpus.contains(&gpu_index));
        GpuCheck { gpu_index, ok, passed: own.flat_map(|attempt| attempt.passed.clone()).collect() }
    };
    (gpus.into_iter().map(check).collect(), findings)
}

/// Those that follow `gpu`, or none if it is not among them.
fn after(gpus: &[u64], gpu: u64) -> &[u64] {
    gpus.iter().position(|&it| it == gpu).map_or(&[], |place| &gpus[place + 1..])
}

/// A bad link is put down to the end that has more of them, or else to both.
fn findings(attempts: &[Attempt]) -> Vec<Finding> {
    let bad_link = |attempt: &Attempt| Some([attempt.gpu, attempt.failed_peer?]);
    let count =
        |gpu: u64| attempts.iter().filter_map(bad_link).flatten().filter(|&it| it == gpu).count();
    let finding = |attempt: &Attempt| {
        let gpus = bad_link(attempt).map_or(vec![attempt.gpu], |ends| {
            let most = count(ends[0]).max(count(ends[1]));
            ends.into_iter().filter(|&gpu| count(gpu) == most).collect()
        });
        Some(Finding { gpus, ..attempt.finding.clone()? })
    };
    attempts.iter().filter_map(finding).collect()
}

fn in_parallel(gpus: &[u64], work: impl Fn(u64) -> Vec<Attempt> + Sync) -> Vec<Attempt> {
    let (gpus, attempts) = (Mutex::new(gpus.iter()), Mutex::new(Vec::new()));
    let next = || gpus.lock().unwrap_or_else(PoisonError::into_inner).next();
    let serve = || {
        while let Some(&gpu) = next() {
            let made = work(gpu);
            attempts.lock().unwrap_or_else(PoisonError::into_inner).extend(made);
        }
    };
    thread::scope(|scope| {
        // If threads cannot be had, this one does it all.
        (1..CHILDREN_AT_ONCE).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, serve));
        serve();
    });
    let mut attempts =
        std::mem::take(&mut *attempts.lock().unwrap_or_else(PoisonError::into_inner));
    attempts.sort_by_key(|attempt| attempt.gpu);
    attempts
}
