//! The kernels of `launches.hip`, with two hidden arguments more than clang gives them.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use self::compile::{SOURCE, compiler};
use crate::clang::clang_for;
use crate::shell::{Run, root};

// Through a link, since a package holds nothing from outside its folder.
#[path = "../../../kernels/compile.rs"]
mod compile;

/// An object in `folder`, which several machines share.
pub fn obtain(folder: &Path, processor: &str, version: u8) -> Result<PathBuf> {
    let mut command = compiler(processor, version);
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((SOURCE, format!("{command:?}")));
    let object = folder.join(format!("launches-{key:x}.hsaco"));
    if !object.exists() {
        let source = root().join("kernels/launches.hip");
        let assembly = command.args(["-S", "-o", "-"]).arg(source).text()?;
        let edited = object.with_extension("s");
        fs::write(&edited, with_apertures(&assembly).context("clang's metadata has changed")?)?;
        Command::new(clang_for(processor))
            .args(["-target", "amdgcn-amd-amdhsa"])
            .args([format!("-mcpu={processor}"), format!("-mcode-object-version={version}")])
            .args([&edited, Path::new("-o"), &object])
            .env_remove("LD_LIBRARY_PATH")
            .run()?;
    }
    Ok(object)
}

/// Only chips before gfx9 are told their apertures. Their place is before the queue's address.
fn with_apertures(assembly: &str) -> Option<String> {
    let mut lines: Vec<String> = Vec::new();
    for line in assembly.lines() {
        if line.ends_with("hidden_queue_ptr") {
            // The entry is its offset, its size and this line.
            let start = lines.len().checked_sub(2)?;
            let offset: u32 = lines[start].split_once("- .offset:")?.1.trim().parse().ok()?;
            for (kind, offset) in [("shared_base", offset - 4), ("private_base", offset - 8)] {
                let entry = format!(".offset: {offset}, .size: 4, .value_kind: hidden_{kind}");
                lines.insert(start, format!("      - {{ {entry} }}"));
            }
        }
        lines.push(line.into());
    }
    Some(lines.join("\n"))
}
