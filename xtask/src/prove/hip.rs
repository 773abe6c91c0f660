//! Builds `tests/hip/ordinary.c` against HIP, and runs it and what shares a process with HIP.

use std::collections::HashSet;
use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use hsa_sim_machine::{Machine, NAMES};

use super::simulator::{Ending, Simulator, finish, output_folder};
use crate::device_libraries;
use crate::rocr::{Install, Rocr, check_version};
use crate::shell::{Run, root};

/// What `hsa-sim` exits with.
const SUCCESS: i32 = 0;
const ABORTED: i32 = 128 + libc::SIGABRT;

#[derive(clap::Args)]
pub struct Options {
    /// Use only this simulated machine.
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(NAMES))]
    machine: Option<String>,

    /// Use the HIP and ROCr of this version, such as 6.3 or 7.2.
    #[arg(long, value_name = "VERSION", default_value = "6.3", value_parser = version)]
    pub rocm: String,

    #[command(flatten)]
    simulator: Simulator,
}

fn version(text: &str) -> Result<String> {
    check_version(text).map(|()| text.into())
}

pub fn run(options: &Options, install: Install) -> Result<()> {
    Simulator::build()?;
    let program = compile(&install, &options.rocm)?;
    let (libraries, headers) = (install.libraries.clone(), install.prefix.join("include"));
    let (folder, bitcode) = (output_folder("hip")?, device_libraries::obtain()?);
    let rocr = Rocr::Private(install);
    let (mut failed, mut processors) = (Vec::new(), HashSet::new());
    for name in options.machine.as_deref().map_or(NAMES.to_vec(), |name| vec![name]) {
        if name == "mi355x" && options.rocm.starts_with(['5', '6']) {
            println!("\nSkipping {name}: it needs --rocm 7.2.");
            continue;
        }
        println!("\n== simulated {name}, HIP and {rocr}");
        let gpus = Machine::named(name).context("no such machine")?.gpus;
        let known = processors.len();
        processors.extend(gpus.iter().map(|gpu| gpu.model.target_version));
        let mut ordinary = options.simulator.command(name, &rocr, &program)?;
        ordinary.arg(root().join("kernels/objects")).arg(gpus.len().to_string());
        let mut parts = vec![("the HIP program", ordinary, SUCCESS)];
        // Launches depend on the processor, and not on the rest of the machine.
        if processors.len() > known {
            let mut comparison = options.simulator.command(name, &rocr, &env::current_exe()?)?;
            comparison.args(["prove", "compare"]).args([&libraries, &headers, &folder]);
            comparison.env(device_libraries::VARIABLE, &bitcode);
            parts.push(("the comparison", comparison, SUCCESS));
            for (scene, expected) in scenes(&options.rocm) {
                let mut beside = options.simulator.command(name, &rocr, &env::current_exe()?)?;
                beside.args(["prove", "beside"]).arg(&libraries).arg(scene);
                let lets_hip_claim = if expected == ABORTED { "0" } else { "1" };
                beside.env("HIP_SKIP_ABORT_ON_GPU_ERROR", lets_hip_claim);
                parts.push((scene, beside, expected));
            }
        }
        for (part, mut command, expected) in parts {
            match finish(&mut command)? {
                Ending::Exited(status) if status.code() == Some(expected) => {}
                Ending::Exited(status) => failed.push(format!("{part} on {name} ({status})")),
                Ending::TimedOut => failed.push(format!("{part} on {name} (timed out)")),
            }
        }
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}

/// What `prove beside` is to play with this version of HIP, and how each scene ends.
fn scenes(version: &str) -> Vec<(&'static str, i32)> {
    let mut scenes = vec![("hip-first", SUCCESS), ("us-first", SUCCESS), ("hip-faults", ABORTED)];
    if !version.starts_with(['5', '6']) {
        scenes.push(("hip-claims", SUCCESS));
    }
    scenes
}

fn compile(install: &Install, version: &str) -> Result<PathBuf> {
    let program = output_folder("hip")?.join(format!("ordinary-{version}"));
    Command::new(env::var_os("CC").unwrap_or("cc".into()))
        .args(["-std=gnu11", "-O1", "-Wall", "-Wextra", "-D__HIP_PLATFORM_AMD__", "-isystem"])
        .arg(install.prefix.join("include"))
        .arg(root().join("tests/hip/ordinary.c"))
        .arg(install.libraries.join("libamdhip64.so"))
        // HIP's own needs are met when it runs, by libraries that may be newer than the linker's.
        .args(["-Wl,--allow-shlib-undefined", "-o"])
        .arg(&program)
        .run()?;
    Ok(program)
}
