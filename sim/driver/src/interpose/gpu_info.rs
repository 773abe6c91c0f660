//! What libdrm says that a GPU is.

use std::ffi::c_int;

use super::drm::Device;
use crate::GPU_CLOCK_KHZ;

const FUSION: u64 = 1;

/// `struct amdgpu_gpu_info`.
#[repr(C)]
struct GpuInfo {
    asic_id: u32,
    revisions: [u32; 2],
    family_id: u32,
    ids_flags: u64,
    max_clocks_khz: [u64; 2],
    graphics_pipeline: [u32; 8],
    gpu_counter_freq: u32,
    graphics_layout: [u32; 85],
}

const _: () = assert!(size_of::<GpuInfo>() == 416);

#[unsafe(no_mangle)]
unsafe extern "C" fn amdgpu_query_gpu_info(device: Option<&Device>, info: *mut GpuInfo) -> c_int {
    let Some(Device { model, .. }) = device else { return -libc::EINVAL };
    let answer = GpuInfo {
        asic_id: model.device_id,
        revisions: [model.revision; 2],
        family_id: model.family(),
        ids_flags: if model.is_apu { FUSION } else { 0 },
        max_clocks_khz: [model.mhz, model.memory_mhz].map(|mhz| u64::from(mhz) * 1000),
        graphics_pipeline: [0; 8],
        gpu_counter_freq: GPU_CLOCK_KHZ,
        graphics_layout: [0; 85],
    };
    // SAFETY: the caller passes a place to write to.
    unsafe { info.write(answer) };
    0
}
