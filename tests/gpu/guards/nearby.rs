//! Every kind of buffer is found by its address. The test has a process of its own, in which no
//! other thread takes the addresses that it frees.

use hsa::sharing::Feature;
use hsa::{Buffer, Gpu, Submit};

use super::nearby;
use crate::child::Child;
use crate::rig::gpu;

tests! {
    every_kind_of_buffer_is_named_in_life_and_after,
}

fn every_kind_of_buffer_is_named_in_life_and_after() {
    Child::new().run(|| {
        let gpu = gpu();
        let has = |feature: Feature| feature.require(&gpu).is_ok();
        let memory = gpu.allocator();
        assert_named(gpu.zeros::<u8>(400).unwrap());
        assert_named(gpu.uninit::<u8>(5 << 20).unwrap());
        assert_named(memory.pin(vec![0u8; 10_000]).unwrap());
        if has(Feature::Svm) {
            assert_named(memory.svm_zeros::<u8>(5000).unwrap());
        }
        if has(Feature::DmaBufExport) {
            an_import_is_named(&gpu);
        }
        if has(Feature::Vmm) {
            a_mapping_is_named_at_its_size(&gpu);
        }
        a_borrow_frees_nothing(&gpu);
        a_recording_keeps_its_buffer_live(&gpu);
        assert_eq!(nearby(std::ptr::null::<u8>()), "nothing");
    });
}

#[track_caller]
fn assert_named<T>(buffer: Buffer<T>) {
    let buffer = buffer.labelled("it");
    let last = buffer.as_ptr().wrapping_add(buffer.len() - 1);
    let name = format!("inside `it`, {} bytes", buffer.size());
    assert_eq!(nearby(last), name);
    let memory = buffer.allocator().clone();
    drop(buffer);
    assert_eq!(nearby(last), format!("{name}, which was freed"));
    memory.cache().trim();
    assert_eq!(nearby(last), format!("{name}, which was freed"));
}

fn an_import_is_named(gpu: &Gpu) {
    let mut original = gpu.zeros::<u8>(600).unwrap();
    // SAFETY: neither buffer is used.
    let import = unsafe {
        let file = original.export_dma_buf().unwrap();
        gpu.allocator().import_dma_buf::<u8>(&file, file.offset(), 500).unwrap()
    };
    assert_named(import);
}

fn a_mapping_is_named_at_its_size(gpu: &Gpu) {
    let page = || gpu.allocator().physical_zeros(4096).unwrap();
    let addresses = gpu.allocator().reserve(1 << 20).unwrap();
    let mut buffer = addresses.map::<u8>(8192, page()).unwrap().labelled("heap");
    let second = buffer.as_ptr().wrapping_add(4096);
    assert_eq!(nearby(second), "the page after `heap`, 4096 bytes");
    buffer.grow(page()).unwrap();
    assert_eq!(nearby(second), "inside `heap`, 8192 bytes");
    buffer.shrink().unwrap();
    assert_eq!(nearby(second), "the page after `heap`, 4096 bytes");
    assert_named(buffer);
}

fn a_borrow_frees_nothing(gpu: &Gpu) {
    let owner = gpu.zeros::<u8>(8192).unwrap();
    let start = owner.as_ptr();
    let unlabelled = nearby(start);
    // SAFETY: neither buffer is used.
    let borrow = unsafe { gpu.allocator().borrow_raw(start, 16) }.unwrap().labelled("loan");
    assert!(nearby(start).starts_with("inside `loan`, 16 bytes"));
    drop(borrow);
    assert_eq!(nearby(start), unlabelled);
    assert_eq!(unlabelled, format!("inside an unlabelled buffer at {start:p}, 8192 bytes"));
}

fn a_recording_keeps_its_buffer_live(gpu: &Gpu) {
    let mut buffer = gpu.zeros::<u8>(1 << 16).unwrap().labelled("kept");
    let (middle, mut recording) = (buffer.as_ptr().wrapping_add(8192), gpu.recording().unwrap());
    recording.fill(&mut buffer, 1).unwrap();
    drop(buffer);
    assert_eq!(nearby(middle), "inside `kept`, 65536 bytes");
    drop(recording);
    assert_eq!(nearby(middle), "inside `kept`, 65536 bytes, which was freed");
}
