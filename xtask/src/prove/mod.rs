//! Proves the simulator and the library with software that we did not write.

mod compare;
mod hip;
mod matmuls;
mod objects;
mod rocrtst;
mod simulator;
mod tinygrad;
mod triton;
mod verdict;

use std::path::PathBuf;

use anyhow::Result;

use crate::rocr::Install;

#[derive(clap::Subcommand)]
pub enum Proof {
    /// Run each test of AMD's rocrtst64 on the simulated mi300a.
    Rocrtst(rocrtst::Options),
    /// Run an ordinary HIP program on the simulated machines, compare launches and printf with
    /// HIP's, and share a process with it. Needs a C compiler, clang-19 and lld-19.
    Hip(hip::Options),
    /// List Debian's rocBLAS, ggml and other libraries of GPU code, and load whatever ROCr loads.
    Objects(objects::Options),
    /// The part of `objects` that runs on a simulated machine.
    #[command(hide = true)]
    Load { listing: PathBuf },
    /// The part of `hip` that runs on a simulated machine.
    #[command(hide = true)]
    Compare { libraries: PathBuf, headers: PathBuf, folder: PathBuf },
    /// The part of `hip` that shares a process with HIP.
    #[command(hide = true)]
    Beside { libraries: PathBuf, scene: compare::beside::Scene },
    /// Compile kernels with the real Triton for six processors, and compare their results with
    /// numpy's. Needs Python 3.11 or newer, with pip.
    Triton(triton::Options),
    /// Run tinygrad's own tests on the device "HSA", and compare distilgpt2's tokens with the CPU's.
    /// Needs Python 3.11 or newer, LLVM and lld.
    Tinygrad(tinygrad::Options),
    /// Compare the matrix products of Debian's rocBLAS and ggml with the CPU's. Needs a C compiler,
    /// and 6 GB of disk.
    Matmuls(matmuls::Options),
}

impl Proof {
    pub fn run(&self) -> Result<()> {
        match self {
            Self::Rocrtst(options) => {
                unless_missing("rocrtst", Install::with_rocrtst(), |it| rocrtst::run(options, it))
            }
            Self::Hip(options) => {
                unless_missing("HIP", Install::with_hip(&options.rocm), |it| hip::run(options, it))
            }
            Self::Objects(options) => objects::run(options),
            Self::Load { listing } => objects::loading::run(listing),
            Self::Compare { libraries, headers, folder } => {
                compare::run(libraries, headers, folder)
            }
            Self::Beside { libraries, scene } => compare::beside::run(libraries, *scene),
            Self::Triton(options) => triton::run(options),
            Self::Tinygrad(options) => tinygrad::run(options),
            Self::Matmuls(options) => {
                unless_missing("rocBLAS or ggml", Install::with_matmuls(), |it| {
                    matmuls::run(options, it)
                })
            }
        }
    }
}

/// Debian's unstable suites move on, so packages that are gone are no fault of the simulator's.
fn unless_missing(
    name: &str,
    install: Result<Install>,
    prove: impl FnOnce(Install) -> Result<()>,
) -> Result<()> {
    match install {
        Ok(install) => prove(install),
        Err(reason) => {
            println!("SKIPPED: {name} cannot be had, so nothing was proved: {reason:#}");
            Ok(())
        }
    }
}
