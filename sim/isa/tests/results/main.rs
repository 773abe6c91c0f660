//! The results of compiled kernels, against the same C source compiled for the host.
//!
//! Each file in `kernels/` is a test for each processor and optimisation level. To add a kernel,
//! use a macro of `support/kernel.h` in one of them. The files in `instructions/` bring their own
//! choice of instructions, so one level does for them. What the host cannot show, such as a trap,
//! is in `probes/`.

mod code_object;
mod compare;
mod effects;
mod element;
mod gpu;
mod host;
mod listing;
mod machine;
mod memory;
#[path = "../common/mnemonic.rs"]
mod mnemonic;
mod toolchain;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use host::Host;
use toolchain::Build;

/// A test of one file, which is skipped, aloud, where the file cannot be compiled.
fn trial(
    file: &Path,
    build: Build,
    test: impl FnOnce() -> Result<(), Failed> + Send + 'static,
) -> Trial {
    let missing = toolchain::missing_for(file, build.target);
    Trial::ignorable_test(format!("{}::{build}", toolchain::stem(file)), || match missing {
        Some(missing) => Ok(Completion::ignored_with(format!("it needs {missing}"))),
        None => test().map(|()| Completion::Completed),
    })
}

fn files(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(toolchain::source(folder)).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn main() -> ExitCode {
    let [wrong, effects, machine] = ["wrong.c", "effects.c", "machine.c"].map(Path::new);
    let mut trials = vec![trial(wrong, Build::PLAINEST, compare::catches_wrong_results)];
    trials.push(Trial::test("wrong::listings", listing::catches_wrong_listings));
    let kernels = files("kernels").into_iter().map(|file| (file, Vec::from_iter(Build::all())));
    let instructions =
        files("instructions").into_iter().map(|file| (file, Build::optimised().collect()));
    for (file, builds) in kernels.chain(instructions) {
        let host = Arc::new(Host::new(file.clone()));
        // The host tells a family's cross-lane operations by the size of its waves.
        let suits = |build: &Build| !(build.target.is_widened() && file.ends_with("lanes.c"));
        // gfx12 lacks the switches for IEEE mode and for clamping.
        let has_mode =
            |build: &Build| build.target.version < 120000 || !file.ends_with("float_mode.c");
        for build in builds.into_iter().filter(suits).filter(has_mode) {
            let host = Arc::clone(&host);
            trials.push(trial(&file, build, move || compare::file(&host, build)));
        }
    }
    for build in Build::all() {
        trials.push(trial(effects, build, move || effects::check(build)));
        trials.push(trial(machine, build, move || machine::check(build)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
