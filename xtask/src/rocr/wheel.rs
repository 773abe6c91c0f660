//! The newest ROCr that runs on an ordinary C library. AMD's HRX project ships it in a Python wheel.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::Install;
use crate::shell::Run;

/// What `--rocm` calls it.
pub const NEWEST: &str = "newest";

/// The pin. Its install's folder has the version, so that a new pin is a new install.
pub const FOLDER: &str = "newest-0.3.0";
const REQUIREMENT: &str = "hrx-solutions==0.3.0 \
    --hash=sha256:20cf02ee24c71695143bf313f9ff1339758cdf9b1825c400d322252877b7e216";
const ROCR_VERSION: &str = "1.21";

/// The folder in the wheel that has ROCr and the libraries that it needs.
const LIBRARIES: &str = "hrx_solutions/_native/lib";

/// Downloads the wheel and keeps its libraries. None of its code is run.
pub fn install(folder: &Path) -> Result<Install> {
    eprintln!("Unpacking ROCr {ROCR_VERSION} from PyPI into {}", folder.display());
    let (unpacked, requirements) = (folder.join("wheel"), folder.join("requirements.txt"));
    fs::create_dir_all(folder)?;
    fs::write(&requirements, REQUIREMENT)?;
    Command::new("python3")
        .args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"])
        .args(["--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--requirement"])
        .arg(&requirements)
        .arg("--target")
        .arg(&unpacked)
        .env("PIP_ROOT_USER_ACTION", "ignore")
        .run_aside()
        .context("PyPI, by python3 -m pip")?;
    let libraries = folder.join("lib");
    fs::rename(unpacked.join(LIBRARIES), &libraries)?;
    fs::remove_dir_all(unpacked)?;
    Ok(Install {
        version: ROCR_VERSION.into(),
        source: "the wheel hrx-solutions".into(),
        prefix: folder.into(),
        libraries,
        loader: None,
    })
}
