//! What a kernel's metadata says of its arguments.

use std::ffi::c_char;

use hsa::ArgumentInfo;

use crate::boundary::{Failure, Outcome, Text, answer, guard, present, required};
use crate::kernel::hsadrv_kernel_t;
use crate::status::hsadrv_status_t;

/// Number: 1 if the source declares the argument as a pointer to const, and otherwise 0.
pub const HSADRV_PARAMETER_IS_CONST: u32 = 1600;
/// Number: for a pointer to group memory, the alignment of what it points to.
pub const HSADRV_PARAMETER_POINTEE_ALIGNMENT: u32 = 1601;
/// Text: the metadata's kind, such as "by_value", "global_buffer" or "dynamic_shared_pointer".
pub const HSADRV_PARAMETER_KIND: u32 = 1650;
/// Text: its name, if the compiler kept it.
pub const HSADRV_PARAMETER_NAME: u32 = 1651;
/// Text: its type in the source language, if the compiler kept it.
pub const HSADRV_PARAMETER_TYPE_NAME: u32 = 1652;
/// Text: where a pointer points, such as "global", "constant" or "local".
pub const HSADRV_PARAMETER_ADDRESS_SPACE: u32 = 1653;
/// Text: "read_only", "write_only" or "read_write", where the compiler knows.
pub const HSADRV_PARAMETER_ACCESS: u32 = 1654;

fn argument_at(kernel: Option<&hsadrv_kernel_t>, index: usize) -> Outcome<&ArgumentInfo> {
    required!(kernel);
    let found = kernel.current().info().explicit_arguments().nth(index);
    found.ok_or_else(|| Failure::past_end("argument", index, kernel.current().argument_count()))
}

fn known<T>(value: Option<T>, what: &str) -> Outcome<T> {
    present(value, "the argument's metadata", what)
}

/// Gets the `offset` and `size` in bytes of argument `index` within a launch's `packed`. Either
/// pointer may be null.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_kernel_argument(
    kernel: Option<&hsadrv_kernel_t>,
    index: usize,
    offset: Option<&mut usize>,
    size: Option<&mut usize>,
) -> hsadrv_status_t {
    guard(|| {
        let argument = argument_at(kernel, index)?;
        *offset.unwrap_or(&mut 0) = argument.offset as usize;
        *size.unwrap_or(&mut 0) = argument.size as usize;
        Ok(())
    })
}

/// Gets a number of argument `index`, by one of HSADRV_PARAMETER_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_kernel_argument_get(
    kernel: Option<&hsadrv_kernel_t>,
    index: usize,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        let argument = argument_at(kernel, index)?;
        Ok(match key {
            HSADRV_PARAMETER_IS_CONST => argument.is_const.into(),
            HSADRV_PARAMETER_POINTEE_ALIGNMENT => {
                known(argument.pointee_alignment, "alignment")?.into()
            }
            _ => return Err(Failure::unknown("an argument's number", key)),
        })
    })
}

/// Gets text of argument `index`, by one of HSADRV_PARAMETER_*.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_kernel_argument_get_text(
    kernel: Option<&hsadrv_kernel_t>,
    index: usize,
    key: u32,
    text: *mut c_char,
    capacity: usize,
    length: Option<&mut usize>,
) -> hsadrv_status_t {
    let find = || {
        let argument = argument_at(kernel, index)?;
        match key {
            HSADRV_PARAMETER_KIND => Ok(&argument.kind),
            HSADRV_PARAMETER_NAME => known(argument.name.as_ref(), "name"),
            HSADRV_PARAMETER_TYPE_NAME => known(argument.type_name.as_ref(), "type"),
            HSADRV_PARAMETER_ADDRESS_SPACE => {
                known(argument.address_space.as_ref(), "address space")
            }
            HSADRV_PARAMETER_ACCESS => known(argument.access.as_ref(), "access"),
            _ => Err(Failure::unknown("an argument's text", key)),
        }
    };
    // SAFETY: the caller gives that much room.
    unsafe { Text { text, capacity, length }.answer(find) }
}
