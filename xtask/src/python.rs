//! Installs the Python package as its users do, and checks it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::install::repository;
use crate::platform::{Choice, Platform};
use crate::shell::{Run, build_folder, cargo, root};

#[derive(clap::Subcommand)]
pub enum Task {
    /// Lint the package and all other Python, and run its tests on a GPU.
    Check(Choice),
    /// Install the package outside the checkout, from a wheel and from a git URL.
    CheckInstall(Choice),
    /// Run Python with the package, its adapters and a GPU.
    Run {
        #[command(flatten)]
        choice: Choice,
        /// Python's arguments.
        #[arg(last = true)]
        arguments: Vec<String>,
    },
}

/// The folders that have Python, and the part of them that mypy checks.
const FOLDERS: [&str; 5] =
    ["python", "benches/python", "capi/examples", "tests/triton", "tests/tinygrad"];
const SOURCE: [&str; 3] = ["python/hsa_driver", "python/examples", "benches/python"];

/// A virtual environment.
pub struct Environment(PathBuf);

impl Environment {
    /// One that has the package, built with `profile`, and all its extras.
    pub fn with_package(profile: &str) -> Result<Self> {
        let this = Self::at(root().join(".rocm/python"))?;
        let package = format!("{}[triton,tinygrad,test]", root().join("python").display());
        this.pip("install", profile)?.arg(package).run_aside()?;
        Ok(this)
    }

    fn at(folder: PathBuf) -> Result<Self> {
        if !folder.join("bin/pip").exists() {
            let made =
                Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder).run_aside();
            made.context("this needs Python 3.11 or newer, with venv")?;
        }
        Ok(Self(folder))
    }

    pub fn python(&self) -> PathBuf {
        self.0.join("bin/python")
    }

    pub fn module(&self, name: &str) -> Command {
        let mut command = Command::new(self.python());
        command.args(["-m", name]).current_dir(root());
        command
    }

    /// The folder that has the installed packages.
    pub fn packages(&self) -> Result<PathBuf> {
        let ask = "import sysconfig; print(sysconfig.get_path('platlib'))";
        Ok(Command::new(self.python()).args(["-c", ask]).text()?.trim().into())
    }

    fn pip(&self, verb: &str, profile: &str) -> Result<Command> {
        let mut pip = self.module("pip");
        pip.args([verb, "--quiet", "--disable-pip-version-check"]);
        pip.env("MATURIN_PEP517_ARGS", format!("--profile {profile}"));
        pip.env("CARGO_TARGET_DIR", target()?);
        Ok(pip)
    }
}

fn target() -> Result<PathBuf> {
    Ok(build_folder("dev")?.with_file_name("python"))
}

impl Task {
    pub fn run(&self) -> Result<()> {
        match self {
            Self::Check(choice) => check(choice),
            Self::CheckInstall(choice) => check_install(&choice.platform("dev")?),
            Self::Run { choice, arguments } => {
                let python = Environment::with_package("dev")?.python();
                choice.platform("dev")?.command(python)?.args(arguments).run()
            }
        }
    }
}

fn check(choice: &Choice) -> Result<()> {
    let environment = Environment::with_package("dev")?;
    let manifest = "--manifest-path=python/Cargo.toml";
    cargo(["fmt", "--check", manifest]).run()?;
    let mut clippy = cargo(["clippy", "--locked", manifest, "--", "--deny", "warnings"]);
    clippy.env("CARGO_TARGET_DIR", target()?).env("PYO3_PYTHON", environment.python()).run()?;
    environment.module("ruff").arg("check").args(FOLDERS).run()?;
    environment.module("ruff").args(["format", "--check"]).args(FOLDERS).run()?;
    let mut mypy = environment.module("mypy");
    mypy.arg("--config-file=python/pyproject.toml").args(SOURCE).run()?;
    // It compares the stubs with the module that was built.
    environment.module("mypy.stubtest").arg("hsa_driver._native").current_dir(target()?).run()?;

    let platform = choice.platform("dev")?;
    println!("\n== {platform}");
    let mut tests = platform.command(environment.python())?;
    tests.args([
        "-B",
        "-m",
        "pytest",
        "--quiet",
        "-rs",
        "-p",
        "no:cacheprovider",
        "--import-mode=importlib",
    ]);
    tests
        .arg(root().join("python/tests"))
        .current_dir(target()?)
        .envs(platform.test_variables()?)
        .run()
}

fn check_install(platform: &Platform) -> Result<()> {
    const USE: &str = "import hsa_driver; assert hsa_driver.best_gpu().upload(b'abc').clone().tobytes() == b'abc'";
    let folder = tempfile::tempdir()?;
    let outside = folder.path();
    let environment = Environment::at(outside.join("venv"))?;
    let mut build = environment.pip("wheel", "dev")?;
    build.args(["--no-deps", "--wheel-dir"]).arg(outside).arg(root().join("python")).run()?;
    let mut files = fs::read_dir(outside)?.flatten().map(|file| file.path().display().to_string());
    let wheel = files.find(|name| name.contains("-abi3-")).context("pip made no abi3 wheel")?;
    for source in [wheel, format!("git+{}#subdirectory=python", repository::snapshot()?)] {
        println!("\n== pip install {source}");
        environment.pip("install", "dev")?.args(["--force-reinstall", &source]).run()?;
        platform.command(environment.python())?.args(["-c", USE]).current_dir(outside).run()?;
    }
    Ok(())
}
