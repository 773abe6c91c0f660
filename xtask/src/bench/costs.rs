//! Runs `benches/costs` beside HIP, and on machines of many GPUs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::{HIP_VERSIONS, Options, chart, python, rocr_with_hip, skip_kernels};
use crate::device_libraries;
use crate::platform::{Choice, Platform};
use crate::rocr::Rocr;
use crate::shell::Run;

const CROWDS: [u32; 2] = [8, 64];
/// The part that those machines are for.
const MANY_GPUS: &str = "gpus";
const SWEEP: &str = "sweep";
/// The part of the sweep whose kernels must run.
const PRINTF: &str = "printf";

impl Options {
    pub(super) fn time(&self) -> Result<()> {
        let runs = match &self.parts[..] {
            [part] if part == python::PART => self.time_python()?,
            _ => self.time_rust_and_c()?,
        };
        if self.json {
            println!("{:#}", json!({"ratios": first_of_each_ratio(&runs), "runs": runs}));
        }
        if let Some(file) = &self.chart {
            fs::write(file, chart::draw(&runs[0])?)?;
        }
        Ok(())
    }

    fn time_rust_and_c(&self) -> Result<Vec<Value>> {
        let folder = self.build_c_client()?;
        let rocr = self.rocr()?;
        let platform = || self.choice.platform_with(rocr.clone(), self.profile());
        let others = Vec::from_iter(self.parts.iter().filter(|it| *it != PRINTF).cloned());
        let mut runs = Vec::new();
        if self.parts.is_empty() || !others.is_empty() {
            runs.push(self.measure(platform()?, &others, &folder)?);
        }
        let has_sweep = self.parts.is_empty() && self.brief;
        if has_sweep || self.parts.iter().any(|it| it == SWEEP || it == PRINTF) {
            runs.push(self.measure(platform()?, &[PRINTF.into()], &folder)?);
        }
        let wants_crowds = self.parts.is_empty() || self.parts.iter().any(|it| it == MANY_GPUS);
        for count in CROWDS.into_iter().filter(|_| wants_crowds && !self.brief) {
            let choice = Choice::of_file(machine_of(count, &folder)?);
            let platform = choice.platform_with(rocr.clone(), self.profile())?;
            runs.push(self.measure(platform, &[MANY_GPUS.into()], &folder)?);
        }
        Ok(runs)
    }

    /// The installed ROCr, or else the newest that comes with a HIP.
    pub(super) fn rocr(&self) -> Result<Rocr> {
        let asked = self.choice.rocm();
        if let Some(installed) = Rocr::installed()?.filter(|_| asked.is_none()) {
            return Ok(installed);
        }
        let versions = asked.map_or(HIP_VERSIONS.to_vec(), |version| vec![version]);
        versions.into_iter().find_map(rocr_with_hip).map_or_else(|| Rocr::choose(asked), Ok)
    }

    /// Returns the run's JSON, if that was asked for.
    fn measure(&self, mut platform: Platform, parts: &[String], folder: &Path) -> Result<Value> {
        let prints = parts == [PRINTF];
        if !prints {
            skip_kernels(&mut platform);
        }
        let mut bench = self.benchmark(&platform, folder)?;
        bench.args(parts);
        // Without the libraries, the benchmark reports that it cannot compile its kernel.
        let bitcode = prints.then(device_libraries::obtain).and_then(Result::ok);
        bench.envs(bitcode.map(|folder| (device_libraries::VARIABLE, folder)));
        if !self.json {
            println!("\n== {platform}");
            return bench.run().map(|()| Value::Null);
        }
        eprintln!("\n== {platform}");
        let output = bench.arg("--json").text()?;
        let mut run: Value = serde_json::from_str(output.lines().last().unwrap_or_default())
            .context("the benchmark has printed no JSON")?;
        run["platform"] = platform.to_string().into();
        Ok(run)
    }
}

/// Writes the file of a simulated machine with so many GPUs.
fn machine_of(gpus: u32, folder: &Path) -> Result<PathBuf> {
    let cpu = json!({"number": 1, "kind": "cpu", "name": "AMD EPYC", "compute_units": 64});
    let gpus =
        (2..gpus + 2).map(|number| json!({"number": number, "kind": "gpu", "name": "gfx90a"}));
    let file = folder.join(format!("{}-gpus.json", gpus.len()));
    let agents = Vec::from_iter([cpu].into_iter().chain(gpus));
    fs::write(&file, json!({"schema_version": 1, "agents": agents}).to_string())?;
    Ok(file)
}

fn first_of_each_ratio(runs: &[Value]) -> Map<String, Value> {
    runs.iter().rev().filter_map(|run| run["ratios"].as_object().cloned()).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_is_that_of_the_first_run_that_has_it() {
        let runs = [json!({"ratios": {"a": 1}}), json!({"ratios": {"a": 2, "b": 3}})];
        assert_eq!(Value::from(first_of_each_ratio(&runs)), json!({"a": 1, "b": 3}));
    }
}
