//! Runs hsa-driver's bundled tests on a compute node, and compares the results of several nodes.

mod archive;
mod compare;
mod health;
mod junit;
mod options;
mod process;
mod report;
mod results;
mod run;
mod suite;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use hsa_info::seam::harmless;

use crate::options::{Options, Task};

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = match &options.task {
        Some(Task::Compare { folder, nodes }) => compare::nodes(folder, nodes),
        None => run::node(&options),
    };
    match outcome {
        Ok(is_well) => ExitCode::from(u8::from(!is_well)),
        Err(error) => {
            eprintln!("hsa-node-test: {}", harmless(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

/// Lines with escapes for whatever a terminal or an XML reader would act on.
fn text<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> String {
    let plain = |line: S| harmless(line.as_ref()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    lines.into_iter().map(|line| plain(line) + "\n").collect()
}

/// A reader that has gone away must not cost the run its files.
fn say<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) {
    let _ = io::stdout().write_all(text(lines).as_bytes());
}
