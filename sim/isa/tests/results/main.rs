//! The results of compiled kernels, against the same C source compiled for the host.
//!
//! Each file in `kernels/` is a test for each processor and optimisation level. To add a kernel,
//! use a macro of `support/kernel.h` in one of them. What the host cannot show, such as a trap, is
//! in `probes/`.

mod code_object;
mod compare;
mod effects;
mod element;
mod gpu;
mod host;
mod memory;
mod toolchain;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use host::Host;
use toolchain::Build;

/// A test that is skipped, aloud, where nothing can be compiled.
fn trial(name: String, test: impl FnOnce() -> Result<(), Failed> + Send + 'static) -> Trial {
    Trial::ignorable_test(name, || match toolchain::missing_program() {
        Some(program) => Ok(Completion::ignored_with(format!("it needs {program}"))),
        None => test().map(|()| Completion::Completed),
    })
}

fn kernel_files() -> Vec<PathBuf> {
    let entries = fs::read_dir(toolchain::source("kernels")).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn main() -> ExitCode {
    let mut trials = vec![trial("wrong_results_are_caught".into(), compare::catches_wrong_results)];
    for file in kernel_files() {
        let host = Arc::new(Host::new(file));
        for build in Build::all() {
            let host = Arc::clone(&host);
            let name = format!("{}::{build}", toolchain::stem(host.source()));
            trials.push(trial(name, move || compare::file(&host, build)));
        }
    }
    for build in Build::all() {
        trials.push(trial(format!("effects::{build}"), move || effects::check(build)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
