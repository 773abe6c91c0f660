//! Builds `benches/peers`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::shell::{Run, root};
use crate::{capi, rocr};

/// A command that has the compiler's flags, and the sources of `file`.
fn compiler(sources: &[&str], include: &Path, file: &Path) -> Command {
    let mut compiler = Command::new(env::var_os("CC").unwrap_or("cc".into()));
    compiler.args(["-std=gnu11", "-O3", "-Wall", "-Wextra", "-fno-plt", "-isystem"]).arg(include);
    if file.extension().is_some() {
        compiler.args(["-shared", "-fPIC"]);
    }
    compiler.args(sources.iter().map(|name| root().join("benches/peers").join(name)));
    compiler.arg("-o").arg(file);
    compiler
}

/// Builds those that use ROCr's `library` in `folder`, and returns their files.
pub fn on_raw_hsa(library: &Path, folder: &Path, flags: &[String]) -> Result<[PathBuf; 2]> {
    let include = rocr::headers_near(library)?;
    fs::create_dir_all(folder)?;
    let files = ["libpeer.so", "first_launch"].map(|name| folder.join(name));
    for (file, sources) in files.iter().zip([&["hsa.c"][..], &["hsa.c", "first_launch.c"]]) {
        // ROCr's own needs are met when it runs, by libraries that may be newer than the linker's.
        let link = "-Wl,--allow-shlib-undefined";
        compiler(sources, &include, file).arg(library).arg(link).args(flags).run_aside()?;
    }
    Ok(files)
}

/// Builds our C interface with `profile`, and its client, in `folder`.
pub fn on_our_c_interface(folder: &Path, profile: &str) -> Result<()> {
    capi::install(folder, "lib".as_ref(), profile)?;
    compiler(&["hsadrv.c", "sweep.c"], &folder.join("include"), &folder.join("libclient.so"))
        .arg(folder.join("lib/libhsadrv.so"))
        .arg("-Wl,-rpath,$ORIGIN/lib")
        .run_aside()
}
