//! Failures to load code.

use std::io;
use std::path::PathBuf;

use crate::hsa::Status;

/// Why a code object could not be loaded, or a kernel or a variable could not be found in it.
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

    /// The file exceeds a limit. Every limit is far above what real libraries need.
    #[error("the code is too large: the limit is {limit} {what}")]
    TooLarge {
        /// What is counted.
        what: &'static str,
        /// The most that is allowed.
        limit: u64,
    },

    /// The code was built for other GPUs.
    #[error("the code is for {}, but {agent} needs code for {needed}", targets(.found))]
    WrongTarget {
        /// The agent.
        agent: String,
        /// The targets in the file, sorted.
        found: Vec<String>,
        /// The agent's target, and its generic one if it has one.
        needed: String,
    },

    /// A library keeps its GPU code in separate kpack archives, and no archive with that code was
    /// found.
    #[error(
        "the GPU code of {library:?} is in a kpack archive, and was not found in {}; install \
         ROCm's package for this GPU, or name the archive in ROCM_KPACK_PATH",
        sample(.searched)
    )]
    NoArchive {
        /// The library's name in its archives.
        library: String,
        /// The paths that were tried. A `*` stands for any target.
        searched: Vec<String>,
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

    /// The module has no variable of that name.
    #[error("no variable named {name:?}; the module has {}", sample(.available))]
    NoVariable {
        /// The name that was asked for.
        name: String,
        /// The module's variables.
        available: Vec<String>,
    },

    /// The code uses names that neither it nor the caller defines.
    #[error("the code uses {} without defining it; give it a buffer in Externals", sample(.names))]
    Undefined {
        /// The names.
        names: Vec<String>,
    },

    /// A variable cannot be defined or used in this way.
    #[error("the variable {name:?} {problem}")]
    Variable {
        /// The variable.
        name: String,
        /// What stands in the way.
        problem: String,
    },

    /// A dropped module was unloaded without running its destructors.
    #[error("the destructors of a dropped module could not be launched: {error}")]
    Destructors {
        /// Why not.
        error: Box<crate::Error>,
    },
}

fn targets(names: &[String]) -> String {
    const SHOWN: usize = 64;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|it| it.escape_debug().to_string()).collect();
    match names.len() {
        0 => "no GPU".to_owned(),
        1..=SHOWN => shown.join(", "),
        len => format!("{} and {} more", shown.join(", "), len - SHOWN),
    }
}

/// Libraries hold thousands of kernels, so the message lists only the first few.
fn sample(names: &[String]) -> String {
    const SHOWN: usize = 16;
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => format!("{names:?}"),
        len => format!("{:?} and {} more", &names[..SHOWN], len - SHOWN),
    }
}
