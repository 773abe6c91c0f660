//! Holds the reader and the loader against real libraries: whatever ROCr loads, the library must
//! list and load, with every kernel.

mod files;
mod listing;
pub mod loading;

use std::collections::HashSet;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use hsa_sim_machine::{Machine, NAMES};
use tempfile::NamedTempFile;

use self::listing::Library;
use super::simulator::{Ending, Simulator, finish};
use crate::rocr::{self, Rocr, apt};

/// Debian's packages, each with its series of versions.
const PACKAGES: [(&str, &str); 7] = [
    ("librocblas4", "6.4"),
    ("librocblas5", "7"),
    ("libggml0-backend-hip", "0"),
    ("libhipblaslt1", "7"),
    ("libhipsparselt0", "7"),
    ("librocrand1", "6"),
    ("librocsparse1", "7"),
];

#[derive(clap::Args)]
#[command(mut_arg("timeout", |timeout| timeout.default_value("3600")))]
pub struct Options {
    /// Files or folders of GPU code, in place of Debian's libraries.
    paths: Vec<PathBuf>,

    /// Use only these of Debian's libraries. All of them take 7 GiB in .rocm/.
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(PACKAGES.map(|it| it.0)))]
    package: Vec<String>,

    /// Load only on these simulated machines.
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(NAMES))]
    machine: Vec<String>,

    /// Use the ROCr of this version.
    #[arg(long, value_name = "VERSION", default_value = "7.2")]
    rocm: String,

    #[command(flatten)]
    simulator: Simulator,
}

pub fn run(options: &Options) -> Result<()> {
    let paths = obtain(options);
    if paths.is_empty() {
        return Ok(());
    }
    let libraries = paths.iter().map(|path| Library::read(path)).collect::<Result<Vec<_>>>()?;
    let unlisted = libraries.iter().filter(|library| library.refused > 0);
    let mut failed = Vec::from_iter(unlisted.map(|library| format!("listing {:?}", library.path)));
    let listing = NamedTempFile::new()?;
    fs::write(&listing, serde_json::to_vec(&libraries)?)?;

    Simulator::build()?;
    let (rocr, mut processors) = (Rocr::choose(Some(&options.rocm))?, HashSet::new());
    let is_chosen =
        |name: &&str| options.machine.is_empty() || options.machine.iter().any(|it| it == name);
    for name in NAMES.into_iter().filter(is_chosen) {
        let (gpus, known) =
            (Machine::named(name).context("no such machine")?.gpus, processors.len());
        processors.extend(gpus.iter().map(|gpu| gpu.model.target_version));
        // A load depends on the processor, and not on the rest of the machine.
        if processors.len() > known {
            println!("\n== simulated {name} and {rocr}");
            let mut command = options.simulator.command(name, &rocr, &env::current_exe()?)?;
            match finish(command.args(["prove", "load"]).arg(listing.path()))? {
                Ending::Exited(status) if status.success() => {}
                Ending::Exited(status) => failed.push(format!("loading on {name} ({status})")),
                Ending::TimedOut => failed.push(format!("loading on {name} (timed out)")),
            }
        }
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}

/// The paths to read. Debian's unstable suites move on, so a package that is gone is skipped.
fn obtain(options: &Options) -> Vec<PathBuf> {
    let wants_all = options.paths.is_empty() && options.package.is_empty();
    let unpack = |(name, series): (&str, &str)| {
        rocr::keep_part(name, "usr/lib", |folder| apt::unpack_from_unstable(folder, name, series))
            .inspect_err(|reason| println!("SKIPPED: {name} cannot be had: {reason:#}"))
            .ok()
    };
    (PACKAGES.into_iter())
        .filter(|(name, _)| wants_all || options.package.iter().any(|it| it == name))
        .filter_map(unpack)
        .chain(options.paths.iter().cloned())
        .collect()
}
