//! The program as its users run it. Those tests that need a GPU get one from `cargo xtask test`.

#[macro_use]
#[path = "../../../tests/harness/mod.rs"]
mod harness;

mod bandwidth;
mod check;
mod choice;
#[path = "../../../kernels/clang.rs"]
mod clang;
mod command_line;
mod drop_in;
mod kernels;
mod no_gpu;
#[path = "../../../kernels/rewrite.rs"]
mod rewrite;
mod run;
mod targets;
#[path = "../../../kernels/toolchain.rs"]
#[expect(dead_code, reason = "these tests compile nothing")]
mod toolchain;
mod views;

fn main() -> std::process::ExitCode {
    harness::run(&[
        bandwidth::TESTS,
        check::TESTS,
        choice::TESTS,
        command_line::TESTS,
        drop_in::TESTS,
        kernels::TESTS,
        no_gpu::TESTS,
        targets::TESTS,
        views::TESTS,
    ])
}
