//! Times `hsa-info` beside AMD's programs, from start to exit. Run it with `cargo xtask bench-info`.

#[path = "../../tests/harness/launcher.rs"]
mod launcher;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

const ROUNDS: usize = 301;
const OURS: &str = env!("CARGO_BIN_EXE_hsa-info");
/// Not the one on `PATH`, which may be a version manager's slow wrapper.
const PYTHON: &str = "/usr/bin/python3";

type Words = Vec<OsString>;

fn main() -> Result<()> {
    let peers: PathBuf =
        env::var_os("HSA_TEST_ROCMINFO").context("run this as `cargo xtask bench-info`")?.into();
    let mut loader = launcher::invocation();
    loader.pop();
    let words = |start: &[OsString], program: &Path, arguments: &[&str]| -> Words {
        start
            .iter()
            .cloned()
            .chain([program.into()])
            .chain(arguments.iter().map(OsString::from))
            .collect()
    };
    let ours = |arguments| words(&loader, OURS.as_ref(), arguments);
    let script =
        |arguments| words(&[PYTHON.into()], &peers.join("rocm_agent_enumerator"), arguments);

    println!(
        "{:24}{:>10}{:>10}{:>8}  middle half of the ratios",
        "", "ours, ms", "peer, ms", "ratio"
    );
    compare("hsa-info", ours(&[]), words(&loader, &peers.join("rocminfo"), &[]))?;
    compare("hsa-info targets", ours(&["targets"]), script(&[]))?;
    if loader.is_empty() {
        compare("hsa-info targets -name", ours(&["targets", "-name"]), script(&["-name"]))?;
    } else {
        println!("Skipped -name: the script cannot start rocminfo through this ROCr's loader.");
    }
    Ok(())
}

fn compare(name: &str, ours: Words, peer: Words) -> Result<()> {
    let lines = [run(&ours)?.0, run(&peer)?.0];
    ensure!(lines[0] == lines[1] && lines[0] > 0, "{name} and its peer print {lines:?} lines");
    let rounds =
        (0..ROUNDS).map(|_| Ok([run(&ours)?.1, run(&peer)?.1])).collect::<Result<Vec<_>>>()?;
    let quartiles = |figure: fn(&[f64; 2]) -> f64| {
        let mut figures: Vec<f64> = rounds.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        [1, 2, 3].map(|quarter| figures[quarter * ROUNDS / 4])
    };
    let (our_time, peer_time) = (quartiles(|round| round[0])[1], quartiles(|round| round[1])[1]);
    let [low, ratio, high] = quartiles(|round| round[0] / round[1]);
    println!("{name:24}{our_time:10.2}{peer_time:10.2}{ratio:8.3}  {low:.3} to {high:.3}");
    Ok(())
}

/// The lines that a command prints, and its milliseconds.
fn run(words: &[OsString]) -> Result<(usize, f64)> {
    let start = Instant::now();
    let output = Command::new(&words[0])
        .args(&words[1..])
        .output()
        .with_context(|| format!("cannot run {words:?}"))?;
    let milliseconds = start.elapsed().as_secs_f64() * 1e3;
    ensure!(output.status.success(), "{words:?} failed with {}", output.status);
    Ok((output.stdout.iter().filter(|&&byte| byte == b'\n').count(), milliseconds))
}
