//! What the archive holds.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::Options;
use super::glibc::{self, OldGlibc};
use super::programs::Programs;
use crate::rocr::Install;
use crate::shell::{Run, root};
use crate::{bench, device_libraries};

/// The folder of each program.
const PROGRAMS: [(&str, &str); 5] = [
    ("hsa-node-test", "."),
    ("hsa-info", "."),
    ("gpu", "tests"),
    ("faults", "tests"),
    ("costs", "benches"),
];

/// Files and folders of the checkout, and their places.
const COPIES: [(&str, &str); 7] = [
    ("LICENSE-APACHE", "."),
    ("LICENSE-MIT", "."),
    ("docs/tools/nodes.md", "README.md"),
    ("node/across-nodes.sbatch", "."),
    ("kernels/objects", "kernels"),
    ("kernels/atomics-objects", "kernels"),
    ("kernels/printf-objects", "kernels"),
];

pub fn gather(
    options: &Options,
    programs: &Programs,
    glibc: &OldGlibc,
    rocr: &Install,
    folder: &Path,
) -> Result<()> {
    for (name, place) in PROGRAMS {
        fs::create_dir_all(folder.join(place))?;
        let file = folder.join(place).join(name);
        Command::new("strip")
            .args(["--strip-debug", "-o"])
            .args([&*file, programs.file(name)?])
            .run()?;
        glibc::check(&file)?;
    }
    let library = rocr.libraries.join("libhsa-runtime64.so.1");
    for peer in bench::peers::on_raw_hsa(&library, &folder.join("benches"), &glibc.flags())? {
        glibc::check(&peer)?;
    }

    let kernels = folder.join("kernels");
    fs::create_dir(&kernels)?;
    for (from, to) in COPIES {
        Command::new("cp").arg("-R").args([root().join(from), folder.join(to)]).run()?;
    }
    let bitcode = device_libraries::obtain()?;
    for target in &options.target {
        // The tests know how each of their kernels is built.
        Command::new(programs.file("gpu")?)
            .env("HSA_TEST_COMPILE_FOR", target)
            .env("HSA_TEST_KERNELS", &kernels)
            .env(device_libraries::VARIABLE, &bitcode)
            .run()
            .with_context(|| format!("cannot compile the tests' kernels for {target}"))?;
        Command::new(programs.file("costs")?)
            .arg("--compile")
            .arg(folder.join("benches"))
            .arg(target)
            .run()
            .with_context(|| format!("cannot compile the workloads' kernels for {target}"))?;
    }

    let manifest = serde_json::json!({
        "source": source(),
        "targets": options.target,
        "is_optimised": !options.quick,
    });
    Ok(fs::write(folder.join("manifest.json"), format!("{manifest:#}\n"))?)
}

fn source() -> String {
    let mut git = Command::new("git");
    git.args(["describe", "--always", "--dirty"]).current_dir(root()).stderr(Stdio::null());
    let commit = git.output().ok().filter(|output| output.status.success());
    let commit = commit.map(|it| format!(" at {}", String::from_utf8_lossy(&it.stdout).trim()));
    format!("hsa-driver {}{}", env!("CARGO_PKG_VERSION"), commit.unwrap_or_default())
}
