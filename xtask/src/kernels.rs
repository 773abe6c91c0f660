//! Compiles `kernels/*.cl` and the library's built-in kernels into the committed objects.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};

use crate::shell::{Run, root};

/// The simulator models what this compiler emits.
const USUAL: &str = "19";
/// For the targets and the version 6 that the usual one predates.
const NEWER: &str = "22";

/// A supported GPU has an object of its own, in version 5, which every ROCr 6 loads. Generic
/// objects cover the other members of each family, and need version 6.
const TARGETS: &[(&str, &str)] = &[
    ("gfx906", USUAL),
    ("gfx908", USUAL),
    ("gfx90a", USUAL),
    ("gfx942", USUAL),
    ("gfx950", NEWER),
    ("gfx1030", USUAL),
    ("gfx1036", USUAL),
    ("gfx1100", USUAL),
    ("gfx1101", USUAL),
    ("gfx1102", USUAL),
    ("gfx1151", USUAL),
    ("gfx1200", USUAL),
    ("gfx1201", USUAL),
    ("gfx9-generic", NEWER),
    ("gfx9-4-generic", NEWER),
    ("gfx10-1-generic", NEWER),
    ("gfx10-3-generic", NEWER),
    ("gfx11-generic", NEWER),
    ("gfx12-generic", NEWER),
];

/// The folder of the library's own kernels.
const BUILT_IN: &str = "dispatch/copy";

/// With `check`, this only sees that the library's own objects are what their source gives.
pub fn build(check: bool) -> Result<()> {
    build_set(BUILT_IN, "objects", &["blit.cl"], check)?;
    if !check {
        build_set("kernels", "objects", &["examples.cl", "tests.cl"], false)?;
        build_set("kernels", "atomics-objects", &["atomics.cl"], false)?;
        build_set("kernels", "printf-objects", &["printf.cl"], false)?;
    }
    Ok(())
}

fn build_set(folder: &str, set: &str, sources: &[&str], check: bool) -> Result<()> {
    let folder = root().join(folder);
    for (target, llvm) in TARGETS {
        let version = if target.ends_with("generic") { 6 } else { 5 };
        let object = folder.join(format!("{set}/{target}.hsaco"));
        // A running program may have the old file mapped, so it is replaced and not rewritten.
        let fresh = object.with_extension("new");
        Command::new(format!("clang-{llvm}"))
            .current_dir(&folder)
            .args(["-x", "cl", "-cl-std=CL2.0", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O2"])
            .args([format!("-mcpu={target}"), format!("-mcode-object-version={version}")])
            // clang 22 keeps an uncalled copy of each kernel's body, and warns of its group memory.
            .arg(if *llvm == NEWER { "-w" } else { "-Wall" })
            .args(sources)
            .arg("-o")
            .arg(&fresh)
            .run()
            .with_context(|| format!("{target} needs clang-{llvm} and lld-{llvm}"))?;
        if check {
            let (expected, committed) = (fs::read(&fresh)?, fs::read(&object)?);
            fs::remove_file(&fresh)?;
            ensure!(
                loaded(&expected)? == loaded(&committed)?,
                "{} is stale: run `cargo xtask kernels`",
                object.display()
            );
            continue;
        }
        fs::set_permissions(&fresh, Permissions::from_mode(0o644))?;
        fs::rename(&fresh, &object)?;
        println!("{set}/{target}: {} bytes", object.metadata()?.len());
    }
    Ok(())
}

/// The code, the descriptors and the metadata. Other sections name the compiler's exact build.
fn loaded(bytes: &[u8]) -> Result<Vec<&[u8]>> {
    let file = object::File::parse(bytes)?;
    let data = |name| Ok(file.section_by_name(name).context("a section is missing")?.data()?);
    [".text", ".rodata", ".note"].into_iter().map(data).collect()
}
