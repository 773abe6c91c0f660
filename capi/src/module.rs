//! Loading code.

use std::ffi::{c_char, c_void};
use std::ptr;

use hsa::{CodeFile, CodeObject, Externals, Module};

use crate::boundary::{self, Failure, Outcome, answer, create, destroy, required};
use crate::buffer::hsadrv_buffer_t;
use crate::gpu::hsadrv_gpu_t;
use crate::status::hsadrv_status_t;

/// Code that is loaded on one GPU. Any number of threads may use it.
pub struct hsadrv_module_t(pub(crate) Module);

/// Number: how many code objects the module has. There is one for each translation unit.
pub const HSADRV_MODULE_CODE_OBJECT_COUNT: u32 = 1200;
/// Number: the kernels of all its code objects.
pub const HSADRV_MODULE_KERNEL_COUNT: u32 = 1201;
/// Number: the variables that its code objects define.
pub const HSADRV_MODULE_VARIABLE_COUNT: u32 = 1202;

/// Gives memory to a variable that a module declares but does not define. Set either `buffer` or
/// `address`. Its layout is final.
#[repr(C)]
pub struct hsadrv_external_t {
    /// The variable's name.
    pub name: *const c_char,
    /// The variable's memory, which the module keeps alive. While the code is loaded, use it
    /// through hsadrv_module_variable: the module's launches are not ordered with calls on the
    /// buffer.
    pub buffer: *const hsadrv_buffer_t,
    /// Untracked memory, which the caller keeps alive until the module's destructors have run.
    pub address: *mut c_void,
}

impl hsadrv_external_t {
    /// # Safety
    ///
    /// Its fields are null, or what they say.
    unsafe fn define(&self, externals: &mut Externals) -> Outcome {
        // SAFETY: the caller's promise. No reference to the bytes of the part is ever made.
        unsafe {
            let name = boundary::text(self.name, "name")?;
            match (self.buffer.as_ref(), self.address.is_null()) {
                (Some(buffer), true) => externals.define(name, buffer.bytes.part_unchecked(..)?),
                (None, false) => externals.define_raw(name, self.address.into()),
                _ => return Err(Failure::invalid("give one of `buffer` and `address`")),
            };
        }
        Ok(())
    }
}

/// # Safety
///
/// The file is a compiler's output, and there are `count` definitions.
unsafe fn load(
    gpu: &hsadrv_gpu_t,
    file: &CodeFile<'_>,
    definitions: *const hsadrv_external_t,
    count: usize,
) -> Outcome<hsadrv_module_t> {
    let mut externals = Externals::new();
    // SAFETY: the caller's promise.
    unsafe {
        for (index, it) in boundary::slice(definitions, count, "externals")?.iter().enumerate() {
            it.define(&mut externals).map_err(|failure| failure.at("externals", index))?;
        }
        Ok(hsadrv_module_t(gpu.0.load_with(file, &mut externals)?))
    }
}

fn count<T>(module: &Module, list: fn(&CodeObject) -> &[T]) -> usize {
    module.code().iter().map(|code| list(code).len()).sum()
}

/// The item at `index` of the code objects' lists in a row, after the index of its code object.
pub(crate) fn item_at<'a, T>(
    module: &'a Module,
    list: fn(&CodeObject) -> &[T],
    index: usize,
    what: &str,
) -> Outcome<(usize, &'a T)> {
    let mut left = index;
    for (object, items) in module.code().iter().map(list).enumerate() {
        match items.get(left) {
            Some(item) => return Ok((object, item)),
            None => left -= items.len(),
        }
    }
    Err(Failure::past_end(what, index, count(module, list)))
}

/// Loads a code object, an offload bundle, or a HIP program or library, and runs its constructors.
/// `data` is not needed afterwards. The library cannot check the machine code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_load(
    gpu: Option<&hsadrv_gpu_t>,
    data: *const c_void,
    size: usize,
    module: Option<&mut *mut hsadrv_module_t>,
) -> hsadrv_status_t {
    // SAFETY: the caller's promise, and there is no external.
    unsafe { hsadrv_module_load_with(gpu, data, size, ptr::null(), 0, module) }
}

/// Like hsadrv_module_load, from a file. Nothing may write to the file while the code is loaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_load_file(
    gpu: Option<&hsadrv_gpu_t>,
    path: *const c_char,
    module: Option<&mut *mut hsadrv_module_t>,
) -> hsadrv_status_t {
    // SAFETY: the caller's promise, and there is no external.
    unsafe { hsadrv_module_load_file_with(gpu, path, ptr::null(), 0, module) }
}

/// Like hsadrv_module_load, for code that declares variables which `externals` define. The code
/// does not say how large those are, so their sizes are not checked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_load_with(
    gpu: Option<&hsadrv_gpu_t>,
    data: *const c_void,
    size: usize,
    externals: *const hsadrv_external_t,
    external_count: usize,
    module: Option<&mut *mut hsadrv_module_t>,
) -> hsadrv_status_t {
    create(module, || {
        required!(gpu);
        // SAFETY: the caller has these bytes and externals, and vouches for the code.
        unsafe {
            let file = CodeFile::new(boundary::slice(data.cast(), size, "data")?)?;
            load(gpu, &file, externals, external_count)
        }
    })
}

/// Like hsadrv_module_load_file, with `externals` as for hsadrv_module_load_with.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_load_file_with(
    gpu: Option<&hsadrv_gpu_t>,
    path: *const c_char,
    externals: *const hsadrv_external_t,
    external_count: usize,
    module: Option<&mut *mut hsadrv_module_t>,
) -> hsadrv_status_t {
    create(module, || {
        required!(gpu);
        // SAFETY: the caller has this string and these externals, and vouches for the file.
        unsafe {
            load(gpu, &CodeFile::open(boundary::path(path, "path")?)?, externals, external_count)
        }
    })
}

/// Gives up the handle. The code stays until its kernels, variables and work are gone.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_module_destroy(module: Option<Box<hsadrv_module_t>>) {
    destroy(module)
}

/// Gets a number, by one of HSADRV_MODULE_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_module_get(
    module: Option<&hsadrv_module_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(module);
        Ok(match key {
            HSADRV_MODULE_CODE_OBJECT_COUNT => module.0.code().len(),
            HSADRV_MODULE_KERNEL_COUNT => count(&module.0, CodeObject::kernels),
            HSADRV_MODULE_VARIABLE_COUNT => count(&module.0, CodeObject::variables),
            _ => return Err(Failure::unknown("a module's number", key)),
        } as u64)
    })
}

/// Gets the handle of the `hsa_executable_t` of the code object at `index`, which is below
/// HSADRV_MODULE_CODE_OBJECT_COUNT.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_module_raw(
    module: Option<&hsadrv_module_t>,
    index: usize,
    raw: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(raw, || {
        required!(module);
        boundary::element(module.0.code(), index, "executable")?;
        Ok(module.0.raw_in(index)?.handle)
    })
}
