//! Regenerates the generated half of `hsa-sys`, or checks that it is current.

use std::fs;

use anyhow::{Result, ensure};

use crate::rocr::Install;
use crate::shell::{Run, build_folder, cargo, root};

/// The newest ROCr whose headers can be had.
const VERSION: &str = "7.2.4";

pub fn generate(check: bool) -> Result<()> {
    let rocr = match Install::of_version(VERSION) {
        // It comes from a suite that moves on.
        Err(error) if check => {
            println!("SKIPPED: no ROCr {VERSION} to compare the bindings with: {error:#}");
            return Ok(());
        }
        rocr => rocr?,
    };
    let committed = root().join("hsa/sys/src/generated");
    let output = if check { build_folder("bindings")? } else { committed.clone() };
    let mut generator = cargo(["run", "--package", "xtask-bindgen", "--"]);
    generator.arg(rocr.prefix.join("include")).arg(VERSION).arg(&output).run()?;
    for file in fs::read_dir(&output)? {
        let name = file?.file_name();
        let is_current = fs::read(output.join(&name))? == fs::read(committed.join(&name))?;
        ensure!(is_current, "{name:?} is out of date: run `cargo xtask bindgen`");
    }
    println!("The bindings match the headers of ROCr {VERSION}.");
    Ok(())
}
