//! The program as its users run it. Those tests that need a GPU get one from `cargo xtask test`.

#[macro_use]
#[path = "../../../tests/harness/mod.rs"]
mod harness;

mod check;
mod command_line;
mod drop_in;
mod no_gpu;
mod run;
mod targets;
mod views;

fn main() -> std::process::ExitCode {
    harness::run(&[
        check::TESTS,
        command_line::TESTS,
        drop_in::TESTS,
        no_gpu::TESTS,
        targets::TESTS,
        views::TESTS,
    ])
}
