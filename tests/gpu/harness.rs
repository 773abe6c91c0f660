//! Runs the tests. Unlike the built-in harness, it can report one as skipped, or give it its own
//! process.

use std::cell::Cell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::{self, Command, ExitCode, Output};
use std::{env, fs, panic};

use libtest_mimic::{Arguments, Completion, Trial};

/// Set in a child to the name of the test whose body it runs.
const CHILD: &str = "HSA_TEST_CHILD";

pub type Test = (&'static str, fn());

/// Lists a module's tests. One that is left out is dead code, which the lints refuse.
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        pub const TESTS: &[crate::harness::Test] =
            &[$((concat!(module_path!(), "::", stringify!($name)), $name)),*];
    };
}

/// Asserts that a result is an error of this shape, and that its text has each of these pieces.
macro_rules! assert_error {
    ($result:expr, $pattern:pat $(if $guard:expr)? $(, $piece:expr)* $(,)?) => {{
        let error = $result.expect_err("it should have failed");
        assert!(matches!(&error, $pattern $(if $guard)?), "the wrong error: {error:?}");
        $(assert!(error.to_string().contains(&*$piece), "{:?} is not in: {error}", $piece);)*
    }};
}

thread_local!(static CURRENT: Cell<&'static str> = const { Cell::new("") });

struct Skip(String);

pub fn skip(reason: impl ToString) -> ! {
    panic::resume_unwind(Box::new(Skip(reason.to_string())))
}

pub fn run(modules: &[&[Test]]) -> ExitCode {
    let mut tests = modules.iter().copied().flatten();
    if let Ok(name) = env::var(CHILD) {
        // SAFETY: `alarm` has no conditions. It ends a child that hangs.
        unsafe { libc::alarm(120) };
        tests.find(|test| test.0 == name).unwrap().1();
        unreachable!("a child exits after its body");
    }
    let trial = |&(name, test): &Test| {
        Trial::ignorable_test(name.trim_start_matches("gpu::"), move || {
            CURRENT.set(name);
            match panic::catch_unwind(test).map_err(|payload| payload.downcast::<Skip>()) {
                Ok(()) => Ok(Completion::Completed),
                Err(Ok(skip)) => Ok(Completion::ignored_with(skip.0)),
                Err(Err(payload)) => panic::resume_unwind(payload),
            }
        })
    };
    libtest_mimic::run(&Arguments::from_args(), tests.map(trial).collect()).exit_code()
}

pub fn is_child() -> bool {
    env::var_os(CHILD).is_some()
}

/// The simulated machine that the tests run on. On hardware the test is skipped.
pub fn machine() -> String {
    env::var("HSA_TEST_MACHINE").unwrap_or_else(|_| skip("it needs the simulator"))
}

/// A process of its own for the current test. A test can have one, since the child runs it from the
/// top.
pub struct Child(Command);

impl Child {
    pub fn new() -> Self {
        Self::behind(Command::new("env"))
    }

    /// On a fresh simulated machine with these options.
    pub fn simulated(options: &[&str]) -> Self {
        let machine = machine();
        let mut simulator = Command::new(env::var_os("HSA_TEST_SIMULATOR").unwrap());
        simulator.args(["--machine", &machine]).args(options).arg("--");
        Self::behind(simulator)
    }

    fn behind(mut command: Command) -> Self {
        // Some ROCr builds need a dynamic loader of their own, which then comes before the program.
        let line = fs::read("/proc/self/cmdline").unwrap();
        let words: Vec<_> =
            line[..line.len() - 1].split(|&byte| byte == 0).map(OsStr::from_bytes).collect();
        command.args(&words[..=words.len() - env::args_os().len()]).env(CHILD, CURRENT.get());
        Self(command)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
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
        let output = self.0.output().unwrap();
        if let Some((_, reason)) = String::from_utf8_lossy(&output.stdout).split_once("skip: ") {
            skip(reason.trim());
        }
        output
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
