//! Makes the `.crate` files, and builds what is in them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::outside::{Outside, expect};
use super::programs::{PROCESSOR, Programs};
use super::starter::Starter;
use crate::shell::{Run, cargo};

/// Twice the largest, so only a stray folder of binaries or data reaches it.
const LARGEST_CRATE: u64 = 1 << 20;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Manifest>,
}

#[derive(Deserialize)]
struct Manifest {
    name: String,
    version: String,
    /// The registries that may have it, if not all.
    publish: Option<Vec<String>>,
    readme: Option<String>,
    rust_version: Option<String>,
    categories: Vec<String>,
}

/// The starter, in one workspace with every unpacked package, so that one build serves them all.
pub struct Packages<'a> {
    outside: &'a Outside,
    project: Starter<'a>,
    folders: BTreeMap<String, PathBuf>,
}

impl<'a> Packages<'a> {
    /// With `verify`, Cargo builds each alone, and takes its siblings from a registry of its own.
    pub fn make(outside: &'a Outside, verify: bool) -> Result<Self> {
        let metadata = cargo(["metadata", "--no-deps", "--format-version=1"]).text()?;
        let mut manifests = serde_json::from_str::<Metadata>(&metadata)?.packages;
        manifests.retain(|manifest| manifest.publish.is_none());

        // The folder is new, since Cargo trusts what it has built from a registry of the same path.
        let made = outside.folder("packaging")?;
        let mut package = cargo(["package", "--locked", "--allow-dirty", "--target-dir"]);
        package.arg(&made).args(if verify { &[][..] } else { &["--no-verify", "--offline"] });
        package.args(manifests.iter().map(|manifest| format!("--package={}", manifest.name)));
        expect(&mut package, true, "Packaged")?;

        let version = concat!("version = '=", env!("CARGO_PKG_VERSION"), "'");
        let project = Starter::new(outside, "on-packages", version)?;
        let mut folders = BTreeMap::new();
        for manifest in manifests {
            let stem = format!("{}-{}", manifest.name, manifest.version);
            let file = made.join(format!("package/{stem}.crate"));
            let folder = outside.folder(&format!("on-packages/packages/{stem}"))?;
            // A package's files all have one old date, by which Cargo would see no change.
            let mut tar = Command::new("tar");
            tar.args(["--extract", "--touch", "--strip-components=1", "--file"]).arg(&file);
            tar.current_dir(&folder).run()?;
            inspect(&manifest, &file, &folder).context(stem)?;
            folders.insert(manifest.name, folder);
        }

        project
            .append("Cargo.toml", "[workspace]\nmembers = [\"packages/*\"]\n[patch.crates-io]\n")?;
        for (name, folder) in &folders {
            project.append("Cargo.toml", &format!("{name}.path = {folder:?}\n"))?;
        }
        Ok(Self { outside, project, folders })
    }

    /// Runs the programs and the starter that are built from the packages alone.
    pub fn check(&self) -> Result<()> {
        let mut build = self.project.cargo(&["build", "--quiet", "--workspace"]);
        let built = build.env("GPU_TARGETS", PROCESSOR).run();
        // A C library's file has one name whatever it is built from, so the checkout's is stale now.
        cargo(["clean", "--quiet", "--package", "hsa-capi"]).run()?;
        built?;
        let programs = Programs { outside: self.outside, folder: self.project.programs() };
        programs.check()?;
        programs.check_on_a_hardened_machine()?;
        self.project.check_answer(&programs)
    }

    /// As docs.rs does.
    pub fn document(&self) -> Result<()> {
        let arguments = ["doc", "--quiet", "--workspace", "--no-deps", "--all-features"];
        let mut doc = self.project.cargo(&arguments);
        doc.args(["--exclude", "hsa-starter"]).env("RUSTDOCFLAGS", "--deny warnings").run()
    }

    /// The arguments with which `cargo install` takes this package.
    pub fn source_of(&self, name: &str) -> Vec<OsString> {
        vec!["--path".into(), (&self.folders[name]).into()]
    }
}

fn inspect(manifest: &Manifest, file: &Path, folder: &Path) -> Result<()> {
    let size = file.metadata()?.len();
    println!("{:>4} KiB  {}", size.div_ceil(1024), manifest.name);
    ensure!(size <= LARGEST_CRATE, "it is larger than {LARGEST_CRATE} bytes");
    ensure!(manifest.readme.is_some(), "it has no readme");
    ensure!(manifest.rust_version.is_some(), "it names no oldest Rust");
    ensure!(!manifest.categories.is_empty(), "it has no category");
    for name in ["LICENSE-MIT", "LICENSE-APACHE"] {
        // Where git makes no symbolic links, it leaves a file that holds only the path.
        let text = fs::read_to_string(folder.join(name)).unwrap_or_default();
        ensure!(text.contains("Copyright"), "it lacks the text of {name}");
    }
    Ok(())
}
