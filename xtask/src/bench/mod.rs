//! Gets each benchmark its peers, and runs it.

mod chart;
mod costs;
mod options;
mod packets;
pub mod peers;
mod python;

use anyhow::{Result, ensure};

pub use self::options::Options;
use crate::platform::{Choice, Platform};
use crate::rocminfo;
use crate::rocr::{Install, Rocr};
use crate::shell::Run;

/// Newest first.
const HIP_VERSIONS: [&str; 2] = ["7.2", "6.3"];

/// The ROCr that comes with this HIP. If it cannot be had, this says so.
fn rocr_with_hip(version: &str) -> Option<Rocr> {
    Install::with_hip(version)
        .inspect_err(|reason| eprintln!("SKIPPED: HIP {version} cannot be had: {reason:#}"))
        .map(Rocr::Private)
        .ok()
}

/// Has a simulator retire packets without running them, which leaves only the host's costs.
fn skip_kernels(platform: &mut Platform) {
    platform.simulation.iter_mut().for_each(|it| it.options.push("--no-execute".into()));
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
