//! Code that someone else has loaded. ROCr's loader says which bytes it came from.

use std::ffi::c_void;
use std::sync::Arc;
use std::{ptr, slice};

use hsa_sys::*;

use super::Module;
use super::executable::Executable;
use super::program::Program;
use super::unit::Unit;
use crate::agents::Agent;
use crate::dispatch::code_object::unsupported;
use crate::dispatch::{CodeObject, Kernel};
use crate::hsa::attribute::collect;
use crate::hsa::{Status, call, process};
use crate::pools::Allocator;
use crate::{Error, Result};

impl Module {
    /// Wraps an `executable` that other code, such as HIP, has loaded on the GPU of `allocator`.
    /// This runs no constructors or destructors, and a drop unloads nothing.
    ///
    /// # Safety
    ///
    /// `executable` is frozen, and was loaded from a compiler's output that is still in memory, as
    /// it is while its code object readers live. It stays loaded until the module and its kernels
    /// and variables are gone, and their work has finished.
    ///
    /// The owner's work is not tracked, nor is the work of another module that borrows the same
    /// executable. Neither may race with this module's work on the variables.
    pub unsafe fn borrow_raw(allocator: &Allocator, executable: hsa_executable_t) -> Result<Self> {
        let gpu = allocator.agent();
        // SAFETY: the caller's promise.
        let code = unsafe { Loader::of(gpu)?.code_in(executable) }?;
        if code.is_empty() {
            return Err(unsupported(format_args!("the executable has no code for {gpu}")).into());
        }
        let units =
            code.iter().map(|_| Unit::loaded(Executable::borrowed(gpu, executable))).collect();
        let program = Program::of(allocator, code, units)?;
        Ok(Self::over(&Arc::new(program), ()))
    }
}

impl Kernel {
    /// The kernel that someone else has loaded on the GPU of `allocator`, by the address of its
    /// descriptor: a dispatch packet's `kernel_object`. Its launches are checked like any other.
    ///
    /// # Safety
    ///
    /// As for [`Module::borrow_raw`], for the executable that has the address, if any does.
    pub unsafe fn borrow_raw(allocator: &Allocator, descriptor: u64) -> Result<Self> {
        let _call = process::Call::begin()?;
        let gpu = allocator.agent();
        let none = || unsupported(format_args!("{gpu} has no kernel at {descriptor:#x}"));
        let executable = Loader::of(gpu)?.executable_at(descriptor).ok_or_else(none)?;
        // SAFETY: the caller's promise.
        let module = unsafe { Module::borrow_raw(allocator, executable) }?;
        let program = &module.0.program;
        let is_wanted = |&index: &usize| program.descriptor(index).is_ok_and(|it| it == descriptor);
        module.kernel_at((0..program.kernels.len()).find(is_wanted).ok_or_else(none)?)
    }
}

/// AMD's loader extension.
struct Loader<'a> {
    gpu: &'a Agent,
    table: hsa_ven_amd_loader_1_01_pfn_t,
}

impl<'a> Loader<'a> {
    fn of(gpu: &'a Agent) -> Result<Self> {
        let mut table = hsa_ven_amd_loader_1_01_pfn_t::default();
        let (id, size, out) =
            (HSA_EXTENSION_AMD_LOADER.0 as u16, size_of_val(&table), &raw mut table);
        // SAFETY: ROCr writes no more than the size that it is given.
        unsafe { call!(gpu, hsa_system_get_major_extension_table(id, 1, size, out.cast()))? };
        Ok(Self { gpu, table })
    }

    fn executable_at(&self, address: u64) -> Option<hsa_executable_t> {
        let (query, mut found) =
            (self.table.hsa_ven_amd_loader_query_executable?, Default::default());
        // SAFETY: any address may be asked about.
        let status = unsafe { query(ptr::without_provenance(address as usize), &mut found) };
        Status::check(status).ok().map(|()| found)
    }

    /// # Safety
    ///
    /// As for [`Module::borrow_raw`].
    unsafe fn code_in(&self, executable: hsa_executable_t) -> Result<Vec<CodeObject>> {
        let mut code = Vec::new();
        // SAFETY: the caller keeps the executable and its bytes. Each attribute has 64 bits.
        unsafe {
            for object in self.objects_in(executable)? {
                let agent = self.get(object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT);
                // A code object with program scope has no agent, and no kernels.
                if !agent.is_ok_and(|agent| agent == self.gpu.raw().handle) {
                    continue;
                }
                let [start, size] = [
                    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE,
                    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE,
                ]
                .map(|attribute| self.get(object, attribute));
                let start = ptr::with_exposed_provenance(start? as usize);
                code.push(CodeObject::parse(slice::from_raw_parts(start, size? as usize))?);
            }
        }
        Ok(code)
    }

    /// # Safety
    ///
    /// The executable lives.
    unsafe fn objects_in(&self, executable: hsa_executable_t) -> Result<Vec<Object>> {
        type Visit = (unsafe extern "C" fn(Object, *mut c_void) -> hsa_status_t, *mut c_void);
        unsafe extern "C" fn relay(
            _: hsa_executable_t,
            it: Object,
            to: *mut c_void,
        ) -> hsa_status_t {
            // SAFETY: `to` is the pair below, whose visitor takes its own data.
            unsafe {
                let (visit, data) = *to.cast::<Visit>();
                visit(it, data)
            }
        }
        let iterate = self.table.hsa_ven_amd_loader_executable_iterate_loaded_code_objects;
        let iterate = iterate.ok_or_else(too_old)?;
        // SAFETY: the caller's promise, and ROCr calls back before it returns.
        let objects = unsafe {
            collect(|visit, data| {
                let mut to: Visit = (visit.expect("`collect` gives a visitor"), data);
                iterate(executable, Some(relay), (&raw mut to).cast())
            })
        };
        objects.map_err(|status| status.in_call(ITERATE, self.gpu))
    }

    /// # Safety
    ///
    /// The object lives, and the attribute has 64 bits.
    unsafe fn get(&self, object: Object, attribute: Attribute) -> Result<u64> {
        let get = self.table.hsa_ven_amd_loader_loaded_code_object_get_info.ok_or_else(too_old)?;
        let mut value = 0u64;
        let _call = process::Call::begin()?;
        // SAFETY: the caller's promise.
        Status::check(unsafe { get(object, attribute, (&raw mut value).cast()) })
            .map_err(|status| status.in_call(GET_INFO, self.gpu))?;
        Ok(value)
    }
}

type Object = hsa_loaded_code_object_t;
type Attribute = hsa_ven_amd_loader_loaded_code_object_info_t;

const ITERATE: &str = "hsa_ven_amd_loader_executable_iterate_loaded_code_objects";
const GET_INFO: &str = "hsa_ven_amd_loader_loaded_code_object_get_info";

fn too_old() -> Error {
    let reason = "ROCr's loader does not describe what it has loaded".into();
    Error::Unsupported { feature: "borrowing code", reason }
}
