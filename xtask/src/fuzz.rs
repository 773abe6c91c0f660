//! Runs libFuzzer on the readers of GPU code.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{Run, cargo, root};

/// The coverage that libFuzzer follows. The readers are safe code, so they need no sanitizer, and
/// so no nightly compiler.
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

const HIP: &str = "-x hip -nogpuinc -nogpulib --offload-arch=gfx90a:xnack- variables.hip";
const C: &str = "-target amdgcn-amd-amdhsa -nogpulib -mcpu=gfx942 lifetime.c";

/// A file of each kind, by what clang needs to make it.
const SEEDS: [(&str, &str, &str); 5] = [
    ("bare", HIP, "--cuda-device-only --no-gpu-bundle-output"),
    ("bundle", HIP, "--cuda-device-only"),
    ("zstd", HIP, "--cuda-device-only --offload-compress"),
    ("host", HIP, "-c"),
    ("relocations", C, "-Wl,--unresolved-symbols=ignore-all"),
];

pub fn run(seconds: u32) -> Result<()> {
    let folder = root().join("target/fuzz");
    fs::create_dir_all(folder.join("corpus"))?;
    seed(&folder.join("corpus"))?;
    // Naming the target keeps the flags from build scripts.
    let host = Command::new("rustc").args(["--print", "host-tuple"]).text()?;
    cargo(["build", "--release", "--manifest-path=fuzz/Cargo.toml", "--target", host.trim()])
        .env("CARGO_TARGET_DIR", &folder)
        .env("RUSTFLAGS", COVERAGE)
        .run()?;
    Command::new(folder.join(host.trim()).join("release/code_file"))
        .current_dir(&folder)
        .args(["corpus", "-timeout=20", "-print_final_stats=1"])
        .arg(format!("-max_total_time={seconds}"))
        .run()
        .with_context(|| format!("the input is in {}", folder.display()))
}

fn seed(corpus: &Path) -> Result<()> {
    for (name, source, flags) in SEEDS {
        Command::new("clang-19")
            .current_dir(root().join("kernels"))
            .args(source.split(' ').chain(flags.split(' ')).chain(["-O2", "-o"]))
            .arg(corpus.join(name))
            .run()
            .context("the seeds need clang-19, clang-tools-19 and lld-19")?;
    }
    // Clang writes neither zlib nor version 1, and one bundle for each source file.
    let plain = fs::read(corpus.join("bundle"))?;
    let stream = miniz_oxide::deflate::compress_to_vec_zlib(&plain, 6);
    let size = (plain.len() as u32).to_le_bytes();
    let zlib = [&b"CCOB\x01\0\0\0"[..], &size, &[0; 8], &stream].concat();
    Ok(fs::write(corpus.join("two"), [zlib, vec![0; 8], fs::read(corpus.join("zstd"))?].concat())?)
}
