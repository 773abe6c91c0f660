//! The figures, as a table or as one line of JSON.

use std::time::Duration;
use std::{env, fs};

use anyhow::Result;
use serde_json::{Value, json};

use crate::rig::{Rig, is_brief, is_simulated};

#[derive(Clone, Copy)]
pub enum Unit {
    Nanoseconds,
    Milliseconds,
    /// The count is of bytes.
    GigabytesPerSecond,
}

impl Unit {
    pub fn figure(self, time: Duration, count: u32) -> f64 {
        let nanoseconds = time.as_secs_f64() * 1e9 / f64::from(count);
        match self {
            Self::Nanoseconds => nanoseconds,
            Self::Milliseconds => nanoseconds / 1e6,
            Self::GigabytesPerSecond => nanoseconds.recip(),
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Nanoseconds => "ns",
            Self::Milliseconds => "ms",
            Self::GigabytesPerSecond => "GB/s",
        }
    }
}

pub struct Report {
    json: Value,
    is_json: bool,
    last_skip: Option<String>,
}

impl Report {
    pub fn new(rig: &Rig, is_json: bool, runs_kernels: bool) -> Self {
        let hip = rig.hip.as_ref().ok().map(|hip| hip.version());
        let note = match (is_brief(), is_simulated()) {
            (true, _) => "This brief run shows that the benchmark works. Its figures mean nothing.",
            (_, true) if runs_kernels => "The simulator runs the kernels. Its time is left out.",
            (_, true) => {
                "The simulator retires packets without running them: these are host costs. Waits \
                 also hold its delay of about 2 µs."
            }
            (_, false) => "This is real hardware, so a sustained cost may be the GPU's.",
        };
        let json = json!({
            "gpu": rig.gpu.to_string(), "hip": hip, "is_simulated": is_simulated(), "note": note,
            "figures": {}, "ratios": {}, "ratio_spreads": {}, "skipped": {},
        });
        let mut report = Self { json, is_json, last_skip: None };
        report.print(format!("{}, HIP {}", rig.gpu, hip.unwrap_or("absent")));
        report.print(format!("{note}\nEach line has a median, and the range of the middle half."));
        if let Err(reason) = &rig.hip {
            report.skip("HIP", reason);
        }
        report
    }

    pub fn heading(&self, title: &str) {
        self.print(format!("\n{title}"));
    }

    /// A contender that was left out has no samples, and gets no figure.
    pub fn figure(&mut self, name: &str, label: &str, unit: &str, samples: Vec<f64>) {
        if samples.is_empty() {
            return;
        }
        let [low, median, high] = quartiles(samples);
        self.json["figures"][name] =
            json!({"label": label, "unit": unit, "median": median, "spread": [low, high]});
        self.print(format!("  {label:44}{median:10.1} {unit:5}({low:.1} to {high:.1})"));
    }

    pub fn ratio(&mut self, name: &str, samples: Vec<f64>) {
        let [low, median, high] = quartiles(samples);
        self.json["ratios"][name] = median.into();
        self.json["ratio_spreads"][name] = json!([low, high]);
        let inverse = if median < 0.5 { format!(" = 1/{:.1}", median.recip()) } else { "".into() };
        self.print(format!("  {name:44}{median:10.4}      ({low:.4} to {high:.4}){inverse}"));
    }

    pub fn skip(&mut self, what: &str, reason: &anyhow::Error) {
        self.json["skipped"][what] = format!("{reason:#}").into();
        self.print(format!("SKIPPED: {what}: {reason:#}"));
        self.last_skip = Some(format!("{what}: {reason:#}"));
    }

    pub fn finish(self) -> Result<()> {
        if self.is_json {
            // ROCr or HIP may have left a line open.
            println!("\n{}", self.json);
        }
        // The runner of the archive must not take a run that has measured nothing for a pass.
        let skip = self.last_skip.filter(|_| self.json["figures"] == json!({}));
        if let Some((file, reason)) = env::var_os("HSA_TEST_OUTCOME").zip(skip) {
            fs::write(file, format!("skipped: {reason}"))?;
        }
        Ok(())
    }

    /// Beside JSON, the table is there to show progress.
    fn print(&self, text: String) {
        if self.is_json { eprintln!("{text}") } else { println!("{text}") }
    }
}

fn quartiles(mut samples: Vec<f64>) -> [f64; 3] {
    samples.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| samples[(samples.len() - 1) * quarter / 4])
}
