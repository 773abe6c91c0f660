//! Uses the crates as a stranger would: from packages, from a git URL and by `cargo install`.

mod outside;
mod packages;
mod programs;
pub mod repository;
mod starter;

use std::time::Instant;

use anyhow::{Context, Result};

use self::outside::Outside;
use self::packages::Packages;
use self::programs::Programs;
use self::starter::Starter;
use crate::rocr::Rocr;
use crate::shell::root;

#[derive(clap::Args)]
pub struct Options {
    /// Also verify and document each package, and install from every source. It takes minutes.
    #[arg(long)]
    full: bool,

    /// Use this ROCr, such as 6.0, 6.3 or 7.2, and install it in .rocm/ if it is not there.
    #[arg(long, value_name = "VERSION")]
    rocm: Option<String>,
}

impl Options {
    pub fn run(&self) -> Result<()> {
        let outside = Outside::new(Rocr::choose(self.rocm.as_deref())?)?;
        let path = |folder: &str| vec!["--path".into(), root().join(folder).into()];
        let simulator = step("install hsa-sim from the checkout", || {
            Programs::install(&outside, "simulator", "dev", [path("sim")])
        })?;
        let packages = step("package every crate", || Packages::make(&outside, self.full))?;
        step("build the packages, and a new project on them", || packages.check())?;
        let url = repository::snapshot()?;
        let starter = Starter::new(&outside, "on-git", &format!("git = {url:?}"))?;
        step("the starter, on a git URL", || starter.check(&simulator))?;
        if !self.full {
            println!("\nLeft to --full: each package alone, its docs, and the other installs.");
            return Ok(());
        }

        step("lint the starter", || starter.lint())?;
        step("document the packages", || packages.document())?;
        let names = ["hsa-sim", "hsa-info"];
        // Cargo would take the checkout's builds for those of the clone, and compile nothing.
        let apart = format!("build.build-dir = {:?}", outside.folder("clone-builds")?);
        let git = |name| ["--git", &url, name, "--config", &apart].map(Into::into).into();
        // One release build is enough to show that the driver survives link-time optimisation.
        for (origin, profile, sources) in [
            ("packages", "dev", names.map(|name| packages.source_of(name))),
            ("repository", "dev", names.map(git)),
            ("checkout", "release", ["sim", "info"].map(path)),
        ] {
            step(&format!("install both programs from the {origin}"), || {
                Programs::install(&outside, origin, profile, sources)?.check()
            })?;
        }
        Ok(())
    }
}

fn step<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    println!("\n== {name}");
    let start = Instant::now();
    let outcome = work().context(name.to_owned())?;
    println!("ok, in {:.0?}", start.elapsed());
    Ok(outcome)
}
