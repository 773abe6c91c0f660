//! Runs tests. Unlike the built-in harness, it can report one as skipped.

pub mod launcher;

use std::cell::Cell;
use std::process::{Command, ExitCode};
use std::{env, fs, panic};

use libtest_mimic::{Arguments, Completion, Failed, Trial};

pub type Test = (&'static str, fn());

/// Lists a module's tests. One that is left out is dead code, which the lints refuse.
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        pub const TESTS: &[crate::harness::Test] =
            &[$((concat!(module_path!(), "::", stringify!($name)), $name)),*];
    };
}

thread_local!(pub static CURRENT: Cell<&'static str> = const { Cell::new("") });

pub struct Skip(pub String);

pub fn skip(reason: impl ToString) -> ! {
    panic::resume_unwind(Box::new(Skip(reason.to_string())))
}

/// Tells the archive's runner how its one test has ended. An exit status of 0 could be a pass, a
/// skip, or an exit in the middle.
fn record(outcome: &str) -> Result<(), Failed> {
    Ok(env::var_os("HSA_TEST_OUTCOME").map_or(Ok(()), |file| fs::write(file, outcome))?)
}

pub fn run(modules: &[&[Test]]) -> ExitCode {
    let tests = modules.iter().copied().flatten();
    let trial = |&(name, test): &Test| {
        Trial::ignorable_test(name.split_once("::").unwrap().1, move || {
            CURRENT.set(name);
            match panic::catch_unwind(test).map_err(|payload| payload.downcast::<Skip>()) {
                Ok(()) => record("passed").map(|()| Completion::Completed),
                Err(Ok(skip)) => record(&format!("skipped: {}", skip.0))
                    .map(|()| Completion::ignored_with(skip.0)),
                Err(Err(payload)) => panic::resume_unwind(payload),
            }
        })
    };
    libtest_mimic::run(&Arguments::from_args(), tests.map(trial).collect()).exit_code()
}

/// The simulated machine that the tests run on. On hardware the test is skipped.
pub fn machine() -> String {
    env::var("HSA_TEST_MACHINE").unwrap_or_else(|_| skip("it needs the simulator"))
}

/// The same for a test that knows each built-in machine. On a machine file it is skipped.
pub fn built_in_machine() -> String {
    Some(machine())
        .filter(|name| !name.contains('/'))
        .unwrap_or_else(|| skip("it needs a built-in machine"))
}

/// Skips the test unless it runs on this built-in machine.
pub fn only_on(name: &str) {
    if machine() != name {
        skip(format!("it is for the {name} machine"));
    }
}

/// Skips a test that needs a GPU, unless the tests were promised one.
pub fn skip_unless_gpu_is_promised() {
    if env::var_os("HSA_TEST_REQUIRE_GPU").is_none() {
        match env::var_os("HSA_TEST_MACHINE") {
            Some(_) => skip("this machine has no GPU"),
            None => skip("there is no GPU: use `cargo xtask test`"),
        }
    }
}

/// Runs the words that are added to it on a fresh `machine` with these options.
pub fn simulator(machine: &str, options: &[&str]) -> Command {
    let program = env::var_os("HSA_TEST_SIMULATOR");
    let mut simulator = Command::new(program.unwrap_or_else(|| skip("it needs the simulator")));
    simulator.args(["--machine", machine]).args(options).arg("--");
    simulator
}
