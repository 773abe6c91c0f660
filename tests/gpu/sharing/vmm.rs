//! Reserved addresses, and the memory that is mapped into them.

use hsa::error::{BufferError, SharingError};
use hsa::sharing::{Feature, MemoryAccess, PhysicalMemory};
use hsa::{Buffer, Error, Gpu, Placement, PointerKind, Rect};

use super::{PAGE, WORDS, assert_raw_calls_work, needs, pointer_info};
use crate::child::Child;
use crate::harness::skip;
use crate::rig::{LONG, Rig, has_small_bar, noise_words, peers, runtime, two_gpus};

tests! {
    new_memory_is_zero_and_keeps_its_contents_when_it_moves,
    a_buffer_grows_and_shrinks_in_place,
    a_reservation_is_aligned,
    bad_sizes_are_refused,
    a_refused_mapping_gives_the_memory_back,
    other_buffers_do_not_grow,
    a_grant_keeps_the_earlier_ones_and_stays_with_its_buffer,
    a_gpu_with_no_way_to_the_memory_is_refused,
    read_only_access_lasts_through_growth,
    a_peers_access_is_lowered_and_taken_back,
    raw_calls_know_a_mapping,
    a_dropped_buffer_stays_mapped_for_its_work,
    a_shortage_is_explained_and_mended,
}

fn pages(gpu: &Gpu, count: usize) -> PhysicalMemory {
    gpu.allocator().physical_zeros(count * PAGE).unwrap()
}

/// One page, at the start of `room` pages of addresses.
fn mapped(gpu: &Gpu, room: usize) -> Buffer<u32> {
    gpu.allocator().reserve(room * PAGE).unwrap().map(0, pages(gpu, 1)).unwrap()
}

fn new_memory_is_zero_and_keeps_its_contents_when_it_moves() {
    let mut rig = Rig::on(needs(Feature::Vmm), LONG);
    let mut old = mapped(&rig.gpu, 1);
    assert_eq!(rig.seen(&old), [0; WORDS]);
    rig.store(&mut old, WORDS - 1, 7);
    let reservation = rig.gpu.allocator().reserve(4 * PAGE).unwrap();
    let new = reservation.map::<u32>(3 * PAGE, old.unmap().unwrap().remove(0)).unwrap();
    assert_eq!(new.as_ptr(), reservation.as_ptr().wrapping_add(3 * PAGE).cast());
    assert_eq!(rig.seen(&new)[WORDS - 2..], [0, 7]);
}

fn a_buffer_grows_and_shrinks_in_place() {
    let mut rig = Rig::on(needs(Feature::Vmm), LONG);
    let (mut buffer, words) = (mapped(&rig.gpu, 3), noise_words(3 * WORDS));
    let address = buffer.as_ptr();
    rig.store(&mut buffer, 0, 7);
    buffer.grow(pages(&rig.gpu, 2)).unwrap();
    assert_eq!((buffer.as_ptr(), buffer.len()), (address, 3 * WORDS));
    rig.store(&mut buffer, 3 * WORDS - 1, 8);
    assert_eq!(buffer.to_vec().unwrap(), [&[7][..], &[0; 3 * WORDS - 2], &[8]].concat());
    buffer.copy_from(&words).unwrap();
    assert_eq!(rig.seen(&buffer), words);
    let mut corner = [0; 2];
    let rect = Rect::new([1, 2]).source([0, 0], [WORDS, 3]);
    buffer.copy_rect_to(&mut corner, rect).unwrap();
    assert_eq!(corner, [words[0], words[WORDS]]);

    let full = buffer.grow(pages(&rig.gpu, 1)).map_err(Error::from);
    assert_error!(full, Error::Sharing(SharingError::OutOfRange { .. }), "reservation");
    let tail = buffer.shrink().unwrap().unwrap();
    assert_eq!(buffer.to_vec().unwrap(), words[..WORDS]);
    let head = buffer.shrink().unwrap().unwrap();
    assert!(buffer.is_empty() && buffer.shrink().unwrap().is_none());
    [tail, head].into_iter().for_each(|memory| buffer.grow(memory).unwrap());
    assert_eq!(rig.seen(&buffer), [&words[WORDS..], &words[..WORDS]].concat());
    let sizes = Vec::from_iter(buffer.unmap().unwrap().iter().map(PhysicalMemory::size));
    assert_eq!(sizes, [2 * PAGE, PAGE]);
}

fn a_reservation_is_aligned() {
    let gpu = needs(Feature::Vmm);
    let reservation = gpu.allocator().reserve_aligned(2 * PAGE, 1 << 30).unwrap();
    assert_eq!((reservation.as_ptr().addr() % (1 << 30), reservation.size()), (0, 2 * PAGE));
    let buffer = reservation.map::<u32>(PAGE, pages(&gpu, 1)).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [0; WORDS]);
}

fn bad_sizes_are_refused() {
    let gpu = needs(Feature::Vmm);
    let memory = gpu.allocator();
    for bytes in [0, 1, PAGE + 1] {
        assert_error!(memory.reserve(bytes), Error::Sharing(SharingError::Granule { .. }), "4096");
        assert_error!(memory.physical_zeros(bytes), Error::Sharing(SharingError::Granule { .. }));
    }
    assert_error!(memory.reserve(usize::MAX), Error::SizeOverflow { .. });
    assert_error!(memory.physical_zeros(usize::MAX), Error::SizeOverflow { .. });
    assert_error!(memory.reserve_aligned(PAGE, 1 << 63), Error::SizeOverflow { .. });
    assert_error!(memory.reserve_aligned(PAGE, 3), Error::Buffer(BufferError::Alignment { .. }));
    assert_error!(memory.reserve(1 << 60), Error::Sharing(SharingError::Addresses { .. }));
    let on_host = gpu.memory(Placement::host()).unwrap().physical_zeros(PAGE);
    assert_error!(on_host, Error::Sharing(SharingError::WrongMemory { .. }));
}

fn a_refused_mapping_gives_the_memory_back() {
    let gpu = needs(Feature::Vmm);
    let reservation = gpu.allocator().reserve(6 * PAGE).unwrap();
    let _middle = reservation.map::<u32>(2 * PAGE, pages(&gpu, 2)).unwrap();
    let mut memory = pages(&gpu, 2);
    for (offset, reason) in [
        (1, "granules"),
        (PAGE, "mapping at 8192..16384"),
        (2 * PAGE, "mapping at 8192..16384"),
        (3 * PAGE, "mapping at 8192..16384"),
        (5 * PAGE, "do not fit"),
        (usize::MAX - PAGE + 1, "do not fit"),
    ] {
        let rejected = reservation.map::<u32>(offset, memory).unwrap_err();
        assert!(rejected.to_string().contains(reason), "{offset}: {rejected}");
        memory = rejected.into_value();
    }
    let mut first = reservation.map::<[u32; 3]>(0, memory).unwrap();
    assert_eq!(first.len(), 2 * PAGE / 12);
    let blocked = first.grow(pages(&gpu, 1)).map_err(Error::from);
    assert_error!(blocked, Error::Sharing(SharingError::Overlap { .. }));
}

fn other_buffers_do_not_grow() {
    let gpu = needs(Feature::Vmm);
    let mut plain = gpu.zeros::<u32>(WORDS).unwrap();
    assert_error!(
        plain.grow(pages(&gpu, 1)).map_err(Error::from),
        Error::Sharing(_),
        "mapped in a reservation"
    );
    assert_error!(plain.shrink(), Error::Sharing(SharingError::WrongMemory { .. }));
    assert_eq!(plain.unmap().unwrap_err().into_value().len(), WORDS);
}

fn a_grant_keeps_the_earlier_ones_and_stays_with_its_buffer() {
    needs(Feature::Vmm);
    let [mut peer, mut owner] = peers().map(|gpu| Rig::on(gpu, LONG));
    let mut buffer = mapped(&owner.gpu, 2);
    assert_eq!(peer.gpu.copy_of(&buffer).unwrap().to_vec().unwrap(), [0; WORDS]);
    if runtime().extension_version_minor().is_err() {
        assert_error!(buffer.grant(&peer.gpu), Error::Unsupported { .. }, "ROCm 6.1");
        assert_eq!(owner.seen(&buffer), [0; WORDS]);
        skip("this ROCr cannot grant mapped memory to a peer");
    }
    buffer.grant(&peer.gpu).unwrap();
    buffer.grow(pages(&owner.gpu, 1)).unwrap();
    peer.store(&mut buffer, 0, 7);
    peer.store(&mut buffer, WORDS, 8);
    let seen = owner.seen(&buffer);
    assert_eq!((seen[0], seen[WORDS]), (7, 8));

    let memory = buffer.unmap().unwrap().remove(0);
    let again = owner.gpu.allocator().reserve(PAGE).unwrap().map::<u32>(0, memory).unwrap();
    assert_eq!(pointer_info(&owner.gpu, again.as_ptr()).unwrap().gpus, [owner.gpu.agent().clone()]);
}

fn a_gpu_with_no_way_to_the_memory_is_refused() {
    needs(Feature::Vmm);
    let [other, owner] = two_gpus();
    if !has_small_bar(&owner) {
        skip("it needs a small BAR");
    }
    assert_error!(mapped(&owner, 1).grant(&other), Error::Unreachable { .. });
    let refused = other.allocator().reserve(PAGE).unwrap().map::<u8>(0, pages(&owner, 1));
    assert_error!(refused.map_err(Error::from), Error::Unreachable { .. });
}

fn raw_calls_know_a_mapping() {
    let mut rig = Rig::on(needs(Feature::Vmm), LONG);
    let mut buffer = mapped(&rig.gpu, 3);
    assert_raw_calls_work(&mut rig, &mut buffer, &[PointerKind::MAPPED]);
    buffer.grow(pages(&rig.gpu, 1)).unwrap();
    assert_raw_calls_work(&mut rig, &mut buffer, &[PointerKind::MAPPED]);
    let after = pointer_info(&rig.gpu, buffer.as_ptr().wrapping_add(buffer.len()));
    assert!(after.as_ref().is_none_or(|info| info.kind == PointerKind::RESERVED), "{after:?}");
}

fn a_dropped_buffer_stays_mapped_for_its_work() {
    let mut rig = Rig::on(needs(Feature::Vmm), LONG);
    let reservation = rig.gpu.allocator().reserve(PAGE).unwrap();
    let (spare, mut alone) = (pages(&rig.gpu, 1), mapped(&rig.gpu, 1));
    let mut buffer = reservation.map::<u32>(0, pages(&rig.gpu, 1)).unwrap();
    let gate = rig.gated_store(&mut buffer, 7);
    rig.store(&mut alone, 0, 8);
    drop((buffer, alone));
    let rejected = reservation.map::<u32>(0, spare).unwrap_err();
    assert!(matches!(rejected.error(), Error::Sharing(SharingError::Overlap { .. })));
    gate.open();
    rig.queue.wait(LONG).unwrap();
    // Another test's thread may be the one that is unmapping it.
    let (mut outcome, start) = (Err(rejected), std::time::Instant::now());
    while start.elapsed() < LONG && outcome.is_err() {
        outcome = reservation.map::<u32>(0, outcome.unwrap_err().into_value());
    }
    assert_eq!(rig.seen(&outcome.unwrap()), [0; WORDS]);
}

fn a_shortage_is_explained_and_mended() {
    Child::simulated(&[]).run(|| {
        let mut rig = Rig::on(needs(Feature::Vmm), LONG);
        let memory = rig.gpu.allocator().clone();
        let (most, free) = (256 << 20, memory.pool().free_memory().unwrap() as usize);
        // SAFETY: nothing reads it.
        let take = |bytes| unsafe { memory.physical_uninit(bytes) };
        let _ballast = take((free - most / 2 * 3) & !(PAGE - 1)).unwrap();
        memory.cache().set_limit(usize::MAX);
        drop(memory.uninit::<u8>(most).unwrap());
        assert!(memory.cache().statistics().cached >= most);
        let mut buffer = memory.reserve(most).unwrap().map(0, take(most).unwrap()).unwrap();
        let pool = memory.pool().to_string();
        assert_error!(take(most), Error::OutOfMemory { bytes, .. } if *bytes == most, pool);

        let gate = rig.gated_store(&mut buffer, 7);
        drop(buffer);
        let impatient = memory.clone().with_timeout(crate::rig::SHORT);
        // SAFETY: as above.
        assert_error!(unsafe { impatient.physical_uninit(most) }, Error::Timeout { .. });
        gate.open();
        assert_eq!(take(most).unwrap().size(), most);
    });
}

fn read_only_access_lasts_through_growth() {
    let mut rig = Rig::on(needs(Feature::Vmm), LONG);
    let (gpu, mut buffer) = (rig.gpu.clone(), mapped(&rig.gpu, 2));
    let access = |pointer: *mut u32| MemoryAccess::of(&gpu, pointer).unwrap();
    rig.store(&mut buffer, 0, 7);
    // SAFETY: nothing writes the buffer until that is allowed again.
    unsafe { buffer.set_read_only(&gpu, true) }.unwrap();
    buffer.grow(pages(&gpu, 1)).unwrap();
    let pieces = [buffer.as_ptr(), buffer.as_ptr().wrapping_add(WORDS)];
    assert_eq!((pieces.map(access), rig.seen(&buffer)[0]), ([MemoryAccess::ReadOnly; 2], 7));
    // SAFETY: it allows more.
    unsafe { buffer.set_read_only(&gpu, false) }.unwrap();
    rig.store(&mut buffer, WORDS, 8);
    assert_eq!((pieces.map(access), rig.seen(&buffer)[WORDS]), ([MemoryAccess::ReadWrite; 2], 8));

    let mut plain = rig.zeros::<u32>(1);
    assert_eq!([plain.as_ptr(), &mut 0].map(access), [MemoryAccess::ReadWrite, MemoryAccess::None]);
    // SAFETY: it is refused.
    let refused = unsafe { plain.set_read_only(&gpu, true) };
    assert_error!(refused, Error::Sharing(SharingError::WrongMemory { .. }));
}

fn a_peers_access_is_lowered_and_taken_back() {
    needs(Feature::Vmm);
    let [mut peer, owner] = peers().map(|gpu| Rig::on(gpu, LONG));
    if runtime().extension_version_minor().is_err() {
        skip("this ROCr cannot grant mapped memory to a peer");
    }
    let reservation = owner.gpu.allocator().reserve(PAGE).unwrap();
    let mut buffer = reservation.map::<u32>(0, pages(&owner.gpu, 1)).unwrap();
    let gpus = [peer.gpu.clone(), owner.gpu.clone()];
    let access = || gpus.each_ref().map(|gpu| MemoryAccess::of(gpu, reservation.as_ptr()).unwrap());
    // SAFETY: the peer only reads the buffer until it is granted again.
    unsafe { buffer.set_read_only(&peer.gpu, true) }.unwrap();
    assert_eq!(access(), [MemoryAccess::ReadOnly, MemoryAccess::ReadWrite]);
    assert_eq!(peer.seen(&buffer), [0; WORDS]);
    buffer.revoke(&peer.gpu).unwrap();
    assert_eq!(access(), [MemoryAccess::None, MemoryAccess::ReadWrite]);
    buffer.grant(&peer.gpu).unwrap();
    peer.store(&mut buffer, 0, 7);
    assert_eq!(access(), [MemoryAccess::ReadWrite; 2]);

    // The addresses are free again for both GPUs.
    buffer.revoke(&peer.gpu).unwrap();
    let mut again = reservation.map::<u32>(0, buffer.unmap().unwrap().remove(0)).unwrap();
    again.grant(&peer.gpu).unwrap();
    assert_eq!(peer.seen(&again)[0], 7);
}
