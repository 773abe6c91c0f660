//! Makes the archive for compute nodes, and tries it.

mod contents;
mod glibc;
mod programs;
mod sandbox;
mod slurm;
mod trial;

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};

use self::glibc::OldGlibc;
use self::programs::Programs;
use crate::rocr::Install;
use crate::shell::{Run, build_folder};

/// The folder that the archive unpacks to.
const NAME: &str = "hsa-node-tests";

/// It gives the C peer its headers. conda-forge's build runs on the old glibc, for the trials.
const ROCR: &str = "6.3";

#[derive(clap::Args)]
pub struct Options {
    /// The processors for which to compile the kernels that are not committed.
    #[arg(long, value_name = "PROCESSOR", value_delimiter = ',', value_parser = processor)]
    #[arg(default_value = "gfx90a,gfx942,gfx1036,gfx1100")]
    target: Vec<String>,

    /// Optimise nothing. The benchmarks then only show that they work.
    #[arg(long)]
    quick: bool,

    /// Then try the archive on the simulator.
    #[arg(long = "try", value_name = "TRIAL", value_delimiter = ',')]
    trials: Vec<Trial>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Trial {
    /// A few tests, in a sandbox with glibc 2.28 and no compiler, network or checkout.
    Sample,
    /// Every test in that sandbox, with those that fault.
    Everything,
    /// The Slurm script, on five nodes on this machine. Needs root, Slurm, munge and iproute2.
    Slurm,
}

/// It becomes a folder's name.
fn processor(text: &str) -> Result<String> {
    let number = text.strip_prefix("gfx").filter(|number| !number.is_empty());
    let is_processor = number.is_some_and(|it| it.bytes().all(|byte| byte.is_ascii_hexdigit()));
    ensure!(is_processor, "it is not a processor such as gfx942");
    Ok(text.into())
}

impl Options {
    pub fn run(&self) -> Result<()> {
        let has_simulated_gpu = self.target.iter().any(|target| target == "gfx942");
        ensure!(self.trials.is_empty() || has_simulated_gpu, "the trials need --target gfx942");
        let (glibc, rocr) = (OldGlibc::obtain()?, Install::of_version(ROCR)?);
        let output = build_folder("dev")?.with_file_name("bundle");
        let (folder, archive) = (output.join(NAME), output.join(format!("{NAME}.tar.gz")));
        if output.exists() {
            fs::remove_dir_all(&output)?;
        }
        fs::create_dir_all(&folder)?;

        let programs = Programs::build(&glibc, &output, self.quick, !self.trials.is_empty())?;
        contents::gather(self, &programs, &glibc, &rocr, &folder)?;
        let gzip = if self.quick { "gzip -1" } else { "gzip" };
        Command::new("tar")
            .args(["--create", "--owner=0", "--group=0", "--use-compress-program", gzip, "--file"])
            .arg(&archive)
            .arg(NAME)
            .current_dir(&output)
            .run()?;
        println!("{}: {} MiB", archive.display(), archive.metadata()?.len() >> 20);

        for &trial in &self.trials {
            let site = trial::Site::new(&archive, programs.file("hsa-sim")?, &rocr)?;
            match trial {
                Trial::Sample => trial::sample(&sandbox::Sandbox::new(&site, &glibc)?),
                Trial::Everything => trial::everything(&sandbox::Sandbox::new(&site, &glibc)?),
                Trial::Slurm => slurm::trial(&site),
            }?;
        }
        Ok(())
    }
}
