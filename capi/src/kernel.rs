//! Kernels and what they need.

use std::ffi::c_char;

use hsa::{ArgumentInfo, Kernel};

use crate::boundary::{self, Failure, answer, create, destroy, guard, required};
use crate::module::hsadrv_module_t;
use crate::status::hsadrv_status_t;

/// A kernel, ready to launch. Any number of threads may use it, but for hsadrv_kernel_set.
pub struct hsadrv_kernel_t(pub(crate) Kernel);

/// Number: the address of its descriptor, which is a dispatch packet's `kernel_object`.
pub const HSADRV_KERNEL_RAW: u32 = 600;
/// Number: its arguments, without the hidden ones.
pub const HSADRV_KERNEL_ARGUMENT_COUNT: u32 = 601;
/// Number: the bytes of those arguments when they are packed.
pub const HSADRV_KERNEL_PACKED_SIZE: u32 = 602;
/// Number: the bytes of group memory, before any that a launch adds.
pub const HSADRV_KERNEL_GROUP_MEMORY: u32 = 603;
/// Number: the most work-items in a workgroup.
pub const HSADRV_KERNEL_MAX_WORKGROUP_SIZE: u32 = 604;
/// Number, settable: the bytes of stack for each work-item, for a kernel that recurses.
pub const HSADRV_KERNEL_STACK_SIZE: u32 = 605;

impl hsadrv_kernel_t {
    fn arguments(&self) -> impl Iterator<Item = &ArgumentInfo> {
        self.0.info().explicit_arguments()
    }
}

/// The kernel of this name, which is mangled for C++. Keep it: what needs checking only once is
/// checked here.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_kernel(
    module: Option<&hsadrv_module_t>,
    name: *const c_char,
    kernel: Option<&mut *mut hsadrv_kernel_t>,
) -> hsadrv_status_t {
    create(kernel, || {
        required!(module);
        // SAFETY: the caller passes null or a string.
        Ok(hsadrv_kernel_t(module.0.kernel(unsafe { boundary::text(name, "name") }?)?))
    })
}

/// Gives up the handle. Its launches go on.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_kernel_destroy(kernel: Option<Box<hsadrv_kernel_t>>) {
    destroy(kernel)
}

/// Gets a number, by one of HSADRV_KERNEL_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_kernel_get(
    kernel: Option<&hsadrv_kernel_t>,
    key: u32,
    value: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(value, || {
        required!(kernel);
        Ok(match key {
            HSADRV_KERNEL_RAW => kernel.0.raw(),
            HSADRV_KERNEL_ARGUMENT_COUNT => kernel.arguments().count() as u64,
            HSADRV_KERNEL_PACKED_SIZE => kernel.0.info().explicit_size() as u64,
            HSADRV_KERNEL_GROUP_MEMORY => kernel.0.info().group_segment_size.into(),
            HSADRV_KERNEL_MAX_WORKGROUP_SIZE => kernel.0.info().max_workgroup_size.into(),
            HSADRV_KERNEL_STACK_SIZE => kernel.0.stack_size().into(),
            _ => return Err(Failure::unknown("a kernel's number", key)),
        })
    })
}

/// Sets a number for later launches with this handle, by one of HSADRV_KERNEL_*.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_kernel_set(
    kernel: Option<&mut hsadrv_kernel_t>,
    key: u32,
    value: u64,
) -> hsadrv_status_t {
    guard(|| {
        required!(kernel);
        let too_large = |_| Failure::invalid(format_args!("{value} does not fit 32 bits"));
        kernel.0 = match key {
            HSADRV_KERNEL_STACK_SIZE => {
                kernel.0.clone().with_stack_size(value.try_into().map_err(too_large)?)?
            }
            _ => return Err(Failure::unknown("a kernel's setting", key)),
        };
        Ok(())
    })
}

/// Where argument `index` lies among the packed bytes. `offset` and `size` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_kernel_argument(
    kernel: Option<&hsadrv_kernel_t>,
    index: usize,
    offset: Option<&mut usize>,
    size: Option<&mut usize>,
) -> hsadrv_status_t {
    guard(|| {
        required!(kernel);
        let past_end = || Failure::past_end("argument", index, kernel.arguments().count());
        let argument = kernel.arguments().nth(index).ok_or_else(past_end)?;
        *offset.unwrap_or(&mut 0) = argument.offset as usize;
        *size.unwrap_or(&mut 0) = argument.size as usize;
        Ok(())
    })
}

/// How many workgroups of this size the whole GPU holds at once, if a launch adds `group_memory`
/// bytes to each.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_kernel_occupancy(
    kernel: Option<&hsadrv_kernel_t>,
    workgroup_size: u32,
    group_memory: u32,
    workgroups: Option<&mut u64>,
) -> hsadrv_status_t {
    answer(workgroups, || {
        required!(kernel);
        Ok(kernel.0.occupancy(workgroup_size as usize, group_memory)?.workgroups().into())
    })
}
