//! Runs tinygrad's own tests, and a language model, on the device of `hsa_driver.tinygrad`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::simulator::output_folder;
use crate::platform::{Choice, Platform};
use crate::python::Environment;
use crate::rocr::{conda, keep_part};
use crate::shell::{Run, root};

/// The tests of operations, the JIT and graphs, in a checkout.
const TESTS: [&str; 6] = [
    "test/backend/test_ops.py",
    "test/backend/test_jit.py",
    "test/backend/test_symbolic_jit.py",
    "test/backend/test_graph.py",
    "test/backend/test_subbuffer.py",
    "test/test_tiny.py",
];

#[derive(clap::Args)]
pub struct Options {
    /// A checkout of tinygrad 0.14, for all its tests of operations, the JIT and graphs. They compare
    /// with PyTorch, which comes from conda-forge. Without it, only the tests in tinygrad's package run.
    #[arg(long, value_name = "FOLDER")]
    checkout: Option<PathBuf>,
    /// How many tokens the model adds to its prompt. With 0 it is left out.
    #[arg(long, value_name = "COUNT", default_value_t = 8)]
    tokens: u32,
    #[command(flatten)]
    choice: Choice,
    /// Arguments for pytest, such as `-k conv`.
    #[arg(last = true)]
    arguments: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    let (environment, platform) =
        (Environment::with_package("dev")?, options.choice.platform("dev")?);
    println!("\n== tinygrad's tests on {platform}");
    let tests = run_tests(options, &environment, &platform);
    if options.tokens > 0 {
        println!("\n== distilgpt2");
        compare_tokens(options.tokens, &environment, &platform)?;
    }
    tests.context("some of tinygrad's tests have failed, for the causes above")
}

fn run_tests(options: &Options, environment: &Environment, platform: &Platform) -> Result<()> {
    // The tests must find the installed tinygrad, and not the one beside them.
    let folder = output_folder("tinygrad")?.join("tests");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir(&folder)?;
    let packages = environment.packages()?;
    ["hsa_driver", "tinygrad"]
        .iter()
        .try_for_each(|it| symlink(packages.join(it), folder.join(it)))?;
    let (source, python, tests) = match &options.checkout {
        Some(checkout) => (checkout.clone(), python_with_torch()?, &TESTS[..]),
        None => (source_package(environment)?, environment.python(), &TESTS[TESTS.len() - 1..]),
    };
    let parts = ["test", "extra"].map(|part| source.join(part));
    Command::new("cp").arg("-R").args(parts.iter().filter(|it| it.exists())).arg(&folder).run()?;

    let mut pytest = with_tinygrad(platform, &python, "HSA")?;
    pytest.args(["-m", "pytest", "--quiet", "--tb=line", "-rf", "-p", "on_hsa"]);
    pytest.args(tests).args(&options.arguments).current_dir(&folder);
    pytest.env("PYTHONPATH", root().join("tests/tinygrad")).run()
}

fn compare_tokens(count: u32, environment: &Environment, platform: &Platform) -> Result<()> {
    let generate = |device| {
        let mut python = with_tinygrad(platform, &environment.python(), device)?;
        let text = python
            .arg(root().join("python/examples/gpt2.py"))
            .arg(format!("--tokens={count}"))
            .text()?;
        print!("{device}: {text}");
        anyhow::Ok(text)
    };
    ensure!(generate("HSA")? == generate("CPU:LLVM")?, "the tokens differ");
    Ok(())
}

fn with_tinygrad(platform: &Platform, python: &Path, device: &str) -> Result<Command> {
    let mut command = platform.command(python)?;
    command
        .arg("-B")
        .env("DEV", device)
        // tinygrad works out constants on the CPU.
        .env("CC", "clang-19")
        .env("CACHEDB", output_folder("tinygrad")?.join("cache.db"));
    Ok(command)
}

/// The unpacked source package of the tinygrad that is installed.
fn source_package(environment: &Environment) -> Result<PathBuf> {
    let ask = "from importlib.metadata import version; print(version('tinygrad'))";
    let version = Command::new(environment.python()).args(["-c", ask]).text()?.trim().to_owned();
    let name = format!("tinygrad-{version}");
    keep_part(&name, &name, |folder| {
        let mut pip = environment.module("pip");
        pip.args(["download", "--quiet", "--no-deps", "--no-binary=tinygrad", "--dest"])
            .arg(folder);
        pip.arg(format!("tinygrad=={version}")).run_aside()?;
        Command::new("tar").args(["xf", &format!("{name}.tar.gz")]).current_dir(folder).run_aside()
    })
}

fn python_with_torch() -> Result<PathBuf> {
    let folder = root().join(".rocm/pytorch");
    if !folder.join("bin/pytest").exists() {
        conda::create(&folder, ["python=3.11", "pytorch-cpu", "numpy", "pytest", "hypothesis"])?;
    }
    Ok(folder.join("bin/python"))
}
