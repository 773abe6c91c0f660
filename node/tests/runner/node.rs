//! Runs the runner on `../archive`, whose programs are scripts that misbehave on request.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

pub const ARCHIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/archive");
pub const RUNNER: &str = env!("CARGO_BIN_EXE_hsa-node-test");

pub struct Node {
    pub scratch: TempDir,
    pub command: Command,
}

impl Node {
    /// The results go to `results` in the scratch folder.
    pub fn new(arguments: &str) -> Self {
        Self::writing_to("results".as_ref(), arguments)
    }

    pub fn writing_to(output: &Path, arguments: &str) -> Self {
        Self::of(ARCHIVE.as_ref(), output, arguments)
    }

    pub fn of(archive: &Path, output: &Path, arguments: &str) -> Self {
        let (scratch, mut command) = (TempDir::new().unwrap(), Command::new(RUNNER));
        command.arg("--archive").arg(archive);
        command.arg("--output").arg(output).args(arguments.split_whitespace());
        command.current_dir(scratch.path()).env("SCRATCH", scratch.path());
        // These tests may themselves run on a simulator.
        command.env_remove("HSA_SIM_ROOT").env_remove("ROCR_VISIBLE_DEVICES");
        Self { scratch, command }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn with_a_broken_gpu(self) -> Self {
        fs::write(self.scratch.path().join("broken"), "").unwrap();
        self
    }

    #[track_caller]
    pub fn ends(mut self, status: i32) -> Self {
        printed(self.command.output().unwrap(), status);
        self
    }

    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.scratch.path().join(name)).unwrap_or_default()
    }

    #[track_caller]
    pub fn reports(self, pieces: &[&str]) -> Self {
        assert_holds(&self.file("results/report.txt"), pieces);
        self
    }
}

/// Both streams, of a program that must have ended so.
#[track_caller]
pub fn printed(output: Output, status: i32) -> String {
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{text}");
    assert!(!text.contains('\x1b'), "{text:?}");
    text
}

#[track_caller]
pub fn assert_holds(text: &str, pieces: &[&str]) {
    pieces.iter().for_each(|piece| assert!(text.contains(piece), "{piece:?} is not in:\n{text}"));
}
