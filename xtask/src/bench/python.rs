//! Runs `benches/python` beside a HIP.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Options, skip_kernels};
use crate::platform::Platform;
use crate::python::Environment;
use crate::shell::{Run, build_folder, root};

pub(super) const PART: &str = "python";

impl Options {
    pub(super) fn time_python(&self, mut platform: Platform) -> Result<Value> {
        let environment = Environment::with_package(self.profile())?;
        skip_kernels(&mut platform);
        eprintln!("\n== Python on {platform}");
        let mut python = platform.command(environment.python())?;
        python
            .arg("-B")
            .arg(root().join("benches/python/costs.py"))
            .arg(root().join("kernels/objects"));
        python
            .arg(platform.library.with_file_name("libamdhip64.so"))
            .args(self.brief.then_some("--brief"));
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
