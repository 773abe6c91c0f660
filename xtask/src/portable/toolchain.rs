//! An older Rust and its standard libraries for other systems, from conda-forge.

use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::{env, fs, mem};

use anyhow::{Context, Result};

use crate::rocr::{self, conda};
use crate::shell::Run;

const IN_MEMORY: &CStr = c"/dev/shm";
/// The packages take under half of this, unpacked.
const ROOM: u64 = 4 << 30;

/// The compiler's file, in `.rocm/`.
pub fn obtain(version: &str, targets: &[&str]) -> Result<PathBuf> {
    // Build scripts and macros need the host's library.
    let host = format!("{}-unknown-linux-gnu", env::consts::ARCH);
    let targets = [&[&*host], targets].concat();
    let folder = rocr::keep_part(&format!("rust-{version}"), "rust", |partial| {
        eprintln!("Installing Rust {version} from conda-forge");
        let scratch = tempfile::tempdir_in(scratch_place())?;
        let everything = scratch.path().join("rust");
        conda::creation(&everything)?
            .env("CONDA_PKGS_DIRS", scratch.path().join("packages"))
            .args(["--quiet", "--no-deps", &format!("rust={version}")])
            .args(targets.iter().map(|target| format!("rust-std-{target}={version}")))
            .run_aside()?;
        let copy = |folder: &str, is_wanted| {
            copy_files(&everything.join(folder), &partial.join("rust").join(folder), is_wanted)
        };
        copy("bin", |name| name == "rustc")?;
        copy("lib", |name| name.contains(".so"))?;
        // It has the linker.
        copy(&format!("lib/rustlib/{host}/bin"), |name| name == "rust-lld")?;
        copy(&format!("lib/rustlib/{host}/bin/gcc-ld"), |name| name == "ld.lld")?;
        targets.iter().try_for_each(|target| {
            let is_library = |name: &str| name.ends_with(".rlib") || name.ends_with(".rmeta");
            copy(&format!("lib/rustlib/{target}/lib"), is_library)
        })
    })?;
    Ok(folder.join("bin/rustc"))
}

/// The compiler comes with some 45,000 pages of documentation. On a disk, unpacking them takes
/// longer than all the rest.
fn scratch_place() -> PathBuf {
    // SAFETY: zeros are a valid record, which is all that the call writes.
    let free = unsafe {
        let mut space: libc::statvfs = mem::zeroed();
        libc::statvfs(IN_MEMORY.as_ptr(), &mut space);
        space.f_bavail * space.f_frsize
    };
    if free >= ROOM { IN_MEMORY.to_string_lossy().as_ref().into() } else { env::temp_dir() }
}

fn copy_files(from: &Path, to: &Path, is_wanted: fn(&str) -> bool) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from).with_context(|| format!("the packages have no {from:?}"))? {
        let name = entry?.file_name();
        if is_wanted(&name.to_string_lossy()) {
            fs::copy(from.join(&name), to.join(&name))?;
        }
    }
    Ok(())
}
