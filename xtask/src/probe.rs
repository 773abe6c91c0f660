//! What a process finds. It is asked in a child, since a process can load only one ROCr.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use hsa::Runtime;
use hsa::sys::Library;
use serde::{Deserialize, Serialize};

use crate::shell::Run;

#[derive(Serialize, Deserialize)]
pub struct Findings {
    /// The ROCr that loads, if one does.
    pub library: Option<PathBuf>,
    pub is_6_or_newer: bool,
    /// Why there is no GPU to use, if there is none.
    pub no_gpu: Option<String>,
}

/// Asks a child, which `launch` starts from the path of this program.
pub fn ask(launch: impl FnOnce(PathBuf) -> Result<Command>) -> Result<Findings> {
    let output = launch(env::current_exe()?)?.arg("probe").text()?;
    // ROCr may print before it.
    Ok(serde_json::from_str(output.lines().last().unwrap_or_default())?)
}

/// The child's side.
pub fn report() -> Result<()> {
    // SAFETY: no path is given.
    let library = unsafe { Library::load(None) }.ok();
    let findings = Findings {
        // Version numbers vary with the packager, but VMM came with 6.0.
        is_6_or_newer: library
            .as_ref()
            .is_some_and(|library| library.api().hsa_amd_vmem_map.is_some()),
        library: library.map(|library| library.path().to_owned()),
        no_gpu: Runtime::open()
            .and_then(|runtime| runtime.gpus())
            .err()
            .map(|error| error.to_string()),
    };
    println!("\n{}", serde_json::to_string(&findings)?);
    Ok(())
}
