//! What `cargo xtask bundle` has packed, and how its programs are started.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

/// How the archive was made.
#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    /// The version and the commit.
    pub source: String,
    /// The processors that have the kernels which need a compiler.
    pub targets: Vec<String>,
    pub is_optimised: bool,
}

impl Manifest {
    /// Whether benchmarks only show that they work.
    pub fn has_brief_benchmarks(&self, is_simulated: bool) -> bool {
        is_simulated || !self.is_optimised
    }
}

pub struct Archive {
    pub folder: PathBuf,
    pub manifest: Manifest,
}

/// They would tell the tests of a simulator, or have them leave some out or fault a GPU unasked.
const NOT_INHERITED: [&str; 4] =
    ["HSA_TEST_FAULTS", "HSA_TEST_MACHINE", "HSA_TEST_SHARE", "HSA_TEST_SIMULATOR"];

impl Archive {
    pub fn open(folder: Option<&Path>) -> Result<Self> {
        let folder = match folder {
            Some(folder) => std::path::absolute(folder)?,
            None => env::current_exe()?.parent().context("this program has no folder")?.into(),
        };
        let file = folder.join("manifest.json");
        let read = || -> Result<Manifest> { Ok(serde_json::from_slice(&fs::read(&file)?)?) };
        let manifest = read().with_context(|| {
            format!("cannot read {file:?}; `cargo xtask bundle` makes the archive that has it")
        })?;
        Ok(Self { folder, manifest })
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.folder.join(program));
        for name in NOT_INHERITED {
            command.env_remove(name);
        }
        command.env("HSA_TEST_REQUIRE_GPU", "1");
        command.env("HSA_TEST_KERNELS", self.folder.join("kernels"));
        command.env("HSA_BENCH_PEERS", self.folder.join("benches"));
        command
    }
}
