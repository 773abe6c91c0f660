//! The simulator is as strict as the specification allows. For each of its rules a wrong client is
//! caught, and the same client passes once corrected. These tests know only what any program can
//! see, and are skipped on hardware. Run them with `cargo xtask test`.

#[macro_use]
#[allow(dead_code, reason = "other test programs share it")]
#[path = "../harness/mod.rs"]
mod harness;

/// Makes a raw call that must succeed.
macro_rules! must {
    ($call:expr) => {
        assert_eq!(hsa::Status::check($call), Ok(()), "{}", stringify!($call))
    };
}

mod bench;
mod caches;
#[allow(dead_code, reason = "tests/gpu shares it")]
#[path = "../gpu/child.rs"]
mod child;
#[path = "../../kernels/clang.rs"]
mod clang;
mod client;
mod driver;
mod events;
mod faults;
mod injection;
#[path = "../../kernels/load.rs"]
mod kernels;
mod limits;
mod memory;
mod mishaps;
mod options;
mod ordering;
mod pm4;
mod processes;
mod queue_errors;
mod reports;
#[allow(dead_code, reason = "tests/gpu shares it")]
#[path = "../gpu/rig.rs"]
mod rig;
mod scratch;
mod sharing;
mod trace;
mod vmm;
mod waits;

fn main() -> std::process::ExitCode {
    // Some children crash on purpose, and ROCr writes a core file for a GPU's exception too.
    // SAFETY: the limit is a live value.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    let modules = [
        caches::TESTS,
        faults::TESTS,
        injection::TESTS,
        limits::TESTS,
        mishaps::TESTS,
        options::TESTS,
        ordering::TESTS,
        pm4::commands::TESTS,
        pm4::dependencies::TESTS,
        pm4::dispatches::TESTS,
        processes::TESTS,
        queue_errors::TESTS,
        reports::TESTS,
        scratch::TESTS,
        sharing::TESTS,
        trace::TESTS,
        vmm::TESTS,
        waits::TESTS,
    ];
    child::serve(&modules);
    harness::run(&modules)
}
