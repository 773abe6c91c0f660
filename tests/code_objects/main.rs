//! Reading files of GPU code, whole and damaged, with no runtime.

#[macro_use]
#[path = "../harness/mod.rs"]
#[expect(dead_code, reason = "the rest is for tests that run on each machine")]
mod harness;

mod bundles;
#[path = "../../kernels/clang.rs"]
mod clang;
#[path = "../../kernels/compress.rs"]
mod compress;
mod handwritten;
mod kpack;
mod loader;
mod objects;
#[path = "../../kernels/rewrite.rs"]
mod rewrite;
mod support;
#[path = "../../kernels/toolchain.rs"]
mod toolchain;
mod tools;

fn main() -> std::process::ExitCode {
    harness::run(&[
        bundles::TESTS,
        handwritten::TESTS,
        kpack::TESTS,
        loader::TESTS,
        objects::TESTS,
        tools::TESTS,
    ])
}
