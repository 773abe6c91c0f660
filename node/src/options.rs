//! The command line.

use std::num::NonZero;
use std::path::PathBuf;

/// Tests every GPU of this node, and writes a report and JUnit.
///
/// The exit status is 0 if all is well, 1 if it is not, and 2 if the run could not be made.
#[derive(clap::Parser)]
#[command(version, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Options {
    #[command(subcommand)]
    pub task: Option<Task>,

    /// Run only the tests whose names hold one of these, such as apu:: or bench::.
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,

    /// Leave out the tests whose names hold this.
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,

    /// Run only `hsa-info --check`.
    #[arg(long, conflicts_with_all = ["filters", "skip", "faults"])]
    pub check_only: bool,

    /// Also run the tests that fault or hang a GPU. The driver may reset it, which ends other
    /// people's work.
    #[arg(long)]
    pub faults: bool,

    /// Fail unless exactly this many GPUs are visible.
    #[arg(long, value_name = "N")]
    pub expect_gpus: Option<u32>,

    /// Where the results go [default: hsa-results/HOST]
    #[arg(long, value_name = "FOLDER")]
    pub output: Option<PathBuf>,

    /// End a test that takes longer, and count it as failed. A benchmark has five times as long.
    #[arg(long, value_name = "SECONDS", default_value = "180")]
    pub timeout: NonZero<u32>,

    /// How many GPUs to test at once [default: one for every two cores, or 1 with --faults]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZero<usize>>,

    /// The unpacked archive [default: the folder of this program]
    #[arg(long, value_name = "FOLDER")]
    pub archive: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
pub enum Task {
    /// Point out the nodes that failed, differ from most, or gave no answer.
    Compare {
        /// It has each node's results, in a folder with the node's name.
        folder: PathBuf,
        /// The nodes that should have answered [default: all that have a folder]
        nodes: Vec<String>,
    },
}

impl Options {
    pub fn selects(&self, name: &str) -> bool {
        let is_in = |filters: &[String]| filters.iter().any(|filter| name.contains(filter));
        (self.filters.is_empty() || is_in(&self.filters)) && !is_in(&self.skip)
    }

    pub fn is_sample(&self) -> bool {
        self.check_only || !self.filters.is_empty() || !self.skip.is_empty()
    }
}
