//! Host pages that GPUs use in place.

use std::ptr;
use std::sync::atomic::Ordering;

use hsa::error::{BufferError, SharingError};
use hsa::sharing::{Advice, Feature, SvmAccess, SvmRange};
use hsa::{Error, Grain, Placement};

use super::{PAGE, WORDS, assert_raw_copies_work, needs, pointer_info};
use crate::child::Child;
use crate::harness::skip;
use crate::rig::{LONG, Rig, SHORT, cpu, noise_words, one, runtime, two_gpus};

tests! {
    a_grant_is_taken_back,
    it_works_with_xnack_off,
    it_works_with_xnack_on,
    advice_reads_back_for_its_pages,
    the_grain_decides_on_atomics,
    a_peer_is_granted_it,
    mistakes_are_errors,
    a_range_is_the_callers_own_memory,
    a_range_must_be_mapped_and_not_rocrs,
}

fn it_works_with_xnack_off() {
    Child::new().env("HSA_XNACK", "0").run(work);
}

fn it_works_with_xnack_on() {
    Child::new().env("HSA_XNACK", "1").run(|| {
        if !runtime().svm_accessible_by_default().unwrap() {
            skip("this machine has no XNACK");
        }
        work();
    });
}

fn work() {
    let mut rig = Rig::on(needs(Feature::Svm), LONG);
    share_and_copy(&mut rig);
    prefetch_in_order(&mut rig);
}

fn share_and_copy(rig: &mut Rig) {
    let (gpu, mut words) = (rig.gpu.clone(), noise_words(2 * WORDS + 1));
    let [mut first, mut second] = [(); 2].map(|()| gpu.allocator().svm_zeros(words.len()).unwrap());
    assert_eq!(rig.seen(&first), vec![0; words.len()]);
    first.host_slice_mut().unwrap().copy_from_slice(&words);
    rig.store(&mut first, 2 * WORDS, 7);
    words[2 * WORDS] = 7;
    assert_eq!(first.host_slice().unwrap(), words);

    let device = gpu.copy_of(&first).unwrap();
    second.copy_from_async(&device).unwrap();
    assert_eq!(rig.seen(&second), words);
    second.fill(9).unwrap();
    first.copy_from(&second).unwrap();
    assert_eq!(rig.seen(&first), vec![9; words.len()]);

    assert!(pointer_info(&gpu, first.as_ptr()).is_none());
    assert_raw_copies_work(&gpu, &mut first);
    // SAFETY: the buffer is not used meanwhile.
    let borrowed = unsafe { gpu.allocator().borrow_raw(first.as_ptr(), 1) };
    assert_error!(borrowed, Error::Buffer(BufferError::Pointer { .. }));
}

fn prefetch_in_order(rig: &mut Rig) {
    let gpu = rig.gpu.clone();
    let [mut kept, mut dropped] = [(); 2].map(|()| gpu.allocator().svm_zeros(WORDS).unwrap());
    let gate = rig.gated_store(&mut kept, 7);
    rig.store(&mut dropped, 0, 8);
    let [there, orphan] = [&mut kept, &mut dropped].map(|buffer| buffer.prefetch(&gpu).unwrap());
    drop(dropped);
    assert_error!(there.wait(SHORT), Error::Timeout { .. }, "prefetch");
    assert!(!orphan.is_finished());
    gate.open();
    assert_eq!(rig.seen(&kept)[0], 7);
    assert!(there.is_finished());
    orphan.wait(LONG).unwrap();
    assert_eq!(kept.svm_attributes().unwrap().prefetch_location.as_ref(), Some(gpu.agent()));

    let back = kept.prefetch(&cpu()).unwrap();
    assert_eq!(kept.host_slice().unwrap()[0], 7);
    assert!(back.is_finished());
    assert_eq!(kept.svm_attributes().unwrap().prefetch_location, Some(cpu()));
}

fn advice_reads_back_for_its_pages() {
    let gpu = needs(Feature::Svm).agent().clone();
    let buffer = hsa::Allocator::new(&gpu).unwrap().svm_zeros::<u32>(2 * WORDS).unwrap();
    let (head, tail) = (buffer.slice(..WORDS).unwrap(), buffer.slice(WORDS..).unwrap());
    let before = tail.svm_attributes().unwrap();
    assert!(before.access.contains(&(gpu.clone(), SvmAccess::MIGRATING)), "{before:?}");
    for advice in [
        Advice::PreferredLocation(Some(&gpu)),
        Advice::AccessedInPlace(&gpu),
        Advice::ReadMostly(true),
        Advice::HiveLocal(true),
        Advice::MigrationSize(17 * PAGE),
    ] {
        head.advise(advice).unwrap();
    }
    let set = head.svm_attributes().unwrap();
    assert_eq!((set.preferred_location.as_ref(), set.migration_size), (Some(&gpu), 16 * PAGE));
    assert!(set.is_read_mostly && set.is_hive_local && !set.is_read_only);
    assert!(set.access.contains(&(gpu.clone(), SvmAccess::IN_PLACE)), "{set:?}");
    assert_eq!(tail.svm_attributes().unwrap(), before);
    let mixed = buffer.svm_attributes().unwrap();
    assert!(mixed.preferred_location.is_none() && !mixed.is_read_mostly);
    head.advise(Advice::PreferredLocation(None)).unwrap();
    assert_eq!(head.svm_attributes().unwrap().preferred_location, None);
}

fn the_grain_decides_on_atomics() {
    let mut rig = Rig::on(needs(Feature::Svm), LONG);
    let [mut gate, mut out] = [(); 2].map(|()| rig.gpu.allocator().svm_zeros::<u32>(1).unwrap());
    rig.launch("gated_store", one(), (&mut out, &mut gate, 7u32));
    gate.atomics().unwrap()[0].store(1, Ordering::Release);
    out.set_svm_grain(Grain::Coarse).unwrap();
    assert_eq!(out.svm_attributes().unwrap().grain, Some(Grain::Coarse));
    assert_error!(out.atomics(), Error::Buffer(BufferError::NotCoherent { .. }));
    assert_eq!(rig.seen(&out), [7]);
    out.host_slice_mut().unwrap()[0] = 8;
    assert_eq!(rig.seen(&out), [8]);
    assert_error!(out.set_svm_grain(Grain::ExtendedFine), Error::Unsupported { .. });
}

fn a_peer_is_granted_it() {
    needs(Feature::Svm);
    let [mut first, mut second] = two_gpus().map(|gpu| Rig::on(gpu, LONG));
    let mut late = first.gpu.allocator().svm_zeros(WORDS).unwrap();
    late.grant(&second.gpu).unwrap();
    let for_both = first.gpu.memory(Placement::host().granted_to(&second.gpu)).unwrap();
    for mut buffer in [late, for_both.svm_zeros(WORDS).unwrap()] {
        second.store(&mut buffer, 1, 7);
        assert_eq!(first.seen(&buffer)[..2], [0, 7]);
    }
}

fn mistakes_are_errors() {
    let gpu = needs(Feature::Svm);
    let (memory, mut plain) = (gpu.allocator(), gpu.zeros::<u32>(1).unwrap());
    assert_error!(plain.prefetch(&gpu), Error::Sharing(SharingError::WrongMemory { .. }));
    assert_error!(plain.advise(Advice::ReadMostly(true)), Error::Sharing(_), "shared virtual");
    assert_error!(memory.svm_zeros::<u32>(usize::MAX), Error::SizeOverflow { .. });
    assert_error!(memory.svm_zeros::<u8>(1 << 60), Error::OutOfMemory { .. });
    let advice = memory.svm_zeros::<u8>(1).unwrap().advise(Advice::AccessedInPlace(&cpu()));
    assert_error!(advice, Error::NotGpu { .. });
    let mut empty = memory.svm_zeros::<u32>(0).unwrap();
    assert!(empty.prefetch(&gpu).unwrap().is_finished());
    assert_error!(empty.svm_attributes(), Error::Buffer(BufferError::Pointer { .. }));
}

fn a_range_is_the_callers_own_memory() {
    let mut rig = Rig::on(needs(Feature::Svm), LONG);
    let heap = vec![0u32; 3 * WORDS].leak().as_mut_ptr();
    let page = heap.map_addr(|address| address.next_multiple_of(PAGE));
    // SAFETY: the page is leaked and holds nothing else. The kernel ends before it is restricted.
    let range = unsafe { SvmRange::new(rig.gpu.instance(), page.cast(), PAGE) }.unwrap();
    range.set_access(&rig.gpu, SvmAccess::IN_PLACE).unwrap();
    assert!(
        range
            .attributes()
            .unwrap()
            .access
            .contains(&(rig.gpu.agent().clone(), SvmAccess::IN_PLACE))
    );
    let there = range.prefetch(&rig.gpu, &[]).unwrap();
    range.prefetch(&cpu(), &[there]).unwrap().wait(LONG).unwrap();
    // SAFETY: nothing else uses the page meanwhile.
    let mut borrowed = unsafe { rig.gpu.allocator().borrow_svm(page.add(1), 2) }.unwrap();
    rig.store(&mut borrowed, 1, 7);
    borrowed.prefetch(&cpu()).unwrap().wait(LONG).unwrap();
    drop(borrowed);
    // SAFETY: the kernel has ended.
    assert_eq!(unsafe { page.add(2).read() }, 7);

    range.set_read_only(true).unwrap();
    range.set_access(&rig.gpu, SvmAccess::NONE).unwrap();
    let set = range.attributes().unwrap();
    assert!(set.is_read_only && set.access.iter().all(|(gpu, _)| gpu != rig.gpu.agent()));
}

fn a_range_must_be_mapped_and_not_rocrs() {
    let gpu = needs(Feature::Svm);
    let (device, byte) = (gpu.zeros::<u8>(1).unwrap(), 0u8);
    let ranges: [(*const u8, usize); 5] = [
        (ptr::null(), PAGE),
        (&byte, 0),
        (&byte, usize::MAX),
        (&byte, 1 << 50),
        (device.as_ptr(), 1),
    ];
    for (pointer, bytes) in ranges {
        // SAFETY: nothing is done with it.
        let range = unsafe { SvmRange::new(gpu.instance(), pointer, bytes) };
        assert_error!(range, Error::Buffer(BufferError::Pointer { .. }));
    }
}

fn a_grant_is_taken_back() {
    needs(Feature::Svm);
    let [own, peer] = crate::rig::two_gpus();
    let mut buffer = own.allocator().svm_zeros::<u32>(1).unwrap();
    let has_access = |buffer: &hsa::Buffer<u32>| {
        buffer.svm_attributes().unwrap().access.iter().any(|(gpu, _)| gpu == peer.agent())
    };
    for _ in 0..2 {
        buffer.grant(&peer).unwrap();
        assert!(has_access(&buffer));
        buffer.revoke(&peer).unwrap();
        assert!(!has_access(&buffer) && buffer.gpus() == [own.agent().clone()]);
    }
}
