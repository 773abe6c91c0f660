//! The library as a guest in other programs' processes. Run these with `cargo xtask test`.
//! `cargo xtask prove hip` does the same beside the real HIP.

#[macro_use]
#[allow(dead_code, reason = "other test programs share it")]
#[path = "../harness/mod.rs"]
mod harness;

mod adoption;
#[allow(dead_code, reason = "tests/gpu shares it")]
#[path = "../gpu/child.rs"]
mod child;
mod code;
mod everything;
mod exit;
mod fork;
mod host;
#[path = "../../kernels/load.rs"]
mod kernels;
mod lifetime;
mod manners;
mod plugins;
#[allow(dead_code, reason = "tests/gpu shares it")]
#[path = "../gpu/rig.rs"]
mod rig;
mod work;

fn main() -> std::process::ExitCode {
    let modules = [
        adoption::TESTS,
        code::TESTS,
        exit::TESTS,
        fork::TESTS,
        lifetime::TESTS,
        manners::TESTS,
        plugins::TESTS,
        work::TESTS,
    ];
    child::serve(&modules);
    harness::run(&modules)
}
