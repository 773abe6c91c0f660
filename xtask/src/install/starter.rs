//! Copies `starter/`, and does with it what its guide says.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::outside::{Outside, expect};
use super::programs::{MACHINE, PROCESSOR, Programs};
use crate::shell::{Run, root};

const FILES: [&str; 6] = ["Cargo.toml", "build.rs", "build", "kernels", "src", "tests"];
const KERNELS: &str = "kernels/kernels.cl";
const NO_GPU: &str = "there is no AMD GPU";

pub struct Starter<'a> {
    outside: &'a Outside,
    folder: PathBuf,
}

impl<'a> Starter<'a> {
    /// A copy in the folder `name`, which takes our crates from `source`.
    pub fn new(outside: &'a Outside, name: &str, source: &str) -> Result<Self> {
        let folder = outside.folder(name)?;
        let mut copy = Command::new("cp");
        // The lock file chooses the versions that the checkout has already compiled.
        copy.arg("-R").args(FILES).arg("../Cargo.lock").arg(&folder);
        copy.current_dir(root().join("starter")).run()?;
        let starter = Self { outside, folder };
        starter.replace("Cargo.toml", "path = \"..\"", source)?;
        Ok(starter)
    }

    pub fn cargo(&self, arguments: &[&str]) -> Command {
        self.outside.cargo(&self.folder, arguments)
    }

    /// Where its programs are built.
    pub fn programs(&self) -> PathBuf {
        self.folder.join("target/debug")
    }

    pub fn append(&self, file: &str, text: &str) -> Result<()> {
        let file = self.folder.join(file);
        Ok(fs::write(&file, fs::read_to_string(&file)? + text)?)
    }

    fn replace(&self, file: &str, old: &str, new: &str) -> Result<()> {
        let text = fs::read_to_string(self.folder.join(file))?;
        ensure!(text.contains(old), "starter/{file} no longer has {old:?}");
        Ok(fs::write(self.folder.join(file), text.replace(old, new))?)
    }

    /// Runs Cargo itself on a simulated machine, so that `build.rs` sees that machine's GPUs.
    fn cargo_on(&self, programs: &Programs<'_>, machine: &str, arguments: &[&str]) -> Command {
        let mut cargo = self.cargo(arguments);
        let rocr = self.outside.rocr.wrapper();
        // Only the tests get the ROCr, whose libraries may not suit the compilers.
        if !rocr.is_empty() {
            let words = Vec::from_iter(rocr.iter().map(|word| word.to_string_lossy()));
            cargo.args(["--config", &format!("target.'cfg(all())'.runner = {words:?}")]);
        }
        let mut command = programs.simulate(machine);
        command.arg(cargo.get_program()).args(cargo.get_args()).current_dir(&self.folder);
        for (name, value) in cargo.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    fn run(&self, programs: &Programs<'_>) -> Command {
        programs.run(&self.programs().join("hsa-starter"))
    }

    /// Runs saxpy, as it was last built.
    pub fn check_answer(&self, programs: &Programs<'_>) -> Result<()> {
        expect(&mut self.run(programs), true, "= [12.0, 24.0, 36.0]").map(drop)
    }

    pub fn check(&self, programs: &Programs<'_>) -> Result<()> {
        let mut format = Command::new("rustfmt");
        format.args(["--check", "--edition=2024", "build.rs", "src/lib.rs", "src/main.rs"]);
        format.arg("tests/kernels.rs").current_dir(root().join("starter")).run()?;

        // With no GPU it builds for the simulator's, and says so.
        expect(&mut self.cargo_on(programs, "cpu-only", &["build"]), true, NO_GPU)?;
        self.check_answer(programs)?;

        let test = || self.cargo_on(programs, MACHINE, &["test", "--test=kernels"]);
        let said = expect(&mut test(), true, "test result: ok. 1 passed")?;
        ensure!(!said.contains(NO_GPU), "build.rs did not find the machine's GPUs:\n{said}");

        // The override wins over the machine's GPUs.
        let mut build = self.cargo_on(programs, MACHINE, &["build"]);
        expect(build.env("GPU_TARGETS", "gfx942,gfx1100"), true, "Finished")?;
        expect(&mut self.run(programs), false, &format!("build with GPU_TARGETS={PROCESSOR}"))?;

        self.check_errors()?;

        // An edit reaches the GPU, and the test can fail.
        self.replace(KERNELS, "+ y[i]", "- y[i]")?;
        expect(&mut test(), false, "test result: FAILED").map(drop)
    }

    fn check_errors(&self) -> Result<()> {
        let build = || {
            let mut build = self.cargo(&["build"]);
            build.env("GPU_TARGETS", PROCESSOR);
            build
        };
        expect(build().env("GPU_TARGETS", "gfx9999"), false, "invalid target ID 'gfx9999'")?;
        expect(build().env("CLANG", "/no/clang"), false, "/no/clang: cannot run it")?;
        // Nothing but the source changes after this, so its change alone must bring a new build.
        expect(&mut build(), true, "Finished")?;
        self.replace(KERNELS, "a * x[i]", "b * x[i]")?;
        expect(&mut build(), false, "undeclared identifier 'b'")?;
        self.replace(KERNELS, "b * x[i]", "a * x[i]")
    }

    pub fn lint(&self) -> Result<()> {
        self.cargo(&["clippy", "--quiet", "--all-targets", "--", "--deny", "warnings"]).run()
    }
}
