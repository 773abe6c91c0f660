//! Pools, their grains, and who reaches them.

use hsa::{Error, Grain, Pool, PoolAccess, Segment};

use crate::rig::{cpu, gpu, gpus};

tests! {
    a_gpu_has_coarse_memory_and_group_memory,
    kernarg_memory_is_the_hosts_and_needs_a_grant,
    pools_are_chosen_by_their_flags,
}

fn a_gpu_has_coarse_memory_and_group_memory() {
    for gpu in gpus() {
        let coarse = Pool::with_grain(&gpu, Grain::Coarse).unwrap();
        assert_eq!((coarse.segment(), coarse.owner()), (Segment::GLOBAL, gpu.agent()));
        assert!(coarse.is_allocatable().unwrap() && !coarse.is_on_host());
        assert_eq!(coarse.access(&gpu).unwrap(), PoolAccess::BY_DEFAULT);
        assert_eq!(coarse.links(&gpu).unwrap(), []);

        let group = gpu.pools().unwrap().into_iter().find(Pool::is_group).unwrap();
        assert_eq!((group.grain(), group.is_allocatable().unwrap()), (None, false));
        assert_eq!(group.access(&cpu()).unwrap(), PoolAccess::NEVER);
    }
}

fn kernarg_memory_is_the_hosts_and_needs_a_grant() {
    for gpu in gpus() {
        assert!(!gpu.pools().unwrap().iter().any(Pool::is_kernarg));
        let pool = Pool::for_kernargs(&gpu).unwrap();
        assert!(pool.is_kernarg() && pool.is_on_host());
        assert_eq!(pool.grain(), Some(Grain::Fine));
        assert_eq!(pool.access(&gpu).unwrap(), PoolAccess::WHEN_GRANTED);
        assert_eq!(pool.links(&gpu).unwrap().len(), 1);
    }
}

fn pools_are_chosen_by_their_flags() {
    for agent in [cpu(), gpu().agent().clone()] {
        let pools = Pool::all(&agent).unwrap();
        for grain in [Grain::Coarse, Grain::Fine, Grain::ExtendedFine] {
            let chosen = Pool::with_grain(&agent, grain);
            match pools.iter().find(|pool| pool.grain() == Some(grain) && !pool.is_kernarg()) {
                Some(listed) => assert_eq!(&chosen.unwrap(), listed),
                None => {
                    assert_error!(chosen, Error::NoPool { .. }, "grained pool", agent.to_string())
                }
            }
        }
    }
}
