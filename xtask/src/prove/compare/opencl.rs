//! AMD's OpenCL runtime, which alone reads the records of OpenCL's `printf`.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Context, Result, ensure};

use super::library::{Handle, Library, call};

const DEVICE_TYPE_GPU: u64 = 1 << 2;
const MEM_COPY_HOST_PTR: u64 = 1 << 5;

pub struct OpenCl {
    library: Library,
    devices: Vec<Handle>,
}

/// A code object on one GPU, with a queue. Nothing is released.
pub struct Program<'a> {
    library: &'a Library,
    context: Handle,
    queue: Handle,
    program: Handle,
}

/// Calls a function that returns a new object, and a status through its last argument.
macro_rules! create {
    ($owner:expr, $name:literal($($argument:expr => $ty:ty),* $(,)?)) => {{
        let mut status = 0;
        let object = call!($owner, $name($($argument => $ty,)* &mut status => *mut i32) -> Handle);
        ensure!(status == 0, "{:?} gave error {status}", $name);
        object
    }};
}

impl OpenCl {
    pub fn load(file: &Path) -> Result<Self> {
        let mut this = Self { library: Library::load(file)?, devices: vec![null_mut(); 64] };
        let (mut platform, mut count) = (null_mut(), 0);
        // SAFETY: here and below, the types are those of OpenCL's header.
        unsafe {
            call!(this, c"clIcdGetPlatformIDsKHR"(
                1 => u32, &mut platform => *mut Handle, &mut count => *mut u32,
            ));
            call!(this, c"clGetDeviceIDs"(
                platform => Handle, DEVICE_TYPE_GPU => u64,
                this.devices.len() as u32 => u32, this.devices.as_mut_ptr() => *mut Handle,
                &mut count => *mut u32,
            ));
        }
        this.devices.truncate(count as usize);
        Ok(this)
    }

    /// # Safety
    ///
    /// The bytes are a compiler's output.
    pub unsafe fn program(&self, gpu: usize, bytes: &[u8]) -> Result<Program<'_>> {
        let (device, none) = (self.devices.get(gpu).context("OpenCL lacks the GPU")?, null_mut());
        // SAFETY: as above, and the caller's promise.
        unsafe {
            let context = create!(self, c"clCreateContext"(
                none => Handle, 1 => u32, device => &Handle, none => Handle, none => Handle,
            ));
            let queue = create!(self, c"clCreateCommandQueue"(
                context => Handle, *device => Handle, 0 => u64,
            ));
            let program = create!(self, c"clCreateProgramWithBinary"(
                context => Handle, 1 => u32, device => &Handle,
                &bytes.len() => &usize, &bytes.as_ptr() => &*const u8, none => Handle,
            ));
            call!(self, c"clBuildProgram"(
                program => Handle, 1 => u32, device => &Handle,
                none => Handle, none => Handle, none => Handle,
            ));
            Ok(Program { library: &self.library, context, queue, program })
        }
    }
}

impl Program<'_> {
    /// Runs a kernel on a row of work-items, and returns what it made of `memory`.
    ///
    /// # Safety
    ///
    /// Its one argument is a pointer to a copy of `memory`, to which it keeps.
    pub unsafe fn run(
        &self,
        name: &str,
        (items, workgroup): (usize, usize),
        memory: &[u8],
    ) -> Result<Vec<u8>> {
        let (name, mut out, none) = (CString::new(name)?, memory.to_vec(), null_mut());
        // SAFETY: as above. The read blocks until the kernel has finished.
        unsafe {
            let kernel = create!(self, c"clCreateKernel"(
                self.program => Handle, name.as_ptr() => *const c_char,
            ));
            let buffer = create!(self, c"clCreateBuffer"(
                self.context => Handle, MEM_COPY_HOST_PTR => u64,
                memory.len() => usize, memory.as_ptr() => *const u8,
            ));
            call!(self, c"clSetKernelArg"(
                kernel => Handle, 0 => u32, size_of::<Handle>() => usize, &buffer => &Handle,
            ));
            call!(self, c"clEnqueueNDRangeKernel"(
                self.queue => Handle, kernel => Handle,
                1 => u32, none => Handle, &items => &usize, &workgroup => &usize,
                0 => u32, none => Handle, none => Handle,
            ));
            call!(self, c"clEnqueueReadBuffer"(
                self.queue => Handle, buffer => Handle, 1 => u32,
                0 => usize, out.len() => usize, out.as_mut_ptr() => *mut u8,
                0 => u32, none => Handle, none => Handle,
            ));
        }
        Ok(out)
    }
}
