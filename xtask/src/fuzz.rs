//! Runs libFuzzer on the readers of GPU code, and of what kernels print.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;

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

/// An archive with one member, which is a Zstandard frame of one byte.
const KPACK_SEED: &[u8] = b"KPAK\x01\0\0\0\x22\0\0\0\0\0\0\0\x01\0\0\0\x0a\0\0\0\
    \x28\xb5\x2f\xfd\x20\x01\x09\0\0x\x84\xb2compression_scheme\xafzstd-per-kernel\
    \xabzstd_offset\x10\xa9zstd_size\x12\xa3toc\x81\xa3a#0\x81\xa6gfx942\
    \x82\xa7ordinal\0\xadoriginal_size\x01";

/// An input of each shape that `fuzz/printf.rs` takes.
const PRINTF_SEEDS: [&[u8]; 4] = [
    b"P\x63\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0%#5lx\0\0\0a number, and the four words that follow",
    b"M%-*.3s %+g %a %p\0\0\0\0\0\0\0\0\x09\0\0\0\0\0\0\0string\0\0a double another address",
    b"B1:3:4:8:8:%d\\72 %.2v4hf %s\\n\n\n\x01\0\0\0 int4 halvesstring\0\0",
    b"B0:0:a,%llu\n\n\x52\0\0\0\x0a\0\0\0\0\0\0\0a number\x51\0\0\0%e\0\0\0\0\0\0a double",
];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Target {
    /// Code objects, bundles and host files.
    CodeFile,
    /// Messages and buffers of printf.
    Printf,
}

pub fn run(seconds: u32, only: Option<Target>) -> Result<()> {
    let folder = root().join("target/fuzz");
    // Naming the target keeps the flags from build scripts.
    let host = Command::new("rustc").args(["--print", "host-tuple"]).text()?;
    cargo(["build", "--release", "--manifest-path=fuzz/Cargo.toml", "--target", host.trim()])
        .env("CARGO_TARGET_DIR", &folder)
        // With this `cfg` the library exports its decoders of `printf`.
        .env("RUSTFLAGS", format!("--cfg fuzzing {COVERAGE}"))
        .run()?;
    for target in Target::value_variants().iter().filter(|&&it| only.is_none_or(|only| only == it))
    {
        let (name, seed): (_, fn(&Path) -> Result<()>) = match target {
            Target::CodeFile => ("code_file", seed_code),
            Target::Printf => ("printf", seed_printf),
        };
        let corpus = folder.join("corpus").join(name);
        fs::create_dir_all(&corpus)?;
        seed(&corpus)?;
        Command::new(folder.join(host.trim()).join("release").join(name))
            .current_dir(&folder)
            .arg(corpus)
            .args(["-timeout=20", "-print_final_stats=1"])
            .arg(format!("-max_total_time={seconds}"))
            .run()
            .with_context(|| format!("the input is in {}", folder.display()))?;
    }
    Ok(())
}

fn seed_printf(corpus: &Path) -> Result<()> {
    let mut seeds = PRINTF_SEEDS.iter().enumerate();
    Ok(seeds.try_for_each(|(index, seed)| fs::write(corpus.join(index.to_string()), seed))?)
}

fn seed_code(corpus: &Path) -> Result<()> {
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
    fs::write(corpus.join("kpack"), KPACK_SEED)?;
    let size = (plain.len() as u32).to_le_bytes();
    let zlib = [&b"CCOB\x01\0\0\0"[..], &size, &[0; 8], &stream].concat();
    Ok(fs::write(corpus.join("two"), [zlib, vec![0; 8], fs::read(corpus.join("zstd"))?].concat())?)
}
