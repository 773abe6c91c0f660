//! Tries the archive's Slurm script, on nodes that are alike, different, broken and silent.

mod cluster;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::thread;

use anyhow::{Result, ensure};

use self::cluster::Cluster;
use super::NAME;
use super::trial::Site;

/// Gives each node its machine.
const WRAPPER: &str = r#"#!/bin/sh
case $SLURMD_NODENAME in
  n3) options=--inject=2=corrupt ;;
  n4) options=--module=6.16.13 ;;
  n5) exec sleep 1000 ;;
esac
exec ./hsa-sim --machine=mi300a $options -- "$@"
"#;

pub fn trial(site: &Site<'_>) -> Result<()> {
    // Only this thread moves to the cluster's network.
    thread::scope(|scope| scope.spawn(|| run_jobs(site)).join().expect("it does not panic"))
}

fn run_jobs(site: &Site<'_>) -> Result<()> {
    let folder = site.folder.path();
    fs::write(folder.join("wrapper"), WRAPPER)?;
    fs::set_permissions(folder.join("wrapper"), Permissions::from_mode(0o755))?;
    let cluster = Cluster::start(&folder.join("slurm"), 5)?;

    let job = |nodes: &str, seconds: &str, argument: &str, status: i32, expected: &[&str]| {
        println!("\n== sbatch --nodelist={nodes} across-nodes.sbatch {NAME} {argument}");
        let ended = (cluster.command("sbatch").current_dir(folder))
            .args(["--wait", "--time=10", "--output=job.txt", "--nodelist", nodes])
            .args([&format!("{NAME}/across-nodes.sbatch"), NAME, argument])
            .envs([("HSA_NODE_WRAPPER", "./wrapper"), ("HSA_NODE_SECONDS", seconds)])
            .env("ROCM_PATH", &site.rocr.prefix)
            .status()?;
        let printed = fs::read_to_string(folder.join("job.txt"))?;
        print!("{printed}");
        ensure!(ended.code() == Some(status), "the job ended with {ended}, and not with {status}");
        for piece in expected.iter().chain(&["SIMULATED"]) {
            ensure!(printed.contains(piece), "the job has not printed {piece:?}");
        }
        Ok(())
    };
    let findings = [
        "\npassed: n1 n2\n",
        "\nFAILED and DIFFERS: n3\n",
        "hsa-info --check: GPU 2 ",
        "\nDIFFERS: n4\n",
        "driver_version is 6.16.13",
        "\nNO ANSWER: n5\n",
        "\nFAILED: 5 nodes, 1 failed, 2 differing, 1 silent\n",
    ];
    job("n[1-5]", "30", "--check-only", 1, &findings)?;
    let skipped = "GPU 2: gpu::apu::zero_copy::shared_memory_is_used_in_place is skipped";
    job("n[1-3]", "300", "apu::zero_copy::shared", 1, &["\npassed: n1 n2\n", skipped])?;
    job("n[1-2]", "300", "apu::zero_copy::shared", 0, &["\nPASSED: 2 nodes"])?;
    println!("\nThe script has pointed out the right nodes.");
    Ok(())
}
