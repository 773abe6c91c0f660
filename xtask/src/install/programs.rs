//! Installs `hsa-sim` and `hsa-info`, and runs the one on the other.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::outside::{Outside, expect};
use crate::shell::Run;

/// Every ROCr that we support knows its GPUs.
pub const MACHINE: &str = "mi210";
pub const PROCESSOR: &str = "gfx90a";
const HEALTHY: &str = "OK: 3 GPUs passed";

/// The folder that has them.
pub struct Programs<'a> {
    pub outside: &'a Outside,
    pub folder: PathBuf,
}

impl<'a> Programs<'a> {
    /// Runs `cargo install` with each of `sources` as its arguments, into a new folder `name`.
    pub fn install(
        outside: &'a Outside,
        name: &str,
        profile: &str,
        sources: impl IntoIterator<Item = Vec<OsString>>,
    ) -> Result<Self> {
        let prefix = outside.folder(name)?;
        for source in sources {
            let arguments = ["install", "--quiet", "--locked", "--root=.", "--profile", profile];
            outside.cargo(&prefix, &arguments).args(source).run()?;
        }
        Ok(Self { outside, folder: prefix.join("bin") })
    }

    /// `hsa-sim`, waiting for its command.
    pub fn simulate(&self, machine: &str) -> Command {
        let mut command = Command::new(self.folder.join("hsa-sim"));
        command.args(["--machine", machine, "--"]).current_dir(&self.folder);
        command
    }

    /// Runs `program` on the usual machine, with a ROCr.
    pub fn run(&self, program: &Path) -> Command {
        let mut command = self.simulate(MACHINE);
        command.args(self.outside.rocr.wrapper()).arg(program);
        command
    }

    pub fn check(&self) -> Result<()> {
        expect(self.run(&self.folder.join("hsa-info")).arg("--check"), true, HEALTHY).map(drop)
    }

    /// The same with no code allowed in `TMPDIR` and a read-only home, in mounts of our own.
    ///
    /// `hsa-info --check` works in child processes, so the driver must reach those too.
    pub fn check_on_a_hardened_machine(&self) -> Result<()> {
        const HARDEN: &str = r#"mount -t tmpfs -o noexec tmpfs "$TMPDIR" &&
            mount -t tmpfs -o ro tmpfs "$HOME" && exec "$@""#;
        let hardened = || -> Result<Command> {
            let mut command = Command::new("unshare");
            command.args(["--map-root-user", "--mount", "sh", "-c", HARDEN, "sh"]);
            command.env("TMPDIR", self.outside.folder("noexec")?);
            command.env("HOME", self.outside.folder("read-only")?);
            Ok(command)
        };
        if let Err(error) = hardened()?.arg("true").run() {
            println!("SKIPPED: a noexec TMPDIR, which needs a mount namespace: {error:#}");
            return Ok(());
        }
        let info = self.run(&self.folder.join("hsa-info"));
        let mut command = hardened()?;
        command.arg(info.get_program()).args(info.get_args()).arg("--check");
        expect(&mut command, true, HEALTHY).map(drop)
    }
}
