//! Grants, and copies between GPUs.

use hsa::error::LaunchError;
use hsa::{Agent, Error, Gpu, Grain, Grid, Placement, Pool, PoolAccess};

use super::{MIB, host, mapped_for, noise_bytes};
use crate::harness::skip;
use crate::rig::{LONG, Rig, cpu, gpus, noise_words, one, peers, two_gpus};

tests! {
    a_buffer_goes_round_every_gpu,
    copies_cross_between_any_two_memories,
    a_grant_keeps_earlier_ones,
    no_other_buffer_gets_a_grant,
    a_placement_grants_from_the_start,
    a_large_copy_takes_the_link_if_there_is_one,
    a_grant_needs_a_link,
    a_grant_is_taken_back,
}

fn are_linked(gpu: &Gpu, owner: &Gpu) -> bool {
    Pool::with_grain(owner, Grain::Coarse).unwrap().access(gpu).unwrap() != PoolAccess::NEVER
}

fn agents(gpus: &[&Gpu]) -> Vec<Agent> {
    gpus.iter().map(|gpu| gpu.agent().clone()).collect()
}

fn a_buffer_goes_round_every_gpu() {
    two_gpus();
    let gpus = gpus();
    let (mut state, mut expected) = (gpus[0].zeros::<u32>(1).unwrap(), 0u32);
    for (value, gpu) in (1u32..).zip(&gpus) {
        let mut next = gpu.zeros(1).unwrap();
        next.copy_from_async(&state).unwrap();
        Rig::on(gpu.clone(), LONG).launch("mix", one(), (&mut next, value));
        (state, expected) = (next, expected.wrapping_mul(31).wrapping_add(value));
    }
    assert_eq!(state.to_vec().unwrap(), [expected]);
}

fn copies_cross_between_any_two_memories() {
    let [first, second] = two_gpus();
    let (near, far) = ([first.allocator(), &host(&first)], [second.allocator(), &host(&second)]);
    for len in [5, 4 * MIB + 5] {
        let data = noise_bytes(len);
        for (near, far) in near.iter().flat_map(|near| far.map(|far| (near, far))) {
            let there = far.copy_of(&near.upload(&data).unwrap()).unwrap();
            assert!(near.copy_of(&there).unwrap().to_vec().unwrap() == data, "{near:?} {far:?}");
        }
    }
}

fn a_grant_keeps_earlier_ones() {
    peers();
    let gpus = Vec::from_iter(gpus().into_iter().take(3));
    let mut rigs = Vec::from_iter(gpus.iter().map(|gpu| Rig::on(gpu.clone(), LONG)));
    for (memory, len) in
        [(gpus[0].allocator(), 1), (gpus[0].allocator(), MIB), (&host(&gpus[0]), 1)]
    {
        // SAFETY: only the first is read, after it is written.
        let mut state = unsafe { memory.uninit::<u32>(len).unwrap().assume_init() };
        state.slice_mut(..1).unwrap().fill(1).unwrap();
        let mut expected = 1u32;
        for (count, peer) in gpus.iter().enumerate() {
            let before = state.as_ptr();
            state.grant(peer).unwrap();
            assert_eq!(state.as_ptr() == before, count == 0 || len == MIB);
            for rig in &mut rigs[..=count] {
                rig.launch("mix", one(), (&mut state, 1u32));
                expected = expected.wrapping_mul(31).wrapping_add(1);
            }
        }
        assert_eq!(state.slice(..1).unwrap().to_vec().unwrap(), [expected]);
        assert_eq!(mapped_for(&state), agents(&Vec::from_iter(&gpus)));
    }
}

fn no_other_buffer_gets_a_grant() {
    let [first, second] = peers();
    let mut rig = Rig::on(first.clone(), LONG);
    for len in [1, MIB / 2, MIB] {
        let [neighbour, mut granted] = [(); 2].map(|()| second.upload(&vec![0u32; len]).unwrap());
        granted.grant(&first).unwrap();
        rig.launch("mix", one(), (&mut granted, 1u32));
        assert_eq!(mapped_for(&granted.try_clone().unwrap()), agents(&[&second]));
        // A large source is mapped for the GPU that copies it, or the other way round.
        drop((granted, first.copy_of(&second.upload(&vec![0u32; len]).unwrap()).unwrap()));

        for other in [neighbour].into_iter().chain((0..3).map(|_| second.zeros(len).unwrap())) {
            assert_eq!(mapped_for(&other), agents(&[&second]));
            let launch = rig.try_launch("mix", one(), (&other, 1u32));
            assert_error!(launch, Error::Launch { problem, .. }
                if matches!(**problem, LaunchError::ForeignBuffer { .. }), "without a grant");
        }
        assert_eq!(mapped_for(&first.uninit::<u32>(len).unwrap()), agents(&[&first]));
    }
}

fn a_placement_grants_from_the_start() {
    let ([first, second], data) = (peers(), noise_words(100));
    let memory = second.memory(Placement::device().granted_to(&first)).unwrap();
    let (mut from, mut to) = (memory.upload(&data).unwrap(), first.zeros::<u32>(100).unwrap());
    let address = from.as_ptr();
    from.grant(&first).unwrap();
    Rig::on(first, LONG).launch("copy", Grid::items(100), (&mut to, &from));
    assert_eq!((from.as_ptr(), to.to_vec().unwrap()), (address, data));
    assert_error!(from.grant(&cpu()), Error::NotGpu { .. });
}

fn a_large_copy_takes_the_link_if_there_is_one() {
    let [first, second] = two_gpus();
    let from = first.upload(&noise_bytes(3 * MIB)).unwrap();
    first.memory_cache().trim();
    let to = second.copy_of(&from).unwrap();
    let was_staged =
        [&first, &second].iter().any(|gpu| gpu.memory_cache().statistics().staging > 0);
    assert_eq!(was_staged, !are_linked(&first, &second));
    assert_eq!(to.gpus(), agents(&[&second]));
    assert!(to.to_vec().unwrap() == noise_bytes(3 * MIB));
}

fn a_grant_needs_a_link() {
    let [first, second] = two_gpus();
    if are_linked(&first, &second) {
        skip("the GPUs have a link");
    }
    let mut buffer = second.upload(&[3u8]).unwrap();
    assert_error!(buffer.grant(&first), Error::Unreachable { .. }, first.to_string());
    assert_eq!(buffer.to_vec().unwrap(), [3]);
    let shared = |placement: Placement| placement.granted_to(&first);
    let either = second.memory(shared(Placement::device()).or(shared(Placement::host()))).unwrap();
    assert!(either.pool().is_on_host());
}

fn a_grant_is_taken_back() {
    let [first, second] = peers();
    for (peer, owner) in [(&first, &second), (&second, &first)] {
        let mut rig = Rig::on(peer.clone(), LONG);
        let shared = owner.memory(Placement::device().granted_to(peer)).unwrap();
        for (memory, len) in [(&shared, 1), (owner.allocator(), MIB), (&host(owner), MIB)] {
            let mut state = memory.zeros::<u32>(len).unwrap();
            state.grant(peer).unwrap();
            rig.launch("mix", one(), (&mut state, 5u32));
            let before = state.as_ptr();
            state.revoke(peer).unwrap();
            assert_eq!(state.as_ptr() == before, len == MIB);
            assert_eq!(mapped_for(&state), agents(&[owner]));
            let launch = rig.try_launch("mix", one(), (&mut state, 1u32));
            assert_error!(launch, Error::Launch { .. }, "without a grant");
            assert_error!(state.revoke(owner), Error::Unsupported { .. }, "was made for");
            state.revoke(peer).unwrap();
            assert_eq!(state.slice(..1).unwrap().to_vec().unwrap(), [5]);
        }
    }
}
