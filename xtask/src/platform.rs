//! Where a program runs: which ROCr, over which real or simulated machine.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use hsa_sim_machine::{Machine, NAMES};

use crate::probe;
use crate::rocr::Rocr;
use crate::shell::{Run, build_folder, cargo, find_program};

/// The built-in machines whose GPUs some release of ROCr 6 does not know.
const RECENT: [&str; 3] = ["mi355x", "strix-halo", "rx9070"];

#[derive(clap::Args)]
pub struct Choice {
    #[arg(long, value_name = "NAME|FILE", value_parser = Simulated::parse)]
    #[arg(help = Simulated::help())]
    machine: Vec<Simulated>,

    /// Use this ROCr, such as 6.0, 6.3, 7.2 or newest. It is installed in .rocm/ at first use.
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
    machine: Simulated,
    /// More options for `hsa-sim`.
    pub options: Vec<String>,
}

/// What `--machine` names.
#[derive(Clone)]
enum Simulated {
    BuiltIn(&'static str),
    /// The path is absolute, since Cargo runs programs in other folders.
    File(PathBuf),
}

impl Simulated {
    fn help() -> String {
        format!(
            "Use this simulated machine, even if there is a real GPU: {}, or a file with \
             rocminfo's text or hsa-info's JSON. `demo` and `test` take several",
            NAMES.join(", ")
        )
    }

    fn parse(text: &str) -> Result<Self, String> {
        if let Some(name) = NAMES.iter().find(|name| **name == text) {
            return Ok(Self::BuiltIn(name));
        }
        // It is read more than once, so a pipe will not do.
        let file = fs::canonicalize(text).ok().filter(|path| path.is_file());
        let complaint = || format!("it is neither a regular file nor one of {}", NAMES.join(", "));
        file.map(Self::File).ok_or_else(complaint)
    }

    fn argument(&self) -> &OsStr {
        match self {
            Self::BuiltIn(name) => name.as_ref(),
            Self::File(path) => path.as_ref(),
        }
    }

    /// Whether it is known to have GPUs. Only the simulator reads a file.
    fn has_gpus(&self) -> Option<bool> {
        let Self::BuiltIn(name) = self else { return None };
        Machine::named(name).map(|machine| !machine.gpus.is_empty())
    }
}

impl fmt::Display for Simulated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.argument().to_string_lossy().escape_debug())
    }
}

/// Builds `hsa-sim`, which has its preloaded driver inside it, and returns the program.
pub fn build_simulator(profile: &str) -> Result<PathBuf> {
    // With an example, the crates get the features that the tests give them, and are built once.
    let choice: &[_] = match profile {
        "dev" => &["--workspace", "--bin=hsa-sim", "--example=plugin"],
        _ => &["--package=hsa-sim"],
    };
    cargo(["build", "--profile", profile]).args(choice).run_aside()?;
    Ok(build_folder(profile)?.join("hsa-sim"))
}

impl Choice {
    /// The simulated machine that the file at this absolute path describes.
    pub fn of_file(machine: PathBuf) -> Self {
        Self { machine: vec![Simulated::File(machine)], rocm: None }
    }

    pub fn rocm(&self) -> Option<&str> {
        self.rocm.as_deref()
    }

    /// The hardware if it has a GPU, or else simulated machines, built with `profile`. Never empty.
    pub fn platforms(&self, profile: &str) -> Result<Vec<Platform>> {
        self.platforms_among(&NAMES, || build_simulator(profile))
    }

    /// The same, where only the `usual` machines are simulated unless others were chosen, and
    /// `simulator` builds `hsa-sim`.
    pub fn platforms_among(
        &self,
        usual: &[&'static str],
        simulator: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<Vec<Platform>> {
        let rocr = Rocr::choose(self.rocm())?;
        self.platforms_with(rocr, usual, simulator, usize::MAX, self.rocm.is_none())
    }

    /// At `most` so many. A machine that is too recent for `rocr` is skipped, unless this
    /// `may_upgrade` to the newest ROCr.
    fn platforms_with(
        &self,
        rocr: Rocr,
        usual: &[&'static str],
        simulator: impl FnOnce() -> Result<PathBuf>,
        most: usize,
        may_upgrade: bool,
    ) -> Result<Vec<Platform>> {
        let mut hardware = Platform { rocr, library: PathBuf::new(), simulation: None };
        let found = hardware.probe()?;
        hardware.library =
            found.library.with_context(|| found.no_gpu.clone().unwrap_or_default())?;
        match (self.machine.is_empty(), found.no_gpu) {
            (true, None) => return Ok(vec![hardware]),
            (true, Some(reason)) => {
                eprintln!("Simulating, because there is no real GPU to use: {reason}")
            }
            (false, _) => {}
        }

        let program = simulator()?;
        let mut platforms = Vec::new();
        let usual = Vec::from_iter(usual.iter().copied().map(Simulated::BuiltIn));
        for machine in if self.machine.is_empty() { &usual } else { &self.machine } {
            let simulation = Some(Simulation {
                program: program.clone(),
                machine: machine.clone(),
                options: Vec::new(),
            });
            let platform = Platform {
                rocr: hardware.rocr.clone(),
                library: hardware.library.clone(),
                simulation,
            };
            // From 6.0 on ROCr knows the other machines, so a failure there is ours and must show.
            let is_recent = matches!(machine, Simulated::BuiltIn(name) if RECENT.contains(name));
            let may_be_unknown =
                is_recent || !found.is_6_or_newer && machine.has_gpus() == Some(true);
            if !may_be_unknown || platform.probe().is_ok_and(|found| found.no_gpu.is_none()) {
                platforms.push(platform);
            } else if let Some(Ok(rocr)) = (is_recent && may_upgrade).then(Rocr::newest) {
                let mut platform = Platform { rocr, ..platform };
                platform.library = platform.probe()?.library.context("the newest ROCr is gone")?;
                platforms.push(platform);
            } else {
                eprintln!("Skipping {machine}: {} does not know its GPUs.", platform.rocr);
            }
            if platforms.len() == most {
                break;
            }
        }
        ensure!(!platforms.is_empty(), "there is no machine to run on");
        Ok(platforms)
    }

    /// The machines that were chosen, or else the `usual` ones, even if there is a real GPU.
    pub fn simulations_with(
        &self,
        rocr: Rocr,
        usual: &[&'static str],
        profile: &str,
    ) -> Result<Vec<Platform>> {
        let machine = match self.machine.is_empty() {
            true => usual.iter().copied().map(Simulated::BuiltIn).collect(),
            false => self.machine.clone(),
        };
        Self { machine, rocm: None }.platforms_with(
            rocr,
            usual,
            || build_simulator(profile),
            usize::MAX,
            false,
        )
    }

    /// The first of the platforms, for a task that runs on one.
    pub fn platform(&self, profile: &str) -> Result<Platform> {
        self.first_platform(Rocr::choose(self.rocm())?, profile, self.rocm.is_none())
    }

    /// The same on a ROCr of the caller's choice.
    pub fn platform_with(&self, rocr: Rocr, profile: &str) -> Result<Platform> {
        self.first_platform(rocr, profile, false)
    }

    fn first_platform(&self, rocr: Rocr, profile: &str, may_upgrade: bool) -> Result<Platform> {
        ensure!(self.machine.len() <= 1, "this task runs on one machine");
        Ok(self
            .platforms_with(rocr, &NAMES, || build_simulator(profile), 1, may_upgrade)?
            .swap_remove(0))
    }
}

impl Platform {
    /// A short name, for a column of a table.
    pub fn name(&self) -> String {
        let Some(simulation) = &self.simulation else { return "this machine".into() };
        let name = Path::new(simulation.machine.argument()).file_name().unwrap_or_default();
        name.to_string_lossy().escape_debug().to_string()
    }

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

    /// Whether a program ought to find a GPU here.
    pub fn has_gpu(&self) -> Result<bool> {
        match self.simulation.as_ref().map_or(Some(true), |it| it.machine.has_gpus()) {
            Some(known) => Ok(known),
            None => {
                Ok(self.probe()?.no_gpu.inspect(|reason| eprintln!("No GPU: {reason}")).is_none())
            }
        }
    }

    /// Tells the tests whether a GPU is certain, and how to start the simulator again with other
    /// options. Also has freed memory overwritten.
    pub fn test_variables(&self) -> Result<Vec<(&'static str, OsString)>> {
        let mut variables =
            Vec::from_iter(self.has_gpu()?.then(|| ("HSA_TEST_REQUIRE_GPU", "1".into())));
        // A use of freed memory must not find it intact. glibc's cache of small blocks would keep it so.
        variables.extend([
            ("MALLOC_PERTURB_", "165".into()),
            ("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0".into()),
        ]);
        if let Some(Simulation { program, machine, .. }) = &self.simulation {
            variables.extend([
                ("HSA_TEST_SIMULATOR", program.into()),
                ("HSA_TEST_MACHINE", machine.argument().into()),
            ]);
        }
        Ok(variables)
    }

    fn probe(&self) -> Result<probe::Findings> {
        probe::ask(|xtask| self.command(xtask))
    }

    /// The words to put before a command.
    fn wrapper(&self) -> Vec<OsString> {
        let mut words = Vec::new();
        if let Some(Simulation { program, machine, options }) = &self.simulation {
            words.extend([program.into(), "--machine".into(), machine.argument().into()]);
            words.extend(options.iter().map(OsString::from));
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
