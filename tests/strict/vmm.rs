//! Virtual memory management: addresses, memory and access are each had separately.

use std::ptr;

use hsa::sys::*;
use hsa::{Gpu, Status};

use crate::bench::Bench;
use crate::child::Child;
use crate::client::{alone, needs_rocr_6};
use crate::events::assert_store_faults;
use crate::memory::{Address, device_page, device_pool};
use crate::rig::runtime;

tests! {
    memory_keeps_its_contents_when_it_moves,
    a_mapping_gives_no_access,
    it_can_be_turned_off,
}

const SIZE: usize = 2 << 20;

/// Device memory with no address of its own.
struct Physical {
    gpu: Gpu,
    handle: hsa_amd_vmem_alloc_handle_t,
}

impl Physical {
    fn new(gpu: &Gpu) -> Self {
        assert!(runtime().supports_vmm().unwrap());
        let (create, pool) = (gpu.api().hsa_amd_vmem_handle_create.unwrap(), device_pool(gpu));
        let mut handle = Default::default();
        // SAFETY: the pool is live, and the call writes only `handle`.
        must!(unsafe { create(pool.raw(), SIZE, MEMORY_TYPE_NONE, 0, &mut handle) });
        Self { gpu: gpu.clone(), handle }
    }

    /// Maps it at a new address.
    fn map(&self) -> Address {
        let (api, mut base) = (self.gpu.api(), ptr::null_mut());
        // SAFETY: ROCr picks a free range, and the memory goes there.
        unsafe {
            must!(api.hsa_amd_vmem_address_reserve.unwrap()(&mut base, SIZE, 0, 0));
            must!(api.hsa_amd_vmem_map.unwrap()(base, SIZE, 0, self.handle, 0));
        }
        Address::of(base)
    }

    /// Gives the GPU all access to a mapping. libdrm would ignore a request for less.
    fn try_permit(&self, base: Address) -> Result<(), Status> {
        let permissions = HSA_ACCESS_PERMISSION_RW;
        let access = hsa_amd_memory_access_desc_t { permissions, agent_handle: self.gpu.raw() };
        let set_access = self.gpu.api().hsa_amd_vmem_set_access.unwrap();
        // SAFETY: the list holds one entry, and ROCr looks the address up.
        Status::check(unsafe { set_access(base.pointer(), SIZE, &access, 1) })
    }

    fn permit(&self, base: Address) -> Address {
        self.try_permit(base).unwrap();
        base
    }

    fn unmap(&self, base: Address) {
        // SAFETY: ROCr looks the address up, and no reference to the memory exists.
        must!(unsafe { self.gpu.api().hsa_amd_vmem_unmap.unwrap()(base.pointer(), SIZE) });
    }
}

fn memory_keeps_its_contents_when_it_moves() {
    needs_rocr_6();
    alone(|| {
        let mut bench = Bench::new();
        let memory = Physical::new(&bench.gpu);
        let old = memory.permit(memory.map());
        bench.store(old.plus(SIZE - 4), 7);
        memory.unmap(old);
        let new = memory.permit(memory.map());
        assert_eq!(bench.load(new.plus(SIZE - 4)), 7);
        assert_store_faults(bench, old.plus(SIZE - 4), HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT);
    });
}

fn a_mapping_gives_no_access() {
    needs_rocr_6();
    alone(|| {
        let mut bench = Bench::new();
        let [open, closed] = [(); 2].map(|()| Physical::new(&bench.gpu));
        bench.assert_reaches(open.permit(open.map()));
        assert_store_faults(bench, closed.map(), HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT);
    });
}

fn it_can_be_turned_off() {
    needs_rocr_6();
    Child::simulated(&["--no-vmm"]).run(|| {
        let mut bench = Bench::new();
        // ROCr 6.0 offers it on drivers that cannot map the memory, and fails only then.
        if runtime().supports_vmm().unwrap() {
            assert!(runtime().extension_version_minor().is_err(), "only ROCr 6.0 should offer it");
            let memory = Physical::new(&bench.gpu);
            assert!(memory.try_permit(memory.map()).is_err());
        }
        bench.assert_reaches(device_page(&bench.gpu));
    });
}
