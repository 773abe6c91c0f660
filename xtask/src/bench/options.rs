//! The options of `cargo xtask bench`, and how they start `benches/costs`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::peers;
use crate::platform::{Choice, Platform};
use crate::shell::build_folder;

/// The part that counts, where all others time.
const PACKETS: &str = "packets";

#[derive(clap::Args)]
pub struct Options {
    /// Run only these: workloads, launch, replay, memory, wait, dependency, threads, alloc,
    /// modules, start, gpus, device, device_workloads, sweep or printf. The last two run only if
    /// they are named, and sweep includes printf. Or else python or packets, alone.
    #[arg(value_name = "PART")]
    pub(super) parts: Vec<String>,

    /// Print JSON. The tables then go to standard error.
    #[arg(long)]
    pub(super) json: bool,

    /// With --json, also draw the workloads beside HIP in this SVG file.
    #[arg(long, value_name = "FILE", requires = "json")]
    pub(super) chart: Option<PathBuf>,

    /// Optimise nothing and run briefly, only to show that the benchmark works.
    #[arg(long)]
    pub(super) brief: bool,

    /// Time only the figures of these names in the JSON, such as model_step,model_step_c.
    #[arg(long, value_name = "FIGURE")]
    only: Option<String>,

    /// Give each contest this many rounds, or count this many steps.
    #[arg(long, value_name = "COUNT")]
    rounds: Option<NonZeroUsize>,

    /// With packets, fail if any count of ours exceeds HIP's.
    #[arg(long)]
    pub(super) check: bool,

    #[command(flatten)]
    pub(super) choice: Choice,
}

impl Options {
    pub fn run(self) -> Result<()> {
        if self.parts.iter().all(|part| part != PACKETS) {
            ensure!(!self.check, "--check is for `bench {PACKETS}`, since timings are not tests");
            return self.time();
        }
        ensure!(self.parts.len() == 1, "{PACKETS} runs with no other part");
        ensure!(self.only.is_none(), "{PACKETS} has no figure for --only to choose");
        // Optimisation changes no count.
        Self { brief: true, ..self }.count_packets()
    }

    pub(super) fn profile(&self) -> &'static str {
        if self.brief { "dev" } else { "release" }
    }

    /// Returns the folder of the peers.
    pub(super) fn build_c_client(&self) -> Result<PathBuf> {
        let folder = build_folder(self.profile())?.join("bench-peers");
        peers::on_our_c_interface(&folder, self.profile())?;
        Ok(folder)
    }

    /// The command that runs `benches/costs` with the words that are added to it.
    pub(super) fn benchmark(&self, platform: &Platform, folder: &Path) -> Result<Command> {
        peers::on_raw_hsa(&platform.library, folder, &[])?;
        let mut bench = platform.cargo(match self.brief {
            // The whole workspace has the features with which the tests were built.
            true => ["test", "--workspace"],
            false => ["bench", "--package=hsa-driver"],
        });
        bench.args(["--bench=costs", "--"]).env("HSA_BENCH_PEERS", folder);
        bench.envs(self.brief.then_some(("HSA_BENCH_BRIEF", "1")));
        self.pass_choices(&mut bench);
        Ok(bench)
    }

    /// Tells a benchmark of `--only` and `--rounds`.
    pub(super) fn pass_choices(&self, bench: &mut Command) {
        bench.envs(self.only.as_ref().map(|figure| ("HSA_BENCH_ONLY", figure)));
        bench.envs(self.rounds.map(|count| ("HSA_BENCH_ROUNDS", count.to_string())));
    }
}
