//! Runs someone else's program on the simulator, expecting that it may hang.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result};

use crate::platform::build_simulator;
use crate::rocr::Rocr;
use crate::shell::build_folder;

/// What `timeout` exits with when the time is up.
const TIMED_OUT: i32 = 124;

#[derive(clap::Args)]
pub struct Simulator {
    /// Give up on a run after this long.
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    timeout: u32,

    /// Options for hsa-sim, such as a seed.
    #[arg(last = true, value_name = "SIMULATOR_OPTIONS")]
    options: Vec<OsString>,
}

pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
}

impl Simulator {
    pub fn build() -> Result<()> {
        build_simulator("dev").map(drop)
    }

    /// A command for [`finish`].
    pub fn command(&self, machine: &str, rocr: &Rocr, program: &Path) -> Result<Command> {
        let mut command = Command::new("timeout");
        command.arg("--kill-after=10").arg(self.timeout.to_string());
        command.arg(build_folder("dev")?.join("hsa-sim")).args(["--machine", machine]);
        command.args(&self.options).arg("--").args(rocr.wrapper()).arg(program);
        Ok(command)
    }
}

/// Runs the command, and then ends whatever it left behind: a test that dies may leave a forked
/// child spinning.
pub fn finish(command: &mut Command) -> Result<Ending> {
    command.stdin(Stdio::null()).process_group(0);
    let mut child = command.spawn().context("cannot run timeout")?;
    let status = child.wait()?;
    // SAFETY: `killpg` touches no memory.
    unsafe { libc::killpg(child.id().try_into()?, libc::SIGKILL) };
    Ok(if status.code() == Some(TIMED_OUT) { Ending::TimedOut } else { Ending::Exited(status) })
}

/// A folder under `target/` for what a proof builds and logs.
pub fn output_folder(proof: &str) -> Result<PathBuf> {
    let folder = build_folder("dev")?.with_file_name("prove").join(proof);
    fs::create_dir_all(&folder)?;
    Ok(folder)
}
