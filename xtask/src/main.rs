//! The project's own tooling, run as `cargo xtask`.

mod bench;
mod bindings;
mod bundle;
mod capi;
#[path = "../../kernels/clang.rs"]
mod clang;
mod demo;
mod device_libraries;
mod fuzz;
mod install;
mod kernels;
mod layers;
#[cfg(test)]
mod links;
mod platform;
mod portable;
mod probe;
mod prove;
mod python;
mod rocminfo;
mod rocr;
mod shell;
mod test;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use crate::platform::Choice;

/// The tasks use a real GPU where there is one, and simulated machines otherwise.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the examples, which check their results against the CPU.
    Demo(demo::Options),
    /// Run every test.
    Test(test::Options),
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
        Task::Demo(options) => options.run(),
        Task::Test(options) => options.run(),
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
