//! Compiles the kernels of `tests/triton` with the real Triton, runs them on simulated GPUs through
//! `hsa_driver.triton`, and compares their results with numpy's.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::simulator::{Ending, Simulator, finish, output_folder};
use crate::python::Environment;
use crate::rocr::{Install, Rocr};
use crate::shell::root;

const PROCESSORS: [&str; 6] = ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201"];

/// The cases of `--sample`: products in several types and layouts, and conversions both ways.
const SAMPLE: [&str; 6] = [
    "attention-fp16",
    "matmul-i8-64*",
    "matmul-fp8e4*-32x32x32",
    "scaled-matmul-e2m1-16",
    "cast-fp32-fp8e4*",
    "cast-fp8e5*-fp32",
];

#[derive(clap::Args)]
pub struct Options {
    /// Run only the cases that match, such as 'matmul-*'.
    #[arg(value_name = "PATTERN")]
    patterns: Vec<String>,
    /// Run only a few cases, as CI does.
    #[arg(long, conflicts_with = "patterns")]
    sample: bool,
    /// Use only this processor. It can be repeated.
    #[arg(long, value_name = "NAME", value_parser = PROCESSORS)]
    processor: Vec<String>,
    /// Use the ROCr of this version. Older ones do not know every processor.
    #[arg(long, value_name = "VERSION", default_value = "newest")]
    rocm: String,
    #[command(flatten)]
    simulator: Simulator,
}

pub fn run(options: &Options) -> Result<()> {
    let environment = Environment::with_package("dev")?;
    let rocr = Rocr::Private(Install::of_version(&options.rocm)?);
    Simulator::build()?;
    let mut failed = Vec::new();
    for processor in PROCESSORS {
        if options.processor.is_empty() || options.processor.iter().any(|it| it == processor) {
            println!("\n== Triton for {processor}, on {rocr}");
            if !holds(options, &environment, &rocr, processor)? {
                failed.push(processor);
            }
        }
    }
    ensure!(failed.is_empty(), "cases failed on {}", failed.join(", "));
    Ok(())
}

fn holds(
    options: &Options,
    environment: &Environment,
    rocr: &Rocr,
    processor: &str,
) -> Result<bool> {
    let output = output_folder("triton")?;
    let machine = output.join(format!("{processor}.json"));
    let agents = json!([
        {"number": 1, "kind": "cpu", "name": "CPU"},
        {"number": 2, "kind": "gpu", "name": processor},
    ]);
    fs::write(&machine, json!({"schema_version": 1, "agents": agents}).to_string())?;
    let machine = machine.to_str().context("the build folder's path is not UTF-8")?;

    let log = output.join(format!("{processor}.log"));
    let mut python = options.simulator.command(machine, rocr, &environment.python())?;
    python.arg("-B").arg(root().join("tests/triton/main.py"));
    python.args(&options.patterns).args(SAMPLE.iter().filter(|_| options.sample));
    python.env("TRITON_CACHE_DIR", output.join("cache")).stderr(fs::File::create(&log)?);
    // Triton 3.9 warns unless it is told whether to fuse products with sums.
    python.env("TRITON_DEFAULT_FP_FUSION", "1");
    let has_ended_well = matches!(finish(&mut python)?, Ending::Exited(it) if it.success());
    let messages = fs::read_to_string(&log)?;
    let is_clean = has_ended_well && !messages.contains("hsa-sim: warning");
    if !is_clean {
        println!("{}", messages.trim_end());
    }
    Ok(is_clean)
}
