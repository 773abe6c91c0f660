//! The CPUs and the kernel driver of a reported machine.

use anyhow::{Context, Result, ensure};
use hsa_info::report::{Agent, Driver, Report};
use hsa_info::seam;
use hsa_sim_machine::{Cpu, Machine};

use super::facts::{Facts, Guesses, check_text};

const TYPICAL_NAME: &str = "CPU";
const TYPICAL_MHZ: u32 = 3000;
const TYPICAL_NODE: Cpu = Cpu { threads: 16, memory: 64 << 30 };

/// The last versions of the driver's interface without these features.
const KFD_BEFORE_DMABUF: u32 = 11;
const KFD_BEFORE_VMM: u32 = 14;

/// The machine without its GPUs.
pub fn build(report: &Report, cpus: &[&Agent], guesses: &mut Guesses) -> Result<Machine> {
    let mut machine = Machine::host(TYPICAL_NAME, TYPICAL_MHZ, Vec::new());
    for cpu in cpus {
        add_node(&mut machine, guesses.about(cpu)).with_context(|| seam::agents([*cpu]))?;
    }
    if cpus.is_empty() {
        guesses.add("its CPU");
        machine.cpus.push(TYPICAL_NODE);
    }
    // One NUMA node may well have none.
    ensure!(machine.cpus.iter().any(|cpu| cpu.memory > 0), "no CPU node has any memory");

    match (report.system.dmabuf, report.system.vmm) {
        (Some(false), _) => machine.kfd_minor = KFD_BEFORE_DMABUF,
        (_, Some(false)) => machine.kfd_minor = KFD_BEFORE_VMM,
        (_, Some(true)) => {}
        (_, None) => guesses.add("a driver with VMM"),
    }
    let retries = |gpu: &Agent| gpu.target.as_deref().is_some_and(|id| id.contains(":xnack+"));
    machine.xnack = report.system.xnack == Some(true) || report.gpus().any(retries);
    machine.module = module(report)?;
    Ok(machine)
}

fn add_node(machine: &mut Machine, mut facts: Facts<'_>) -> Result<()> {
    let cpu = facts.agent;
    let name = facts.name(Some(&*cpu.name).filter(|name| !name.is_empty()), &machine.cpu_name)?;
    let mhz = facts.figure("clock rate", cpu.max_clock_mhz, 0..=20_000, machine.cpu_mhz)?;
    let cache = cpu.caches.iter().find(|cache| cache.level == 1);
    let cache_kib = cache.map(|cache| cache.size_bytes >> 10);
    let cache_kib = facts.figure("cache size", cache_kib, 1..=1024, machine.cpu_cache_kib)?;
    if machine.cpus.is_empty() {
        (machine.cpu_name, machine.cpu_mhz, machine.cpu_cache_kib) = (name, mhz, cache_kib);
    }
    let like = machine.cpus.last().unwrap_or(&TYPICAL_NODE);
    let node = Cpu {
        threads: facts.figure("threads", cpu.compute_units, 1..=8192, like.threads)?,
        memory: facts.figure("memory size", cpu.memory_bytes, 0..=1 << 46, like.memory)?,
    };
    machine.cpus.push(node);
    Ok(())
}

fn module(report: &Report) -> Result<Option<String>> {
    Ok(match (report.driver, &report.driver_version) {
        (Some(Driver::BuiltIn), _) => Some("built-in".into()),
        (Some(Driver::Absent), _) => Some("unlisted".into()),
        (_, Some(version)) => {
            check_text("the driver's version", version)?;
            let is_number = version.starts_with(|first: char| first.is_ascii_digit());
            ensure!(is_number, "the driver's version, {version:?}, is not a number");
            Some(version.clone())
        }
        (_, None) => None,
    })
}
