//! Gives a test a process of its own.

use std::ffi::OsStr;
use std::io::Write;
use std::process::{self, Command, Output};
use std::{env, panic};

use tempfile::NamedTempFile;

use crate::harness::{CURRENT, Skip, Test, launcher, machine, simulator, skip};

/// Set in a child to the name of the test whose body it runs.
const CHILD: &str = "HSA_TEST_CHILD";

pub fn is_child() -> bool {
    env::var_os(CHILD).is_some()
}

fn skip_unless_faults_are_allowed() {
    let is_asked_for = env::var_os("HSA_TEST_FAULTS").is_some_and(|value| value == "1");
    if !is_asked_for && env::var_os("HSA_TEST_MACHINE").is_none() {
        skip("it faults or hangs a GPU: ask for that with --faults, or HSA_TEST_FAULTS=1");
    }
}

/// In a child, runs its test and exits.
pub fn serve(modules: &[&[Test]]) {
    if let Ok(name) = env::var(CHILD) {
        // SAFETY: `alarm` has no conditions. It ends a child that hangs.
        unsafe { libc::alarm(120) };
        let &(name, test) = modules.iter().copied().flatten().find(|it| it.0 == name).unwrap();
        CURRENT.set(name);
        test();
        unreachable!("a child exits after its body");
    }
}

/// A process of its own for the current test. A test can have one, since the child runs it from the
/// top.
pub struct Child {
    command: Command,
    _report: Option<NamedTempFile>,
}

impl Child {
    pub fn new() -> Self {
        Self::behind(Command::new("env"))
    }

    /// For a body that faults a GPU, hangs it or stops a queue. On hardware that must be asked for.
    pub fn faulting() -> Self {
        skip_unless_faults_are_allowed();
        Self::new()
    }

    /// On a fresh simulated machine with these options.
    pub fn simulated(options: &[&str]) -> Self {
        Self::behind(simulator(&machine(), options))
    }

    /// On the machine that `report` describes.
    pub fn on_reported_machine(report: &str) -> Self {
        Self::on_reported_machine_with(report, &[])
    }

    /// The same, with these options of the simulator.
    pub fn on_reported_machine_with(report: &str, options: &[&str]) -> Self {
        // A child ends without dropping anything, so it must not make a file.
        let file = (!is_child()).then(|| NamedTempFile::new().unwrap());
        file.iter().for_each(|mut file| file.write_all(report.as_bytes()).unwrap());
        let path = file.as_ref().map_or("", |file| file.path().to_str().unwrap());
        let child = Self::behind(simulator(path, options));
        Self { _report: file, ..child }
    }

    fn behind(mut command: Command) -> Self {
        command.args(launcher::invocation()).env(CHILD, CURRENT.get());
        Self { command, _report: None }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Runs `body` in the child, and returns how that ended.
    pub fn output(mut self, body: impl FnOnce()) -> Output {
        if is_child() {
            if let Err(payload) = panic::catch_unwind(panic::AssertUnwindSafe(body)) {
                payload
                    .downcast::<Skip>()
                    .map_or_else(|_| process::exit(101), |skip| println!("skip: {}", skip.0));
            }
            process::exit(0);
        }
        // With no GPU at all, a child is skipped like any other test.
        crate::rig::runtime();
        let output = self.command.output().unwrap();
        if let Some((_, reason)) = String::from_utf8_lossy(&output.stdout).split_once("skip: ")
            && output.status.success()
        {
            skip(reason.trim());
        }
        output
    }

    /// Like [`run`](Self::run), for a body in which the driver refuses a queue.
    pub fn run_short_of_queues(self, body: impl FnOnce()) {
        let output = self.output(body);
        let message = String::from_utf8_lossy(&output.stderr);
        if message.contains("Assertion") {
            skip("this ROCr was built with assertions, and aborts when it gets no queue");
        }
        assert!(output.status.success(), "{message}");
    }

    /// Runs `body` in the child, which must succeed.
    pub fn run(self, body: impl FnOnce()) {
        let output = self.output(body);
        assert!(
            output.status.success(),
            "{}\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
