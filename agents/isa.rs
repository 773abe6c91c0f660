//! An agent's instruction sets.

use std::ffi::c_void;

use hsa_sys::{
    HSA_ISA_INFO_NAME, HSA_WAVEFRONT_INFO_SIZE, hsa_isa_info_t, hsa_isa_t, hsa_status_t,
};

use crate::Result;
use crate::agents::{Agent, Profile, RoundingMode, Target};
use crate::hsa::attribute::{Subject, collect};
use crate::hsa::{MachineModel, attributes, call, format_as, process};

/// An instruction set that an agent runs.
#[doc(alias = "hsa_isa_t")]
#[derive(Debug, Clone)]
pub struct Isa {
    agent: Agent,
    raw: hsa_isa_t,
}

impl Isa {
    pub(crate) fn all(agent: &Agent) -> Result<Vec<Self>> {
        process::check_isas()?;
        let api = agent.api();
        // SAFETY: the agent is valid, and the runtime visits its ISAs before it returns.
        let handles =
            unsafe { collect(|visit, data| api.hsa_agent_iterate_isas(agent.raw(), visit, data)) }
                .map_err(|status| status.in_call("hsa_agent_iterate_isas", agent))?;
        Ok(handles.into_iter().map(|raw| Self { agent: agent.clone(), raw }).collect())
    }

    /// The raw handle.
    pub fn raw(&self) -> hsa_isa_t {
        self.raw
    }

    /// The full name, such as `amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-`.
    #[doc(alias = "HSA_ISA_INFO_NAME")]
    pub fn name(&self) -> Result<String> {
        // Runtimes differ in whether the length counts the NUL.
        let mut name = vec![0u8; self.name_length()? as usize + 1];
        let out = name.as_mut_ptr().cast();
        // SAFETY: there is room for the name and its NUL.
        unsafe { call!(self.agent, hsa_isa_get_info_alt(self.raw, HSA_ISA_INFO_NAME, out))? };
        Ok(String::from_utf8_lossy(&name).trim_end_matches('\0').to_owned())
    }

    /// The processor and its features.
    pub fn target(&self) -> Result<Target> {
        Ok(Target::parse(&self.name()?))
    }

    /// The sizes of wavefront, in work-items.
    pub fn wavefront_sizes(&self) -> Result<Vec<u32>> {
        process::check_isas()?;
        let api = self.agent.api();
        // SAFETY: the ISA is valid, and the runtime visits its wavefronts before it returns.
        let wavefronts =
            unsafe { collect(|visit, data| api.hsa_isa_iterate_wavefronts(self.raw, visit, data)) }
                .map_err(|status| status.in_call("hsa_isa_iterate_wavefronts", self))?;
        let size = |wavefront| {
            let mut size = 0u32;
            let out = (&raw mut size).cast();
            // SAFETY: the runtime gave the handle, and this attribute is a `u32`.
            unsafe {
                call!(self.agent, hsa_wavefront_get_info(wavefront, HSA_WAVEFRONT_INFO_SIZE, out))?
            };
            Ok(size)
        };
        wavefronts.into_iter().map(size).collect()
    }

    /// The widths of address that it supports.
    pub fn machine_models(&self) -> Result<Vec<MachineModel>> {
        Ok(members(self.machine_model_table()?, MachineModel))
    }

    /// The profiles that it supports.
    pub fn profiles(&self) -> Result<Vec<Profile>> {
        Ok(members(self.profile_table()?, Profile))
    }

    /// The default rounding modes that it supports.
    pub fn rounding_modes(&self) -> Result<Vec<RoundingMode>> {
        Ok(members(self.rounding_mode_table()?, RoundingMode))
    }

    /// The default rounding modes that it supports in the base profile.
    pub fn base_rounding_modes(&self) -> Result<Vec<RoundingMode>> {
        Ok(members(self.base_rounding_mode_table()?, RoundingMode))
    }
}

/// Reads a table that has a `bool` for each value of an enumeration.
fn members<T, const N: usize>(table: [u8; N], value: fn(u32) -> T) -> Vec<T> {
    (0..).zip(table).filter(|&(_, present)| present != 0).map(|(index, _)| value(index)).collect()
}

attributes! {
    Isa;
    /// Whether `f16` arithmetic is at least as fast as `f32`.
    pub fast_f16: bool = HSA_ISA_INFO_FAST_F16_OPERATION;
    /// The most work-items along each dimension of a workgroup.
    pub workgroup_max_dimensions: [u16; 3] = HSA_ISA_INFO_WORKGROUP_MAX_DIM;
    /// The most work-items in a workgroup.
    pub workgroup_max_size: u32 = HSA_ISA_INFO_WORKGROUP_MAX_SIZE;
    /// The most work-items along each dimension of a grid.
    pub grid_max_dimensions: [u32; 3] = HSA_ISA_INFO_GRID_MAX_DIM;
    /// The most work-items in a grid.
    pub grid_max_size: u64 = HSA_ISA_INFO_GRID_MAX_SIZE;
    /// The most fine-grained barriers in a workgroup.
    pub fbarrier_max_size: u32 = HSA_ISA_INFO_FBARRIER_MAX_SIZE;

    name_length: u32 = HSA_ISA_INFO_NAME_LENGTH;
    machine_model_table: [u8; 2] = HSA_ISA_INFO_MACHINE_MODELS;
    profile_table: [u8; 2] = HSA_ISA_INFO_PROFILES;
    rounding_mode_table: [u8; 3] = HSA_ISA_INFO_DEFAULT_FLOAT_ROUNDING_MODES;
    base_rounding_mode_table: [u8; 3] = HSA_ISA_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES;
}

impl Subject for Isa {
    fn is_in_isa_table(&self, _: u32) -> bool {
        true
    }

    unsafe fn get_info(&self, id: u32, answer: *mut c_void) -> hsa_status_t {
        // SAFETY: an ISA lasts as long as the runtime, and the caller gives room for the answer.
        unsafe { self.agent.api().hsa_isa_get_info_alt(self.raw, hsa_isa_info_t(id), answer) }
    }
}

format_as!(Display for Isa, |isa| "an ISA of {}", isa.agent);
