//! ROCr from conda-forge.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::Install;
use crate::shell::{Run, find_program};

const PACKAGE: &str = "rocr-runtime";

/// Makes an environment in `folder`, of the packages and with the options in `arguments`.
pub fn create(folder: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<()> {
    creation(folder)?.args(arguments).run_aside().context("conda-forge")
}

/// The command for that, without its packages.
pub fn creation(folder: &Path) -> Result<Command> {
    let tool = ["micromamba", "mamba", "conda"].into_iter().find_map(find_program);
    let mut command =
        Command::new(tool.context("conda-forge: there is no micromamba, mamba or conda")?);
    command
        .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(folder);
    Ok(command)
}

/// ROCr, and these other packages of the same version.
pub fn install(folder: &Path, version: &str, extras: &[&str]) -> Result<Install> {
    eprintln!("Installing ROCr {version} from conda-forge into {}", folder.display());
    create(folder, [PACKAGE].iter().chain(extras).map(|package| format!("{package}={version}")))?;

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
