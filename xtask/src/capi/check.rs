//! Uses a fresh install in every way that the manual promises.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::install::{SONAME, install};
use super::kernels;
use super::programs::Builder;
use super::symbols::check_exports;
use crate::platform::{Choice, Platform};
use crate::shell::{Run, root};
use crate::{device_libraries, rocr};

/// What every saxpy must print: 2 * [1, 2, 3, 4] + [10, 20, 30, 40].
const SAXPY: &str = "y = 12 24 36 48\n";
/// The starter's kernel takes the sines of 0, 30, 90 and 210 degrees.
const STARTER: &str = "sines = 0.000 0.500 1.000 -0.500\n";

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
    let libraries = device_libraries::obtain()
        .inspect_err(|error| println!("SKIPPED: all that links AMD's device libraries: {error:#}"))
        .ok();
    let processor = |platform| processor_of(platform, &tests);
    let processors = platforms.iter().map(processor).collect::<Result<Vec<_>>>()?;
    let targets =
        Vec::from_iter(BTreeSet::from_iter(processors.iter().flatten().map(String::as_str)));
    let starter = libraries.as_deref().filter(|_| !targets.is_empty());
    let starter = starter.map(|libraries| builder.starter(&targets, libraries)).transpose()?;

    for (platform, processor) in platforms.iter().zip(&processors) {
        println!("\n== {platform}");
        let answer = |text| processor.as_ref().map(|_| text);
        for example in &examples {
            let name = example.strip_prefix(output)?.display().to_string();
            check_program(&name, platform.command(example)?.arg(&objects), answer(SAXPY))?;
        }
        let mut script = platform.command(&python)?;
        script.args([&root().join("capi/examples/saxpy.py"), &objects, &library]);
        check_program("saxpy.py", &mut script, answer(SAXPY))?;
        match &starter {
            Some(starter) => {
                check_program("starter", &mut platform.command(starter)?, answer(STARTER))?
            }
            None => println!("SKIPPED: the starter, which needs a GPU and the device libraries"),
        }
        let Some(processor) = processor else {
            println!("SKIPPED: the C tests, which need a GPU");
            continue;
        };
        let mut command = platform.command(&tests)?;
        command.arg(objects.join(format!("{processor}.hsaco")));
        command.arg(kernels::compile(processor, libraries.as_deref(), output)?);
        command.args(platform.simulation.is_some().then_some("--simulated")).run()?;
    }
    Ok(())
}

/// The interpreter itself. `python3` may be a script, which some ROCr builds cannot start.
fn python() -> Result<PathBuf> {
    let mut ask = Command::new("python3");
    Ok(ask.args(["-c", "import sys; print(sys.executable)"]).text()?.trim_end().into())
}

/// That of the best GPU, if there is one.
fn processor_of(platform: &Platform, tests: &Path) -> Result<Option<String>> {
    let ask = || Ok(platform.command(tests)?.arg("--processor").text()?.trim_end().to_owned());
    platform.has_gpu()?.then(ask).transpose()
}

/// `answer` is what the program must print, or `None` on a machine that has no GPU.
fn check_program(name: &str, program: &mut Command, answer: Option<&str>) -> Result<()> {
    if let Some(answer) = answer {
        let printed = program.text()?;
        print!("{name}: {printed}");
        ensure!(printed == answer, "{name} should have printed {answer:?}");
    } else {
        let output = program.output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        print!("{name}: {complaint}");
        let is_right = output.status.code() == Some(1) && complaint.contains("GPU");
        ensure!(is_right, "{name} should have said that there is no GPU");
    }
    Ok(())
}
