//! Gives the same kernels to HIP and to the library, in one process on the simulator, and compares
//! what they saw and printed.

pub mod beside;
mod hidden;
mod hip;
mod library;
mod objects;
mod occupancy;
mod opencl;
mod printing;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use hsa::{Gpu, Module, Runtime};

use self::hip::{Hip, HipModule};
use self::opencl::OpenCl;

/// AMD's runtimes, and where to build for them.
struct Peers<'a> {
    hip: Hip,
    opencl: Option<OpenCl>,
    headers: &'a Path,
    folder: &'a Path,
}

/// One code object, loaded on one GPU by each side.
struct Pair<'a> {
    gpu: &'a Gpu,
    version: u8,
    ours: Module,
    hip: &'a Hip,
    theirs: HipModule,
}

/// `libraries` and `headers` have HIP's, and `folder` keeps the compiled kernels.
pub fn run(libraries: &Path, headers: &Path, folder: &Path) -> Result<()> {
    let hip = Hip::load(&libraries.join("libamdhip64.so"))?;
    let opencl = libraries.join("libamdocl64.so");
    let opencl = opencl.exists().then(|| OpenCl::load(&opencl)).transpose()?;
    let peers = Peers { hip, opencl, headers, folder };
    let (hip, gpus) = (&peers.hip, Runtime::open()?.gpus()?);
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
            let pair = Pair { gpu, version, ours, hip, theirs };
            let subject = format!("{processor}, version {version}");
            let values = hidden::compare(&pair).context(subject.clone())?;
            let figures = occupancy::compare(&pair).context(subject.clone())?;
            println!(
                "{subject}: {values} launch values and {figures} occupancies agree with HIP's"
            );
        }
        printing::compare(&peers, index, gpu)?;
        seen.push(processor);
    }
    Ok(())
}
