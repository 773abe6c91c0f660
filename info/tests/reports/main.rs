//! Reports of machines: as `hsa-info` reads them, and as `hsa-sim` brings them back to life.
//!
//! These tests choose their own machines, so `cargo xtask test` runs them once for each ROCr.

#[macro_use]
#[path = "../../../tests/harness/mod.rs"]
#[expect(dead_code, reason = "the rest is for tests that run on each machine")]
mod harness;
#[path = "../cli/run.rs"]
#[expect(dead_code, reason = "the rest is for tests that run on each machine")]
mod run;

mod advice;
mod field_data;
mod machine_files;
mod replicas;
mod round_trips;

fn main() -> std::process::ExitCode {
    harness::run(&[
        advice::TESTS,
        field_data::TESTS,
        machine_files::TESTS,
        replicas::TESTS,
        round_trips::TESTS,
    ])
}
