//! Counts what the library and HIP give a simulated GPU in each workload.

mod table;
mod trace;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use self::trace::{Reader, Row};
use super::{HIP_VERSIONS, Options, rocr_with_hip, skip_kernels};
use crate::rocr::Rocr;

/// HIP puts arguments in another place, or makes them visible in another way, on each of these.
const MACHINES: [&str; 3] = ["mi300a", "mi300x", "desktop"];

impl Options {
    pub(super) fn count_packets(&self) -> Result<()> {
        let with_hip = rocr_with_hip(self.choice.rocm().unwrap_or(HIP_VERSIONS[0]));
        let has_hip = with_hip.is_some();
        if !has_hip {
            eprintln!("SKIPPED: the comparison of our packets with HIP's");
        }
        let rocr = with_hip.map_or_else(|| Rocr::choose(self.choice.rocm()), Ok)?;
        let (folder, mut runs, mut excess_count) = (self.build_c_client()?, Vec::new(), 0);
        for mut platform in self.choice.simulations_with(rocr, &MACHINES, self.profile())? {
            skip_kernels(&mut platform);
            platform.simulation.iter_mut().for_each(|it| it.options.push("--trace".into()));
            let rows = count(self.benchmark(&platform, &folder)?.arg("--traced"))
                .with_context(|| format!("cannot count on {platform}"))?;
            let excesses = has_hip.then(|| table::excesses(&rows)).transpose()?;
            let mut lines = table::lines(&rows);
            lines.extend(excesses.iter().flatten().map(|excess| format!("EXCEEDS HIP: {excess}")));
            let text = format!("\n== {platform}\n{}", lines.join("\n"));
            if self.json {
                eprintln!("{text}")
            } else {
                println!("{text}")
            }
            excess_count += excesses.as_ref().map_or(0, Vec::len);
            runs.push(
                json!({"platform": platform.to_string(), "rows": rows, "excesses": excesses}),
            );
        }
        if self.json {
            println!("{:#}", json!({"runs": runs}));
        }
        ensure!(!self.check || excess_count == 0, "{excess_count} of our counts exceed HIP's");
        Ok(())
    }
}

/// Runs the benchmark, and passes on the lines of its standard error that are not the trace's.
fn count(benchmark: &mut Command) -> Result<Vec<Row>> {
    let mut child = benchmark.stdout(std::io::stderr()).stderr(Stdio::piped()).spawn()?;
    let errors = BufReader::new(child.stderr.take().context("the benchmark has no pipe")?);
    let mut reader = Reader::default();
    let outcome = errors.lines().try_for_each(|line| -> Result<()> {
        let line = line?;
        if !reader.read(&line).with_context(|| format!("cannot understand {line:?}"))? {
            eprintln!("{line}");
        }
        Ok(())
    });
    let status = child.wait()?;
    outcome?;
    ensure!(status.success(), "the benchmark failed with {status}");
    reader.finish()
}
