//! Runs tests with some of the GPUs in view, each in a process of its own.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::archive::Archive;
use crate::health::{self, Gpu, VISIBLE_DEVICES};
use crate::options::Options;
use crate::process::{self, Ended, is_interrupted};
use crate::results::{Case, Outcome, Suite};
use crate::say;

/// The parts of `benches/costs` that need one GPU, and no compiler or C interface.
const BENCHMARKS: [&str; 9] = [
    "launch",
    "replay",
    "wait",
    "dependency",
    "threads",
    "alloc",
    "start",
    "device",
    "device_workloads",
];
/// How many of the last lines of a program's output go into the results.
const MOST_LINES: usize = 60;

#[derive(Clone)]
pub struct Test {
    pub name: String,
    program: String,
    argument: Argument,
}

/// A name within a program.
#[derive(Clone)]
enum Argument {
    Test(String),
    Benchmark(&'static str),
}

pub struct Runner<'a> {
    pub archive: &'a Archive,
    pub options: &'a Options,
    /// Whether benchmarks only show that they work.
    pub is_brief: bool,
}

impl Runner<'_> {
    fn limit(&self) -> Duration {
        Duration::from_secs(self.options.timeout.get().into())
    }

    /// The chosen tests of one program in `tests`.
    pub fn tests(&self, name: &str) -> Result<Vec<Test>> {
        let program = format!("tests/{name}");
        let listing = process::run(self.archive.command(&program).arg("--list"), self.limit())?;
        let tests = listing.out.lines().filter_map(|line| line.strip_suffix(": test"));
        let tests = Vec::from_iter(tests.map(|test| Test {
            name: format!("{name}::{test}"),
            program: program.clone(),
            argument: Argument::Test(test.into()),
        }));
        match listing.trouble {
            Some(trouble) => bail!("{program} cannot list its tests: {trouble}: {}", listing.err),
            None if tests.is_empty() => bail!("{program} lists no test"),
            None => Ok(self.chosen(tests)),
        }
    }

    pub fn benchmarks(&self) -> Vec<Test> {
        self.chosen(BENCHMARKS.map(|part| Test {
            name: format!("bench::{part}"),
            program: "benches/costs".into(),
            argument: Argument::Benchmark(part),
        }))
    }

    fn chosen(&self, tests: impl IntoIterator<Item = Test>) -> Vec<Test> {
        tests.into_iter().filter(|test| self.options.selects(&test.name)).collect()
    }

    pub fn run(&self, name: String, gpus: &[&Gpu], tests: &[Test]) -> Suite {
        let visible = Vec::from_iter(gpus.iter().map(|gpu| &*gpu.selector)).join(",");
        let command = |program: &str| {
            let mut command = self.archive.command(program);
            command.env(VISIBLE_DEVICES, &visible);
            command
        };
        let mut obstacle = (gpus.iter().find(|gpu| !gpu.is_fit))
            .map(|gpu| format!("GPU {} did not pass the health check", gpu.index));
        let mut cases = Vec::new();
        for test in tests {
            let interruption = is_interrupted().then_some("the run was interrupted");
            if let Some(reason) = obstacle.as_deref().or(interruption) {
                cases.push(Case::new(&test.name, Outcome::Skipped(reason.into())));
                continue;
            }
            let case = (self.run_one(command(&test.program), test)).unwrap_or_else(|error| {
                Case::new(&test.name, Outcome::Failed(format!("{error:#}")))
            });
            say([format!("{name}: {} ... {}", test.name, case.outcome.word())]);
            // On a GPU that has hung, every later test would take its whole time.
            if case.outcome.failure().is_some() && !is_interrupted() {
                let check = health::check(&mut command("hsa-info")).ok();
                obstacle = check
                    .as_ref()
                    .and_then(|(_, check)| check.outcome.failure())
                    .map(|_| format!("the health check failed after {} had", test.name));
            }
            cases.push(case);
        }
        Suite { name, cases }
    }

    fn run_one(&self, mut command: Command, test: &Test) -> Result<Case> {
        // ROCr writes a GPU's core file into the working folder.
        let folder = tempfile::tempdir()?;
        let record = folder.path().join("outcome");
        command.current_dir(folder.path()).env("HSA_TEST_OUTCOME", &record);
        command.envs(self.options.faults.then_some(("HSA_TEST_FAULTS", "1")));
        command.envs(self.is_brief.then_some(("HSA_BENCH_BRIEF", "1")));
        match &test.argument {
            Argument::Test(name) => command.args(["--exact", name]),
            Argument::Benchmark(part) => command.arg(part),
        };
        let is_benchmark = matches!(test.argument, Argument::Benchmark(_));
        let limit = self.limit() * if is_benchmark { 5 } else { 1 };
        let Ended { trouble, out, err, duration } = process::run(&mut command, limit)?;

        let record = fs::read_to_string(record).unwrap_or_default();
        let outcome = match (trouble, record.strip_prefix("skipped: ")) {
            (Some(trouble), _) => Outcome::Failed(trouble),
            (None, Some(reason)) => Outcome::Skipped(reason.into()),
            (None, None) if is_benchmark || record == "passed" => Outcome::Passed,
            (None, None) => Outcome::Failed("it exited before its end".into()),
        };
        let mut case = Case::new(&test.name, outcome);
        case.seconds = duration.as_secs_f64();
        if is_benchmark || case.outcome.failure().is_some() {
            case.output = [err, out].iter().flat_map(|text| last_lines(text)).collect();
        }
        Ok(case)
    }
}

pub fn last_lines(text: &str) -> Vec<String> {
    let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
    lines[lines.len().saturating_sub(MOST_LINES)..].iter().map(|line| line.to_string()).collect()
}
