//! Installs and checks the C interface, and regenerates its header.

mod check;
mod install;
mod kernels;
mod programs;
mod symbols;

use std::path::PathBuf;

use anyhow::Result;

pub use self::install::install;
use crate::platform::Choice;
use crate::shell::{Run, cargo};

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    step: Step,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Build the libraries, and install them with the header and the pkg-config and CMake files.
    Install {
        /// Where to. The install can be moved afterwards.
        prefix: PathBuf,
        /// The libraries' folder within the prefix.
        #[arg(long, default_value = "lib")]
        libdir: PathBuf,
        /// Cargo's profile.
        #[arg(long, default_value = "release")]
        profile: String,
    },
    /// Install to a temporary prefix, and build and run the examples, the starter and the C tests.
    /// Needs C and C++ compilers, binutils, pkg-config, CMake, Python, clang-19 and lld-19.
    Check(Choice),
    /// Regenerate capi/include/hsadrv.h. `cargo xtask test` compares it.
    Header,
}

impl Options {
    pub fn run(&self) -> Result<()> {
        match &self.step {
            Step::Install { prefix, libdir, profile } => {
                install(prefix, libdir, profile)?;
                println!("Installed under {}", prefix.display());
                Ok(())
            }
            Step::Check(choice) => check::run(choice),
            Step::Header => cargo(["test", "--package", "hsa-capi", "--test", "header"])
                .env("UPDATE_HEADER", "1")
                .run(),
        }
    }
}
