//! Looks at what is around the runtime.

use std::env;
use std::path::{Path, PathBuf};

use hsa::diagnosis::Driver;
use hsa::error::StartError;
use hsa::sys::Library;
use hsa::{Runtime, Topology, diagnosis};

use super::{finding, line_of, release};
use crate::report::{DriverGpu, Finding, Machine, PciGpu, Severity, TtmLimit};
use crate::words::setting;

/// How the variables of ROCr and HIP start. Others stay out of a report that is made to be pasted.
const VARIABLES: [&str; 23] = [
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "GPU_MAX_",
    "HIP_VISIBLE_DEVICES",
    "HSAKMT_",
    "HSA_ALLOCATE_",
    "HSA_CHECK_",
    "HSA_COOP_",
    "HSA_CU_MASK",
    "HSA_DISABLE_",
    "HSA_DISCOVER_",
    "HSA_ENABLE_",
    "HSA_FORCE_",
    "HSA_MAX_",
    "HSA_NO_",
    "HSA_OVERRIDE_",
    "HSA_SCRATCH_",
    "HSA_SVM_",
    "HSA_TOOLS_",
    "HSA_USE",
    "HSA_XNACK",
    "ROCM_PATH",
    "ROCR_",
];

/// `runtime` is `None` if it did not start.
pub fn examine(topology: &Topology, runtime: Option<&Runtime>) -> Machine {
    let loaded = library_path(runtime);
    let library = loaded.clone().map(|path| path.canonicalize().unwrap_or(path));
    let others =
        hsa::sys::installed_copies().into_iter().filter(|copy| Some(copy) != library.as_ref());
    let is_relevant = |name: &str| VARIABLES.iter().any(|start| name.starts_with(start));
    let variables = env::vars_os()
        .map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    let pci_gpu =
        |gpu: diagnosis::PciGpu| PciGpu { pci_address: gpu.address, chip_id: gpu.chip_id.into() };
    let mut machine = Machine {
        kernel: line_of("/proc/sys/kernel/osrelease"),
        container: diagnosis::container().map(String::from),
        library: library.as_ref().map(|path| path.display().to_string()),
        rocm_version: library.as_deref().and_then(release::of),
        other_libraries: others.map(|path| path.display().to_string()).collect(),
        variables: variables.filter(|(name, _)| is_relevant(name)).collect(),
        ttm_limit: ["amdttm", "ttm"].into_iter().find_map(ttm_limit),
        driver_gpus: Vec::new(),
        pci_gpus: diagnosis::pci_gpus().into_iter().map(pci_gpu).collect(),
        obstacles: Vec::new(),
    };
    // A runtime that started has not read it, as when it is for a node that is not there.
    if runtime.is_none() {
        machine.obstacles.extend(diagnosis::check_overrides().err().iter().map(finding));
    }
    // Without ROCr the start-up error has not looked at the driver.
    if runtime.is_none() && diagnosis::driver() != Driver::Wsl {
        machine.obstacles.extend(diagnosis::check_device(diagnosis::KFD).err().iter().map(finding));
    }
    for gpu in topology.gpus() {
        let problem = gpu.render_node().and_then(|path| diagnosis::check_device(path).err());
        let hidden_by = problem.as_ref().filter(|it| it.only_hides_gpu()).map(StartError::evidence);
        if hidden_by.is_none() {
            machine.obstacles.extend(problem.iter().map(finding));
        }
        machine.driver_gpus.push(DriverGpu {
            kfd_node: gpu.number().into(),
            processor: gpu.target().map(|target| target.to_string()),
            pci_address: gpu.pci_address().map(|address| address.to_string()),
            uuid: gpu.uuid(),
            hidden_by,
        });
    }
    machine.obstacles.extend(runtime.and_then(no_gpu));
    machine.obstacles.extend(noexec());
    machine.obstacles.extend(loaded.as_deref().and_then(unused_rocm_path));
    machine
}

fn library_path(runtime: Option<&Runtime>) -> Option<PathBuf> {
    match runtime {
        Some(runtime) => Some(runtime.library_path().into()),
        // SAFETY: no path is given. This finds a copy that loaded and did not start.
        None => Some(unsafe { Library::load(None) }.ok()?.path().into()),
    }
}

fn no_gpu(runtime: &Runtime) -> Option<Finding> {
    let Err(hsa::Error::Start(error)) = runtime.gpus() else { return None };
    // A job that was given no GPU does not make its node ill.
    let is_by_cgroup = matches!(error, StartError::Permission { group: None, .. });
    let severity = if is_by_cgroup { Severity::Warning } else { Severity::Failure };
    Some(Finding { severity, code: "no-gpu".into(), ..finding(&error) })
}

/// It is a failure only where it has stopped the runtime, which the start-up error then says.
fn noexec() -> Option<Finding> {
    let found = finding(&diagnosis::check_mounts().err()?);
    let remedy = format!("Some releases of ROCr fail on that. If a program does: {}", found.remedy);
    Some(Finding { severity: Severity::Warning, remedy, ..found })
}

fn unused_rocm_path(library: &Path) -> Option<Finding> {
    let folder = PathBuf::from(env::var_os("ROCM_PATH").filter(|path| !path.is_empty())?);
    let real = |path: &Path| path.canonicalize().unwrap_or(path.into());
    let is_used = library.starts_with(&folder) || real(library).starts_with(real(&folder));
    let evidence = format!(
        "{} has no ROCr that loads, so {} stands in",
        setting("ROCM_PATH", &folder.to_string_lossy()),
        library.display()
    );
    let remedy = "Unset it, or set it to the folder of a ROCm install, which has lib in it";
    (!is_used).then(|| Severity::Warning.finding("rocm-path", evidence, remedy))
}

fn ttm_limit(module: &str) -> Option<TtmLimit> {
    let pages = line_of(format!("/sys/module/{module}/parameters/pages_limit"))?;
    Some(TtmLimit { module: module.into(), pages: pages.parse().ok()? })
}
