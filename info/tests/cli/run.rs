//! Starts programs, and looks at what they did.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, thread};

use serde_json::Value;

use crate::harness::{launcher, machine, simulator, skip, skip_unless_gpu_is_promised};

pub const HSA_INFO: &str = env!("CARGO_BIN_EXE_hsa-info");
pub const SAMPLE_TEXT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/mi210.txt");
pub const SAMPLE_JSON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/schema-1.json");

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

/// Where a program runs: what comes before it, and its variables.
#[derive(Clone, Default)]
pub struct Environment {
    /// The machine, and the simulator's options.
    simulated: Option<(String, String)>,
    variables: Vec<(String, String)>,
}

impl Environment {
    /// Wherever the tests run, with or without a GPU.
    pub fn here() -> Self {
        Self::default()
    }

    /// The same, with a GPU.
    pub fn gpu() -> Self {
        skip_unless_gpu_is_promised();
        Self::default()
    }

    /// A fresh copy of the simulated machine, which has a GPU, with these options.
    pub fn simulated(options: &str) -> Self {
        skip_unless_gpu_is_promised();
        Self::on(&machine(), options)
    }

    /// This built-in machine or machine file, with these options.
    pub fn on(machine: &str, options: &str) -> Self {
        Self { simulated: Some((machine.into(), options.into())), ..Self::default() }
    }

    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.into(), value.as_ref().to_str().unwrap().into()));
        self
    }

    /// Starts `program` as it is, without ROCr's loader.
    pub fn bare_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command =
            self.simulated.as_ref().map_or(Command::new("env"), |(machine, options)| {
                simulator(machine, &Vec::from_iter(options.split_whitespace()))
            });
        command.envs(self.variables.clone()).arg(program);
        command
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut words = launcher::invocation();
        *words.last_mut().unwrap() = program.as_ref().into();
        let mut command = self.bare_command(&words[0]);
        command.args(&words[1..]);
        command
    }

    pub fn info(&self, arguments: &[&str]) -> Ran {
        run(self.command(HSA_INFO).args(arguments), b"")
    }

    pub fn report(&self) -> Value {
        self.info(&["--json"]).succeeded().json()
    }
}

pub fn info(arguments: &[&str]) -> Ran {
    Environment::here().info(arguments)
}

pub fn info_reading(input: impl AsRef<[u8]>, arguments: &[&str]) -> Ran {
    run(Environment::here().command(HSA_INFO).args(arguments), input.as_ref())
}

pub fn run(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        // The program may refuse the input before its end.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { status: output.status.code().expect("a signal ended it"), out, err }
}

impl Ran {
    #[track_caller]
    pub fn ended(self, status: i32) -> Self {
        assert!(self.status == status, "status {}:\n{}\n{}", self.status, self.out, self.err);
        self
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        self.ended(0)
    }

    /// Runs of spaces count as one.
    #[track_caller]
    pub fn prints(self, piece: &str) -> Self {
        assert!(
            squeezed(&self.out).join("\n").contains(piece),
            "{piece:?} is not in:\n{}",
            self.out
        );
        self
    }

    #[track_caller]
    pub fn remarks(self, piece: &str) -> Self {
        assert!(self.err.contains(piece), "{piece:?} is not in:\n{}", self.err);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// The lines, with single spaces.
pub fn squeezed(text: &str) -> Vec<String> {
    text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

pub fn without_colour(text: &str) -> String {
    ["\x1b[37m", "\x1b[31m", "\x1b[0m"]
        .iter()
        .fold(text.into(), |text, code| text.replace(code, ""))
}

pub fn agents<'a>(report: &'a Value, kind: &str) -> Vec<&'a Value> {
    report["agents"].as_array().unwrap().iter().filter(|agent| agent["kind"] == kind).collect()
}

/// How many GPUs there are. With fewer than `least` the test is skipped.
pub fn gpus_at_least(least: usize) -> usize {
    let count = agents(&Environment::gpu().report(), "gpu").len();
    if count < least {
        skip(format!("it needs {least} GPUs"));
    }
    count
}

/// AMD's rocminfo, without its colours.
pub fn rocminfo(place: &Environment) -> Ran {
    let program = peer("rocminfo");
    if !extensions_reach(6) {
        skip("rocminfo 7.2.4 does not run on this ROCr");
    }
    let ran = run(&mut place.command(program), b"");
    Ran { out: without_colour(&ran.out), ..ran }
}

/// One of AMD's own programs.
pub fn peer(name: &str) -> PathBuf {
    let folder = env::var_os("HSA_TEST_ROCMINFO");
    Path::new(&folder.unwrap_or_else(|| skip("there is no rocminfo 7.2.4 to compare with")))
        .join(name)
}

/// Whether AMD's extensions are of version 1.`minor` or later: 6 is ROCm 6.3, and 8 is ROCm 7.
pub fn extensions_reach(minor: u32) -> bool {
    let report = Environment::here().report();
    let version = report["system"]["extension_version"].as_str();
    version.is_some_and(|version| version[2..].parse::<u32>().unwrap() >= minor)
}

pub fn is_after_rocm_7_2() -> bool {
    extensions_reach(16)
}
