//! Runs the archive as its users do, on simulated machines that the tests take for hardware.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use super::NAME;
use super::sandbox::Sandbox;
use crate::rocr::Install;
use crate::shell::Run;

/// A folder away from the checkout, with the unpacked archive and `hsa-sim`.
pub struct Site<'a> {
    pub folder: TempDir,
    pub rocr: &'a Install,
}

impl<'a> Site<'a> {
    pub fn new(archive: &Path, simulator: &Path, rocr: &'a Install) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("hsa-trial-").tempdir()?;
        Command::new("tar").arg("-xf").arg(archive).current_dir(folder.path()).run()?;
        fs::copy(simulator, folder.path().join("hsa-sim"))?;
        Ok(Self { folder, rocr })
    }
}

/// The results of a run.
struct Ran(Value);

/// `simulator` is `hsa-sim`'s options and what comes before the runner.
fn run(sandbox: &Sandbox<'_>, simulator: &str, arguments: &[&str], status: i32) -> Result<Ran> {
    println!("\n== hsa-sim {simulator} hsa-node-test {}", arguments.join(" "));
    let mut command = sandbox.command();
    command.arg("./hsa-sim").args(simulator.split(' ')).arg(format!("{NAME}/hsa-node-test"));
    let ended = command.arg("--output=results").args(arguments).status()?;
    ensure!(ended.code() == Some(status), "it ended with {ended}, and not with {status}");
    let results = fs::read(sandbox.site.folder.path().join("results/results.json"))?;
    let results: Value = serde_json::from_slice(&results)?;
    ensure!(results["is_simulated"] == true, "the report takes the simulator for hardware");
    Ok(Ran(results))
}

impl Ran {
    /// Checks that the suite has tests whose names hold `filter`, and that all came to `outcome`.
    fn expect(&self, suite: &str, filter: &str, outcome: &str) -> Result<()> {
        let found =
            self.0["suites"].as_array().into_iter().flatten().find(|it| it["name"] == suite);
        let cases = found.and_then(|it| it["cases"].as_array()).context(format!("no {suite}"))?;
        let is_meant = |case: &&Value| case["name"].as_str().is_some_and(|it| it.contains(filter));
        let outcomes = Vec::from_iter(cases.iter().filter(is_meant).map(|case| &case["outcome"]));
        let is_right = !outcomes.is_empty() && outcomes.iter().all(|it| *it == outcome);
        ensure!(is_right, "{filter} should have {outcome} on {suite}: {outcomes:?}");
        Ok(())
    }
}

/// One for each source of kernels, and some for each subject of the APU's tests.
const ON_ONE_GPU: [&str; 9] = [
    "apu::atomics::no_addition_is_lost_in_extended_fine_memory",
    "apu::xnack::on_a_kernel_reaches",
    "apu::zero_copy::shared_memory",
    "checked::occupancy::a_light_kernel",
    "code::variables::a_variable_keeps_its_module",
    "code::lifetime::the_module_keeps_a_defined_buffer",
    "cooperative::it_keeps_its_place",
    "hostcall::protocols::a_queue_and_a_recording",
    "printing::the_compilers_layouts",
];
const ON_TWO_GPUS: &str = "apu::zero_copy::two_apus";
const FAULTING: [&str; 2] = ["apu::xnack::off_a_page_with_no_grant", "faults::trap::future"];

pub fn sample(sandbox: &Sandbox<'_>) -> Result<()> {
    // Any use of the two other GPUs would fail.
    let two_of_four =
        "--machine=mi300a --inject=0=no-queue --inject=2=no-queue -- env ROCR_VISIBLE_DEVICES=3,1";
    let filters = [&ON_ONE_GPU[..], &FAULTING, &[ON_TWO_GPUS, "bench::"]].concat();
    let ran = run(sandbox, two_of_four, &[&["--jobs=2"][..], &filters].concat(), 0)?;
    for gpu in ["GPU 0", "GPU 1"] {
        ON_ONE_GPU.iter().try_for_each(|filter| ran.expect(gpu, filter, "passed"))?;
        ran.expect(gpu, ON_TWO_GPUS, "skipped")?;
        ran.expect(&format!("{gpu} benchmarks"), "bench::", "passed")?;
    }
    ran.expect("all GPUs", ON_TWO_GPUS, "passed")?;
    FAULTING.iter().try_for_each(|filter| ran.expect("all GPUs", filter, "skipped"))?;

    let ran = run(sandbox, two_of_four, &[&["--faults"][..], &FAULTING].concat(), 0)?;
    FAULTING.iter().try_for_each(|filter| ran.expect("all GPUs", filter, "passed"))?;

    run(sandbox, "--machine=cpu-only --", &[], 1)?.expect("node", "hsa-info --check", "failed")?;
    println!("\nThe sample has behaved as it should, the failure with no GPU included.");
    Ok(())
}

pub fn everything(sandbox: &Sandbox<'_>) -> Result<()> {
    run(sandbox, "--machine=mi300a --", &["--faults", "--jobs=2"], 0)?.expect(
        "all GPUs",
        "gpu::apu::",
        "passed",
    )
}
