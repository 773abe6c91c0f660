//! Uses a fresh install in every way that the manual promises.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::install::{SONAME, install};
use super::programs::Builder;
use super::symbols::check_exports;
use crate::platform::{Choice, Platform};
use crate::rocr;
use crate::shell::{Run, root};

/// What every saxpy must print: 2 * [1, 2, 3, 4] + [10, 20, 30, 40].
const ANSWER: &str = "y = 12 24 36 48\n";

pub fn run(choice: &Choice) -> Result<()> {
    let platforms = choice.platforms("dev")?;
    let folder = tempfile::tempdir()?;
    let output = folder.path();
    // It is moved before any use, so a file that names its prefix would show.
    let (first, prefix) = (output.join("first"), output.join("prefix"));
    install(&first, "lib".as_ref(), "dev")?;
    fs::rename(first, &prefix)?;

    let rocr_headers = &rocr::headers_near(&platforms[0].library)?;
    let builder = Builder { prefix: &prefix, rocr_headers, output };
    builder.check_header()?;
    let (examples, tests) = (builder.examples()?, builder.tests()?);
    let library = prefix.join("lib").join(SONAME);
    let functions = check_exports(&library, &prefix.join("include/hsadrv.h"), &tests)?;
    println!("The library exports the header's {functions} functions, and nothing else.");

    let objects = root().join("kernels/objects");
    let python = python()?;
    for platform in &platforms {
        println!("\n== {platform}");
        let has_gpu = platform.has_gpu()?;
        for example in &examples {
            let name = example.strip_prefix(output)?.display().to_string();
            check_saxpy(&name, platform.command(example)?.arg(&objects), has_gpu)?;
        }
        let mut script = platform.command(&python)?;
        script.args([&root().join("capi/examples/saxpy.py"), &objects, &library]);
        check_saxpy("saxpy.py", &mut script, has_gpu)?;
        match has_gpu {
            true => run_tests(platform, &builder, &tests, &objects)?,
            false => println!("SKIPPED: the C tests, which need a GPU"),
        }
    }
    Ok(())
}

/// The interpreter itself. `python3` may be a script, which some ROCr builds cannot start.
fn python() -> Result<PathBuf> {
    let mut ask = Command::new("python3");
    Ok(ask.args(["-c", "import sys; print(sys.executable)"]).text()?.trim_end().into())
}

fn check_saxpy(name: &str, saxpy: &mut Command, has_gpu: bool) -> Result<()> {
    if has_gpu {
        let printed = saxpy.text()?;
        print!("{name}: {printed}");
        ensure!(printed == ANSWER, "{name} should have printed {ANSWER:?}");
    } else {
        let output = saxpy.output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        print!("{name}: {complaint}");
        let is_right = output.status.code() == Some(1) && complaint.contains("GPU");
        ensure!(is_right, "{name} should have said that there is no GPU");
    }
    Ok(())
}

fn run_tests(platform: &Platform, builder: &Builder, tests: &Path, objects: &Path) -> Result<()> {
    let processor = platform.command(tests)?.arg("--processor").text()?;
    let processor = processor.trim_end();
    let mut command = platform.command(tests)?;
    command.args([objects.join(format!("{processor}.hsaco")), builder.hip_kernels(processor)?]);
    command.args(platform.simulation.is_some().then_some("--harmful")).run()
}
