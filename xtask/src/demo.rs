//! Runs the examples that check their own results, and sums them up on one screen.

use std::path::PathBuf;
use std::process::Output;

use anyhow::{Context, Result, ensure};

use crate::platform::{Choice, Platform};
use crate::shell::{Run, build_folder, cargo, root};

/// An APU, discrete GPUs, and a desktop with one of each.
const USUAL_MACHINES: [&str; 3] = ["mi300a", "mi210", "desktop"];

/// Each example, with what it shows. xtask's `Cargo.toml` lists them too.
const EXAMPLES: [(&str, &str); 8] = [
    ("demo", "saxpy and a sum on every GPU"),
    ("zeros", "first allocations and copies"),
    ("multi_gpu", "copies from GPU to GPU"),
    ("replay", "a recording, replayed"),
    ("pipeline", "copies beside launches"),
    ("raw_aql", "packets written by hand"),
    ("printf", "printing from a kernel"),
    (FAULT_EXAMPLE, "an overrun, caught and named"),
];

/// It makes a GPU fault, which a real one is spared.
const FAULT_EXAMPLE: &str = "fault";

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    choice: Choice,
    /// Also show what each example prints.
    #[arg(long)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, Debug)]
enum Outcome {
    Passed,
    /// The machine has no GPU, and the example said so. That is a pass too.
    SaidNoGpu,
    Skipped,
    Failed,
}

impl Outcome {
    fn of(output: &Output, has_gpu: bool) -> Self {
        match (has_gpu, output.status.code()) {
            (true, Some(0)) => Self::Passed,
            (false, Some(1)) if String::from_utf8_lossy(&output.stderr).contains("error: ") => {
                Self::SaidNoGpu
            }
            _ => Self::Failed,
        }
    }

    fn text(self) -> &'static str {
        match self {
            Self::Passed => "ok",
            Self::SaidNoGpu => "ok (no GPU)",
            Self::Skipped => "skipped",
            Self::Failed => "FAILED",
        }
    }
}

/// A machine, and the outcome of each example on it.
struct Column {
    machine: String,
    outcomes: Vec<Outcome>,
}

impl Options {
    pub fn run(&self) -> Result<()> {
        let platforms = self.choice.platforms_among(&USUAL_MACHINES, build_simulator_alone)?;
        cargo(["build", "--package=xtask", "--examples"]).run_aside()?;
        let columns = platforms.iter().map(|platform| self.run_on(platform));
        let columns = columns.collect::<Result<Vec<_>>>()?;

        println!();
        for platform in &platforms {
            println!("Ran on {platform}");
        }
        println!("\n{}", table(&columns));
        println!("{}", verdict(&columns)?);
        Ok(())
    }

    fn run_on(&self, platform: &Platform) -> Result<Column> {
        eprintln!("Running the examples on {}", platform.name());
        let has_gpu = platform.has_gpu()?;
        let folder = build_folder("dev")?.join("examples");
        let mut outcomes = Vec::new();
        for (name, _) in EXAMPLES {
            if name == FAULT_EXAMPLE && platform.simulation.is_none() {
                outcomes.push(Outcome::Skipped);
                continue;
            }
            let mut example = platform.command(folder.join(format!("checked_{name}")))?;
            let output = example.env("HSA_TEST_KERNELS", root().join("kernels")).output();
            let output = output.with_context(|| format!("cannot run the example {name}"))?;
            let outcome = Outcome::of(&output, has_gpu);
            if self.verbose || outcome == Outcome::Failed {
                println!("\n== {name} on {platform}: {}, {}", outcome.text(), output.status);
                print!("{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
            }
            outcomes.push(outcome);
        }
        Ok(Column { machine: platform.name(), outcomes })
    }
}

/// Builds nothing that only the tests need. Naming xtask reuses the crates that it was built from.
fn build_simulator_alone() -> Result<PathBuf> {
    cargo(["build", "--package=hsa-sim", "--package=xtask", "--bin=hsa-sim"]).run_aside()?;
    Ok(build_folder("dev")?.join("hsa-sim"))
}

fn table(columns: &[Column]) -> String {
    let mut lines = vec![format!("{:<11}{:<28}", "Example", "Shows")];
    lines.extend(EXAMPLES.map(|(name, shows)| format!("{name:<11}{shows:<28}")));
    for Column { machine, outcomes } in columns {
        let cells = || [machine.as_str()].into_iter().chain(outcomes.iter().map(|it| it.text()));
        let width = cells().map(|cell| cell.chars().count()).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells()) {
            *line += &format!("  {cell:<width$}");
        }
    }
    lines.iter().map(|line| line.trim_end().to_owned() + "\n").collect()
}

/// The last line, which is an error if any example failed.
fn verdict(columns: &[Column]) -> Result<String> {
    let outcomes = || columns.iter().flat_map(|column| &column.outcomes);
    let ran = outcomes().filter(|&&outcome| outcome != Outcome::Skipped).count();
    let failed = outcomes().filter(|&&outcome| outcome == Outcome::Failed).count();
    ensure!(failed == 0, "{failed} of {ran} failed. Their output is above the table");
    Ok(format!("All {ran} passed"))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn outcome(script: &str, has_gpu: bool) -> Outcome {
        Outcome::of(&Command::new("sh").args(["-c", script]).output().unwrap(), has_gpu)
    }

    #[test]
    fn an_example_must_succeed_with_a_gpu_and_give_an_error_without() {
        let error = "echo 'error: no GPU' >&2; exit 1";
        assert_eq!(outcome("true", true), Outcome::Passed);
        assert_eq!(outcome(error, true), Outcome::Failed);
        assert_eq!(outcome(error, false), Outcome::SaidNoGpu);
        assert_eq!(outcome("true", false), Outcome::Failed);
        assert_eq!(outcome("exit 1", false), Outcome::Failed);
    }

    #[test]
    fn the_verdict_counts_only_what_ran() {
        let of = |last| {
            let outcomes = vec![Outcome::Passed, Outcome::Skipped, last];
            verdict(&[Column { machine: "desktop".into(), outcomes }])
        };
        assert_eq!(of(Outcome::SaidNoGpu).unwrap(), "All 2 passed");
        assert!(of(Outcome::Failed).unwrap_err().to_string().starts_with("1 of 2 failed"));
    }
}
