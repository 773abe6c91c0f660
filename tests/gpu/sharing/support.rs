//! Runtimes and drivers that lack a way of sharing.

use hsa::sharing::Feature;
use hsa::{Error, Gpu};

use super::PAGE;
use super::ipc::LEGACY;
use crate::child::Child;
use crate::harness::{built_in_machine, only_on, skip};
use crate::rig::{cpu, gpu};

tests! {
    a_built_in_machine_has_all_that_its_rocr_has,
    an_older_driver_has_no_vmm,
    a_still_older_one_exports_no_dma_buf,
    linuxs_own_driver_has_no_ipc,
    svm_can_be_switched_off,
}

/// Checks that asking and using give one error, which has this `reason`.
fn assert_lacks(gpu: &Gpu, feature: Feature, reason: &str) {
    let (memory, mut buffer) = (gpu.allocator(), gpu.zeros::<u32>(1).unwrap());
    let errors = match feature {
        Feature::Vmm => vec![memory.reserve(PAGE).err(), memory.physical_zeros(PAGE).err()],
        // SAFETY: nobody gets the file.
        Feature::DmaBufExport => vec![unsafe { buffer.export_dma_buf() }.err()],
        // SAFETY: nobody gets the handle.
        Feature::Ipc => vec![unsafe { buffer.export_ipc() }.err()],
        Feature::Svm => vec![memory.svm_zeros::<u8>(1).err()],
        _ => unreachable!("no simulated machine lacks it"),
    };
    for error in errors {
        let text = error.expect("it should have failed").to_string();
        assert_error!(feature.require(gpu), Error::Unsupported { .. }, text, reason);
    }
}

fn is_rocr_6(gpu: &Gpu) -> bool {
    gpu.api().hsa_amd_vmem_map.is_some()
}

fn a_built_in_machine_has_all_that_its_rocr_has() {
    built_in_machine();
    let gpu = gpu();
    for feature in [Feature::Ipc, Feature::DmaBufImport, Feature::Svm] {
        feature.require(&gpu).unwrap();
        assert_error!(feature.require(&cpu()), Error::NotGpu { .. });
    }
    for (feature, release) in [(Feature::DmaBufExport, "ROCm 5.6"), (Feature::Vmm, "ROCm 6.0")] {
        match is_rocr_6(&gpu) {
            true => feature.require(&gpu).unwrap(),
            false => assert_lacks(&gpu, feature, release),
        }
    }
}

fn an_older_driver_has_no_vmm() {
    Child::simulated(&["--no-vmm"]).run(|| {
        let gpu = gpu();
        assert_lacks(&gpu, Feature::Vmm, if is_rocr_6(&gpu) { "KFD 1.15" } else { "ROCm 6.0" });
        assert_eq!(gpu.filled(2, 7u32).unwrap().to_vec().unwrap(), [7, 7]);
    });
}

fn a_still_older_one_exports_no_dma_buf() {
    const REPORT: &str = r#"{"schema_version": 1, "system": {"dmabuf": false}, "agents": [
        {"number": 1, "kind": "cpu", "name": "AMD EPYC 7763"},
        {"number": 2, "kind": "gpu", "name": "gfx90a", "chip_id": 29711, "compute_units": 104}
    ]}"#;
    only_on("mi210");
    Child::on_reported_machine(REPORT).env(LEGACY, "0").run(|| {
        let gpu = gpu();
        let reason = if is_rocr_6(&gpu) { "KFD 1.12" } else { "ROCm 5.6" };
        assert_lacks(&gpu, Feature::DmaBufExport, reason);
        // ROCr falls back on the driver's own IPC.
        Feature::Ipc.require(&gpu).unwrap();
    });
}

fn linuxs_own_driver_has_no_ipc() {
    Child::simulated(&["--no-ipc"])
        .env(LEGACY, "1")
        .run(|| assert_lacks(&gpu(), Feature::Ipc, LEGACY));
}

fn svm_can_be_switched_off() {
    Child::new().env("HSA_USE_SVM", "0").run(|| {
        let gpu = gpu();
        if gpu.instance().supports_svm().unwrap() {
            skip("this ROCr ignores HSA_USE_SVM");
        }
        assert_lacks(&gpu, Feature::Svm, "HSA_USE_SVM");
        // Pinning then takes another way through the driver.
        let pinned = gpu.allocator().pin(vec![5u8; 3]).unwrap();
        assert_eq!(gpu.copy_of(&pinned).unwrap().to_vec().unwrap(), [5; 3]);
    });
}
