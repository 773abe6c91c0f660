//! Gets each benchmark its peer, and runs it.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::platform::Choice;
use crate::rocminfo;
use crate::shell::{Run, build_folder, root};

pub fn run(choice: &Choice) -> Result<()> {
    let mut platform = choice.platform("release")?;
    let library = &platform.library;
    let include = (library.ancestors().map(|folder| folder.join("include")))
        .find(|include| include.join("hsa/hsa.h").exists())
        .with_context(|| format!("no headers were found near {library:?}; try --rocm 6.3"))?;
    let folder = build_folder("release")?;
    fs::create_dir_all(&folder)?;
    let peer = folder.join("libbench_peer.so");
    Command::new(env::var_os("CC").unwrap_or("cc".into()))
        .args(["-std=c11", "-O3", "-Wall", "-Wextra", "-shared", "-fPIC", "-fno-plt", "-isystem"])
        .args([&include, &root().join("benches/peer.c"), library])
        .arg("-o")
        .arg(&peer)
        .run()?;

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
