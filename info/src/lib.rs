//! `hsa-info` lists AMD GPUs as rocminfo does, and says why one does not work.
//!
//! Its interface is its command line and its JSON. This library exists so that the program can also
//! be an example of `hsa-driver`, and so that `hsa-sim` can read reports as it does.

mod bandwidth;
mod check;
mod choice;
mod cli;
mod findings;
mod kernels;
mod manual;
mod page;
mod paste;
mod program;
#[doc(hidden)]
pub mod report;
mod rocminfo;
mod source;
mod targets;
mod view;
mod words;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::CommandFactory;

use crate::cli::{Checking, Cli, Command};
use crate::page::{Page, remark};
use crate::report::{Report, SCHEMA_VERSION, Source};
use crate::source::Depth;
use crate::view::{diff, summary, topology};

/// What `hsa-sim` and the tests of nodes need, with [`report`]. It is not public API.
#[doc(hidden)]
pub mod seam {
    pub use crate::page::harmless;
    pub use crate::paste::{Reading, name, read_file};
    pub use crate::view::diff::compare;
    pub use crate::words::{agents, count, group_by, ranges, runtime, size};
}

/// Runs the program on this process's arguments, and ends the process.
pub fn main() -> ! {
    let cli = Cli::from_process();
    let mut page = Page::for_stdout();
    let outcome = run(&cli, &mut page);
    // What is on the page comes before the error that ended it.
    let status = match page.print().context("cannot write the output").and(outcome) {
        Ok(true) => 0,
        Ok(false) => 1,
        Err(error) => {
            remark(format_args!("{error:#}"));
            if cli.diff.is_some() { 2 } else { 1 }
        }
    };
    program::exit(status)
}

/// Fills the page, and returns whether all is well.
fn run(cli: &Cli, page: &mut Page) -> Result<bool> {
    match (&cli.command, cli.diff.as_deref()) {
        (Some(command), _) => subcommand(command, cli, page).map(|()| true),
        (None, Some([a, b])) => compare([a, b], cli.json, page),
        _ if cli.check => check(cli, page),
        _ if cli.bandwidth => time_copies(cli, page).map(|()| true),
        _ => show(cli, page).map(|()| true),
    }
}

fn load(cli: &Cli, depth: Depth) -> Result<Report> {
    let report = match &cli.origin.from {
        Some(path) => paste::load(path)?,
        None if cli.origin.is_sysfs() => source::sysfs(cli.origin.sysfs.as_deref())?,
        None => return source::runtime(depth, &cli.gpu),
    };
    choice::by_record(report, &cli.gpu)
}

fn show(cli: &Cli, page: &mut Page) -> Result<()> {
    let has_view = cli.json || cli.summary || cli.topology;
    let report = load(cli, if has_view { Depth::Everything } else { Depth::Attributes })?;
    let is_listing = report.source == Source::Sysfs && report.failure.is_none();
    if cli.json {
        page.json(&report);
    } else if is_listing && report.agents.is_empty() {
        remark("sysfs lists no AMD GPU");
    } else if cli.topology {
        topology::print(&report, page);
    } else if cli.summary || is_listing {
        summary::print(&report, page);
    } else {
        rocminfo::print(&report, page);
    }
    report.require_start()
}

fn check(cli: &Cli, page: &mut Page) -> Result<bool> {
    let options: &Checking = &cli.checking;
    let report = match cli.origin.is_runtime() {
        true => check::hardware(options, &cli.gpu),
        false => check::record(load(cli, Depth::Everything)?, options),
    };
    let outcome = report.check.as_ref().context("the check gave no outcome")?;
    if cli.json {
        page.json(&report);
    } else {
        check::print(&report, outcome, page);
    }
    Ok(outcome.ok)
}

fn time_copies(cli: &Cli, page: &mut Page) -> Result<()> {
    let mut report = load(cli, Depth::Everything)?;
    report.require_start()?;
    if cli.origin.is_runtime() {
        report.bandwidth =
            Some(bandwidth::measure(&report, cli.size.map(|mib| (mib as usize) << 20))?);
    }
    let hint = "the report has no bandwidths: ask for the output of `hsa-info --bandwidth --json`";
    let measured = report.bandwidth.as_ref().context(hint)?;
    if cli.json {
        page.json(&report);
    } else {
        view::bandwidth::print(&report, measured, page);
    }
    Ok(())
}

fn compare(paths: [&PathBuf; 2], json: bool, page: &mut Page) -> Result<bool> {
    ensure!(paths.iter().any(|path| *path != "-"), "only one report can come from standard input");
    let differences = diff::compare(&paste::load(paths[0])?, &paste::load(paths[1])?);
    if json {
        page.json(
            &serde_json::json!({ "schema_version": SCHEMA_VERSION, "differences": differences }),
        );
    } else {
        diff::print(&differences, paths.map(|path| paste::name(path)), page);
    }
    Ok(differences.is_empty())
}

fn subcommand(command: &Command, cli: &Cli, page: &mut Page) -> Result<()> {
    let reads_code = matches!(command, Command::Kernels { .. });
    if reads_code && !(cli.origin.is_runtime() && cli.gpu.is_empty()) {
        let message = "kernels cannot be used with --from, --sysfs, --no-runtime or --gpu";
        Cli::command().error(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    let has_view = cli.summary || cli.topology || cli.check || cli.bandwidth || cli.diff.is_some();
    if has_view || cli.json && !reads_code {
        let message = "a command cannot be used with --summary, --topology, --check, --bandwidth, --diff or --json";
        Cli::command().error(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    let mut generated = Vec::new();
    match command {
        Command::Targets { arguments } => list_targets(cli, arguments == &["-name"], page)?,
        Command::Kernels { file, target, json } => {
            kernels::show(file, target.as_deref(), *json || cli.json, page)?
        }
        Command::Man => manual::write(&mut generated)?,
        Command::Completions { shell } => {
            clap_complete::generate(*shell, &mut Cli::command(), "hsa-info", &mut generated)
        }
        Command::Exercise { gpu, peers } => check::exercise::run(*gpu, peers),
    }
    page.own_text(&String::from_utf8_lossy(&generated));
    Ok(())
}

fn list_targets(cli: &Cli, full_names: bool, page: &mut Page) -> Result<()> {
    let (names, outcome) = if !cli.origin.is_runtime() || !cli.gpu.is_empty() {
        let report = load(cli, Depth::Attributes)?;
        (targets::of_report(&report, full_names), report.require_start())
    } else if full_names {
        (targets::from_runtime(true)?, Ok(()))
    } else {
        (targets::processors()?, Ok(()))
    };
    names.iter().for_each(|name| page.line(name));
    outcome
}
