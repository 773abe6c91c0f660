//! The project's own tooling, run as `cargo xtask`.

mod bench;
mod bindings;
mod bundle;
mod capi;
#[path = "../../kernels/clang.rs"]
mod clang;
mod device_libraries;
mod fuzz;
mod install;
mod kernels;
mod layers;
mod platform;
mod portable;
mod probe;
mod prove;
mod python;
mod rocminfo;
mod rocr;
mod shell;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::platform::Choice;
use crate::shell::{Run, build_folder, cargo};

/// The tasks use a real GPU where there is one, and simulated machines otherwise.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run kernels, first allocations and copies between GPUs, and check them against the CPU.
    Demo(Choice),
    /// Run every test.
    Test {
        #[command(flatten)]
        choice: Choice,
        /// Leave out the tests that come out the same on every ROCr.
        #[arg(long)]
        rocr_only: bool,
        /// Arguments for the test programs, such as a filter.
        #[arg(last = true)]
        arguments: Vec<OsString>,
    },
    /// Run any program with ROCr and a GPU.
    Run {
        #[command(flatten)]
        choice: Choice,
        /// Break a simulated GPU, as in 1=no-queue. docs/tools/simulator.md lists the defects.
        #[arg(long, value_name = "GPU=DEFECT", requires = "machine")]
        inject: Vec<String>,
        /// The program and its arguments.
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// Time launches, waits, allocations and the start, beside C on raw HSA and the real HIP.
    ///
    /// `bench packets` counts what the GPU is given instead, by the library and by HIP.
    Bench(bench::Options),
    /// Time hsa-info beside rocminfo and rocm_agent_enumerator.
    BenchInfo(Choice),
    /// Time a simulated kernel beside the CPU, and measure what an idle simulator uses.
    BenchSim(Choice),
    /// Run AMD's own software on the simulator.
    #[command(subcommand)]
    Prove(prove::Proof),
    /// Build, install or test the C interface.
    Capi(capi::Options),
    /// Check or use the Python package.
    #[command(subcommand)]
    Python(python::Task),
    /// Package the crates, and use and install them from outside the checkout.
    CheckInstall(install::Options),
    /// Check that the library's folders import only from those below them.
    CheckLayers,
    /// Check the library for Windows and macOS, and with the oldest Rust that we support.
    CheckPortable,
    /// Make one archive with the tests, the benchmarks and hsa-info, for a compute node.
    Bundle(bundle::Options),
    /// Rebuild the library's kernels and those in kernels/. Needs clang-19, clang-22 and their lld.
    Kernels {
        /// Only see that the library's own objects match their source.
        #[arg(long)]
        check: bool,
    },
    /// Fuzz what reads untrusted bytes. Needs clang-19, its bundler and lld, and a C++ compiler.
    Fuzz {
        /// For how long to run each target.
        #[arg(default_value_t = 300)]
        seconds: u32,
        /// Run only this one.
        #[arg(long)]
        target: Option<fuzz::Target>,
    },
    /// Regenerate hsa-sys from ROCr's headers. Needs libclang.
    Bindgen {
        /// Compare with the committed files, and change nothing.
        #[arg(long)]
        check: bool,
    },
    /// Report what ROCr and which GPUs a process finds.
    #[command(hide = true)]
    Probe,
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Demo(choice) => demo(&choice),
        Task::Test { choice, rocr_only, arguments } => test(&choice, rocr_only, &arguments),
        Task::Run { choice, inject, command } => run(&choice, &inject, &command),
        Task::Bench(options) => options.run(),
        Task::BenchInfo(choice) => bench::info(&choice),
        Task::Prove(proof) => proof.run(),
        Task::BenchSim(choice) => bench::simulator(&choice),
        Task::Fuzz { seconds, target } => fuzz::run(seconds, target),
        Task::Capi(options) => options.run(),
        Task::Python(task) => task.run(),
        Task::CheckInstall(options) => options.run(),
        Task::CheckLayers => layers::check(),
        Task::CheckPortable => portable::check(),
        Task::Bundle(options) => options.run(),
        Task::Kernels { check } => kernels::build(check),
        Task::Bindgen { check } => bindings::generate(check),
        Task::Probe => probe::report(),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// The examples that check their own results.
const DEMOS: [&str; 7] = ["demo", "zeros", "multi_gpu", "replay", "pipeline", "raw_aql", "printf"];

/// Also checks its result, but makes a GPU fault, which a real one is spared.
const FAULT_DEMO: &str = "fault";

fn demo(choice: &Choice) -> Result<()> {
    let platforms = choice.platforms("dev")?;
    let all = || DEMOS.into_iter().chain([FAULT_DEMO]);
    cargo(["build", "--workspace"]).args(all().map(|name| format!("--example={name}"))).run()?;
    for platform in platforms {
        let has_gpu = platform.has_gpu()?;
        for name in all().filter(|&name| name != FAULT_DEMO || platform.simulation.is_some()) {
            println!("\n== {name} on {platform}");
            let mut demo = platform.command(build_folder("dev")?.join("examples").join(name))?;
            if has_gpu {
                demo.run()?;
            } else {
                println!("There is no GPU here, so it must say so and fail:");
                ensure!(demo.status()?.code() == Some(1), "{name} did not fail as it should");
            }
        }
    }
    Ok(())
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

fn test(choice: &Choice, rocr_only: bool, arguments: &[OsString]) -> Result<()> {
    let platforms = choice.platforms("dev")?;
    if !rocr_only {
        cargo(["test", "--workspace", "--doc", "--"]).args(arguments).run()?;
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
        tests.arg("--").args(arguments).envs(platform.test_variables()?).run()?;
        // `--tests` has run the unit tests on the first platform.
        if (index > 0 || rocr_only) && is_selected(UNIT_TEST_ON_EACH_MACHINE, arguments) {
            let mut test = platform.cargo(["test", "--workspace", "--lib", "--quiet", "--"]);
            test.arg(UNIT_TEST_ON_EACH_MACHINE).envs(platform.test_variables()?).run()?;
        }
    }
    Ok(())
}

/// Becomes the program, so that its exit status and its signals are the caller's to see.
fn run(choice: &Choice, defects: &[String], command: &[OsString]) -> Result<()> {
    let mut platform = choice.platform("dev")?;
    if let Some(simulation) = &mut platform.simulation {
        simulation.options.extend(defects.iter().map(|defect| format!("--inject={defect}")));
    }
    eprintln!("== {platform}");
    let error = platform.command(&command[0])?.args(&command[1..]).exec();
    Err(error).with_context(|| format!("cannot run {:?}", command[0]))
}
