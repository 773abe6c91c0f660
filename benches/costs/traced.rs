//! Runs the workloads for `cargo xtask bench packets`, which counts the simulator's trace.
//!
//! A line on standard error, among those of the trace, opens and closes each step that counts.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::rig::{Rig, chosen_rounds};
use crate::sides::Sides;
use crate::workload::device_workloads;

/// The first argument of such a run.
pub const FLAG: &str = "--traced";

const WARM_UP_STEPS: usize = 2;
const COUNTED_STEPS: usize = 5;
/// A copy engine's last packets follow the signal that ends a wait.
const SETTLING: Duration = Duration::from_millis(3);

pub fn run() -> Result<()> {
    let rig = Rig::new()?;
    if let Err(reason) = &rig.hip {
        eprintln!("HIP is left out: {reason:#}");
    }
    let mut sides = Sides::new(&rig)?;
    sides.add_c()?;
    for workload in device_workloads() {
        let plan = (workload.plan)();
        if let Err(reason) = sides.check(&plan) {
            eprintln!("SKIPPED: {}: {reason}", workload.name);
            continue;
        }
        for (naming, mut side) in sides.all(&plan)? {
            workload.step.prepare(side.as_mut())?;
            let mut step = || {
                workload.step.submit(side.as_mut())?;
                side.wait().inspect(|()| thread::sleep(SETTLING))
            };
            (0..WARM_UP_STEPS).try_for_each(|_| step())?;
            let heading = json!({
                "workload": workload.name, "side": naming.label, "launches": plan.launches.len(),
            });
            for _ in 0..chosen_rounds().unwrap_or(COUNTED_STEPS) {
                say(&format!("begin {heading}"))?;
                step()?;
                say("end")?;
            }
        }
    }
    Ok(())
}

/// Writes the line in one call, so that no line of the trace can split it.
fn say(text: &str) -> io::Result<()> {
    io::stderr().write_all(format!("hsa-step: {text}\n").as_bytes())
}
