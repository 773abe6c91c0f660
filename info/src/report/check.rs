//! The outcome of `--check`.

use serde::{Deserialize, Serialize};

use super::{Agent, records};

records! {
    /// The outcome of `--check`.
    pub struct Check {
        /// Whether the exit status is 0.
        pub ok: bool,
        /// The line that is printed last.
        pub reason: String,
        /// The GPUs that were exercised.
        pub gpus: Vec<GpuCheck>,
        /// What was found, the worst first.
        pub findings: Vec<Finding>,
        /// What was tested, in words.
        pub tested: Vec<String>,
    }

    /// How far one GPU got.
    pub struct GpuCheck {
        /// The GPU.
        pub gpu_index: u64,
        /// Whether it passed every step.
        pub ok: bool,
        /// The steps that it passed.
        pub passed: Vec<String>,
    }

    /// Something that is wrong, or worth knowing.
    pub struct Finding {
        /// How much it matters.
        pub severity: Severity,
        /// A name for scripts, such as no-vmm.
        pub code: String,
        /// The indices of the GPUs that it is about. Empty if it is about the machine.
        pub gpus: Vec<u64>,
        /// What was seen.
        pub evidence: String,
        /// What to do.
        pub remedy: String,
    }
}

/// How much a finding matters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// It fails the check.
    #[default]
    Failure,
    /// It fails the check under `--strict`.
    Warning,
    /// It never fails the check.
    Note,
}

impl Severity {
    pub fn finding(self, code: &str, evidence: impl ToString, remedy: impl ToString) -> Finding {
        let (evidence, remedy) = (evidence.to_string(), remedy.to_string());
        Finding { severity: self, code: code.into(), gpus: Vec::new(), evidence, remedy }
    }
}

impl Finding {
    pub fn about<'a>(self, gpus: impl IntoIterator<Item = &'a Agent>) -> Self {
        Self { gpus: gpus.into_iter().filter_map(|gpu| gpu.gpu_index).collect(), ..self }
    }
}
