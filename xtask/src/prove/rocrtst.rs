//! AMD's test suite for ROCr, each test in a process of its own.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::simulator::{Simulator, finish, output_folder};
use super::verdict::Verdict;
use crate::rocr::{Install, Rocr};
use crate::shell::Run;

const MACHINE: &str = "mi300a";
const MUST_PASS: usize = 45;

/// Together they take over 20 minutes on two cores.
const SLOW: [&str; 5] = [
    "Max_Reference_Count",
    "Memory_Async_Copy",
    "Memory_Async_Copy_On_Engine",
    "Memory_Concurrent_Allocate_Test",
    "Memory_Concurrent_Free_Test",
];

/// Its four threads spin to take turns a million times, which takes hours on fewer cores.
const NEEDS_FOUR_CORES: &str = "Queue_CAS_Write_Index_ConcurrentTest";

#[derive(clap::Args)]
pub struct Options {
    /// Run only the tests whose names hold one of these.
    filters: Vec<String>,

    /// Run the five slowest tests too. One of them needs a timeout of about 1000.
    #[arg(long)]
    slow: bool,

    #[command(flatten)]
    simulator: Simulator,
}

pub fn run(options: &Options, install: Install) -> Result<()> {
    Simulator::build()?;
    let suite = Suite {
        folder: install.prefix.join("libexec/rocm/libhsa-runtime64-tests"),
        rocr: Rocr::Private(install),
        logs: output_folder("rocrtst")?,
        simulator: &options.simulator,
    };
    let mut tests = suite.enabled_tests()?;
    let filters = &options.filters;
    for filter in filters {
        ensure!(tests.iter().any(|test| test.contains(filter)), "no test's name holds {filter:?}");
    }
    tests.retain(|test| filters.is_empty() || filters.iter().any(|filter| test.contains(filter)));

    println!("== simulated {MACHINE}, {}", suite.rocr);
    let (mut passed, mut unexpected) = (0, Vec::new());
    for test in &tests {
        if let Some(reason) = reason_not_to_run(test, options) {
            println!("{test:<42} not run             {reason}");
            continue;
        }
        let start = Instant::now();
        let verdict = suite.run(test)?;
        let (name, seconds) = (verdict.name(), start.elapsed().as_secs_f32());
        let row = format!("{test:<42} {name:<9} {seconds:>5.1} s   {}", verdict.evidence());
        println!("{}", row.trim_end());
        match verdict {
            Verdict::Passed => passed += 1,
            _ => unexpected.push(test.as_str()),
        }
    }

    println!("\n{passed} of {} passed. The logs are in {}", tests.len(), suite.logs.display());
    ensure!(unexpected.is_empty(), "these should have passed: {}", unexpected.join(", "));
    ensure!(!filters.is_empty() || passed >= MUST_PASS, "at least {MUST_PASS} must pass");
    Ok(())
}

fn reason_not_to_run(test: &str, options: &Options) -> Option<&'static str> {
    if test == NEEDS_FOUR_CORES && thread::available_parallelism().is_ok_and(|n| n.get() < 4) {
        return Some("it needs four cores");
    }
    (SLOW.contains(&test) && !options.slow).then_some("it needs --slow")
}

struct Suite<'a> {
    /// Has the program and its kernels.
    folder: PathBuf,
    rocr: Rocr,
    logs: PathBuf,
    simulator: &'a Simulator,
}

impl Suite<'_> {
    fn command(&self, argument: &str) -> Result<Command> {
        let program = self.folder.join("rocrtst64");
        let mut command = self.simulator.command(MACHINE, &self.rocr, &program)?;
        command.arg(argument).env("ROCRTST_KERNELS_PATH", &self.folder).current_dir(&self.logs);
        Ok(command)
    }

    /// Their names without their groups', which no two share.
    fn enabled_tests(&self) -> Result<Vec<String>> {
        let list = self.command("--gtest_list_tests")?.text()?;
        let tests = list.lines().filter_map(|line| line.strip_prefix("  "));
        Ok(tests.filter(|test| !test.starts_with("DISABLED_")).map(String::from).collect())
    }

    fn run(&self, test: &str) -> Result<Verdict> {
        let path = self.logs.join(test).with_extension("log");
        let log = File::create(&path)?;
        let mut command = self.command(&format!("--gtest_filter=*.{test}"))?;
        let ending = finish(command.stdout(log.try_clone()?).stderr(log))?;
        Ok(Verdict::of(ending, &String::from_utf8_lossy(&fs::read(path)?)))
    }
}
