//! Compares the interpreter's results with the host's.

use libtest_mimic::Failed;

use crate::code_object::CodeObject;
use crate::gpu::{self, Outcome, RESULTS};
use crate::host::{Case, Host};
use crate::listing;
use crate::toolchain::{self, Build};

/// Runs every kernel of a file, and lists all that fail.
pub fn file(host: &Host, build: Build) -> Result<(), Failed> {
    let code = CodeObject::compile(host.source(), build)?;
    listing::check(&code)?;
    let cases = host.cases(build.target.wave_size)?;
    report(&code, cases.iter().map(|case| (&*case.launch.kernel, kernel(&code, case))))
}

/// One failure for all the kernels that failed.
pub fn report<'a>(
    code: &CodeObject,
    verdicts: impl Iterator<Item = (&'a str, Result<(), Failed>)>,
) -> Result<(), Failed> {
    let failures: Vec<_> = verdicts
        .filter_map(|(kernel, verdict)| {
            Some(format!("{kernel}: {}", verdict.err()?.message().unwrap_or("failed")))
        })
        .collect();
    if failures.is_empty() {
        return Ok(());
    }
    Err(format!("in {}:\n{}", code.path.display(), failures.join("\n")).into())
}

fn kernel(code: &CodeObject, case: &Case) -> Result<(), Failed> {
    let outcome = gpu::run(code, &case.launch)?.finished()?.outcome;
    let differences: Vec<_> = (0..RESULTS)
        .filter_map(|result| result_difference(case, &outcome, result))
        .chain(common_difference(&case.expected, &outcome))
        .collect();
    if differences.is_empty() { Ok(()) } else { Err(differences.join("\n    ").into()) }
}

/// Describes the first work-item that has this one of its results wrong.
fn result_difference(case: &Case, outcome: &Outcome, result: usize) -> Option<String> {
    let mut wrong = case.launch.operands.iter().enumerate().filter_map(|(item, operands)| {
        let index = item * RESULTS + result;
        let (ours, theirs) = (outcome.results[index], case.expected.results[index]);
        let agree = case.result_type.words_agree(ours, theirs, case.tolerance);
        (!agree).then_some((item, operands, ours, theirs))
    });
    let (item, operands, ours, theirs) = wrong.next()?;
    Some(format!(
        "result {result} of item {item} is {ours:#x}, but {theirs:#x} on the host, \
         given {operands:x?} (and {} more)",
        wrong.count()
    ))
}

fn common_difference(expected: &Outcome, outcome: &Outcome) -> Option<String> {
    let mut words = outcome.common.iter().zip(&expected.common).enumerate();
    let (index, (ours, theirs)) = words.find(|(_, (ours, theirs))| ours != theirs)?;
    Some(format!("common word {index} is {ours:#x}, but {theirs:#x} on the host"))
}

/// The comparison itself, on kernels that differ from the host's on purpose.
pub fn catches_wrong_results() -> Result<(), Failed> {
    let host = Host::new(toolchain::source("probes/wrong.c"));
    let failure = file(&host, Build::PLAINEST).err().ok_or("nothing was caught")?;
    let message = failure.message().unwrap_or_default();
    for expected in [
        "last_item: result 1 of item 292 is 0x1, but 0x0 on the host",
        "sign_of_zero: result 0 of item 0",
        "nan_for_infinity: result 0 of item 0",
        "beyond_tolerance: result 0 of item 0",
        "common_word: common word 3 is 0x1, but 0x2 on the host",
        "overrun: memory fault",
    ] {
        assert!(message.contains(expected), "`{expected}` is not {message}");
    }
    assert!(!message.contains("harmless"), "a right result is {message}");
    Ok(())
}
