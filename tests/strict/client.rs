//! Clients whose mistakes hardware often forgives.

use std::process::Output;

use crate::bench::Bench;
use crate::child::Child;
use crate::harness::{machine, skip};
use crate::rig::runtime;

/// A mistake that depends on chance is caught within this many tries.
pub const PATIENCE: usize = 500;
/// How often a client is run to show that it is not caught.
pub const TRIALS: usize = 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Conduct {
    Wrong,
    Corrected,
}

impl Conduct {
    pub fn pick<T>(self, wrong: T, corrected: T) -> T {
        if self == Self::Wrong { wrong } else { corrected }
    }
}

/// Does one job, and says whether the result was right.
pub type Client = fn(&mut Bench, Conduct) -> bool;

/// Runs `body` in a process of its own, so that no other test's fences or faults reach it.
pub fn alone(body: impl FnOnce()) {
    machine();
    Child::new().run(body);
}

/// Skips the test on a ROCr from before VMM, dma-buf and hardware exceptions.
pub fn needs_rocr_6() {
    if runtime().supports_vmm().is_err() {
        skip("it needs ROCr 6");
    }
}

/// What a child wrote to its standard output and error.
pub fn printed(output: &Output) -> (String, String) {
    [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into()).into()
}

/// The same, of a child that must have succeeded.
#[track_caller]
pub fn succeeded(output: Output) -> (String, String) {
    let (stdout, stderr) = printed(&output);
    assert!(output.status.success(), "{}\n{stderr}", output.status);
    (stdout, stderr)
}

/// The wrong client gets a wrong result within `tries`, and the corrected one never does.
pub fn assert_caught(client: Client, tries: usize) {
    alone(|| {
        let mut bench = Bench::new();
        let mut is_right = |conduct| client(&mut bench, conduct);
        assert!((0..TRIALS).all(|_| is_right(Conduct::Corrected)), "the corrected client failed");
        assert!((0..tries).any(|_| !is_right(Conduct::Wrong)), "the wrong client was not caught");
    });
}

/// A kind machine catches none of these, so each is caught by its rule and by nothing else.
pub fn assert_forgiven(clients: &[Client]) {
    Child::simulated(&["--kind"]).run(|| {
        let mut bench = Bench::new();
        for (index, client) in clients.iter().enumerate() {
            let is_right = (0..TRIALS).all(|_| client(&mut bench, Conduct::Wrong));
            assert!(is_right, "client {index} was caught");
        }
    });
}
