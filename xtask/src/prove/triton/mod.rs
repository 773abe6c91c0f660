//! Compiles the kernels of `tests/triton` with the real Triton, runs them on simulated GPUs, and
//! compares their results with numpy's.

pub mod launch;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::simulator::{Ending, Simulator, finish, output_folder};
use crate::rocr::{Install, Rocr, keep_part};
use crate::shell::{Run, root};

/// The pins. The folder has Triton's version, so that a new pin is a new install.
const REQUIREMENTS: [&str; 3] = ["triton==3.9.0", "numpy==2.4.6", "ml_dtypes==0.7.0"];
const FOLDER: &str = "triton-3.9.0";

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
    let packages = install().context("cannot install Triton by python3 -m pip")?;
    let rocr = Rocr::Private(Install::of_version(&options.rocm)?);
    Simulator::build()?;
    let mut failed = Vec::new();
    for processor in PROCESSORS {
        if options.processor.is_empty() || options.processor.iter().any(|it| it == processor) {
            println!("\n== Triton for {processor}, on {rocr}");
            if !holds(options, &packages, &rocr, processor)? {
                failed.push(processor);
            }
        }
    }
    ensure!(failed.is_empty(), "cases failed on {}", failed.join(", "));
    Ok(())
}

fn holds(options: &Options, packages: &Path, rocr: &Rocr, processor: &str) -> Result<bool> {
    let output = output_folder("triton")?;
    let cases = output.join(processor);
    let python = |step: &str| {
        let mut command = Command::new("python3");
        command.arg("-B").arg(root().join("tests/triton/main.py")).args([step, processor]);
        command.arg(&cases).args(&options.patterns).args(SAMPLE.iter().filter(|_| options.sample));
        command.env("PYTHONPATH", packages).env("TRITON_CACHE_DIR", output.join("cache"));
        // Triton 3.9 warns unless it is told whether to fuse products with sums.
        command.env("TRITON_DEFAULT_FP_FUSION", "1");
        command
    };
    if cases.exists() {
        fs::remove_dir_all(&cases)?;
    }
    python("compile").run()?;

    let machine = output.join(format!("{processor}.json"));
    let agents = json!([
        {"number": 1, "kind": "cpu", "name": "CPU"},
        {"number": 2, "kind": "gpu", "name": processor},
    ]);
    fs::write(&machine, json!({"schema_version": 1, "agents": agents}).to_string())?;
    let machine = machine.to_str().context("the build folder's path is not UTF-8")?;

    // Each case has a process of its own, since an unknown instruction ends the process.
    let mut all_are_clean = true;
    for case in fs::read_dir(&cases)? {
        let case = case?.path();
        let log = case.join("stderr");
        let mut launch = options.simulator.command(machine, rocr, &env::current_exe()?)?;
        launch.args(["prove", "launch"]).arg(&case).stderr(fs::File::create(&log)?);
        let has_ended_well = matches!(finish(&mut launch)?, Ending::Exited(it) if it.success());
        let messages = fs::read_to_string(&log)?;
        if !has_ended_well || messages.contains("hsa-sim: warning") {
            println!("FAILED {}:\n{}", case.display(), messages.trim_end());
            all_are_clean = false;
        }
    }
    Ok(python("check").status()?.success() && all_are_clean)
}

/// The folder that has Triton and numpy.
fn install() -> Result<PathBuf> {
    keep_part(FOLDER, "packages", |folder| {
        eprintln!("Installing {} from PyPI", REQUIREMENTS.join(", "));
        Command::new("python3")
            .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"])
            .args(["--no-compile", "--only-binary=:all:", "--target"])
            .arg(folder.join("packages"))
            .args(REQUIREMENTS)
            .env("PIP_ROOT_USER_ACTION", "ignore")
            .run_aside()
    })
}
