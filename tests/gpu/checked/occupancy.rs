//! Occupancy, on this machine's GPUs. Other tests compare the figures with LLVM's and HIP's.

use hsa::error::LaunchError;
use hsa::{Error, OccupancyLimit};

use super::{rig, rigs};
use crate::rig::Rig;

tests! {
    a_light_kernel_fills_every_slot,
    the_suggestion_is_the_largest_of_the_best,
    the_largest_workgroup_fits_in_version_4,
    impossible_workgroups_are_refused,
}

fn a_light_kernel_fills_every_slot() {
    for rig in rigs(5) {
        let (kernel, gpu) = (rig.kernel("gather"), &rig.gpu);
        let found = kernel.occupancy([16, 16], 0).unwrap();
        let slots = gpu.compute_units().unwrap() * gpu.max_waves_per_compute_unit().unwrap();
        assert_eq!(found.workgroups() * 256, slots * kernel.info().wavefront_size);
        assert_eq!(found.limit, OccupancyLimit::Wavefronts);

        // The kernel's own 1 KiB counts too.
        let most = rig.gpu.pools().unwrap().iter().find(|it| it.is_group()).unwrap().size();
        let half = most.unwrap() as u32 / 2;
        let [two, one] =
            [half - 1024, half].map(|n| rig.kernel("mirror").occupancy(64, n).unwrap());
        assert_eq!(two.workgroups(), 2 * gpu.compute_units().unwrap());
        assert!(one.workgroups() < two.workgroups() && one.limit == OccupancyLimit::GroupMemory);
    }
}

fn the_suggestion_is_the_largest_of_the_best() {
    for rig in rigs(5) {
        for name in ["gather", "mirror", "vector_48", "vector_240", "wide_96"] {
            for (base, each) in [(0, 0), (20_000, 0), (0, 100), (3000, 40)] {
                let kernel = rig.kernel(name);
                let best = (1..=1024)
                    .filter(|size| size % kernel.info().wavefront_size == 0)
                    .flat_map(|size| kernel.occupancy(size as usize, base + each * size))
                    .max_by_key(|it| (it.wavefronts_per_unit, it.workgroup_size));
                let suggested = kernel.suggest_workgroup(|size| base + each * size).unwrap();
                assert_eq!(Some(suggested), best, "{name}");
            }
        }
    }
    assert_eq!(Rig::new().kernel("sum").suggest_workgroup(|_| 0).unwrap().workgroup_size, 256);
}

/// Its metadata does not say whether a workgroup may spread over two compute units.
fn the_largest_workgroup_fits_in_version_4() {
    for (old, new) in rigs(4).zip(rigs(5)) {
        let [old, new] = [old, new].map(|rig| rig.kernel("wide_96").occupancy(1024, 0).unwrap());
        assert!((1..=new.workgroups()).contains(&old.workgroups()), "{old:?} and {new:?}");
    }
}

fn impossible_workgroups_are_refused() {
    let (kernel, sum) = (rig().kernel("vector_48"), Rig::new().kernel("sum"));
    let problem = |outcome| match outcome {
        Err(Error::Launch { problem, .. }) => *problem,
        other => panic!("the wrong outcome: {other:?}"),
    };
    assert!(matches!(problem(kernel.occupancy(0, 0)), LaunchError::Empty { .. }));
    for size in [257, usize::MAX] {
        let problem = problem(kernel.occupancy(size, 0));
        assert!(matches!(problem, LaunchError::WorkgroupTooLarge { max_total: 256, .. }));
    }
    assert!(matches!(problem(sum.occupancy(64, 0)), LaunchError::WorkgroupMismatch { .. }));
    for outcome in [sum.occupancy(256, u32::MAX), kernel.suggest_workgroup(|_| 1 << 20)] {
        assert!(matches!(problem(outcome), LaunchError::GroupMemory { .. }));
    }
}
