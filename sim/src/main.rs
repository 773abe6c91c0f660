//! `hsa-sim` runs a program on a simulated AMD GPU machine, under the real ROCr.

mod child;
mod host_files;
mod machine_file;
mod options;
mod pci;
mod preload;
mod topology;

use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use hsa_sim_machine::{FAILURE_STATUS, ROOT_VARIABLE, Setup};

use crate::options::Options;
use crate::preload::Preload;

fn main() -> ExitCode {
    ExitCode::from(run(Options::parse()).unwrap_or_else(|error| {
        eprintln!("hsa-sim: {error:#}");
        FAILURE_STATUS
    }))
}

fn run(options: Options) -> Result<u8> {
    let setup = options.setup()?;
    let root = tempfile::Builder::new()
        .prefix("hsa-sim-")
        .tempdir()
        .context("cannot make a temporary folder")?;
    lay_out(&setup, options.module.as_deref(), root.path())
        .with_context(|| format!("cannot write to {:?}", root.path()))?;
    let preload = Preload::unpack(root.path())?;

    let mut command = Command::new(&options.command[0]);
    command
        .args(&options.command[1..])
        .env(ROOT_VARIABLE, root.path())
        .env("LD_PRELOAD", preload.list());
    child::run(command)
}

fn lay_out(setup: &Setup, module: Option<&str>, root: &Path) -> std::io::Result<()> {
    let write = |(path, text): host_files::File| {
        let path = root.join(path.trim_start_matches('/'));
        std::fs::create_dir_all(path.parent().unwrap_or(root))?;
        std::fs::write(path, text)
    };
    setup.save(root)?;
    if module == Some("wsl") {
        return host_files::wsl(&setup.machine).into_iter().try_for_each(write);
    }
    (host_files::files(&setup.machine).into_iter())
        .chain(host_files::module(module.or(setup.machine.module.as_deref())))
        .chain(setup.noexec.then(host_files::noexec_mounts))
        .chain(topology::files(&setup.machine))
        .try_for_each(write)?;
    pci::lay_out(setup, root)?;
    host_files::link_class(root)
}
