//! Reuse, the limit and the off switch. Each test's GPU handle has a cache of its own.

use std::collections::HashSet;
use std::mem;

use hsa::{Grid, Placement, Runtime};

use super::{MIB, host};
use crate::child::Child;
use crate::rig::{
    LONG, Rig, gpu, gpus, has_large_carve_out, has_small_allocations, is_allocated, noise, one,
    runtime,
};

tests! {
    the_figures_follow_each_buffer,
    a_block_in_use_is_not_handed_out,
    a_queue_reuses_its_own_blocks_at_once,
    another_queue_does_not,
    blocks_over_the_limit_are_reused_and_then_freed,
    the_limit_is_small_where_the_node_pays,
    the_limit_holds_whatever_the_order_of_drops,
    stale_sizes_make_way,
    many_small_buffers_share_few_allocations,
    an_overrun_faults_when_the_cache_is_off,
    rocrs_own_switch_turns_it_off,
    a_forgotten_buffer_only_leaks,
    nothing_is_left_to_keep_the_runtime_open,
}

const FIRST_SLAB: usize = 256 << 10;

fn the_figures_follow_each_buffer() {
    let gpu = gpu();
    let figures = || {
        let all = gpu.memory_cache().statistics();
        ([all.buffers, all.in_use, all.peak_in_use, all.cached, all.reserved], all.hits, all.misses)
    };
    assert_eq!(figures(), ([0; 5], 0, 0));
    let slab = if has_small_allocations() { FIRST_SLAB } else { 4 * MIB };
    let (small, large) = (gpu.uninit::<u8>(4000).unwrap(), gpu.uninit::<u8>(5 * MIB).unwrap());
    let (address, both) = (small.as_ptr(), 4096 + 6 * MIB);
    assert_eq!(figures(), ([2, both, both, 0, slab + 6 * MIB], 0, 2));
    drop((small, large));
    assert_eq!(figures(), ([0, 0, both, both, slab + 6 * MIB], 0, 2));
    let again = gpu.uninit::<u32>(1024).unwrap();
    assert_eq!(again.as_ptr().cast(), address);
    gpu.memory_cache().trim();
    assert_eq!(figures(), ([1, 4096, both, 0, slab], 1, 2));
    drop(again);
    gpu.memory_cache().trim();
    assert_eq!(figures(), ([0, 0, both, 0, 0], 1, 2));
}

fn a_block_in_use_is_not_handed_out() {
    let mut rig = Rig::new();
    let [read, mut written] = [(); 2].map(|()| rig.zeros::<u32>(1));
    let addresses = HashSet::from([read.as_ptr(), written.as_ptr()]);
    let gate = rig.hold();
    rig.launch("copy", one(), (&mut written, &read));
    drop((read, written));
    let early = [(); 2].map(|()| rig.zeros::<u32>(1));
    assert!(early.iter().all(|buffer| !addresses.contains(&buffer.as_ptr())));
    gate.open();
    rig.queue.wait(LONG).unwrap();
    let late = [(); 2].map(|()| rig.zeros::<u32>(1));
    assert_eq!(HashSet::from_iter(late.iter().map(|buffer| buffer.as_ptr())), addresses);
}

/// Passes a count through a new temporary buffer `rounds` times. Returns their addresses.
fn count_through_temporaries(rig: &mut Rig, len: usize, rounds: u32) -> HashSet<usize> {
    let mut seen = rig.zeros::<u32>(rounds as usize);
    let gate = rig.hold();
    let addresses = HashSet::from_iter((0..rounds).map(|round| {
        let mut temporary = rig.gpu.allocator().uninit_on::<u32>(&rig.queue, len).unwrap();
        rig.launch("store", one(), (&mut temporary, 0u32, round));
        rig.launch("copy", one(), (seen.slice_mut(round as usize..).unwrap(), &temporary));
        temporary.as_ptr().addr()
    }));
    gate.open();
    assert!(seen.to_vec().unwrap().into_iter().eq(0..rounds));
    addresses
}

fn a_queue_reuses_its_own_blocks_at_once() {
    assert_eq!(count_through_temporaries(&mut Rig::new(), 1000, 25).len(), 1);
}

fn another_queue_does_not() {
    let mut rig = Rig::new();
    let other = rig.gpu.queue().unwrap();
    let coherent = rig.gpu.memory(Placement::coherent()).unwrap();
    let (mut own, mut fine) = (rig.zeros::<u32>(1), coherent.zeros::<u32>(1).unwrap());
    let addresses = (own.as_ptr(), fine.as_ptr());
    let gate = rig.gated_store(&mut own, 1);
    rig.launch("store", one(), (&mut fine, 0u32, 1u32));
    drop((own, fine));
    let memory = rig.gpu.allocator();
    assert_ne!(memory.uninit_on::<u32>(&other, 1).unwrap().as_ptr().cast(), addresses.0);
    // Nor does its own, if the host could reach the earlier launch through atomics.
    assert_ne!(coherent.uninit_on::<u32>(&rig.queue, 1).unwrap().as_ptr().cast(), addresses.1);
    gate.open();
}

fn blocks_over_the_limit_are_reused_and_then_freed() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        rig.gpu.memory_cache().set_limit(8 * MIB);
        let addresses = Vec::from_iter(count_through_temporaries(&mut rig, 4 * MIB, 10));
        rig.queue.wait(LONG).unwrap();
        assert!(addresses.len() == 1 && !is_allocated(addresses[0] as *mut u8));
        assert!(rig.gpu.memory_cache().statistics().reserved <= 8 * MIB);
    });
}

fn the_limit_is_small_where_the_node_pays() {
    for gpu in gpus().iter().take(2) {
        let (cache, quarter) = (gpu.memory_cache(), gpu.allocator().pool().size().unwrap() / 4);
        let node_pays = gpu.is_integrated() && !has_large_carve_out(gpu);
        assert_eq!(cache.limit(), if node_pays { 64 * MIB } else { quarter });
        drop(host(gpu).uninit::<u8>(65 * MIB).unwrap());
        assert_eq!(cache.statistics().reserved, 0);
        drop(gpu.uninit::<u8>(65 * MIB).unwrap());
        assert_eq!(cache.statistics().reserved, if node_pays { 0 } else { 66 * MIB });
        cache.set_limit(0);
        assert_eq!(cache.statistics().reserved, 0);
    }
}

/// A few cached blocks could otherwise keep every slab.
fn the_limit_holds_whatever_the_order_of_drops() {
    let gpu = gpu();
    gpu.memory_cache().set_limit(9 * MIB);
    let memories = [gpu.allocator().clone(), host(&gpu)];
    let mut buffers =
        Vec::from_iter((0..600).map(|n| {
            (noise(n), memories[n % 2].uninit::<u8>(noise(n) as usize % (MIB / 4)).unwrap())
        }));
    assert!(gpu.memory_cache().statistics().reserved > 60 * MIB);
    buffers.sort_by_key(|(order, _)| *order);
    drop(buffers);
    assert!(gpu.memory_cache().statistics().reserved <= 9 * MIB);
}

fn stale_sizes_make_way() {
    let gpu = gpu();
    gpu.memory_cache().set_limit(12 * MIB);
    drop([(); 3].map(|()| gpu.uninit::<u8>(4 * MIB).unwrap()));
    (0..10).for_each(|_| drop(gpu.uninit::<u8>(6 * MIB).unwrap()));
    // One that can never be kept does not push the others out.
    drop(gpu.uninit::<u8>(20 * MIB).unwrap());
    let figures = gpu.memory_cache().statistics();
    assert_eq!((figures.hits, figures.cached), (9, 10 * MIB));
}

/// A process may have only 65,530 mappings.
fn many_small_buffers_share_few_allocations() {
    let gpu = gpu();
    let memory = host(&gpu);
    let buffers = Vec::from_iter((0..70_000).map(|_| memory.uninit::<u8>(10).unwrap()));
    assert_eq!(HashSet::<_>::from_iter(buffers.iter().map(|it| it.as_ptr())).len(), 70_000);
    assert_eq!(gpu.memory_cache().statistics().reserved, FIRST_SLAB + 20 * MIB);
}

fn an_overrun_faults_when_the_cache_is_off() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        for is_enabled in [true, false] {
            rig.gpu.memory_cache().set_enabled(is_enabled);
            let [mut out, _next] = [(); 2].map(|()| rig.zeros::<u32>(64));
            rig.launch("store", Grid::items(1), (&mut out, 64u32, 1u32));
            let page = rig.queue.wait(LONG).err().map(|error| error.fault().unwrap().address());
            assert_eq!(page, (!is_enabled).then_some(Some(out.as_ptr().addr() as u64 + 256)));
        }
    });
}

fn rocrs_own_switch_turns_it_off() {
    Child::new().env("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1").run(|| {
        let gpu = gpu();
        let (cache, buffer) = (gpu.memory_cache(), gpu.filled(300, 7u8).unwrap());
        assert_eq!((cache.is_enabled(), cache.statistics().reserved), (false, 4096));
        assert_eq!((buffer.as_ptr().addr() % 4096, buffer.to_vec().unwrap()), (3584, vec![7; 300]));
        drop(buffer);
        assert_eq!(cache.statistics().reserved, 0);
    });
}

fn a_forgotten_buffer_only_leaks() {
    let mut rig = Rig::new();
    let mut out = rig.zeros::<u32>(1);
    let (address, gate) = (out.as_ptr(), rig.gated_store(&mut out, 1));
    mem::forget(out);
    gate.open();
    rig.queue.wait(LONG).unwrap();
    rig.gpu.memory_cache().trim();
    assert!(is_allocated(address) && rig.zeros::<u32>(1).as_ptr() != address);
}

fn nothing_is_left_to_keep_the_runtime_open() {
    Child::new().run(|| {
        let last = {
            let (mut rig, other) = (Rig::new(), gpus().pop().unwrap());
            let (mut first, mut second) = (rig.zeros::<u32>(1), other.zeros::<u32>(1).unwrap());
            let mut pinned = rig.gpu.allocator().pin(vec![0u32]).unwrap();
            let _gate = rig.gated_store(&mut first, 1);
            second.copy_from_async(&first).unwrap();
            pinned.copy_from_async(&second).unwrap()
        };
        last.wait(LONG).unwrap();
        drop(last);
        // SAFETY: no raw handle is used afterwards.
        assert!(unsafe { Runtime::close(runtime()) }.unwrap());
    });
}
