//! Builds programs for the old glibc, in the usual build folder.
//!
//! A library's code is the same for any glibc, and only the link differs. Flags that Cargo knows of
//! would have it build every library again, so a wrapper adds them behind its back.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::glibc::{self, OldGlibc};
use crate::shell::{Run, cargo};

/// The flags are in variables, so that no path is read as a script.
const WRAPPER: &str = r#"#!/bin/sh
exec "$@" -C "link-arg=$FLAG_1" -C "link-arg=$FLAG_2" -C "link-arg=$FLAG_3"
"#;

/// These keep their debug assertions.
const CHECKED: [&str; 3] = ["--test=gpu", "--test=faults", "--bin=hsa-node-test"];
const TIMED: [&str; 2] = ["--bench=costs", "--bin=hsa-info"];

/// Each one's file, by the name of its target.
pub struct Programs(BTreeMap<String, PathBuf>);

#[derive(Deserialize)]
struct Artifact {
    target: Target,
    executable: PathBuf,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    src_path: PathBuf,
}

impl Programs {
    pub fn build(glibc: &OldGlibc, folder: &Path, quick: bool, simulator: bool) -> Result<Self> {
        let wrapper = folder.join("rustc-wrapper");
        fs::write(&wrapper, WRAPPER)?;
        fs::set_permissions(&wrapper, Permissions::from_mode(0o755))?;
        let mut checked =
            Vec::from_iter(CHECKED.into_iter().chain(simulator.then_some("--bin=hsa-sim")));
        let mut builds = vec![];
        match quick {
            true => checked.extend(TIMED),
            false => builds.push(("bench", TIMED.to_vec())),
        }
        builds.push(("dev", checked));

        let mut files = BTreeMap::new();
        for (profile, targets) in builds {
            let build = || -> Result<Vec<Artifact>> {
                // The whole workspace has the features with which the tests were built.
                let messages = cargo(["build", "--workspace", "--profile", profile])
                    .arg("--message-format=json-render-diagnostics")
                    .args(&targets)
                    .env("RUSTC_WRAPPER", &wrapper)
                    .envs(["FLAG_1", "FLAG_2", "FLAG_3"].into_iter().zip(glibc.flags()))
                    .text()?;
                let is_wanted = |it: &Artifact| {
                    targets.iter().any(|flag| flag.ends_with(&format!("={}", it.target.name)))
                };
                let artifacts = messages.lines().filter_map(|line| serde_json::from_str(line).ok());
                Ok(artifacts.filter(is_wanted).collect())
            };
            // Cargo takes one that it has linked for this system to be up to date.
            for stale in build()?.iter().filter(|it| glibc::check(&it.executable).is_err()) {
                File::open(&stale.target.src_path)?.set_modified(SystemTime::now())?;
            }
            files.extend(build()?.into_iter().map(|it| (it.target.name, it.executable)));
        }
        Ok(Self(files))
    }

    pub fn file(&self, name: &str) -> Result<&Path> {
        Ok(self.0.get(name).with_context(|| format!("Cargo has not built {name}"))?)
    }
}
