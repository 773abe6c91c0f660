//! Builds `tests/libraries` against Debian's rocBLAS and ggml, and runs their matrix products.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::simulator::{Ending, Simulator, finish, output_folder};
use crate::rocr::{Install, Rocr};
use crate::shell::{Run, root};

#[derive(clap::Args)]
pub struct Options {
    /// Use this simulated machine. It can be repeated. Debian must build for its first GPU.
    #[arg(long, value_name = "NAME", default_values = ["mi210", "desktop"])]
    machine: Vec<String>,
    #[command(flatten)]
    simulator: Simulator,
}

pub fn run(options: &Options, install: Install) -> Result<()> {
    Simulator::build()?;
    let gemm = compile(&install, "gemm", ["librocblas.so", "libamdhip64.so"])?;
    let quantised = compile(&install, "quantised", ["libggml.so", "libggml-base.so"])?;
    // Both libraries would look for their parts where Debian installs them.
    let versioned = |name: &str| {
        let entry = fs::read_dir(install.libraries.join(name))?.next();
        anyhow::Ok(entry.with_context(|| format!("the folder of {name} is empty"))??.path())
    };
    let (kernels, backends) = (versioned("rocblas")?.join("library"), versioned("ggml")?);
    let (rocr, mut failed) = (Rocr::Private(install), Vec::new());
    for machine in &options.machine {
        for (name, program, argument) in
            [("rocBLAS", &gemm, None), ("ggml", &quantised, Some(&backends))]
        {
            println!("\n== {name} on simulated {machine}, {rocr}");
            let mut command = options.simulator.command(machine, &rocr, program)?;
            command.args(argument).env("ROCBLAS_TENSILE_LIBPATH", &kernels);
            if !matches!(finish(&mut command)?, Ending::Exited(status) if status.success()) {
                failed.push(format!("{name} on {machine}"));
            }
        }
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}

fn compile(install: &Install, name: &str, libraries: [&str; 2]) -> Result<PathBuf> {
    let program = output_folder("matmuls")?.join(name);
    Command::new(env::var_os("CC").unwrap_or("cc".into()))
        .args(["-std=gnu11", "-O2", "-Wall", "-Wextra", "-D__HIP_PLATFORM_AMD__", "-idirafter"])
        .arg(install.prefix.join("include"))
        .arg(root().join(format!("tests/libraries/{name}.c")))
        .args(libraries.map(|library| install.libraries.join(library)))
        // Their own needs are met when they run, by libraries that may be newer than the linker's.
        .args(["-Wl,--allow-shlib-undefined", "-o"])
        .arg(&program)
        .run()?;
    Ok(program)
}
