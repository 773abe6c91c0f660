//! The command line.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{ArgGroup, Args, Parser, Subcommand, ValueHint};
use hsa::GpuChoice;

const LONGEST_TIMEOUT: f64 = 86_400.0;

const AFTER_HELP: &str = "\
Exit status:
  0 when all is well, 1 on a failure, and 2 on a wrong command line.
  --diff gives 1 if the reports differ, and 2 if one cannot be read.

Environment:
  ROCM_PATH chooses the ROCr, and NO_COLOR turns colour off.
  `targets` also reads ROCM_TARGET_LST and HSA_OVERRIDE_GFX_VERSION.";

/// Lists AMD GPUs as rocminfo does, and says why one does not work
///
/// With no arguments it prints what rocminfo 7.2.4 prints. Called as rocm_agent_enumerator, it is
/// `hsa-info targets`.
#[derive(Debug, Default, Parser)]
#[command(name = "hsa-info", version, after_long_help = AFTER_HELP)]
#[command(group = ArgGroup::new("view"), group = ArgGroup::new("origin"))]
pub struct Cli {
    /// Show a row for each agent, the runtime and the variables in effect
    #[arg(long, group = "view", conflicts_with = "json")]
    pub summary: bool,

    /// Show the links between agents, and each GPU's nearest CPUs
    #[arg(long, group = "view", conflicts_with = "json")]
    pub topology: bool,

    /// Look for what is wrong, and exercise every GPU
    #[arg(long, group = "view")]
    pub check: bool,

    /// Time copies to, from, within and between GPUs
    #[arg(long, group = "view", conflicts_with_all = ["no_runtime", "sysfs"])]
    pub bandwidth: bool,

    /// The size of each copy of --bandwidth [default: 256]
    #[arg(long, value_name = "MIB", requires = "bandwidth", conflicts_with = "from")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    pub size: Option<u32>,

    /// Show what differs between two saved reports
    #[arg(long, group = "view", conflicts_with = "origin", num_args = 2, value_names = ["A", "B"])]
    #[arg(action = clap::ArgAction::Set)]
    pub diff: Option<Vec<PathBuf>>,

    /// Print everything as JSON, also with --check, --bandwidth or --diff
    #[arg(long)]
    pub json: bool,

    /// Keep to this GPU: an index, a UUID, a PCI address, nearest or best. It can be repeated
    #[arg(long, value_name = "GPU", conflicts_with = "diff")]
    pub gpu: Vec<GpuChoice>,

    /// Ignored, as rocminfo ignores it. ROCm's template for bug reports asks for it
    #[arg(long, hide = true)]
    pub support: bool,

    #[command(flatten)]
    pub origin: Origin,

    #[command(flatten)]
    pub checking: Checking,

    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Sources")]
pub struct Origin {
    /// Read pasted rocminfo text or hsa-info's JSON; - is standard input
    #[arg(long, value_name = "FILE", group = "origin", conflicts_with = "no_runtime")]
    pub from: Option<PathBuf>,

    /// Read the kernel driver's topology, and do not start the runtime
    #[arg(long, conflicts_with = "diff")]
    pub no_runtime: bool,

    /// Read a saved copy of /sys/class/kfd/kfd/topology
    #[arg(long, value_name = "DIR", group = "origin", value_hint = ValueHint::DirPath)]
    pub sysfs: Option<PathBuf>,
}

impl Origin {
    pub fn is_sysfs(&self) -> bool {
        self.no_runtime || self.sysfs.is_some()
    }

    pub fn is_runtime(&self) -> bool {
        self.from.is_none() && !self.is_sysfs()
    }
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "With --check")]
pub struct Checking {
    /// Fail unless exactly N GPUs are visible
    #[arg(long, value_name = "N", requires = "check")]
    pub expect_gpus: Option<usize>,

    /// Fail on a warning too
    #[arg(long, requires = "check")]
    pub strict: bool,

    /// The limit for the whole check
    #[arg(long, value_name = "SECONDS", default_value = "50", value_parser = seconds, requires = "check")]
    pub timeout: Duration,

    /// The limit for each GPU's process
    #[arg(long, value_name = "SECONDS", default_value = "15", value_parser = seconds, requires = "check")]
    pub gpu_timeout: Duration,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print each GPU's target, as rocm_agent_enumerator does; -name adds features
    ///
    /// It takes the first of these that names a GPU: the file $ROCM_TARGET_LST or else target.lst
    /// beside this program, the kernel driver's topology, the PCI bus, and the runtime. With
    /// --from, --sysfs or --no-runtime it reads that source alone.
    Targets {
        /// A lone -name asks the runtime for every ISA with its features. Others are ignored
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Show the targets, kernels and variables in a file of GPU code
    ///
    /// For each kernel it gives the arguments, registers and memory. It needs no runtime and no
    /// GPU. --target TARGET keeps only the code that such a GPU would get. --json prints JSON,
    /// which also has the hidden arguments.
    Kernels {
        /// A code object, an offload bundle, or a HIP program, library or object file
        #[arg(value_hint = ValueHint::FilePath)]
        file: PathBuf,

        /// Show only the code that a GPU of this target would get, such as gfx90a:sramecc+:xnack-
        #[arg(long)]
        target: Option<String>,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the manual page
    Man,
    /// Print a shell's completions
    Completions {
        /// One of bash, elvish, fish, powershell and zsh
        #[arg(hide_possible_values = true)]
        shell: clap_complete::Shell,
    },
    /// The child of --check
    #[command(hide = true)]
    Exercise { gpu: usize, peers: Vec<usize> },
}

impl Cli {
    /// Reads this process's arguments, or ends it with the help or an error.
    pub fn from_process() -> Self {
        let mut words: Vec<OsString> = env::args_os().collect();
        let called_as = words.first().and_then(|program| Path::new(program).file_name());
        let is_rocminfo = called_as.is_some_and(|name| name == "rocminfo");
        if called_as.is_some_and(|name| name == "rocm_agent_enumerator") {
            words.splice(1..1, ["targets".into(), "--".into()]);
        } else if words.get(1).is_some_and(|word| word == "targets") {
            words = with_sources_first(words);
        }
        // To build the parser takes a fiftieth of rocminfo's whole time.
        if words.len() <= 1 {
            return Self::default();
        }
        Self::try_parse_from(words).unwrap_or_else(|error| match error.kind() {
            // rocminfo ignores its arguments.
            ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand if is_rocminfo => {
                Self::default()
            }
            _ => error.exit(),
        })
    }
}

/// `targets` ignores what it does not know, which must not include what to read.
fn with_sources_first(words: Vec<OsString>) -> Vec<OsString> {
    let mut words = words.into_iter();
    let (mut ours, mut scripts) = (Vec::from_iter(words.next()), Vec::new());
    while let Some(word) = words.next() {
        match word.to_string_lossy().split('=').next().unwrap_or_default() {
            "--from" | "--sysfs" | "--gpu" if !word.as_encoded_bytes().contains(&b'=') => {
                // Left last without its value, it gets the parser's error.
                let Some(value) = words.next() else { return [ours, vec![word]].concat() };
                ours.extend([word, value]);
            }
            "--from" | "--sysfs" | "--gpu" | "--no-runtime" => ours.push(word),
            _ => scripts.push(word),
        }
    }
    [ours, scripts].concat()
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse::<f64>().ok();
    (seconds
        .filter(|&seconds| seconds > 0.0 && seconds <= LONGEST_TIMEOUT)
        .map(Duration::from_secs_f64))
    .ok_or_else(|| format!("expected seconds, above 0 and up to {LONGEST_TIMEOUT}"))
}
