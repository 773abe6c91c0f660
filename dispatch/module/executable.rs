//! ROCr's side of a loaded code object.

use std::ffi::CString;
use std::sync::OnceLock;
use std::time::Duration;
use std::{mem, ptr};

use hsa_sys::*;

use super::Externals;
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::Address;
use crate::dispatch::blocking_call;
use crate::dispatch::code_object::{Image, KernelEntry};
use crate::hsa::{Status, call, process};

/// A frozen executable, with the reader and the bytes that it points into. A handle is 0 until
/// its object is made.
pub(super) struct Executable {
    gpu: Agent,
    pub(super) raw: hsa_executable_t,
    reader: hsa_code_object_reader_t,
    /// `None` if the executable is borrowed.
    bytes: Option<Image>,
    /// What the loader has added to the code object's addresses, once a lookup has shown it.
    displacement: OnceLock<u64>,
}

impl Executable {
    /// # Safety
    ///
    /// `bytes` is a well-formed code object.
    pub(super) unsafe fn load(
        gpu: &Agent,
        bytes: Image,
        externals: &Externals,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        process::check_isas()?;
        crate::pools::retry_without_caches(gpu, timeout.into(), || {
            let (owner, bytes) = (gpu.clone(), bytes.clone());
            let externals = Vec::from_iter(externals.addresses());
            // SAFETY: the caller's promise. A load only copies the externals' addresses.
            blocking_call::run(gpu, "the loading of code", timeout.into(), move || unsafe {
                Self::attempt(&owner, bytes, &externals)
            })
        })
    }

    /// # Safety
    ///
    /// As for [`load`](Self::load).
    unsafe fn attempt(gpu: &Agent, bytes: Image, externals: &[(CString, Address)]) -> Result<Self> {
        let profile = hsa_profile_t(gpu.profile()?.0);
        let rounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
        let (start, size, no_options) = (bytes.as_ptr().cast(), bytes.len(), ptr::null());
        let (raw, reader, displacement) = Default::default();
        let mut this = Self { gpu: gpu.clone(), raw, reader, bytes: Some(bytes), displacement };
        // SAFETY: the caller vouches for the bytes, which `this` keeps for as long as the handles.
        unsafe {
            call!(gpu, hsa_code_object_reader_create_from_memory(start, size, &mut this.reader))?;
            call!(gpu, hsa_executable_create_alt(profile, rounding, no_options, &mut this.raw))?;
            for (name, address) in externals {
                let (name, address) =
                    (name.as_ptr(), ptr::with_exposed_provenance_mut(address.0 as usize));
                call!(
                    gpu,
                    hsa_executable_agent_global_variable_define(this.raw, gpu.raw(), name, address)
                )?;
            }
            call!(
                gpu,
                hsa_executable_load_agent_code_object(
                    this.raw,
                    gpu.raw(),
                    this.reader,
                    no_options,
                    ptr::null_mut()
                )
            )?;
            call!(gpu, hsa_executable_freeze(this.raw, no_options))?;
        }
        Ok(this)
    }

    /// Wraps one code object of an executable that someone else keeps and destroys.
    pub(super) fn borrowed(gpu: &Agent, raw: hsa_executable_t) -> Self {
        let (reader, displacement) = Default::default();
        Self { gpu: gpu.clone(), raw, reader, bytes: None, displacement }
    }

    /// The address of a kernel's descriptor. The loader puts a whole code object in one
    /// allocation, so ROCr is asked only for the first.
    pub(super) fn descriptor(&self, kernel: &KernelEntry) -> Result<u64> {
        if let Some(displacement) = self.displacement.get() {
            return Ok(kernel.address.wrapping_add(*displacement));
        }
        let address = self.address(&kernel.symbol(), HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)?;
        self.displacement.get_or_init(|| address.wrapping_sub(kernel.address));
        Ok(address)
    }

    /// The address of the variable that has this symbol.
    pub(super) fn variable(&self, symbol: &str) -> Result<u64> {
        self.address(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)
    }

    fn address(&self, symbol: &str, attribute: hsa_executable_symbol_info_t) -> Result<u64> {
        let (api, gpu) = (self.gpu.api(), self.gpu.raw());
        let failed = |status: Status| {
            status.in_call(
                "hsa_executable_get_symbol_by_name",
                &format_args!("{symbol:?} on {}", self.gpu),
            )
        };
        let name = CString::new(symbol).map_err(|_| failed(Status::INVALID_SYMBOL_NAME))?;
        let _call = process::Call::begin()?;
        let (mut handle, mut address) = (hsa_executable_symbol_t::default(), 0u64);
        // SAFETY: the executable is frozen, the name is a C string, and both attributes are `u64`s.
        unsafe {
            Status::check(api.hsa_executable_get_symbol_by_name(
                self.raw,
                name.as_ptr(),
                &gpu,
                &mut handle,
            ))
            .map_err(failed)?;
            call!(
                self.gpu,
                hsa_executable_symbol_get_info(handle, attribute, (&raw mut address).cast())
            )?;
        }
        Ok(address)
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let (Some(_), Some(_call)) = (&self.bytes, process::Call::begin_in_drop()) else {
            return mem::forget(self.bytes.take());
        };
        // SAFETY: no work runs this code any more. Each handle goes before what it points into.
        unsafe {
            if self.raw.handle != 0 {
                self.gpu.api().hsa_executable_destroy(self.raw);
            }
            if self.reader.handle != 0 {
                self.gpu.api().hsa_code_object_reader_destroy(self.reader);
            }
        }
    }
}
