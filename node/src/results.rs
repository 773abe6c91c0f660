//! What a run has found. It is kept as JSON, for the comparison of nodes.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use hsa_info::report::Report;
use serde::{Deserialize, Serialize};

use crate::archive::Manifest;
use crate::{junit, report, text};

/// Written last, so a node that has it has answered.
const RESULTS: &str = "results.json";
const FILES: [&str; 4] = ["hsa-info.json", "junit.xml", "report.txt", RESULTS];

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub archive: Manifest,
    pub is_simulated: bool,
    pub has_faults: bool,
    /// Whether options left some tests out.
    pub is_sample: bool,
    /// What `hsa-info --check --json` gave.
    pub node: Report,
    pub suites: Vec<Suite>,
}

/// The tests that ran with the same GPUs in view.
#[derive(Serialize, Deserialize)]
pub struct Suite {
    pub name: String,
    pub cases: Vec<Case>,
}

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub seconds: f64,
    /// What a benchmark or a test that failed has printed.
    pub output: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", content = "reason", rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed(String),
    Skipped(String),
}

impl Case {
    /// One that took no time, and printed nothing.
    pub fn new(name: &str, outcome: Outcome) -> Self {
        Self { name: name.into(), outcome, seconds: 0.0, output: Vec::new() }
    }
}

impl Outcome {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed(_) => "failed",
            Self::Skipped(_) => "skipped",
        }
    }

    pub fn failure(&self) -> Option<&str> {
        if let Self::Failed(reason) = self { Some(reason) } else { None }
    }
}

impl Suite {
    /// How many passed, failed and were skipped.
    pub fn counts(&self) -> [usize; 3] {
        let count = |word| self.cases.iter().filter(|case| case.outcome.word() == word).count();
        ["passed", "failed", "skipped"].map(count)
    }
}

impl Results {
    /// Each with its suite's name.
    pub fn cases(&self) -> impl Iterator<Item = (&str, &Case)> {
        self.suites.iter().flat_map(|suite| suite.cases.iter().map(|case| (&*suite.name, case)))
    }

    /// Each failure in a line.
    pub fn failures(&self) -> impl Iterator<Item = (String, &Case)> {
        self.cases().filter_map(|(suite, case)| {
            Some((format!("{suite}: {}: {}", case.name, case.outcome.failure()?), case))
        })
    }

    pub fn has_passed(&self) -> bool {
        self.failures().next().is_none()
    }

    /// Makes the folder, without the files of an earlier run, which could pass for this one's.
    pub fn prepare(folder: &Path) -> Result<()> {
        let mut old = FILES.iter().map(|name| folder.join(name)).filter(|file| file.exists());
        fs::create_dir_all(folder)
            .and_then(|()| old.try_for_each(fs::remove_file))
            .and_then(|()| tempfile::tempfile_in(folder).map(drop))
            .with_context(|| format!("cannot write to {folder:?}"))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let contents = [
            serde_json::to_vec_pretty(&self.node)?,
            junit::document(self)?,
            text(report::lines(self)).into(),
            serde_json::to_vec_pretty(self)?,
        ];
        FILES.iter().map(|name| folder.join(name)).zip(contents).try_for_each(|(file, bytes)| {
            fs::write(&file, bytes).with_context(|| format!("cannot write {file:?}"))
        })
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let read = || Ok(serde_json::from_slice(&fs::read(folder.join(RESULTS))?)?);
        Result::<Self>::context(read(), format!("cannot read its {RESULTS}"))
    }
}
