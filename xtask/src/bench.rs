//! Gets each benchmark its peer, and runs it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::platform::Choice;
use crate::shell::{Run, build_folder, root};
use crate::{rocminfo, rocr};

/// The command that builds `benches/peer.c` for ROCr's `library`, in `folder`. Also the result.
pub fn peer_compiler(library: &Path, folder: &Path) -> Result<(Command, PathBuf)> {
    let include = rocr::headers_near(library)?;
    fs::create_dir_all(folder)?;
    let peer = folder.join("libbench_peer.so");
    let mut compiler = Command::new(env::var_os("CC").unwrap_or("cc".into()));
    compiler
        .args(["-std=c11", "-O3", "-Wall", "-Wextra", "-shared", "-fPIC", "-fno-plt", "-isystem"])
        .args([&include, &root().join("benches/peer.c"), library])
        .arg("-o")
        .arg(&peer);
    Ok((compiler, peer))
}

pub fn run(choice: &Choice) -> Result<()> {
    let mut platform = choice.platform("release")?;
    let (mut compiler, peer) = peer_compiler(&platform.library, &build_folder("release")?)?;
    compiler.run()?;

    println!("== {platform}");
    if let Some(simulation) = &mut platform.simulation {
        simulation.options.push("--no-execute".into());
        println!(
            "The simulated GPU retires packets without running them, so these are host costs."
        );
    }
    platform
        .cargo(["bench", "--bench=launch", "--bench=allocate"])
        .env("HSA_BENCH_PEER", peer)
        .run()
}

pub fn info(choice: &Choice) -> Result<()> {
    let peers = rocminfo::obtain()?;
    let platform = choice.platform("release")?;
    println!("== {platform}");
    let mut bench = platform.cargo([
        "bench",
        "--package",
        "hsa-info",
        "--bench",
        "peers",
        "--profile",
        "release",
    ]);
    bench.env(rocminfo::VARIABLE, peers).run()
}

pub fn simulator(choice: &Choice) -> Result<()> {
    let platform = choice.platform("release")?;
    ensure!(platform.simulation.is_some(), "this times the simulator, so choose a --machine");
    println!("== {platform}");
    platform.cargo(["bench", "--bench", "simulator"]).run()
}
