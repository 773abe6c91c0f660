//! Runs `benches/python` beside a HIP.

use std::iter;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Options, skip_kernels};
use crate::device_libraries;
use crate::platform::Platform;
use crate::python::Environment;
use crate::shell::{Run, build_folder, root};

pub(super) const PART: &str = "python";

impl Options {
    /// Only `printf` needs the kernels to run, so it has a run of its own.
    pub(super) fn time_python(&self) -> Result<Vec<Value>> {
        let mut platform = self.choice.platform_with(self.rocr()?, self.profile())?;
        let environment = Environment::with_package(self.profile())?;
        let bitcode =
            device_libraries::obtain().inspect_err(|why| eprintln!("SKIPPED printf: {why}"));
        let printing = bitcode.ok().map(|it| self.run_python(&environment, &platform, Some(&it)));
        skip_kernels(&mut platform);
        iter::once(self.run_python(&environment, &platform, None)).chain(printing).collect()
    }

    /// With the folder of the device libraries, it times `printf`.
    fn run_python(
        &self,
        environment: &Environment,
        platform: &Platform,
        bitcode: Option<&Path>,
    ) -> Result<Value> {
        eprintln!("\n== Python on {platform}");
        let mut python = platform.command(environment.python())?;
        python
            .arg("-B")
            .arg(root().join("benches/python/costs.py"))
            .arg(root().join("kernels/objects"));
        python
            .arg(platform.library.with_file_name("libamdhip64.so"))
            .args(self.brief.then_some("--brief"));
        if let Some(folder) = bitcode {
            python.arg("--printf").env(device_libraries::VARIABLE, folder);
            // With it, HIP would write each piece of a line by itself.
            python.env_remove("PYTHONUNBUFFERED");
        }
        self.pass_choices(&mut python);
        let caches = build_folder("dev")?.with_file_name("python");
        python
            .env("TRITON_CACHE_DIR", caches.join("triton"))
            .env("CACHEDB", caches.join("tinygrad.db"));
        let output = python.envs([("TRITON_DEFAULT_FP_FUSION", "1"), ("CC", "clang-19")]).text()?;
        let mut run: Value = serde_json::from_str(output.lines().last().unwrap_or_default())
            .context("the benchmark has printed no JSON")?;
        run["platform"] = platform.to_string().into();
        Ok(run)
    }
}
