//! Gives the same kernels to HIP and to the library, in one process on the simulator, and compares
//! what they saw.

mod hidden;
mod hip;
mod objects;
mod occupancy;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use hsa::{Gpu, Module, Runtime};

use self::hip::{Hip, HipModule};

/// One code object, loaded on one GPU by each side.
struct Pair<'a> {
    gpu: &'a Gpu,
    version: u8,
    ours: Module,
    hip: &'a Hip,
    theirs: HipModule,
}

/// `library` is HIP's file, and `folder` keeps the compiled kernels.
pub fn run(library: &Path, folder: &Path) -> Result<()> {
    let (hip, gpus) = (Hip::load(library)?, Runtime::open()?.gpus()?);
    ensure!(hip.device_count()? == gpus.len(), "HIP and the library see different GPUs");
    let mut seen = Vec::new();
    for (index, gpu) in gpus.iter().enumerate() {
        let processor = gpu.name()?;
        if seen.contains(&processor) {
            continue;
        }
        hip.set_device(index)?;
        for version in [4, 5] {
            let bytes = fs::read(objects::obtain(folder, &processor, version)?)?;
            // SAFETY: the bytes are clang's output.
            let (ours, theirs) = unsafe { (gpu.load(&bytes)?, hip.load_module(bytes)?) };
            let pair = Pair { gpu, version, ours, hip: &hip, theirs };
            let subject = format!("{processor}, version {version}");
            let values = hidden::compare(&pair).context(subject.clone())?;
            let figures = occupancy::compare(&pair).context(subject.clone())?;
            println!(
                "{subject}: {values} launch values and {figures} occupancies agree with HIP's"
            );
        }
        seen.push(processor);
    }
    Ok(())
}
