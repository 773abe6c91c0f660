//! Builds C programs against an install, as its users would.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::symbols::needs_shared_library;
use crate::clang::clang_for;
use crate::device_libraries;
use crate::shell::{Run, root};

const STRICT: [&str; 3] = ["-Wall", "-Wextra", "-Werror"];

pub struct Builder<'a> {
    pub prefix: &'a Path,
    pub rocr_headers: &'a Path,
    pub output: &'a Path,
}

impl Builder<'_> {
    /// saxpy with each library, through pkg-config and through CMake, and as the manual has it.
    pub fn examples(&self) -> Result<Vec<PathBuf>> {
        let (source, cmake) = (root().join("capi/examples"), self.output.join("cmake"));
        let saxpy = |package| {
            let mut compiler = self.compiler("CC", "cc");
            compiler.args(["-std=c99", "-pedantic"]).arg(source.join("saxpy.c"));
            self.link(&mut compiler, package, &format!("saxpy-{package}"))
        };
        self.cmake(Command::new("cmake"), &source, &cmake)?;

        let programs = [
            (saxpy("hsadrv")?, true),
            (saxpy("hsadrv-static")?, false),
            (cmake.join("saxpy"), true),
            (cmake.join("saxpy-static"), false),
            (self.manuals_example()?, true),
        ];
        for (program, is_shared) in &programs {
            let is_right = needs_shared_library(program)? == *is_shared;
            ensure!(is_right, "{program:?} is linked to the wrong library, or not by its soname");
        }
        Ok(programs.map(|(program, _)| program).into())
    }

    /// Uses the header from C99 and from C++, beside ROCr's.
    pub fn check_header(&self) -> Result<()> {
        let languages = [("CC", "cc", "c", "-std=c99"), ("CXX", "c++", "c++", "-std=c++11")];
        for (variable, usual, language, standard) in languages {
            let mut compiler = self.compiler(variable, usual);
            compiler.args([standard, "-pedantic", "-x", language]);
            compiler.arg(root().join("capi/tests/beside_rocr.c"));
            Command::new(self.link(&mut compiler, "hsadrv", language)?).run()?;
        }
        Ok(())
    }

    /// The program of `capi/tests/c`.
    pub fn tests(&self) -> Result<PathBuf> {
        let version = self.pkg_config(["--modversion", "hsadrv"])?;
        let mut compiler = self.compiler("CC", "cc");
        compiler.args(["-std=gnu99", "-Wmissing-prototypes", "-pthread"]);
        compiler.arg(format!("-DPACKAGE_VERSION=\"{}\"", version.trim()));
        for file in root().join("capi/tests/c").read_dir()? {
            let file = file?.path();
            compiler.args((file.extension() == Some("c".as_ref())).then_some(file));
        }
        self.link(compiler.arg("-ldl"), "hsadrv", "tests")
    }

    /// The first block of C in the manual, which is a whole program.
    fn manuals_example(&self) -> Result<PathBuf> {
        let page = fs::read_to_string(root().join("docs/guide/c.md"))?;
        let block = page.split_once("```c\n").and_then(|(_, rest)| rest.split_once("```"));
        let source = self.output.join("manual.c");
        fs::write(&source, block.context("docs/guide/c.md has no example")?.0)?;
        let mut compiler = self.compiler("CC", "cc");
        self.link(compiler.args(["-std=c99", "-pedantic"]).arg(source), "hsadrv", "manual")
    }

    /// The starter's program, with kernels for `processors`. It is built from a copy, as users do.
    pub fn starter(&self, processors: &[&str], device_libraries: &Path) -> Result<PathBuf> {
        let source = self.output.join("starter");
        Command::new("cp").arg("-R").arg(root().join("capi/starter")).arg(&source).run()?;
        let mut configure = Command::new("cmake");
        configure.arg(format!("-DGPU_TARGETS={}", processors.join(";")));
        configure.arg(format!("-DGPU_COMPILER={}", clang_for(&processors.concat())));
        configure.env(device_libraries::VARIABLE, device_libraries);
        self.cmake(configure, &source, &source.join("build"))?;
        Ok(source.join("build/starter"))
    }

    fn cmake(&self, mut configure: Command, source: &Path, build: &Path) -> Result<()> {
        configure.arg("-S").arg(source).arg("-B").arg(build);
        configure.env("CMAKE_PREFIX_PATH", self.prefix).text()?;
        Command::new("cmake").arg("--build").arg(build).text().map(drop)
    }

    fn compiler(&self, variable: &str, usual: &str) -> Command {
        let mut compiler = Command::new(env::var_os(variable).unwrap_or(usual.into()));
        compiler.args(STRICT).arg("-isystem").arg(self.rocr_headers);
        compiler
    }

    fn link(&self, compiler: &mut Command, package: &str, name: &str) -> Result<PathBuf> {
        let program = self.output.join(name);
        let flags = self.pkg_config(["--cflags", "--libs", package])?;
        compiler.args(flags.split_whitespace());
        compiler.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(self.prefix.join("lib"));
        compiler.arg("-o").arg(&program).run()?;
        Ok(program)
    }

    fn pkg_config(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        let folder = self.prefix.join("lib/pkgconfig");
        Command::new("pkg-config").env("PKG_CONFIG_PATH", folder).args(arguments).text()
    }
}
