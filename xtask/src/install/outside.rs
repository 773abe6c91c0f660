//! A temporary folder outside the checkout, where Cargo finds none of our settings.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::rocr::Rocr;
use crate::shell::{build_folder, cargo, root};

pub struct Outside {
    top: TempDir,
    /// The checkout's `target`.
    builds: PathBuf,
    pub rocr: Rocr,
}

impl Outside {
    pub fn new(rocr: Rocr) -> Result<Self> {
        let top = tempfile::Builder::new().prefix("hsa-install-").tempdir()?;
        ensure!(!top.path().starts_with(root()), "TMPDIR must be outside the checkout");
        let mut builds = build_folder("dev")?;
        builds.pop();
        Ok(Self { top, builds, rocr })
    }

    /// Makes a folder there, if it is missing.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.top.path().join(name);
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// Runs Cargo in `folder`, and puts what it makes in `target` there.
    ///
    /// Intermediate files join the checkout's, so that other people's crates compile only once.
    pub fn cargo(&self, folder: &Path, arguments: &[&str]) -> Command {
        let mut command = cargo(arguments);
        command.current_dir(folder).env("CARGO_TARGET_DIR", folder.join("target"));
        command.env("CARGO_BUILD_BUILD_DIR", &self.builds).env_remove("GPU_TARGETS");
        command
    }
}

/// Runs the command, which must succeed or else fail, and say `text` on either stream.
///
/// Returns all that it said.
pub fn expect(command: &mut Command, success: bool, text: &str) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let said = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
    ensure!(
        output.status.success() == success && said.contains(text),
        "{command:?} should {} and say {text:?}, but ended with {} and said:\n{said}",
        if success { "succeed" } else { "fail" },
        output.status
    );
    Ok(said)
}
