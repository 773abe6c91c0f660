//! A kernel's `malloc` and `free`.

use hsa::{Buffer, Grid};

use super::{Console, HOSTCALL, rig, sorted};
use crate::child::Child;
use crate::rig::{LONG, Rig, one};

tests! {
    many_wavefronts_get_blocks_that_outlive_their_queue,
    malloc_returns_null_past_the_limit,
    malloc_returns_null_when_the_gpu_is_full,
    debug_mode_leaves_the_heap_alone,
}

const SLAB: usize = 2 << 20;

fn grid(items: usize) -> Grid {
    Grid::groups(items.div_ceil(64), items.min(64))
}

/// A block for each work-item.
pub fn allocate(rig: &mut Rig, sizes: &Buffer<u64>) -> Buffer<u64> {
    let mut blocks = rig.zeros::<u64>(sizes.len());
    rig.launch("allocate", grid(sizes.len()), (&mut blocks, sizes));
    rig.queue.wait(LONG).unwrap();
    blocks
}

fn release(rig: &mut Rig, blocks: &Buffer<u64>) {
    rig.launch("release", grid(blocks.len()), (blocks,));
    rig.queue.wait(LONG).unwrap();
}

fn many_wavefronts_get_blocks_that_outlive_their_queue() {
    let (mut first, console) = (rig(HOSTCALL), Console::new());
    let lengths = Vec::from_iter((0..256).map(|item| [1000, 3000, 1000, 5000][item % 4]));
    let sizes = first.gpu.upload(&lengths).unwrap();
    let blocks = allocate(&mut first, &sizes);
    drop(first);
    let spans = sorted(Vec::from_iter(blocks.to_vec().unwrap().into_iter().zip(lengths)));
    assert_ne!(spans[0].0, 0);
    assert!(spans.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0), "{spans:x?}");

    let mut second = rig(HOSTCALL);
    let mut found = second.zeros::<u64>(256);
    second.launch("check", grid(256), (&mut found, &blocks, &sizes));
    assert_eq!(found.to_vec().unwrap(), Vec::from_iter((0..256).map(|item| 2 * item)));
    // The device keeps its slabs, and wavefronts that race may each get one.
    let held = console.calls.heap_size();
    release(&mut second, &blocks);
    let slabs = console.calls.heap_size();
    assert_eq!((held - slabs, slabs % SLAB), (64 * 8192, 0));
    assert!(slabs >= 2 * SLAB);
    assert_eq!(console.problems(), []);
}

fn malloc_returns_null_past_the_limit() {
    let (mut rig, console) = (rig(HOSTCALL), Console::new());
    let mut granted = |sizes: &[u64]| {
        let sizes = rig.gpu.upload(sizes).unwrap();
        let blocks = allocate(&mut rig, &sizes);
        release(&mut rig, &blocks);
        blocks.to_vec().unwrap().into_iter().filter(|&block| block != 0).count()
    };
    assert_eq!(console.calls.heap_limit(), None);
    assert_eq!(granted(&[u64::MAX, 1 << 62, 1 << 45, 4096]), 1);

    let before = console.calls.heap_size();
    console.calls.set_heap_limit(before + 10 * 4096);
    // Twice, since what is freed is room again.
    assert_eq!([granted(&[4000; 16]), granted(&[4097; 16])], [10, 5]);
    // No other test has a slab of this size.
    assert_eq!(granted(&[2048; 16]), 0);
    console.calls.set_heap_limit(before + SLAB);
    assert_eq!(granted(&[2048; 16]), 16);
    assert_eq!(console.calls.heap_size(), before + SLAB);
}

/// A ROCr that runs out of memory waits for the kernels that have scratch, as this one has.
fn malloc_returns_null_when_the_gpu_is_full() {
    Child::simulated(&[]).run(|| {
        let mut rig = rig(HOSTCALL);
        let most = rig.gpu.allocator().pool().max_allocation().unwrap() / 4 * 3;
        let (mut block, taken) = (rig.zeros::<u64>(1), rig.gpu.uninit::<u8>(most).unwrap());
        let mut is_granted = || {
            rig.launch("allocate_with_scratch", one(), (&mut block, most as u64));
            rig.queue.wait(LONG).unwrap();
            block.to_vec().unwrap() != [0]
        };
        assert!(!is_granted());
        drop(taken);
        assert!(is_granted());
    });
}

/// Blocks that touch have no guard and no canary between them.
fn debug_mode_leaves_the_heap_alone() {
    Child::new().env("HSA_DRIVER_DEBUG", "1").run(|| {
        let mut rig = rig(HOSTCALL);
        let sizes = rig.gpu.upload(&[4096, 4096]).unwrap();
        let blocks = allocate(&mut rig, &sizes).to_vec().unwrap();
        assert_eq!(blocks[0].abs_diff(blocks[1]), 4096);
    });
}
