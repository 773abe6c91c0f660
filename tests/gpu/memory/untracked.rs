//! Raw pointers, and what ROCr knows about them.

use std::ptr::{self, NonNull};

use hsa::error::BufferError;
use hsa::{Error, Grain, Placement, PointerInfo, PointerKind};

use super::{MIB, host, noise_bytes};
use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, gpu, gpus, one, runtime};

tests! {
    raw_copies_go_between_all_kinds_of_memory,
    raw_work_comes_after_what_it_is_given,
    only_live_pointers_are_freed,
    pitched_rows_are_aligned,
    bad_pointers_are_errors,
    foreign_memory_can_be_borrowed,
    queries_tell_the_kinds_apart,
}

fn raw_copies_go_between_all_kinds_of_memory() {
    const LEN: usize = 5000;
    let (gpus, data) = (gpus(), noise_bytes(LEN));
    let memory = gpus[0].allocator();
    let sources = [memory.clone(), host(&gpus[0]), gpus.last().unwrap().allocator().clone()];
    let [own, on_host, peers] = sources.each_ref().map(|it| it.allocate_raw(LEN + 1).unwrap());
    let mut pinned = memory.pin(vec![0u8; LEN]).unwrap();
    let [mut heap, mut last] = [(); 2].map(|()| vec![0u8; LEN]);
    let route = [
        heap.as_mut_ptr(),
        own.as_ptr().wrapping_add(1),
        peers.as_ptr(),
        on_host.as_ptr(),
        pinned.host_slice_mut().unwrap().as_mut_ptr(),
        own.as_ptr(),
        last.as_mut_ptr(),
    ];
    // SAFETY: each has `LEN` bytes, and each step comes after the one before.
    unsafe {
        let mut done = memory.copy_raw(route[0], data.as_ptr(), LEN, &[]).unwrap();
        for step in route.windows(2) {
            done = memory.copy_raw(step[1], step[0], LEN, &[done]).unwrap();
        }
        assert!(done.is_finished() && last == data);
        let filled = memory.fill_raw(peers.as_ptr().add(1), 6, &[7, 8, 9], &[]).unwrap();
        memory.copy_raw(last.as_mut_ptr(), peers.as_ptr(), 8, &[filled]).unwrap();
        assert_eq!(last[..8], [data[0], 7, 8, 9, 7, 8, 9, data[7]]);
        memory.fill_raw(last.as_mut_ptr(), 4, &[1, 2], &[]).unwrap();
        assert_eq!(last[..5], [1, 2, 1, 2, 7]);
        for (source, pointer) in sources.iter().zip([own, on_host, peers]) {
            source.free_raw(pointer, &[]).unwrap();
        }
    }
    assert_eq!(memory.cache().statistics().buffers, 0);
}

fn raw_work_comes_after_what_it_is_given() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (mut from, to) = (rig.zeros::<u32>(1), rig.zeros::<u32>(2));
        let memory = rig.gpu.allocator().clone();
        let between = memory.allocate_raw(8).unwrap();
        let gate = rig.gated_store(&mut from, 5);
        let after = [rig.queue.completion()];
        // SAFETY: the sizes fit, and each step comes after the last. The buffers outlive them.
        let last = unsafe {
            let filled = memory.fill_raw(between.as_ptr(), 8, &[1], &after).unwrap();
            let copied = memory.copy_raw(between.as_ptr(), from.as_ptr().cast(), 4, &[filled]);
            let last = memory.copy_raw(to.as_ptr().cast(), between.as_ptr(), 8, &[copied.unwrap()]);
            let last = [last.unwrap()];
            memory.free_raw(between, &last).unwrap();
            last
        };
        assert_ne!(memory.allocate_raw(8).unwrap(), between);
        assert_error!(last[0].wait(SHORT), Error::Timeout { .. });
        gate.open();
        last[0].wait(LONG).unwrap();
        assert_eq!(to.to_vec().unwrap(), [5, 0x0101_0101]);
        assert_eq!(memory.allocate_raw(8).unwrap(), between);
    });
}

fn only_live_pointers_are_freed() {
    let gpu = gpu();
    let memory = gpu.allocator();
    let (buffer, [first, second]) =
        (gpu.zeros::<u8>(1).unwrap(), [0, 0].map(|bytes| memory.allocate_raw(bytes).unwrap()));
    // SAFETY: nothing uses the memory.
    let free = |pointer| unsafe { host(&gpu).free_raw(pointer, &[]) };
    [first, second].into_iter().try_for_each(free).unwrap();
    for pointer in [first, NonNull::new(buffer.as_ptr()).unwrap(), NonNull::dangling()] {
        assert_error!(free(pointer), Error::Buffer(BufferError::Pointer { .. }), "freed before");
    }
    assert_error!(memory.allocate_raw(usize::MAX), Error::SizeOverflow { .. });
}

fn bad_pointers_are_errors() {
    let gpu = gpu();
    let (memory, buffer, mut heap) =
        (gpu.allocator(), gpu.uninit::<u8>(4 * MIB).unwrap(), [0u8; 4]);
    let (start, heap) = (buffer.as_ptr().cast::<u8>(), heap.as_mut_ptr());
    // SAFETY: each is refused before any memory is touched.
    let outcomes = unsafe {
        assert!(memory.copy_raw(ptr::null_mut(), ptr::null(), 0, &[]).unwrap().is_finished());
        [
            (memory.copy_raw(start, ptr::null(), 1, &[]).map(drop), "null"),
            (memory.copy_raw(start.add(4 * MIB - 3), heap, 4, &[]).map(drop), "has 3 bytes"),
            (memory.borrow_raw(heap, 4).map(drop), "not memory that ROCr knows"),
            (memory.borrow_raw(start.add(1).cast::<u32>(), 1).map(drop), "misaligned"),
        ]
    };
    for (outcome, piece) in outcomes {
        assert_error!(outcome, Error::Buffer(BufferError::Pointer { .. }), piece);
    }
}

fn foreign_memory_can_be_borrowed() {
    let (mut rig, mut address) = (Rig::new(), ptr::null_mut());
    let (api, pool) = (rig.gpu.api(), rig.gpu.allocator().pool().raw());
    // SAFETY: the memory is filled before it is read, and freed after its work.
    unsafe {
        hsa::Status::check(api.hsa_amd_memory_pool_allocate(pool, 16, 0, &mut address)).unwrap();
        rig.gpu.allocator().fill_raw(address.cast(), 16, &[0], &[]).unwrap().wait(LONG).unwrap();
        let mut buffer = rig.gpu.allocator().borrow_raw(address.cast::<u32>().add(1), 3).unwrap();
        rig.launch("store", one(), (&mut buffer, 2u32, 7u32));
        assert_eq!(buffer.to_vec().unwrap(), [0, 0, 7]);
        drop(buffer);
        hsa::Status::check(api.hsa_amd_memory_pool_free(address)).unwrap();
    }
}

fn queries_tell_the_kinds_apart() {
    let gpu = gpu();
    let query = |pointer: *const u8| PointerInfo::of(&runtime(), pointer).unwrap();
    let own = gpu.uninit::<u8>(4 * MIB).unwrap();
    let info = query(own.as_ptr().wrapping_add(77).cast()).unwrap();
    assert_eq!((info.kind, info.owner.as_ref()), (PointerKind::POOL, Some(gpu.agent())));
    assert_eq!((info.gpu_base, info.size), (own.as_ptr().cast(), Some(4 * MIB)));
    assert_eq!((info.grain, &info.gpus[..]), (Some(Grain::Coarse), own.gpus()));

    let fine = gpu.memory(Placement::host().grain(Grain::Fine)).unwrap().zeros::<u8>(1).unwrap();
    let info = query(fine.as_ptr()).unwrap();
    assert!(info.owner.unwrap().is_cpu() && info.grain == Some(Grain::Fine));
    assert!(query(ptr::null()).is_none() && query(b"static".as_ptr()).is_none());
}

fn pitched_rows_are_aligned() {
    let memory = gpu().allocator().clone();
    let (start, pitch) = memory.allocate_pitched_raw(257, 3).unwrap();
    let info = PointerInfo::of(&runtime(), start.as_ptr()).unwrap().unwrap();
    assert_eq!((pitch, info.size, start.addr().get() % 256), (512, Some(1536), 0));
    // SAFETY: nothing has used it.
    unsafe { memory.free_raw(start, &[]) }.unwrap();
    for (width, rows) in [(usize::MAX, 1), (1, usize::MAX)] {
        assert_error!(memory.allocate_pitched_raw(width, rows), Error::SizeOverflow { .. });
    }
}
