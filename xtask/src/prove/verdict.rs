//! Judges one test of rocrtst by its log. Its own verdict is too generous: a test that skips is
//! reported as passed, and so are some that print a failure.

use super::simulator::Ending;

const PASSED: &str = "[  PASSED  ] 1 test.";

/// Signs of failure, the most telling first. A forked child's assertions never reach the parent's
/// verdict, and the last three come with no assertion at all.
const FAILURES: &[&str] =
    &[": Failure", "Assertion `", "hsa api call failure", "Verification: Fail", "Failed\n"];

/// Signs that something went unchecked, in lower case.
const SKIPS: &[&str] = &["skip", "not running", "no global mempool"];

/// A copy's largest sizes are left out where they would fill half of the GPU.
const HARMLESS: &[&str] = &["Skip test with block size", "is skipped due to hard limit"];

/// Tests that go through every pool say this of some on any machine, such as group memory.
const POOL_SKIP: &str = "Test not applicable. Skipping.";

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Passed,
    /// With the line that shows it.
    Failed(String),
    /// It passed, but left out some of what it is there to check. With the line that shows it.
    Skipped(String),
    TimedOut,
}

impl Verdict {
    pub fn of(ending: Ending, log: &str) -> Self {
        let Ending::Exited(status) = ending else { return Self::TimedOut };
        if let Some(line) = failure(log) {
            Self::Failed(line.trim().into())
        } else if !status.success() || !log.contains(PASSED) {
            let last = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
            Self::Failed(format!("{status}: {}", last.trim()))
        } else {
            skip(log).map_or(Self::Passed, |line| Self::Skipped(line.trim().into()))
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed(_) => "FAILED",
            Self::Skipped(_) => "SKIPPED",
            Self::TimedOut => "TIMED OUT",
        }
    }

    pub fn evidence(&self) -> &str {
        match self {
            Self::Failed(line) | Self::Skipped(line) => line,
            Self::Passed | Self::TimedOut => "",
        }
    }
}

fn failure(log: &str) -> Option<&str> {
    FAILURES.iter().find_map(|sign| log.split_inclusive('\n').find(|line| line.contains(sign)))
}

fn skip(log: &str) -> Option<&str> {
    let is_skip = |line: &str| {
        let lower = line.to_lowercase();
        SKIPS.iter().any(|sign| lower.contains(sign))
            && !HARMLESS.iter().any(|sign| line.contains(sign))
    };
    log.split("Subtest:").find_map(|subtest| {
        let excused = checks_a_gpu_pool(subtest);
        subtest.lines().find(|line| is_skip(line) && !(excused && line.contains(POOL_SKIP)))
    })
}

fn checks_a_gpu_pool(subtest: &str) -> bool {
    subtest.split("Agent: ").any(|pool| pool.contains("(GPU)") && !pool.contains(POOL_SKIP))
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;

    use super::*;

    /// The verdict on a test that prints this and says that it passed.
    fn claiming_success(text: &str) -> &'static str {
        Verdict::of(Ending::Exited(ExitStatus::default()), &format!("{text}\n{PASSED}\n")).name()
    }

    #[test]
    fn a_pass_needs_both_the_status_and_the_word() {
        let verdict = |raw, log| Verdict::of(Ending::Exited(ExitStatus::from_raw(raw)), log).name();
        assert_eq!(verdict(0, PASSED), "passed");
        assert_eq!(verdict(0, "[  PASSED  ] 0 tests."), "FAILED");
        assert_eq!(verdict(libc::SIGSEGV, PASSED), "FAILED");
    }

    #[test]
    fn a_printed_failure_or_skip_overrules_the_pass() {
        assert_eq!(claiming_success("Verification: Fail"), "FAILED");
        assert_eq!(claiming_success("ipc.cc:300: Failure"), "FAILED");
        assert_eq!(claiming_success("SVM is not supported - skipping"), "SKIPPED");
        assert_eq!(
            claiming_success("Failed to open file.\nSkip test with block size 1G"),
            "passed"
        );
    }

    #[test]
    fn each_subtest_must_check_some_pool_of_a_gpu() {
        let skipped = format!("Agent: a (GPU)\n{POOL_SKIP}\n");
        let [cpu, gpu] = ["CPU", "GPU"].map(|kind| format!("Agent: b ({kind})\n1 KB\n"));
        assert_eq!(claiming_success(&format!("{gpu}{skipped}")), "passed");
        assert_eq!(claiming_success(&format!("{cpu}{skipped}")), "SKIPPED");
        assert_eq!(claiming_success(&format!("{gpu}Subtest: next\n{skipped}")), "SKIPPED");
    }
}
