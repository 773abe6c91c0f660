//! Memory that comes from outside ROCr's pools: dma-bufs and shared virtual memory.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr;

use hsa::sys::*;

use crate::bench::{Bench, signal, wait};
use crate::child::Child;
use crate::client::{alone, needs_rocr_6};
use crate::events::assert_store_faults;
use crate::harness::machine;
use crate::memory::{Address, PAGE, device_page, heap_page};
use crate::rig::{gpu, runtime};

tests! {
    a_dma_buf_is_the_same_memory,
    svm_is_announced,
    svm_needs_a_grant,
    a_late_release_spares_heap_memory_that_was_reused,
    read_only_memory_refuses_a_write,
    svm_attributes_belong_to_their_pages,
    a_prefetch_keeps_the_contents,
}

fn a_dma_buf_is_the_same_memory() {
    needs_rocr_6();
    alone(|| {
        let mut bench = Bench::new();
        assert!(runtime().supports_dmabuf().unwrap());
        // The second allocation does not start its block, so it has an offset.
        let [_, original] = [(); 2].map(|()| device_page(&bench.gpu));
        let (api, mut agent) = (bench.gpu.api(), bench.gpu.raw());
        let (mut fd, mut offset, mut size, mut base) = (-1, 0, 0, ptr::null_mut());
        // SAFETY: the calls write only to those variables, and the new descriptor is ours.
        unsafe {
            let export = api.hsa_amd_portable_export_dmabuf.unwrap();
            must!(export(original.pointer(), PAGE, &mut fd, &mut offset));
            let file = OwnedFd::from_raw_fd(fd);
            let (fd, no_size, no_data) = (file.as_raw_fd(), ptr::null_mut(), ptr::null_mut());
            must!(api.hsa_amd_interop_map_buffer(
                1, &mut agent, fd, 0, &mut size, &mut base, no_size, no_data
            ));
        }
        assert!(offset as usize + PAGE <= size);
        let imported = Address::of(base).plus(offset as usize);
        assert_ne!(imported, original);
        bench.store(original, 7);
        assert_eq!(bench.load(imported), 7);
        bench.store(imported, 8);
        assert_eq!(bench.load(original), 8);
    });
}

fn set(page: Address, attribute: hsa_amd_svm_attribute_t, value: u64) {
    let mut pair = hsa_amd_svm_attribute_pair_t { attribute: attribute.0.into(), value };
    // SAFETY: the list holds one pair, and the page is leaked.
    must!(unsafe {
        runtime().api().hsa_amd_svm_attributes_set(page.pointer(), PAGE, &mut pair, 1)
    });
}

fn get(page: Address, attribute: hsa_amd_svm_attribute_t) -> u64 {
    let mut pair = hsa_amd_svm_attribute_pair_t { attribute: attribute.0.into(), value: 0 };
    // SAFETY: the list holds one pair, and the page is leaked.
    must!(unsafe {
        runtime().api().hsa_amd_svm_attributes_get(page.pointer(), PAGE, &mut pair, 1)
    });
    pair.value
}

fn svm_is_announced() {
    machine();
    assert!(runtime().supports_svm().unwrap());
}

fn svm_needs_a_grant() {
    Child::simulated(&[]).env("HSA_XNACK", "0").run(|| {
        let (mut bench, page) = (Bench::new(), heap_page());
        set(page, HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, bench.gpu.raw().handle);
        bench.store(page, 7);
        assert_eq!(page.read(), 7);

        let ungranted = heap_page();
        set(ungranted, HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION, bench.gpu.raw().handle);
        assert_store_faults(bench, ungranted, HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT);
    });
}

/// The driver cannot see `free`, so a write that it still held would land in another's block.
fn a_late_release_spares_heap_memory_that_was_reused() {
    alone(|| {
        let (mut bench, page) = (Bench::new(), heap_page());
        set(page, HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, bench.gpu.raw().handle);
        set(page, HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED.0.into());
        bench.run(&[bench.store_packet(page, 7).release(hsa::aql::Scope::Agent)]);
        page.write(42);
        bench.run(&[crate::bench::barrier()]);
        assert_eq!(page.read(), 42);
    });
}

fn read_only_memory_refuses_a_write() {
    alone(|| {
        let (mut bench, page) = (Bench::new(), heap_page());
        set(page, HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, bench.gpu.raw().handle);
        bench.store(page, 7);
        set(page, HSA_AMD_SVM_ATTRIB_READ_ONLY, 1);
        assert_eq!(bench.load(page), 7);
        assert_store_faults(bench, page, HSA_AMD_MEMORY_FAULT_READ_ONLY);
    });
}

fn svm_attributes_belong_to_their_pages() {
    alone(|| {
        let (page, other) = (heap_page(), heap_page());
        for (attribute, value) in [
            (HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG, HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED.0.into()),
            (HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION, gpu().raw().handle),
            (HSA_AMD_SVM_ATTRIB_MIGRATION_GRANULARITY, 4),
        ] {
            set(page, attribute, value);
            assert_eq!(get(page, attribute), value, "{attribute:?}");
            assert_ne!(get(other, attribute), value, "{attribute:?}");
        }
    });
}

fn a_prefetch_keeps_the_contents() {
    alone(|| {
        let (mut bench, page, done) = (Bench::new(), heap_page(), signal());
        let (api, gpu) = (bench.gpu.api(), bench.gpu.raw());
        page.write(7);
        set(page, HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE, gpu.handle);
        // SAFETY: the page is leaked, and the signal outlives the prefetch.
        must!(unsafe {
            api.hsa_amd_svm_prefetch_async(page.pointer(), PAGE, gpu, 0, ptr::null(), done.raw())
        });
        wait(&done);
        assert_eq!(get(page, HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION), gpu.handle);
        assert_eq!((bench.load(page), page.read()), (7, 7));
    });
}
