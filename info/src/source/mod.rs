//! Reports of this machine, from its runtime or from sysfs alone.

mod attributes;
mod card;
mod failure;
mod links;
mod machine;
mod release;
mod sysfs;

use std::path::Path;

use anyhow::Result;
use hsa::{GpuChoice, Runtime, Topology, diagnosis};

pub use self::failure::finding;
use crate::choice;
use crate::report::{Driver, Report, Source};

/// How much to find out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Depth {
    /// The attributes that rocminfo prints.
    Attributes,
    Everything,
}

/// Asks the runtime. If that does not start, the report says why and has the driver's nodes.
///
/// Any `choices` are made by the library.
pub fn runtime(depth: Depth, choices: &[GpuChoice]) -> Result<Report> {
    // rocminfo runs on a ROCr that imports more than an old libdrm has, if it calls none of that.
    if depth == Depth::Attributes {
        hsa::sys::Library::bind_lazily();
    }
    let runtime = match Runtime::open() {
        Ok(runtime) => runtime,
        Err(hsa::Error::Start(error)) => {
            let topology = Topology::read().unwrap_or_default();
            let mut report = on_this_host(sysfs::report(&topology));
            report.failure = Some(failure::describe(&error, report.driver));
            report.machine = Some(machine::examine(&topology, None));
            return Ok(report);
        }
        Err(error) => return Err(error.into()),
    };
    let agents = runtime.agents()?;
    let mut report = on_this_host(Report::new(Source::Runtime));
    report.system = attributes::system(&runtime);
    report.agents = attributes::agents(&agents, depth)?;
    if depth == Depth::Everything {
        // WSL2 has a runtime and no topology.
        let topology = Topology::read().unwrap_or_default();
        links::add(&mut report, &agents, sysfs::report(&topology))?;
        report.machine = Some(machine::examine(&topology, Some(&runtime)));
    }
    choice::by_runtime(report.derive(), &runtime, choices)
}

/// Reads the driver's topology, or a `saved` one, and does not load the runtime.
pub fn sysfs(saved: Option<&Path>) -> Result<Report> {
    Ok(match saved {
        Some(folder) => sysfs::report(&Topology::read_saved(folder)?),
        None => on_this_host(sysfs::report(&Topology::read()?)),
    })
}

pub fn on_this_host(report: Report) -> Report {
    let (driver, driver_version) = match diagnosis::driver() {
        diagnosis::Driver::Wsl => (Some(Driver::Wsl), None),
        diagnosis::Driver::Loaded { version, .. } => (Some(Driver::Loaded), version),
        diagnosis::Driver::BuiltIn => (Some(Driver::BuiltIn), None),
        diagnosis::Driver::NotLive => (Some(Driver::NotLive), None),
        diagnosis::Driver::Absent => (Some(Driver::Absent), None),
        _ => (None, None),
    };
    let host_name = line_of("/proc/sys/kernel/hostname");
    Report { host_name, driver, driver_version, ..report }
}

/// The JSON's word for a value of one of the library's enumerations.
fn word(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

/// The text of a short file, such as the kernel's.
fn line_of(path: impl AsRef<Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).trim().to_owned())
}
