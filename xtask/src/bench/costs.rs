//! Runs `benches/costs` beside each HIP, and on machines of many GPUs.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::peers;
use crate::platform::{Choice, Platform};
use crate::rocr::{Install, Rocr};
use crate::shell::{Run, build_folder};

/// Newest first.
const HIP_VERSIONS: [&str; 2] = ["7.2", "6.3"];
const CROWDS: [u32; 2] = [8, 64];
/// The part that those machines are for.
const MANY_GPUS: &str = "gpus";

#[derive(clap::Args)]
pub struct Options {
    /// Run only these: workloads, launch, replay, memory, wait, dependency, threads, alloc,
    /// modules, start, gpus or device.
    #[arg(value_name = "PART")]
    parts: Vec<String>,

    /// Print JSON. The tables then go to standard error.
    #[arg(long)]
    json: bool,

    /// Optimise nothing and run briefly, only to show that the benchmark works.
    #[arg(long)]
    brief: bool,

    /// Time only the figure of this name in the JSON, such as model_step_c, as for a profile.
    #[arg(long, value_name = "FIGURE")]
    only: Option<String>,

    /// Give each contest this many rounds.
    #[arg(long, value_name = "COUNT")]
    rounds: Option<NonZeroUsize>,

    #[command(flatten)]
    choice: Choice,
}

impl Options {
    pub fn run(&self) -> Result<()> {
        let folder = build_folder(self.profile())?.join("bench-peers");
        peers::on_our_c_interface(&folder, self.profile())?;
        let (rocrs, mut runs) = (self.rocrs()?, Vec::new());
        for rocr in &rocrs {
            let platform = self.choice.platform_with(rocr.clone(), self.profile())?;
            runs.push(self.measure(platform, &self.parts, &folder)?);
        }
        let wants_crowds = self.parts.is_empty() || self.parts.iter().any(|it| it == MANY_GPUS);
        for count in CROWDS.into_iter().filter(|_| wants_crowds && !self.brief) {
            let choice = Choice::of_file(machine_of(count, &folder)?);
            let platform = choice.platform_with(rocrs[0].clone(), self.profile())?;
            runs.push(self.measure(platform, &[MANY_GPUS.into()], &folder)?);
        }
        if self.json {
            println!("{:#}", json!({"ratios": first_of_each_ratio(&runs), "runs": runs}));
        }
        Ok(())
    }

    fn profile(&self) -> &'static str {
        if self.brief { "dev" } else { "release" }
    }

    /// The installed ROCr, or else those that come with a HIP. Never empty.
    fn rocrs(&self) -> Result<Vec<Rocr>> {
        let asked = self.choice.rocm();
        if let Some(installed) = Rocr::installed()?.filter(|_| asked.is_none()) {
            return Ok(vec![installed]);
        }
        let mut rocrs = Vec::new();
        for version in asked.map_or(HIP_VERSIONS.to_vec(), |version| vec![version]) {
            match Install::with_hip(version) {
                Ok(install) => rocrs.push(Rocr::Private(install)),
                Err(reason) => eprintln!("SKIPPED: HIP {version} cannot be had: {reason:#}"),
            }
        }
        Ok(if rocrs.is_empty() { vec![Rocr::choose(asked)?] } else { rocrs })
    }

    /// Returns the run's JSON, if that was asked for.
    fn measure(&self, mut platform: Platform, parts: &[String], folder: &Path) -> Result<Value> {
        peers::on_raw_hsa(&platform.library, folder, &[])?;
        platform.simulation.iter_mut().for_each(|it| it.options.push("--no-execute".into()));
        let mut bench = platform.cargo(match self.brief {
            // The whole workspace has the features with which the tests were built.
            true => ["test", "--workspace"],
            false => ["bench", "--package=hsa-driver"],
        });
        bench.args(["--bench=costs", "--"]).args(parts).env("HSA_BENCH_PEERS", folder);
        bench.envs(self.brief.then_some(("HSA_BENCH_BRIEF", "1")));
        bench.envs(self.only.as_ref().map(|figure| ("HSA_BENCH_ONLY", figure)));
        bench.envs(self.rounds.map(|count| ("HSA_BENCH_ROUNDS", count.to_string())));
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
