//! Gets each benchmark its peers, and runs it.

mod costs;
pub mod peers;

use anyhow::{Result, ensure};

pub use self::costs::Options;
use crate::platform::Choice;
use crate::rocminfo;
use crate::shell::Run;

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
