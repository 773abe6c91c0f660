//! Failures to load code.

use std::io;
use std::path::PathBuf;

use crate::Status;

/// Why a code object could not be loaded, or gave no kernel.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CodeObjectError {
    /// The file could not be read.
    #[error("cannot read the code object {path:?}: {error}")]
    Read {
        /// The file.
        path: PathBuf,
        /// The system's answer.
        error: io::Error,
    },

    /// The bytes are not a whole AMD GPU code object.
    #[error("not a valid AMD GPU code object: {reason}")]
    Malformed {
        /// What is wrong with them.
        reason: String,
    },

    /// The code object is valid, but uses something that this library does not load.
    #[error("unsupported code object: {reason}")]
    Unsupported {
        /// What it uses.
        reason: String,
    },

    /// The code was built for another GPU.
    #[error(
        "the code object is for {}, but {agent} needs code for {needed}",
        .found.escape_debug()
    )]
    WrongTarget {
        /// The agent.
        agent: String,
        /// The code object's target.
        found: String,
        /// The agent's target.
        needed: String,
    },

    /// The code suits the GPU, but ROCr does not know its format or its generic target.
    #[error("this ROCr is too old for a version {version} code object for {target}: {status}")]
    RuntimeTooOld {
        /// The code object's version.
        version: u8,
        /// The code object's target.
        target: String,
        /// The runtime's answer.
        status: Status,
    },

    /// The module has no kernel of that name.
    #[error("no kernel named {name:?}; the module has {}", sample(.available))]
    NoKernel {
        /// The name that was asked for.
        name: String,
        /// The module's kernels.
        available: Vec<String>,
    },
}

/// Libraries hold thousands of kernels, so the message lists only the first.
fn sample(names: &[String]) -> String {
    const SHOWN: usize = 16;
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => format!("{names:?}"),
        len => format!("{:?} and {} more", &names[..SHOWN], len - SHOWN),
    }
}
