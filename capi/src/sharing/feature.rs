//! Asking whether a machine has a way of sharing.

use hsa::sharing::Feature;

use crate::boundary::{Failure, guard, required};
use crate::gpu::hsadrv_gpu_t;
use crate::status::hsadrv_status_t;

/// Exporting and importing IPC handles.
pub const HSADRV_FEATURE_IPC: u32 = 0;
/// Exporting a dma-buf.
pub const HSADRV_FEATURE_DMA_BUF_EXPORT: u32 = 1;
/// Importing a dma-buf.
pub const HSADRV_FEATURE_DMA_BUF_IMPORT: u32 = 2;
/// Mapping physical memory into reserved addresses.
pub const HSADRV_FEATURE_VMM: u32 = 3;
/// Shared virtual memory.
pub const HSADRV_FEATURE_SVM: u32 = 4;

/// Succeeds if the GPU supports `feature`, one of HSADRV_FEATURE_*. Otherwise it returns
/// HSADRV_ERROR_UNSUPPORTED, and hsadrv_last_error says why.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_gpu_require(gpu: Option<&hsadrv_gpu_t>, feature: u32) -> hsadrv_status_t {
    guard(|| {
        required!(gpu);
        let feature = match feature {
            HSADRV_FEATURE_IPC => Feature::Ipc,
            HSADRV_FEATURE_DMA_BUF_EXPORT => Feature::DmaBufExport,
            HSADRV_FEATURE_DMA_BUF_IMPORT => Feature::DmaBufImport,
            HSADRV_FEATURE_VMM => Feature::Vmm,
            HSADRV_FEATURE_SVM => Feature::Svm,
            _ => return Err(Failure::unknown("a feature", feature)),
        };
        Ok(feature.require(&gpu.0)?)
    })
}
