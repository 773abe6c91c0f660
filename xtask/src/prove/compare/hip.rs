//! The few calls of HIP's that the comparison makes.

use std::ffi::{CString, c_int};
use std::path::Path;
use std::ptr;

use anyhow::Result;

use super::library::{Handle, Library, call};

const LIMIT_STACK_SIZE: c_int = 0;

pub struct Hip {
    pub(super) library: Library,
}

pub struct HipModule(Handle);

impl Hip {
    pub fn load(file: &Path) -> Result<Self> {
        Ok(Self { library: Library::load(file)? })
    }

    pub fn device_count(&self) -> Result<usize> {
        let mut count = 0;
        // SAFETY: here and below, the types are those of HIP's header.
        unsafe { call!(self, c"hipGetDeviceCount"(&mut count => *mut c_int)) };
        Ok(count.try_into()?)
    }

    pub fn set_device(&self, index: usize) -> Result<()> {
        // SAFETY: as above.
        unsafe { call!(self, c"hipSetDevice"(index.try_into()? => c_int)) };
        Ok(())
    }

    pub fn set_stack_size(&self, bytes: u32) -> Result<()> {
        let bytes = bytes as usize;
        // SAFETY: as above.
        unsafe { call!(self, c"hipDeviceSetLimit"(LIMIT_STACK_SIZE => c_int, bytes => usize)) };
        Ok(())
    }

    /// # Safety
    ///
    /// The bytes are a compiler's output.
    pub unsafe fn load_module(&self, bytes: Vec<u8>) -> Result<HipModule> {
        // HIP may keep pointers into them.
        let (bytes, mut module) = (bytes.leak().as_ptr(), ptr::null_mut());
        // SAFETY: the caller's promise.
        unsafe {
            call!(self, c"hipModuleLoadData"(&mut module => *mut Handle, bytes => *const u8))
        };
        Ok(HipModule(module))
    }

    pub fn function(&self, module: &HipModule, name: &str) -> Result<Handle> {
        let (name, mut function) = (CString::new(name)?, ptr::null_mut());
        // SAFETY: the module is never unloaded.
        unsafe {
            call!(self, c"hipModuleGetFunction"(
                &mut function => *mut Handle, module.0 => Handle, name.as_ptr().cast() => *const u8,
            ))
        };
        Ok(function)
    }

    /// Runs a kernel on a grid of work-items, and returns what it made of `memory`.
    ///
    /// # Safety
    ///
    /// Its one argument is a pointer to a copy of `memory`, to which it keeps.
    pub unsafe fn run(
        &self,
        (module, name): (&HipModule, &str),
        (grid, workgroup, group_memory): ([u32; 3], [u32; 3], u32),
        memory: &[u8],
    ) -> Result<Vec<u8>> {
        let (function, none) = (self.function(module, name)?, ptr::null_mut());
        let (mut out, len) = (ptr::null_mut::<u8>(), memory.len());
        // SAFETY: the memory is the host's, and is read once the kernel has finished.
        unsafe {
            call!(self, c"hipHostMalloc"(&mut out => *mut *mut u8, len => usize, 0 => u32));
            out.copy_from(memory.as_ptr(), len);
            call!(self, c"hipExtModuleLaunchKernel"(
                function => Handle,
                grid[0] => u32, grid[1] => u32, grid[2] => u32,
                workgroup[0] => u32, workgroup[1] => u32, workgroup[2] => u32,
                group_memory as usize => usize,
                none => Handle,
                &[&out] => &[&*mut u8; 1],
                none => Handle, none => Handle, none => Handle, 0 => u32,
            ));
            call!(self, c"hipDeviceSynchronize"());
            Ok(std::slice::from_raw_parts(out, len).to_vec())
        }
    }

    /// The workgroups that a multiprocessor holds.
    pub fn occupancy(&self, module: &HipModule, name: &str, size: u32, bytes: u32) -> Result<u32> {
        let (function, mut count) = (self.function(module, name)?, 0);
        // SAFETY: the function is valid, and an `int` is the size of a `u32`.
        unsafe {
            call!(self, c"hipModuleOccupancyMaxActiveBlocksPerMultiprocessor"(
                &mut count => *mut u32, function => Handle, size => u32, bytes as usize => usize,
            ))
        };
        Ok(count)
    }

    /// A workgroup size of at most `max`, and how many of those the GPU holds.
    pub fn suggestion(&self, module: &HipModule, name: &str, max: u32) -> Result<(u32, u32)> {
        let (function, mut size, mut count) = (self.function(module, name)?, 0, 0);
        // SAFETY: as above.
        unsafe {
            call!(self, c"hipModuleOccupancyMaxPotentialBlockSize"(
                &mut count => *mut u32, &mut size => *mut u32,
                function => Handle, 0 => usize, max => u32,
            ))
        };
        Ok((size, count))
    }
}
