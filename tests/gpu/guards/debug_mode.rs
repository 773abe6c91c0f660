//! Protected buffers lie as promised, and do all that others do.

use std::collections::HashSet;
use std::{fs, thread};

use hsa::sharing::Feature;
use hsa::{Error, Grid, Placement, Pod, Protection, Submit, Zeroable};

use super::{both_memories, guarded, guarded_rig, needs_guard_pages};
use crate::child::Child;
use crate::harness::{machine, skip};
use crate::rig::{LONG, Rig, gpu, noise_words, one, peers};

tests! {
    the_variable_turns_it_on,
    a_buffer_ends_as_near_its_guard_page_as_alignment_allows,
    views_copies_and_recordings_work,
    memory_is_given_back_and_addresses_are_not,
    threads_allocate_at_once_and_leave_no_files_open,
    a_grant_keeps_the_protection,
    an_export_has_canaries,
    running_out_of_memory_is_the_usual_error,
}

fn the_variable_turns_it_on() {
    Child::new().env("HSA_DRIVER_DEBUG", "1").run(|| {
        let gpu = gpu();
        let (cache, [device, host]) = (gpu.memory_cache(), both_memories(&gpu));
        assert!(cache.is_debug_mode() && !cache.is_enabled());
        let has_vmm = Feature::Vmm.require(&gpu).is_ok();
        let best = if has_vmm { Protection::GuardPages } else { Protection::Canaries };
        for (memory, protection) in [(device, best), (host, Protection::Canaries)] {
            assert_eq!(memory.protection().unwrap(), Some(protection));
            assert_eq!(memory.uninit::<u8>(1).unwrap().protection(), Some(protection));
        }
        cache.set_debug_mode(false);
        assert!(cache.is_enabled() && gpu.uninit::<u8>(1).unwrap().protection().is_none());
    });
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

// SAFETY: it is nothing but bytes.
unsafe impl Zeroable for Line {}
// SAFETY: as above.
unsafe impl Pod for Line {}

fn a_buffer_ends_as_near_its_guard_page_as_alignment_allows() {
    let gpu = guarded(gpu());
    needs_guard_pages(&gpu);
    let slack = |end: usize| end.wrapping_neg() % 4096;
    for (bytes, expected) in [(1, 15), (16, 0), (4096, 0), (4100, 12)] {
        let buffer = gpu.uninit::<u8>(bytes).unwrap();
        assert_eq!(slack(buffer.as_ptr().addr() + bytes), expected);
    }
    assert_eq!(slack(gpu.uninit::<Line>(3).unwrap().as_ptr().addr()), 192);
    for (alignment, expected) in [(256, 156), (2 << 20, 3996)] {
        let memory = gpu.memory(Placement::device().aligned(alignment)).unwrap();
        let start = memory.filled(100, 1u8).unwrap().as_ptr().addr();
        assert_eq!((start % alignment, slack(start + 100)), (0, expected));
    }
}

fn views_copies_and_recordings_work() {
    let (mut rig, plain, words) = (guarded_rig(), gpu(), noise_words(1001));
    for placement in [Placement::device(), Placement::coherent(), Placement::host()] {
        let usual = plain.memory(placement.clone()).unwrap().uninit::<u32>(1).unwrap();
        let memory = rig.gpu.memory(placement).unwrap();
        let (mut from, mut to) = (memory.upload(&words).unwrap(), memory.zeros(1001).unwrap());
        assert_eq!((from.is_host_visible(), from.pool()), (usual.is_host_visible(), usual.pool()));
        from.modify(|words| words[1000] = 7).unwrap();
        let mut recording = rig.gpu.recording().unwrap();
        // SAFETY: both buffers are as long as the grid.
        unsafe { recording.launch(&rig.kernel("copy"), Grid::items(1001), (&mut to, &from)) }
            .unwrap();
        recording.fill(&mut from, 9u32).unwrap();
        // SAFETY: as above.
        unsafe { rig.queue.replay(&mut recording) }.unwrap();
        assert_eq!(to.to_vec().unwrap(), [&words[..1000], &[7]].concat());
        to.copy_from(&from).unwrap();
        assert_eq!(to.to_vec().unwrap(), [9; 1001]);
        for buffer in [from, to] {
            buffer.check_canaries().unwrap();
        }
    }
}

fn memory_is_given_back_and_addresses_are_not() {
    machine();
    Child::new().run(|| {
        let gpu = guarded(gpu());
        // ROCr takes memory for the queue of its first copy.
        drop(gpu.zeros::<u8>(1).unwrap());
        let free = gpu.free_memory().ok();
        for memory in both_memories(&gpu) {
            let addresses = HashSet::<_>::from_iter((0..10).map(|_| {
                let buffer = memory.zeros::<u8>(5000).unwrap();
                let figures = gpu.memory_cache().statistics();
                assert!(figures.buffers == 1 && figures.in_use >= 8192, "{figures:?}");
                assert_eq!(figures.reserved, figures.in_use);
                buffer.as_ptr()
            }));
            let figures = gpu.memory_cache().statistics();
            assert_eq!((addresses.len(), figures.reserved, figures.hits), (10, 0, 0));
        }
        // On ROCr 6 that is more than can be reserved, unless the host has as much.
        let half = gpu.uninit::<u8>(gpu.allocator().pool().size().unwrap() / 2).unwrap();
        half.check_canaries().unwrap();
        assert!(half.protection().is_some());
        drop(half);
        assert_eq!(gpu.free_memory().ok(), free);
    });
}

fn threads_allocate_at_once_and_leave_no_files_open() {
    Child::new().run(|| {
        let gpu = guarded(gpu());
        needs_guard_pages(&gpu);
        let churn = || (0..10).for_each(|_| drop(gpu.zeros::<u8>(20).unwrap()));
        let open_files = || fs::read_dir("/proc/self/fd").unwrap().count();
        churn();
        let before = open_files();
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(churn))));
        assert_eq!((gpu.memory_cache().statistics().reserved, open_files()), (0, before));
    });
}

fn a_grant_keeps_the_protection() {
    let [peer, owner] = peers();
    let owner = guarded(owner);
    let mut buffer = owner.filled(5, 3u32).unwrap();
    buffer.grant(&peer).unwrap();
    let shared = owner.memory(Placement::device().granted_to(&peer)).unwrap();
    assert_eq!(buffer.protection(), shared.protection().unwrap());
    let mut rig = Rig::on(peer, LONG);
    rig.launch("store", one(), (&mut buffer, 4u32, 8u32));
    assert_eq!(buffer.to_vec().unwrap(), [3, 3, 3, 3, 8]);
    buffer.check_canaries().unwrap();
}

fn an_export_has_canaries() {
    let gpu = guarded(gpu());
    Feature::DmaBufExport.require(&gpu).unwrap_or_else(|error| skip(error));
    let mut buffer = gpu.filled(5, 3u32).unwrap();
    // SAFETY: both buffers are only read.
    let import = unsafe {
        let file = buffer.export_dma_buf().unwrap();
        gpu.allocator().import_dma_buf::<u32>(&file, file.offset(), 5).unwrap()
    };
    assert_eq!((buffer.protection(), import.protection()), (Some(Protection::Canaries), None));
    assert_eq!(import.to_vec().unwrap(), [3; 5]);
    buffer.check_canaries().unwrap();
}

fn running_out_of_memory_is_the_usual_error() {
    let gpu = guarded(gpu());
    for asked in [1 << 45, isize::MAX as usize] {
        assert_error!(
            gpu.uninit::<u8>(asked),
            Error::OutOfMemory { bytes, .. } | Error::Allocation { bytes, free: None, .. }
                if *bytes == asked
        );
    }
    assert_eq!(gpu.memory_cache().statistics().reserved, 0);
}
