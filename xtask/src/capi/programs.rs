//! Builds C programs against an install, as its users would.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::symbols::needs_shared_library;
use crate::shell::{Run, root};

const STRICT: [&str; 3] = ["-Wall", "-Wextra", "-Werror"];

pub struct Builder<'a> {
    pub prefix: &'a Path,
    pub rocr_headers: &'a Path,
    pub output: &'a Path,
}

impl Builder<'_> {
    /// saxpy with each library, through pkg-config and through CMake.
    pub fn examples(&self) -> Result<Vec<PathBuf>> {
        let (source, cmake) = (root().join("capi/examples"), self.output.join("cmake"));
        let saxpy = |package| {
            let mut compiler = self.compiler("CC", "cc");
            compiler.args(["-std=c99", "-pedantic"]).arg(source.join("saxpy.c"));
            self.link(&mut compiler, package, &format!("saxpy-{package}"))
        };
        let mut configure = Command::new("cmake");
        configure.arg("-S").arg(&source).arg("-B").arg(&cmake);
        configure.env("CMAKE_PREFIX_PATH", self.prefix).text()?;
        Command::new("cmake").arg("--build").arg(&cmake).text()?;

        let programs = [
            (saxpy("hsadrv")?, true),
            (saxpy("hsadrv-static")?, false),
            (cmake.join("saxpy"), true),
            (cmake.join("saxpy-static"), false),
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

    /// A code object of `capi/tests/kernels.hip`.
    pub fn hip_kernels(&self, processor: &str) -> Result<PathBuf> {
        let object = self.output.join("kernels.hsaco");
        Command::new("clang-19")
            .args(["-x", "hip", "--cuda-device-only", "--no-gpu-bundle-output", "-O2"])
            .args(["-nogpuinc", "-nogpulib", &format!("--offload-arch={processor}"), "-o"])
            .args([&object, &root().join("capi/tests/kernels.hip")])
            .run()?;
        Ok(object)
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
