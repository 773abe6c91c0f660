//! Builds the libraries, and lays them out under a prefix.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};

use crate::shell::{Run, build_folder, cargo, root};

/// As `capi/build.rs` sets it.
pub const SONAME: &str = "libhsadrv.so.1";

/// What Rust's standard library needs. From glibc 2.34 on, most are part of libc.
const SYSTEM_LIBRARIES: &str = "-lutil -lrt -lpthread -lm -ldl";

/// Each has a template in `capi/package`.
const PACKAGE_FILES: [(&str, &str); 4] = [
    ("pkgconfig", "hsadrv.pc"),
    ("pkgconfig", "hsadrv-static.pc"),
    ("cmake/hsadrv", "hsadrv-config.cmake"),
    ("cmake/hsadrv", "hsadrv-config-version.cmake"),
];

pub fn install(prefix: &Path, libdir: &Path, profile: &str) -> Result<()> {
    let is_name = |part| matches!(part, Component::Normal(_));
    let depth = libdir.components().count();
    ensure!(
        depth > 0 && libdir.components().all(is_name),
        "{libdir:?} is not a folder within the prefix, such as lib64"
    );
    let mut build = cargo(["build", "--profile", profile, "--package", "hsa-capi"]);
    if profile == "dev" {
        // With the same features as this program's, the dependencies are already built.
        build.args(["--package", "xtask"]);
    }
    build.run_aside()?;

    let (built, source, libraries) =
        (build_folder(profile)?, root().join("capi"), prefix.join(libdir));
    let copy = |from: &Path, to: &Path| put(to, |to| fs::copy(from, to).map(drop));
    copy(&source.join("include/hsadrv.h"), &prefix.join("include/hsadrv.h"))?;
    copy(&built.join("libhsadrv.a"), &libraries.join("libhsadrv.a"))?;
    copy(&built.join("libhsadrv.so"), &libraries.join(SONAME))?;
    put(&libraries.join("libhsadrv.so"), |link| symlink(SONAME, link))?;
    for (folder, name) in PACKAGE_FILES {
        let text = fs::read_to_string(source.join(format!("package/{name}.in")))?
            .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
            .replace("@SONAME@", SONAME)
            .replace("@SYSTEM_LIBRARIES@", SYSTEM_LIBRARIES)
            .replace("@UP@", &vec![".."; depth].join("/"));
        put(&libraries.join(folder).join(name), |file| fs::write(file, text))?;
    }
    Ok(())
}

/// Removes the old file first, since writing over a library crashes the programs that run it.
fn put(file: &Path, write: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    let _ = fs::remove_file(file);
    (file.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| write(file))
        .with_context(|| format!("cannot install {file:?}"))
}
