//! Runs every test, each on the machines that it depends on.

mod count;

use std::ffi::OsString;

use anyhow::{Result, bail};

use self::count::Count;
use crate::platform::Choice;
use crate::shell::{Run, build_folder, cargo};
use crate::{device_libraries, rocminfo};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    choice: Choice,
    /// Leave out the tests that come out the same on every ROCr.
    #[arg(long)]
    rocr_only: bool,
    /// Arguments for the test programs, such as a filter.
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

impl Options {
    pub fn run(&self) -> Result<()> {
        let mut count = Count::default();
        if let Err(error) = run_all(self, &mut count) {
            bail!("{error:#}\nStopped early: {count}");
        }
        println!("\n{count}");
        Ok(())
    }
}

/// The test programs that depend on the machine. All others run once.
const ON_EACH_MACHINE: [&str; 3] = ["--test=gpu", "--test=strict", "--test=cli"];
/// Those that depend on the ROCr, and need one machine or bring their own.
const ON_EACH_ROCR: [&str; 2] = ["--test=guest", "--test=reports"];

/// The one unit test of the library that depends on the machine and on the ROCr.
const UNIT_TEST_ON_EACH_MACHINE: &str = "attribute_sizes::no_attribute_writes_past_its_type";

/// Whether a test program with these arguments would run the test `name`.
fn is_selected(name: &str, arguments: &[OsString]) -> bool {
    let words = arguments.iter().filter_map(|word| word.to_str());
    let mut filters = words.filter(|word| !word.starts_with('-')).peekable();
    filters.peek().is_none() || filters.any(|filter| name.contains(filter))
}

/// Which part of the table in `tests/faults` the platform of this index runs, if any. The first two
/// built-in machines are an APU and a discrete GPU.
fn share_of_faults(index: usize, platforms: usize, rocr_only: bool) -> Option<&'static str> {
    match (index, platforms, rocr_only) {
        (0, _, true) => Some("0/31"),
        (0, 1, false) => Some("0/1"),
        (0, _, false) => Some("0/2"),
        (1, _, false) => Some("1/2"),
        _ => None,
    }
}

fn run_all(options: &Options, count: &mut Count) -> Result<()> {
    let &Options { ref choice, rocr_only, ref arguments } = options;
    let platforms = choice.platforms("dev")?;
    if !rocr_only {
        count.run(cargo(["test", "--workspace", "--doc", "--"]).args(arguments))?;
    }
    cargo(["build", "--workspace", "--example=plugin"]).run()?;
    let plugin = build_folder("dev")?.join("examples/libplugin.so");
    let peer = rocminfo::obtain()
        .inspect_err(|error| eprintln!("The comparisons with rocminfo will skip: {error:#}"));
    let bitcode = device_libraries::obtain()
        .inspect_err(|error| eprintln!("The tests of AMD's device libraries will skip: {error:#}"));
    for (index, platform) in platforms.iter().enumerate() {
        println!("\n== {platform}");
        // Every run selects the whole workspace, so that all of them share one build.
        let mut tests = platform.cargo(["test", "--workspace"]);
        match (index, rocr_only) {
            (0, false) => tests.arg("--tests"),
            (0, true) => tests.args(ON_EACH_MACHINE).args(ON_EACH_ROCR),
            _ => tests.args(ON_EACH_MACHINE),
        };
        if let Some(share) = share_of_faults(index, platforms.len(), rocr_only) {
            tests.arg("--test=faults").env("HSA_TEST_SHARE", share);
        }
        tests.env("HSA_TEST_PLUGIN", &plugin);
        tests.envs(peer.iter().map(|folder| (rocminfo::VARIABLE, folder)));
        tests.envs(bitcode.iter().map(|folder| (device_libraries::VARIABLE, folder)));
        count.run(tests.arg("--").args(arguments).envs(platform.test_variables()?))?;
        // `--tests` has run the unit tests on the first platform.
        if (index > 0 || rocr_only) && is_selected(UNIT_TEST_ON_EACH_MACHINE, arguments) {
            let mut test = platform.cargo(["test", "--workspace", "--lib", "--quiet", "--"]);
            count.run(test.arg(UNIT_TEST_ON_EACH_MACHINE).envs(platform.test_variables()?))?;
        }
    }
    Ok(())
}
