//! What the library costs, beside C on raw HSA and the real HIP. Run it with `cargo xtask bench`.
//!
//! Its arguments are the parts to run, and `--json`.

#[path = "../../xtask/src/prove/compare/printing/capture.rs"]
mod capture;
#[path = "../../kernels/clang.rs"]
mod clang;
mod compiler;
mod contest;
mod cpu_time;
#[path = "../../kernels/load.rs"]
mod kernels;
mod parts;
mod peers;
mod report;
mod rig;
mod sides;
mod sweep;
mod traced;
mod workload;

use std::env;

use anyhow::{Result, bail};

use crate::parts::{PARTS, PRINTF, SWEEP, start};
use crate::report::Report;
use crate::rig::{Rig, is_brief};

/// `--compile FOLDER PROCESSOR` keeps the workloads' kernels for the archive, and needs no GPU.
const COMPILE: &str = "--compile";

fn main() -> Result<()> {
    // Cargo adds `--bench`.
    let mut words = Vec::from_iter(env::args().skip(1).filter(|word| word != "--bench"));
    match &words[..] {
        [first, arguments @ ..] if first == start::CHILD => return start::first_launch(arguments),
        [first] if first == traced::FLAG => return traced::run(),
        [first, folder, processor] if first == COMPILE => {
            return compiler::compile(folder.as_ref(), processor, workload::SOURCE).map(drop);
        }
        _ => {}
    }
    let is_json = words.extract_if(.., |word| word == "--json").count() > 0;
    let names = PARTS.map(|(name, _)| name);
    if let Some(word) = words.iter().find(|word| !names.contains(&word.as_str())) {
        bail!("there is no part {word:?}; there are {}", names.join(", "));
    }

    let rig = Rig::new()?;
    let mut report = Report::new(&rig, is_json, words == [PRINTF]);
    for (name, measure) in PARTS {
        let is_default = name != PRINTF && (name != SWEEP || is_brief());
        if words.is_empty() && is_default || words.iter().any(|word| word == name) {
            measure(&rig, &mut report)?;
        }
    }
    report.finish()
}
