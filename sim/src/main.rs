//! `hsa-sim` runs a program on a simulated AMD GPU machine, under the real ROCr.

mod child;
mod host_files;
mod topology;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::PossibleValuesParser;
use hsa_sim_machine::{FAILURE_STATUS, Machine, NAMES, ROOT_VARIABLE, Setup};

const DRIVER_FILE: &str = "libhsa_sim_driver.so";

/// Runs a program on a simulated AMD GPU machine, under the real ROCr.
///
/// The exit status is the command's, or 125 if the simulator cannot go on.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// The machine to simulate.
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(NAMES))]
    machine: String,

    /// Complete each kernel's packet without running it, to measure host costs.
    #[arg(long)]
    no_execute: bool,

    /// Make a device file fail to open with ENOENT, EACCES, EPERM or EIO, as in /dev/kfd=EACCES.
    #[arg(long, value_name = "FILE=ERRNO", value_parser = parse_denial)]
    deny: Vec<(PathBuf, i32)>,

    /// The program and its arguments.
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

fn parse_denial(text: &str) -> Result<(PathBuf, i32), &'static str> {
    let (file, name) = text.split_once('=').ok_or("expected FILE=ERRNO")?;
    let errno = match name {
        "ENOENT" => libc::ENOENT,
        "EACCES" => libc::EACCES,
        "EPERM" => libc::EPERM,
        "EIO" => libc::EIO,
        _ => return Err("the errno must be ENOENT, EACCES, EPERM or EIO"),
    };
    Ok((file.into(), errno))
}

fn main() -> ExitCode {
    ExitCode::from(run(Options::parse()).unwrap_or_else(|error| {
        eprintln!("hsa-sim: {error:#}");
        FAILURE_STATUS
    }))
}

fn run(options: Options) -> Result<u8> {
    let machine = Machine::named(&options.machine).context("no such machine")?;
    let devices = host_files::device_files(&machine);
    for (file, _) in &options.deny {
        ensure!(
            devices.contains(file),
            "{file:?} is not one of this machine's devices, {devices:?}"
        );
    }
    let root = tempfile::Builder::new()
        .prefix("hsa-sim-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    let setup = Setup { machine, execute: !options.no_execute, denied: options.deny };
    lay_out(&setup, root.path()).with_context(|| format!("cannot write to {:?}", root.path()))?;

    let mut command = Command::new(&options.command[0]);
    command
        .args(&options.command[1..])
        .env(ROOT_VARIABLE, root.path())
        .env("LD_PRELOAD", preload(root.path())?);
    child::run(command)
}

fn lay_out(setup: &Setup, root: &Path) -> std::io::Result<()> {
    setup.save(root)?;
    let mut files =
        host_files::files(&setup.machine).into_iter().chain(topology::files(&setup.machine));
    files.try_for_each(|(path, text)| {
        let path = root.join(path.trim_start_matches('/'));
        std::fs::create_dir_all(path.parent().unwrap_or(root))?;
        std::fs::write(path, text)
    })?;
    host_files::link_class(root)
}

/// Our driver ahead of the caller's own preloads.
fn preload(root: &Path) -> Result<OsString> {
    let driver = env::current_exe()?.with_file_name(DRIVER_FILE);
    ensure!(driver.exists(), "{driver:?} is missing: build the hsa-sim-driver package too");
    // The loader splits its list at spaces and colons, which a checkout's path may hold.
    let link = root.join(DRIVER_FILE);
    let is_separator = |byte: &u8| b" :".contains(byte);
    ensure!(
        !link.as_os_str().as_encoded_bytes().iter().any(is_separator),
        "TMPDIR must hold no space or colon"
    );
    std::os::unix::fs::symlink(driver, &link)?;
    let mut list = link.into_os_string();
    if let Some(inherited) = env::var_os("LD_PRELOAD") {
        list.extend([":".into(), inherited]);
    }
    Ok(list)
}
