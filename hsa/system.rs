//! Attributes of the runtime as a whole.

use std::ffi::c_void;

use hsa_sys::{hsa_extension_t, hsa_status_t, hsa_system_info_t};

use crate::hsa::attribute::{Answer, Decode, Subject};
use crate::hsa::{Instance, attributes, open_enum};

impl Subject for Instance {
    unsafe fn get_info(&self, id: u32, answer: *mut c_void) -> hsa_status_t {
        // SAFETY: the runtime is open, and the caller gives room for the answer.
        unsafe { self.api().hsa_system_get_info(hsa_system_info_t(id), answer) }
    }
}

attributes! {
    Instance;
    /// The major version that the runtime reports. It says little about its features.
    pub version_major: u16 = HSA_SYSTEM_INFO_VERSION_MAJOR;
    /// The minor version that the runtime reports.
    pub version_minor: u16 = HSA_SYSTEM_INFO_VERSION_MINOR;
    /// The major version of AMD's extensions. Needs ROCm 6.1.
    pub extension_version_major: u16 = HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR;
    /// The minor version of AMD's extensions. Needs ROCm 6.1.
    pub extension_version_minor: u16 = HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR;
    /// The system clock, in ticks.
    pub timestamp: u64 = HSA_SYSTEM_INFO_TIMESTAMP;
    /// Ticks of the system clock in a second.
    pub timestamp_frequency: u64 = HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY;
    /// The longest wait on a signal, in ticks.
    pub signal_max_wait: u64 = HSA_SYSTEM_INFO_SIGNAL_MAX_WAIT;
    /// The byte order.
    pub endianness: Endianness = HSA_SYSTEM_INFO_ENDIANNESS;
    /// The width of addresses.
    pub machine_model: MachineModel = HSA_SYSTEM_INFO_MACHINE_MODEL;
    /// The extensions that the runtime supports.
    pub extensions: Extensions = HSA_SYSTEM_INFO_EXTENSIONS;
    /// Whether every GPU supports shared virtual memory.
    pub supports_svm: bool = HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED;
    /// Whether every GPU reaches ordinary host memory without a grant.
    pub svm_accessible_by_default: bool = HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT;
    /// Whether spinning waits use the `mwaitx` instruction. Needs ROCm 5.6.
    pub mwaitx_enabled: bool = HSA_AMD_SYSTEM_INFO_MWAITX_ENABLED;
    /// Whether memory can be exported as a dma-buf. Needs ROCm 5.6.
    pub supports_dmabuf: bool = HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED;
    /// Whether addresses can be reserved and mapped by hand. Needs ROCm 6.0.
    pub supports_vmm: bool = HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED;
    /// Whether GPUs retry after a page fault. Needs ROCm 6.0.
    pub xnack_enabled: bool = HSA_AMD_SYSTEM_INFO_XNACK_ENABLED;
}

open_enum! {
    /// A byte order.
    Endianness {
        /// The least significant byte comes first.
        LITTLE = HSA_ENDIANNESS_LITTLE,
        /// The most significant byte comes first.
        BIG = HSA_ENDIANNESS_BIG,
    }
}

open_enum! {
    /// A width of addresses.
    MachineModel {
        /// 32 bits.
        SMALL = HSA_MACHINE_MODEL_SMALL,
        /// 64 bits.
        LARGE = HSA_MACHINE_MODEL_LARGE,
    }
}

/// A set of HSA extensions.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Extensions([u8; 128]);

impl Extensions {
    /// Whether the set holds `extension`.
    pub fn contains(&self, extension: hsa_extension_t) -> bool {
        let bit = extension.0 as usize;
        self.0.get(bit / 8).is_some_and(|byte| byte >> (bit % 8) & 1 != 0)
    }
}

impl Decode for Extensions {
    #[cfg(test)]
    const SIZE: usize = 128;
    fn decode(answer: &Answer) -> Self {
        Self(answer.read())
    }
}
