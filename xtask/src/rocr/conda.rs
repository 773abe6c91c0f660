//! ROCr from conda-forge.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::Install;
use crate::shell::{Run, find_program};

const PACKAGE: &str = "rocr-runtime";

/// ROCr, and these other packages of the same version.
pub fn install(folder: &Path, version: &str, extras: &[&str]) -> Result<Install> {
    let tool = ["micromamba", "mamba", "conda"].into_iter().find_map(find_program);
    let tool = tool.context("conda-forge: there is no micromamba, mamba or conda")?;
    eprintln!("Installing ROCr {version} from conda-forge into {}", folder.display());
    Command::new(tool)
        .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(folder)
        .args([PACKAGE].iter().chain(extras).map(|package| format!("{package}={version}")))
        .run_aside()
        .context("conda-forge")?;

    // The package's record is named PACKAGE-VERSION-BUILD.json.
    let exact = fs::read_dir(folder.join("conda-meta"))?.flatten().find_map(|record| {
        Some(record.file_name().to_str()?.strip_prefix(PACKAGE)?.split('-').nth(1)?.to_owned())
    });
    Ok(Install {
        version: exact.context("conda-forge: the package was not installed")?,
        source: "conda-forge".into(),
        prefix: folder.into(),
        libraries: folder.join("lib"),
        loader: None,
    })
}
