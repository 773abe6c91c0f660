//! Running other programs.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, ensure};

/// The top of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// Where Cargo puts what it builds with `profile`.
pub fn build_folder(profile: &str) -> Result<PathBuf> {
    let xtask = env::current_exe()?;
    let target = xtask.ancestors().nth(2).context("xtask is not in a build folder")?;
    Ok(target.join(if profile == "dev" { "debug" } else { profile }))
}

pub fn cargo(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root()).args(arguments);
    command
}

/// A program's file: its name if that is a path, or else its place on `PATH`.
pub fn find_program(name: impl AsRef<Path>) -> Option<PathBuf> {
    let name = name.as_ref();
    if name.components().count() > 1 {
        return name.is_file().then(|| name.to_owned());
    }
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())
}

pub trait Run {
    /// Runs the command, and fails unless it succeeds.
    fn run(&mut self) -> Result<()>;

    /// The same for a step of preparation, which must leave standard output to the user's program.
    fn run_aside(&mut self) -> Result<()>;

    /// The same, and returns its standard output.
    fn text(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).text().map(drop)
    }

    fn run_aside(&mut self) -> Result<()> {
        self.stdout(io::stderr()).text().map(drop)
    }

    fn text(&mut self) -> Result<String> {
        let program = self.get_program().to_owned();
        let output = self
            .stderr(Stdio::inherit())
            .output()
            .with_context(|| format!("cannot run {program:?}"))?;
        ensure!(output.status.success(), "{program:?} failed with {}", output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
