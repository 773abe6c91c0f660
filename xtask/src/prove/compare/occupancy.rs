//! Occupancy. HIP's must be the library's exactly, once it is asked in a way that makes up for two
//! things that it overlooks: group memory comes in blocks, and a pair of compute units has twice
//! that of one.

use anyhow::{Result, ensure};
use hsa::{Kernel, Occupancy};

use super::Pair;

const KERNELS: [&str; 7] =
    ["gather", "vector_48", "vector_192", "vector_240", "scalar_102", "accumulating", "wide_96"];
const SIZES: [u32; 8] = [1, 32, 64, 65, 192, 256, 700, 1024];
const GROUP_MEMORY: [u32; 6] = [0, 1, 2049, 8192, 20_000, 65_536];

/// Returns how many figures it compared.
pub fn compare(pair: &Pair<'_>) -> Result<usize> {
    let is_rdna = pair.gpu.wavefront_size()? == 32;
    let slots = pair.ours.kernel("gather")?.occupancy(1, 0)?;
    if slots.compute_units_per_unit == 2
        && 2 * pair.hip.occupancy(&pair.theirs, "gather", 1, 0)? == slots.workgroups_per_unit
    {
        println!("SKIPPED: occupancy in workgroup processor mode, which this HIP does not see");
        return Ok(0);
    }
    let block = if is_rdna { 1024 } else { 512 };
    let mut compared = 0;
    for name in KERNELS.into_iter().filter(|&name| !is_rdna || name != "accumulating") {
        let kernel = pair.ours.kernel(name)?;
        // Version 4 does not give the mode, and HIP then finds no room for this kernel's largest
        // workgroups.
        if is_rdna && name == "wide_96" && pair.version == 4 {
            continue;
        }
        for size in SIZES.into_iter().filter(|&size| size <= kernel.info().max_workgroup_size) {
            for bytes in GROUP_MEMORY {
                let ours = kernel.occupancy(size as usize, bytes)?;
                let asked = bytes.next_multiple_of(block) / ours.compute_units_per_unit;
                let theirs = pair.hip.occupancy(&pair.theirs, name, size, asked)?;
                ensure!(
                    ours.workgroups_per_unit == theirs,
                    "{name} with {bytes} bytes: HIP finds room for {theirs}, and not {ours:?}"
                );
                compared += 1;
            }
        }
        compare_suggestions(pair, &kernel)?;
        compared += 1;
    }
    Ok(compared)
}

/// HIP suggests the largest workgroup that fits, even where smaller ones would pack better.
fn compare_suggestions(pair: &Pair<'_>, kernel: &Kernel) -> Result<()> {
    let (name, max) = (&kernel.info().name, kernel.info().max_workgroup_size);
    let (size, count) = pair.hip.suggestion(&pair.theirs, name, max)?;
    let (same, ours) = (kernel.occupancy(size as usize, 0)?, kernel.suggest_workgroup(|_| 0)?);
    ensure!(same.workgroups() == count, "{name}: HIP's GPU holds {count}, and not {same:?}");
    let resident = |it: Occupancy| it.workgroups() * it.workgroup_size;
    ensure!(
        ours == same || resident(ours) > resident(same),
        "{name}: HIP suggests {same:?}, which is no worse than {ours:?}"
    );
    Ok(())
}
