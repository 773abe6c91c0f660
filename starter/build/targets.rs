//! Which GPUs to compile for.

use crate::variable;

/// The processors of hsa-sim's built-in machines: MI200, MI300, and two of a desktop.
const WITHOUT_A_GPU: [&str; 4] = ["gfx90a", "gfx942", "gfx1036", "gfx1100"];

/// Those of `GPU_TARGETS`, or else this machine's, or else the simulator's. Never empty.
pub fn choose() -> Result<Vec<String>, String> {
    if let Some(list) = variable("GPU_TARGETS") {
        let names = list.split([',', ';', ' ']).filter(|name| !name.is_empty());
        let targets = Vec::from_iter(names.map(String::from));
        if targets.is_empty() {
            return Err("GPU_TARGETS must list targets, as in gfx90a,gfx942".into());
        }
        return Ok(targets);
    }
    let targets = of_this_machine()?;
    if targets.is_empty() {
        println!(
            "cargo::warning=there is no AMD GPU, so the kernels are for {}. GPU_TARGETS chooses others",
            WITHOUT_A_GPU.join(", ")
        );
        return Ok(WITHOUT_A_GPU.map(String::from).into());
    }
    Ok(targets)
}

/// This asks the kernel driver, so it needs no ROCr and no access to the GPUs.
fn of_this_machine() -> Result<Vec<String>, String> {
    // Each run of hsa-sim sets this anew, and may show other GPUs.
    println!("cargo::rerun-if-env-changed=HSA_SIM_ROOT");
    let gpus = hsa::list_gpus()
        .map_err(|error| format!("cannot list the GPUs, so set GPU_TARGETS: {error}"))?;
    let mut targets =
        Vec::from_iter(gpus.iter().filter_map(|gpu| Some(gpu.target()?.processor().to_owned())));
    targets.sort();
    targets.dedup();
    Ok(targets)
}
