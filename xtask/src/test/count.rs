//! Adds up the results of many test programs, while their output goes on to the user.

use std::fmt;
use std::io::{self, Read, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

#[derive(Default)]
pub struct Count {
    passed: u64,
    failed: u64,
    skipped: u64,
}

impl Count {
    /// Runs `cargo test`, counts its tests, and fails unless it succeeds.
    pub fn run(&mut self, tests: &mut Command) -> Result<()> {
        let mut child = tests.stdout(Stdio::piped()).spawn().context("cannot run Cargo")?;
        let output = child.stdout.take().expect("standard output was piped");
        let copied = self.copy(output, io::stdout());
        let status = child.wait()?;
        copied?;
        ensure!(status.success(), "`cargo test` failed with {status}");
        Ok(())
    }

    /// Passes on part of a line too, so that the name of a test that hangs is seen.
    fn copy(&mut self, mut from: impl Read, mut to: impl Write) -> io::Result<()> {
        let (mut chunk, mut line) = ([0; 4096], Vec::new());
        loop {
            let length = from.read(&mut chunk)?;
            if length == 0 {
                return Ok(());
            }
            to.write_all(&chunk[..length])?;
            to.flush()?;
            for piece in chunk[..length].split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if line.ends_with(b"\n") {
                    self.add(&String::from_utf8_lossy(&line));
                    line.clear();
                }
            }
        }
    }

    /// Counts a line such as `test result: ok. 3 passed; 0 failed; 1 ignored; ...`.
    fn add(&mut self, line: &str) {
        let Some(summary) = line.strip_prefix("test result: ") else { return };
        for field in summary.split(';') {
            let mut words = field.rsplit(' ');
            let total = match words.next() {
                Some("passed") => &mut self.passed,
                Some("failed") => &mut self.failed,
                Some("ignored") => &mut self.skipped,
                _ => continue,
            };
            *total += words.next().and_then(|number| number.parse().ok()).unwrap_or(0);
        }
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summaries_add_up_wherever_a_read_ends() {
        let text = "test a ... ok\n\
            test result: ok. 12 passed; 0 failed; 3 ignored; 0 measured; 9 filtered out\n\
            a test printed 5 passed\n\
            test result: FAILED. 1 passed; 2 failed; 0 ignored; 0 measured; 0 filtered out\n";
        for middle in 0..text.len() {
            let (first, second) = text.as_bytes().split_at(middle);
            let (mut count, mut shown) = (Count::default(), Vec::new());
            count.copy(first.chain(second), &mut shown).unwrap();
            assert_eq!(count.to_string(), "13 passed, 2 failed, 3 skipped");
            assert_eq!(shown, text.as_bytes());
        }
    }
}
