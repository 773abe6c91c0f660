//! One node's run: the health check, the tests on each GPU and on all, and the benchmarks.

use std::num::NonZero;
use std::path::Path;
use std::sync::Mutex;
use std::{env, fs, iter, thread};

use anyhow::{Result, ensure};

use crate::archive::Archive;
use crate::health::{self, Gpu};
use crate::options::Options;
use crate::results::{Case, Outcome, Results, Suite};
use crate::suite::{Runner, Test};
use crate::{process, report, say};

/// Returns whether all is well.
pub fn node(options: &Options) -> Result<bool> {
    let archive = Archive::open(options.archive.as_deref())?;
    let folder = match &options.output {
        Some(folder) => folder.clone(),
        None => Path::new("hsa-results").join(fs::read_to_string(HOST_NAME)?.trim()),
    };
    Results::prepare(&folder)?;
    process::catch_interruptions();

    let is_simulated = env::var_os(hsa_sim_machine::ROOT_VARIABLE).is_some();
    let is_brief = archive.manifest.has_brief_benchmarks(is_simulated);
    let runner = Runner { archive: &archive, options, is_brief };
    let plan = (!options.check_only).then(|| Plan::new(&runner)).transpose()?;

    let mut hsa_info = archive.command("hsa-info");
    hsa_info.args(options.expect_gpus.map(|count| format!("--expect-gpus={count}")));
    let (node, check) = health::check(&mut hsa_info)?;
    let mut health = Suite { name: "node".into(), cases: vec![check] };
    let mut suites = Vec::new();
    if let Some(plan) = plan {
        suites = plan.run(&runner, &health::gpus(&node)?);
        health
            .cases
            .extend(shortfall(&suites).map(|it| Case::new("run", Outcome::Failed(it.into()))));
    }

    let results = Results {
        archive: archive.manifest.clone(),
        is_simulated,
        has_faults: options.faults,
        is_sample: options.is_sample(),
        node,
        suites: iter::once(health).chain(suites).collect(),
    };
    results.write(&folder)?;
    say(["".into(), format!("The results are in {}", folder.display()), "".into()]);
    say(report::lines(&results));
    Ok(results.has_passed())
}

const HOST_NAME: &str = "/proc/sys/kernel/hostname";

/// Why these suites are no pass, even if none of their tests has failed.
fn shortfall(suites: &[Suite]) -> Option<&'static str> {
    if process::is_interrupted() {
        return Some("it was interrupted");
    }
    let has_run_none =
        suites.iter().map(Suite::counts).all(|[passed, failed, _]| passed + failed == 0);
    has_run_none.then_some("no test could run")
}

struct Plan {
    tests: Vec<Test>,
    /// They need two GPUs.
    faults: Vec<Test>,
    benchmarks: Vec<Test>,
}

impl Plan {
    fn new(runner: &Runner<'_>) -> Result<Self> {
        let (tests, faults) = (runner.tests("gpu")?, runner.tests("faults")?);
        let benchmarks = runner.benchmarks();
        ensure!(tests.len() + faults.len() + benchmarks.len() > 0, "the filters leave no test");
        Ok(Self { tests, faults, benchmarks })
    }

    fn run(self, runner: &Runner<'_>, gpus: &[Gpu]) -> Vec<Suite> {
        let Self { tests, faults, benchmarks } = self;
        let fit = Vec::from_iter(gpus.iter().filter(|gpu| gpu.is_fit));
        let on = |gpu: &Gpu, what: &str, tests: &[Test]| {
            runner.run(format!("GPU {}{what}", gpu.index), &[gpu], tests)
        };
        // Benchmarks have the node to themselves, before any fault.
        let timed = Vec::from_iter(gpus.iter().map(|gpu| on(gpu, " benchmarks", &benchmarks)));
        let mut suites = in_parallel(gpus, jobs(runner.options), |gpu| on(gpu, "", &tests));
        if !fit.is_empty() {
            let again = if fit.len() > 1 { tests } else { Vec::new() };
            suites.push(runner.run("all GPUs".into(), &fit, &[again, faults].concat()));
        }
        suites.into_iter().chain(timed).filter(|suite| !suite.cases.is_empty()).collect()
    }
}

fn jobs(options: &Options) -> usize {
    // A reset would reach the tests on other GPUs.
    let cores = thread::available_parallelism().ok().filter(|_| !options.faults);
    options.jobs.map_or(cores.map_or(1, |cores| cores.get() / 2).max(1), NonZero::get)
}

fn in_parallel(gpus: &[Gpu], jobs: usize, run: impl Fn(&Gpu) -> Suite + Sync) -> Vec<Suite> {
    let waiting = Mutex::new(gpus.iter());
    let next = || waiting.lock().ok()?.next();
    let work = || Vec::from_iter(iter::from_fn(next).map(|gpu| (gpu.index, run(gpu))));
    let mut suites = thread::scope(|scope| {
        let workers = Vec::from_iter((0..jobs.min(gpus.len())).map(|_| scope.spawn(work)));
        Vec::from_iter(workers.into_iter().flat_map(|it| it.join().expect("no worker panics")))
    });
    suites.sort_by_key(|(index, _)| *index);
    suites.into_iter().map(|(_, suite)| suite).collect()
}
