//! Where a program runs: which ROCr, over which real or simulated machine.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use hsa_sim_machine::NAMES;

use crate::probe;
use crate::rocr::Rocr;
use crate::shell::{Run, build_folder, cargo, find_program};

#[derive(clap::Args)]
pub struct Choice {
    /// Use this simulated machine, even if there is a real GPU.
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(NAMES))]
    machine: Option<String>,

    /// Use this ROCr, such as 6.0, 6.3 or 7.2, and install it in .rocm/ if it is not there.
    #[arg(long, value_name = "VERSION")]
    rocm: Option<String>,
}

pub struct Platform {
    rocr: Rocr,
    pub library: PathBuf,
    pub simulation: Option<Simulation>,
}

pub struct Simulation {
    program: PathBuf,
    machine: String,
    pub execute: bool,
}

impl Choice {
    /// The hardware if it has a GPU, or else simulated machines, built with `profile`. Never empty.
    pub fn platforms(&self, profile: &str) -> Result<Vec<Platform>> {
        let rocr = Rocr::choose(self.rocm.as_deref())?;
        let mut hardware = Platform { rocr, library: PathBuf::new(), simulation: None };
        let found = hardware.probe()?;
        hardware.library =
            found.library.with_context(|| found.no_gpu.clone().unwrap_or_default())?;
        match (&self.machine, found.no_gpu) {
            (None, None) => return Ok(vec![hardware]),
            (None, Some(reason)) => {
                eprintln!("Simulating, because there is no real GPU to use: {reason}")
            }
            (Some(_), _) => {}
        }

        cargo([
            "build",
            "--profile",
            profile,
            "--package",
            "hsa-sim",
            "--package",
            "hsa-sim-driver",
        ])
        .run_aside()?;
        let mut platforms = Vec::new();
        for machine in self.machine.as_deref().map_or(NAMES.to_vec(), |name| vec![name]) {
            let program = build_folder(profile)?.join("hsa-sim");
            let simulation = Some(Simulation { program, machine: machine.into(), execute: true });
            let platform = Platform {
                rocr: hardware.rocr.clone(),
                library: hardware.library.clone(),
                simulation,
            };
            // From 6.0 on ROCr knows every machine, so a failure there is ours and must show.
            if found.is_6_or_newer || platform.probe().is_ok_and(|found| found.no_gpu.is_none()) {
                platforms.push(platform);
            } else {
                eprintln!("Skipping {machine}: {} does not know its GPUs.", platform.rocr);
            }
        }
        ensure!(!platforms.is_empty(), "there is no machine to run on");
        Ok(platforms)
    }
}

impl Platform {
    /// Runs `program` on this platform.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let program = program.as_ref();
        let file = find_program(program)
            .with_context(|| format!("cannot find the program {program:?}"))?;
        let mut words = self.wrapper().into_iter().chain([file.into()]);
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words);
        Ok(command)
    }

    /// Runs Cargo here, and the programs that it starts on this platform.
    pub fn cargo(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let words: Vec<String> =
            self.wrapper().iter().map(|word| word.to_string_lossy().into_owned()).collect();
        // A JSON array of strings is also TOML.
        let runner = format!("target.'cfg(all())'.runner = {}", serde_json::json!(words));
        let mut command = cargo(if words.is_empty() { vec![] } else { vec!["--config", &runner] });
        command.args(arguments);
        command
    }

    /// Tells the tests that a GPU is certain, and how to start the simulator again with other
    /// options.
    pub fn test_variables(&self) -> Vec<(&'static str, OsString)> {
        let mut variables = vec![("HSA_TEST_REQUIRE_GPU", "1".into())];
        if let Some(Simulation { program, machine, .. }) = &self.simulation {
            variables.extend([
                ("HSA_TEST_SIMULATOR", program.into()),
                ("HSA_TEST_MACHINE", machine.into()),
            ]);
        }
        variables
    }

    fn probe(&self) -> Result<probe::Findings> {
        probe::ask(|xtask| self.command(xtask))
    }

    /// The words to put before a command.
    fn wrapper(&self) -> Vec<OsString> {
        let mut words = Vec::new();
        if let Some(Simulation { program, machine, execute }) = &self.simulation {
            words.extend([program.into(), "--machine".into(), machine.into()]);
            words.extend((!execute).then(|| "--no-execute".into()));
            words.push("--".into());
        }
        words.extend(self.rocr.wrapper());
        words
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.simulation {
            Some(simulation) => write!(f, "simulated {}, {}", simulation.machine, self.rocr),
            None => write!(f, "real hardware, {}", self.rocr),
        }
    }
}
