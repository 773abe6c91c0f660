//! A module's variables.

use std::ffi::{c_char, c_void};

use hsa::{CodeObject, Variable};

use crate::boundary::{self, Failure, Text, answer, create, destroy, guard, required};
use crate::ends::range;
use crate::module::{hsadrv_module_t, item_at};
use crate::status::hsadrv_status_t;

/// A global variable in a module. Each use of it waits for the module's earlier launches.
///
/// Any number of threads may use it, but their calls and launches are not ordered with each other.
pub struct hsadrv_variable_t(pub(crate) Variable<u8>);

/// Number: the variable's device address. Work that is given only this address is not tracked.
pub const HSADRV_VARIABLE_ADDRESS: u32 = 700;
/// Number: the variable's size in bytes.
pub const HSADRV_VARIABLE_SIZE: u32 = 701;
/// Number: 1 if it is `__managed__`, so that the host can use its address too, as in HIP.
pub const HSADRV_VARIABLE_IS_MANAGED: u32 = 702;

/// Looks up a variable by name, like hipModuleGetGlobal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_variable(
    module: Option<&hsadrv_module_t>,
    name: *const c_char,
    variable: Option<&mut *mut hsadrv_variable_t>,
) -> hsadrv_status_t {
    create(variable, || {
        required!(module);
        // SAFETY: the caller passes null or a string.
        Ok(hsadrv_variable_t(module.0.variable(unsafe { boundary::text(name, "name") }?)?))
    })
}

/// Like hsadrv_module_variable, but searches only the code object at index `object`. Use it for
/// `static` variables that share a name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_variable_in(
    module: Option<&hsadrv_module_t>,
    object: usize,
    name: *const c_char,
    variable: Option<&mut *mut hsadrv_variable_t>,
) -> hsadrv_status_t {
    create(variable, || {
        required!(module);
        boundary::element(module.0.code(), object, "code object")?;
        // SAFETY: the caller passes null or a string.
        let name = unsafe { boundary::text(name, "name") }?;
        Ok(hsadrv_variable_t(module.0.variable_in(object, name)?))
    })
}

/// Gets the name of the variable at `index`, which is below HSADRV_MODULE_VARIABLE_COUNT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_variable_name(
    module: Option<&hsadrv_module_t>,
    index: usize,
    text: *mut c_char,
    capacity: usize,
    length: Option<&mut usize>,
) -> hsadrv_status_t {
    let find = || {
        required!(module);
        Ok(&item_at(&module.0, CodeObject::variables, index, "variable")?.1.name)
    };
    // SAFETY: the caller gives that much room.
    unsafe { Text { text, capacity, length }.answer(find) }
}

/// Gives up the handle.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_variable_destroy(variable: Option<Box<hsadrv_variable_t>>) {
    destroy(variable)
}

/// Gets a number, by one of HSADRV_VARIABLE_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_variable_get(
    variable: Option<&hsadrv_variable_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(variable);
        match key {
            HSADRV_VARIABLE_ADDRESS => Ok(variable.0.as_ptr().expose_provenance() as u64),
            HSADRV_VARIABLE_SIZE => Ok(variable.0.len() as u64),
            HSADRV_VARIABLE_IS_MANAGED => Ok(variable.0.is_managed().into()),
            _ => Err(Failure::unknown("a variable's number", key)),
        }
    })
}

/// Copies `size` bytes at `offset` to host memory, and waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_variable_read(
    variable: Option<&hsadrv_variable_t>,
    offset: usize,
    data: *mut c_void,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        required!(variable);
        let part = range(offset, size)?;
        // SAFETY: the caller has room for these bytes.
        let to = unsafe { boundary::slice_mut(data.cast(), size, "data") }?;
        Ok(variable.0.read(|bytes| bytes.slice(part)?.copy_to(to))?)
    })
}

/// Copies `size` bytes of host memory to `offset`, and waits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_variable_write(
    variable: Option<&hsadrv_variable_t>,
    offset: usize,
    data: *const c_void,
    size: usize,
) -> hsadrv_status_t {
    guard(|| {
        required!(variable);
        let part = range(offset, size)?;
        // SAFETY: the caller has these bytes.
        let from = unsafe { boundary::slice(data.cast::<u8>(), size, "data") }?;
        Ok(variable.0.write(|bytes| bytes.slice_mut(part)?.copy_from(from))?)
    })
}
