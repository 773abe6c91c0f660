//! Buffers that leave and come back as files.

use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::{AsFd, OwnedFd};

use hsa::error::{BufferError, SharingError};
use hsa::sharing::{DmaBuf, Feature};
use hsa::{Buffer, Error, Gpu, Grid, Placement, PointerKind};

use super::{WORDS, assert_raw_calls_work, needs, pointer_info};
use crate::child::Child;
use crate::harness::skip;
use crate::rig::{
    LONG, Rig, gpu, has_small_allocations, has_small_bar, noise_words, peers, two_gpus,
};

tests! {
    an_import_is_the_same_memory,
    a_launch_after_a_hand_over_sees_the_others_writes,
    a_later_buffer_does_not_inherit_an_export,
    a_buffer_made_for_export_stays_in_memory_of_its_own,
    a_peer_imports_it,
    a_gpu_with_no_way_to_it_does_not,
    a_range_must_be_in_the_file,
    other_files_are_refused,
    host_memory_is_not_exported,
    a_dropped_import_waits_for_its_work,
    memory_is_known_where_imports_were,
}

fn export(buffer: &mut Buffer<u32>) -> hsa::Result<DmaBuf> {
    // SAFETY: each test hands one buffer over before it uses the other.
    unsafe { buffer.export_dma_buf() }
}

fn import(gpu: &Gpu, file: impl AsFd, offset: usize, len: usize) -> hsa::Result<Buffer<u32>> {
    // SAFETY: as above, and the tests read only what they wrote.
    unsafe { gpu.allocator().import_dma_buf(file, offset, len) }
}

fn an_import_is_the_same_memory() {
    let mut rig = Rig::on(needs(Feature::DmaBufExport), LONG);
    // So the buffer is at the end of its allocation.
    rig.gpu.memory_cache().set_enabled(false);
    let mut original = rig.gpu.upload(&noise_words(WORDS)).unwrap();
    rig.store(&mut original, 1, 7);
    let exported = export(&mut original).unwrap();
    assert!(exported.offset() > 0 && exported.size() == original.size());
    let (offset, file) = (exported.offset(), OwnedFd::from(exported));
    let mut tail = import(&rig.gpu, file, offset + 4, WORDS - 1).unwrap();

    assert_eq!(rig.seen(&tail)[..2], [7, noise_words(3)[2]]);
    tail.hand_over().unwrap();
    rig.store(&mut original, 2, 8);
    original.hand_over().unwrap();
    assert_eq!(rig.seen(&tail)[..2], [7, 8]);
    rig.store(&mut tail, 0, 9);
    tail.hand_over().unwrap();
    assert_eq!(rig.seen(&original)[1..3], [9, 8]);
    drop(original);
    assert_raw_calls_work(&mut rig, &mut tail, &[PointerKind::DMA_BUF]);
}

fn a_launch_after_a_hand_over_sees_the_others_writes() {
    let mut rig = Rig::on(needs(Feature::DmaBufExport), LONG);
    let [mut original, mut out] = [(); 2].map(|()| rig.zeros(WORDS));
    let exported = export(&mut original).unwrap();
    let mut imported = import(&rig.gpu, &exported, exported.offset(), WORDS).unwrap();
    for value in 1..5 {
        original.copy_from(&[value; WORDS]).unwrap();
        rig.launch("copy", Grid::items(WORDS), (&mut out, &imported));
        imported.hand_over().unwrap();
        assert_eq!(out.to_vec().unwrap(), [value; WORDS]);
    }
}

fn a_later_buffer_does_not_inherit_an_export() {
    let gpu = needs(Feature::DmaBufExport);
    for len in [WORDS, 600 * WORDS] {
        let [mut first, neighbour] = [1u32, 2].map(|value| gpu.filled(len, value).unwrap());
        let exported = export(&mut first).unwrap();
        drop(first);
        let later = gpu.filled(len, 3u32).unwrap();
        let mut imported = import(&gpu, &exported, exported.offset(), len).unwrap();
        let head = |buffer: &Buffer<u32>| buffer.slice(..WORDS).unwrap().to_vec().unwrap();
        assert_eq!(head(&imported), [1; WORDS]);
        imported.fill(4).unwrap();
        assert_eq!([head(&neighbour), head(&later)], [[2; WORDS], [3; WORDS]]);
    }
}

fn a_buffer_made_for_export_stays_in_memory_of_its_own() {
    let gpu = needs(Feature::DmaBufExport);
    let new = || gpu.allocator().uninit_for_export(WORDS).unwrap().init_filled(7).unwrap();
    for mut buffer in [new(), new()] {
        let address = buffer.as_ptr();
        let exported = export(&mut buffer).unwrap();
        assert_eq!((buffer.as_ptr(), exported.offset()), (address, 0));
        assert_eq!(import(&gpu, &exported, 0, WORDS).unwrap().to_vec().unwrap(), [7; WORDS]);
        let size = File::from(OwnedFd::from(exported)).seek(io::SeekFrom::End(0)).unwrap();
        assert_eq!(size as usize, if has_small_allocations() { buffer.size() } else { 4 << 20 });
    }
}

fn a_peer_imports_it() {
    needs(Feature::DmaBufExport);
    let [peer, owner] = peers();
    let mut original = owner.upload(&noise_words(WORDS)).unwrap();
    let exported = export(&mut original).unwrap();
    let imported = import(&peer, &exported, exported.offset(), WORDS).unwrap();
    assert_eq!(imported.to_vec().unwrap(), noise_words(WORDS));
    assert_eq!(peer.copy_of(&imported).unwrap().to_vec().unwrap(), noise_words(WORDS));
    assert_eq!(Rig::on(peer, LONG).seen(&imported), noise_words(WORDS));
}

fn a_gpu_with_no_way_to_it_does_not() {
    needs(Feature::DmaBufExport);
    let [other, owner] = two_gpus();
    if !has_small_bar(&owner) {
        skip("it needs a small BAR");
    }
    let exported = export(&mut owner.zeros(WORDS).unwrap()).unwrap();
    assert_error!(
        import(&other, &exported, 0, WORDS),
        Error::Sharing(SharingError::Import { .. }),
        "cannot map"
    );
}

fn a_range_must_be_in_the_file() {
    let gpu = needs(Feature::DmaBufExport);
    let file = export(&mut gpu.zeros(WORDS).unwrap()).unwrap();
    for (offset, len) in [(0, 1 << 30), (1 << 30, 1), (usize::MAX - 3, 2)] {
        let outcome = import(&gpu, &file, offset, len);
        assert_error!(outcome, Error::Sharing(SharingError::OutOfRange { .. }), "dma-buf");
    }
    assert_error!(import(&gpu, &file, 0, usize::MAX), Error::SizeOverflow { .. });
    assert_error!(import(&gpu, &file, 2, 1), Error::Buffer(BufferError::Cast { .. }));
    assert!(import(&gpu, &file, 0, 0).unwrap().is_empty());
}

fn other_files_are_refused() {
    let gpu = gpu();
    let files: [OwnedFd; 3] = [
        tempfile::tempfile().unwrap().into(),
        File::open("/dev/null").unwrap().into(),
        io::pipe().unwrap().0.into(),
    ];
    for file in files {
        let outcome = import(&gpu, file, 0, 1);
        assert_error!(outcome, Error::Sharing(SharingError::Import { .. }), "not a dma-buf");
    }
}

fn host_memory_is_not_exported() {
    let host = needs(Feature::DmaBufExport).memory(Placement::host()).unwrap();
    assert_error!(
        export(&mut host.zeros(WORDS).unwrap()),
        Error::Sharing(SharingError::WrongMemory { .. }),
        host.pool().to_string()
    );
}

fn a_dropped_import_waits_for_its_work() {
    Child::new().run(|| {
        let mut rig = Rig::on(needs(Feature::DmaBufExport), LONG);
        let mut original = rig.zeros(WORDS);
        let exported = export(&mut original).unwrap();
        let mut imported = import(&rig.gpu, &exported, exported.offset(), WORDS).unwrap();
        let (gate, address) = (rig.gated_store(&mut imported, 7), imported.as_ptr());
        drop((imported, exported));
        assert!(pointer_info(&rig.gpu, address).is_some());
        gate.open();
        rig.queue.wait(LONG).unwrap();
        rig.gpu.memory_cache().trim();
        assert!(pointer_info(&rig.gpu, address).is_none());
        assert_eq!(original.to_vec().unwrap()[0], 7);
    });
}

/// ROCr keeps a record of each import, which hides a later allocation over its address.
fn memory_is_known_where_imports_were() {
    Child::new().run(|| {
        let gpu = needs(Feature::DmaBufExport);
        let exported = export(&mut gpu.zeros(WORDS).unwrap()).unwrap();
        let imports = [(); 8].map(|()| import(&gpu, &exported, 0, WORDS).unwrap());
        let old = imports.each_ref().map(|import| import.as_ptr().addr());
        drop(imports);
        let later = [(); 4].map(|()| gpu.uninit::<u8>(20 << 20).unwrap());
        let covers = |buffer: &Buffer<std::mem::MaybeUninit<u8>>, address: usize| {
            (1..buffer.size()).contains(&address.wrapping_sub(buffer.as_ptr().addr()))
        };
        if !later.iter().any(|buffer| old.iter().any(|&address| covers(buffer, address))) {
            skip("the addresses were not used again");
        }
        for buffer in &later {
            for offset in (0..buffer.size()).step_by(1 << 20) {
                let info = pointer_info(&gpu, buffer.as_ptr().wrapping_add(offset)).unwrap();
                let expected = (PointerKind::POOL, buffer.as_ptr().cast(), Some(buffer.size()));
                assert_eq!((info.kind, info.gpu_base, info.size), expected);
            }
        }
    });
}
