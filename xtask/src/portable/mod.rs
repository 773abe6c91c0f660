//! Checks that the library compiles without warnings on other systems, with the oldest Rust that
//! it declares.

mod toolchain;

use anyhow::{Context, Result};

use crate::shell::{Run, build_folder, cargo};

/// Inherited from the workspace, as the library's is.
const OLDEST_RUST: &str = env!("CARGO_PKG_RUST_VERSION");

/// Between them they compile every `cfg` of the library: Linux, another Unix and none, on x86-64
/// and off it.
const TARGETS: [&str; 3] =
    ["aarch64-unknown-linux-gnu", "aarch64-apple-darwin", "x86_64-pc-windows-msvc"];

pub fn check() -> Result<()> {
    let subject = format!("the library with Rust {OLDEST_RUST} for {}", TARGETS.join(", "));
    let rustc = match toolchain::obtain(OLDEST_RUST, &TARGETS) {
        Ok(rustc) => rustc,
        Err(error) => {
            println!("SKIPPED: {subject}, since that toolchain cannot be had: {error:#}");
            return Ok(());
        }
    };
    cargo(["check", "--locked", "--keep-going", "--package", "hsa-driver", "--all-features"])
        .args(TARGETS.map(|target| format!("--target={target}")))
        // Two compilers in one folder would build over each other.
        .env("CARGO_TARGET_DIR", build_folder("portable")?)
        .env("RUSTC", rustc)
        // This form wins over every other source of flags.
        .env("CARGO_ENCODED_RUSTFLAGS", "--deny=warnings")
        .run()
        .with_context(|| format!("checking {subject}"))?;
    println!("Checked {subject}");
    Ok(())
}
