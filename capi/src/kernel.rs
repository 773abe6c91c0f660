//! Kernels and what they need.

use std::ffi::c_char;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex};

use hsa::{CodeObject, Kernel};

use crate::boundary::{
    self, Failure, Outcome, Text, answer, create, destroy, guard, lock, present, required, shared,
};
use crate::module::{hsadrv_module_t, item_at};
use crate::status::hsadrv_status_t;

/// A kernel, ready to launch. Any number of threads may use it.
pub struct hsadrv_kernel_t {
    /// One of `versions`, so that a launch takes no lock.
    current: AtomicPtr<Version>,
    /// The kernel with each of the settings that it has had, the original first. They stay, since
    /// another thread may be launching any of them.
    versions: Mutex<Vec<Arc<Version>>>,
}

struct Version {
    kernel: Kernel,
    has_host_services: bool,
}

/// Number: the address of its descriptor, which is a dispatch packet's `kernel_object`.
pub const HSADRV_KERNEL_RAW: u32 = 600;
/// Number: how many arguments the kernel takes, without the hidden ones that the compiler adds.
pub const HSADRV_KERNEL_ARGUMENT_COUNT: u32 = 601;
/// Number: the size in bytes of the kernel's arguments, as a launch's `packed` holds them.
pub const HSADRV_KERNEL_PACKED_SIZE: u32 = 602;
/// Number: the bytes of group memory, before any that a launch adds.
pub const HSADRV_KERNEL_GROUP_MEMORY: u32 = 603;
/// Number: the most work-items in a workgroup.
pub const HSADRV_KERNEL_MAX_WORKGROUP_SIZE: u32 = 604;
/// Number, settable: the bytes of stack for each work-item, for a kernel that recurses.
pub const HSADRV_KERNEL_STACK_SIZE: u32 = 605;
/// Number: the largest stack that the GPU allows, in bytes.
pub const HSADRV_KERNEL_MAX_STACK_SIZE: u32 = 606;
/// Number, settable: 1 (the default) if the kernel may call the host, as `printf`, `assert` and
/// `malloc` do. 0 makes launches cheaper, but the kernel must then make no such call.
pub const HSADRV_KERNEL_HAS_HOST_SERVICES: u32 = 607;
/// Number: the bytes of scratch memory for each work-item, as far as the compiler could tell.
pub const HSADRV_KERNEL_PRIVATE_MEMORY: u32 = 608;
/// Number: 1 if the kernel needs a stack beyond HSADRV_KERNEL_PRIVATE_MEMORY, and otherwise 0.
pub const HSADRV_KERNEL_USES_DYNAMIC_STACK: u32 = 609;
/// Number: the work-items in a wavefront.
pub const HSADRV_KERNEL_WAVEFRONT_SIZE: u32 = 610;
/// Number: the scalar registers of each wavefront.
pub const HSADRV_KERNEL_SCALAR_REGISTERS: u32 = 611;
/// Number: the vector registers of each work-item. From gfx90a on they include the accumulation
/// registers.
pub const HSADRV_KERNEL_VECTOR_REGISTERS: u32 = 612;
/// Number: the accumulation registers of each work-item.
pub const HSADRV_KERNEL_ACCUMULATION_REGISTERS: u32 = 613;
/// Number: how many scalar registers the compiler spilled.
pub const HSADRV_KERNEL_SPILLED_SCALAR_REGISTERS: u32 = 614;
/// Number: how many vector registers the compiler spilled.
pub const HSADRV_KERNEL_SPILLED_VECTOR_REGISTERS: u32 = 615;
/// Number: the workgroup size along x that the kernel requires. Not available if it requires none.
pub const HSADRV_KERNEL_REQUIRED_WORKGROUP_X: u32 = 616;
/// Number: the required workgroup size along y.
pub const HSADRV_KERNEL_REQUIRED_WORKGROUP_Y: u32 = 617;
/// Number: the required workgroup size along z.
pub const HSADRV_KERNEL_REQUIRED_WORKGROUP_Z: u32 = 618;
/// Number: 1 if the workgroup must divide the grid, and otherwise 0.
pub const HSADRV_KERNEL_HAS_UNIFORM_WORKGROUPS: u32 = 619;
/// Number: 1 if a workgroup spreads over a pair of compute units, and otherwise 0.
pub const HSADRV_KERNEL_USES_WORKGROUP_PROCESSORS: u32 = 620;
/// Number: the bytes of all its arguments, with the hidden ones.
pub const HSADRV_KERNEL_KERNARG_SIZE: u32 = 621;
/// Number: the alignment of the kernel's argument block, in bytes.
pub const HSADRV_KERNEL_KERNARG_ALIGNMENT: u32 = 622;
/// Number: 1 if metadata describes its arguments. If it is 0, give them as `packed`.
pub const HSADRV_KERNEL_HAS_METADATA: u32 = 623;
/// Text: its name, which is mangled for C++.
pub const HSADRV_KERNEL_NAME: u32 = 650;
/// Text: the symbol of its descriptor.
pub const HSADRV_KERNEL_SYMBOL: u32 = 651;
/// Text: "normal", or "init" or "fini" for a module's constructor or destructor.
pub const HSADRV_KERNEL_KIND: u32 = 652;

impl hsadrv_kernel_t {
    pub(crate) fn new(kernel: Kernel) -> Self {
        let original = Arc::new(Version { kernel, has_host_services: true });
        let current = AtomicPtr::new(Arc::as_ptr(&original).cast_mut());
        Self { current, versions: vec![original].into() }
    }

    #[inline(always)]
    pub(crate) fn current(&self) -> &Kernel {
        &self.version().kernel
    }

    #[inline(always)]
    fn version(&self) -> &Version {
        // SAFETY: `versions` keeps every version for as long as `self` lives.
        unsafe { &*self.current.load(Ordering::Acquire) }
    }

    /// Changes the settings that are given.
    fn set(&self, stack_size: Option<u32>, has_host_services: Option<bool>) -> Outcome {
        let (mut versions, now) = (lock(&self.versions), self.version());
        let stack_size = stack_size.unwrap_or(now.kernel.stack_size());
        let has_host_services = has_host_services.unwrap_or(now.has_host_services);
        let kernel = versions[0].kernel.clone().with_stack_size(stack_size)?;
        let kernel = if has_host_services { kernel } else { kernel.without_host_services() };
        let settings = |it: &Version| (it.kernel.stack_size(), it.has_host_services);
        let wanted = Version { kernel, has_host_services };
        let known = versions.iter().position(|it| settings(it) == settings(&wanted));
        let index = known.unwrap_or_else(|| {
            versions.push(wanted.into());
            versions.len() - 1
        });
        self.current.store(Arc::as_ptr(&versions[index]).cast_mut(), Ordering::Release);
        Ok(())
    }
}

/// Looks up a kernel by name (mangled, for C++), like hipModuleGetFunction. Keep the handle: the
/// lookup makes checks that launches then skip. In a library of several translation units, the
/// lookup may load the kernel's unit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_kernel(
    module: Option<&hsadrv_module_t>,
    name: *const c_char,
    kernel: Option<&mut *mut hsadrv_kernel_t>,
) -> hsadrv_status_t {
    create(kernel, || {
        required!(module);
        // SAFETY: the caller passes null or a string.
        Ok(hsadrv_kernel_t::new(module.0.kernel(unsafe { boundary::text(name, "name") }?)?))
    })
}

/// Like hsadrv_module_kernel, but searches only the code object at index `object`. Use it for
/// `static` kernels that share a name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_module_kernel_in(
    module: Option<&hsadrv_module_t>,
    object: usize,
    name: *const c_char,
    kernel: Option<&mut *mut hsadrv_kernel_t>,
) -> hsadrv_status_t {
    create(kernel, || {
        required!(module);
        boundary::element(module.0.code(), object, "code object")?;
        // SAFETY: the caller passes null or a string.
        let name = unsafe { boundary::text(name, "name") }?;
        Ok(hsadrv_kernel_t::new(module.0.kernel_in(object, name)?))
    })
}

/// The kernel at `index`, which is below HSADRV_MODULE_KERNEL_COUNT.
#[unsafe(no_mangle)]
pub extern "C" fn hsadrv_module_kernel_at(
    module: Option<&hsadrv_module_t>,
    index: usize,
    kernel: Option<&mut *mut hsadrv_kernel_t>,
) -> hsadrv_status_t {
    create(kernel, || {
        required!(module);
        let (object, info) = item_at(&module.0, CodeObject::kernels, index, "kernel")?;
        Ok(hsadrv_kernel_t::new(module.0.kernel_in(object, &info.name)?))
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
        let info = kernel.current().info();
        let required = || present(info.required_workgroup, "the kernel", "required workgroup");
        Ok(match key {
            HSADRV_KERNEL_RAW => kernel.current().raw(),
            HSADRV_KERNEL_ARGUMENT_COUNT => kernel.current().argument_count() as u64,
            HSADRV_KERNEL_PACKED_SIZE => info.explicit_size() as u64,
            HSADRV_KERNEL_GROUP_MEMORY => info.group_segment_size.into(),
            HSADRV_KERNEL_MAX_WORKGROUP_SIZE => info.max_workgroup_size.into(),
            HSADRV_KERNEL_STACK_SIZE => kernel.current().stack_size().into(),
            HSADRV_KERNEL_MAX_STACK_SIZE => kernel.current().max_stack_size().into(),
            HSADRV_KERNEL_HAS_HOST_SERVICES => kernel.version().has_host_services.into(),
            HSADRV_KERNEL_PRIVATE_MEMORY => info.private_segment_size.into(),
            HSADRV_KERNEL_USES_DYNAMIC_STACK => info.uses_dynamic_stack.into(),
            HSADRV_KERNEL_WAVEFRONT_SIZE => info.wavefront_size.into(),
            HSADRV_KERNEL_SCALAR_REGISTERS => info.scalar_registers.into(),
            HSADRV_KERNEL_VECTOR_REGISTERS => info.vector_registers.into(),
            HSADRV_KERNEL_ACCUMULATION_REGISTERS => info.accumulation_registers.into(),
            HSADRV_KERNEL_SPILLED_SCALAR_REGISTERS => info.spilled_scalar_registers.into(),
            HSADRV_KERNEL_SPILLED_VECTOR_REGISTERS => info.spilled_vector_registers.into(),
            HSADRV_KERNEL_REQUIRED_WORKGROUP_X => required()?[0].into(),
            HSADRV_KERNEL_REQUIRED_WORKGROUP_Y => required()?[1].into(),
            HSADRV_KERNEL_REQUIRED_WORKGROUP_Z => required()?[2].into(),
            HSADRV_KERNEL_HAS_UNIFORM_WORKGROUPS => info.uniform_workgroups.into(),
            HSADRV_KERNEL_USES_WORKGROUP_PROCESSORS => info.workgroup_processor_mode.into(),
            HSADRV_KERNEL_KERNARG_SIZE => info.kernarg_size.into(),
            HSADRV_KERNEL_KERNARG_ALIGNMENT => info.kernarg_alignment.into(),
            HSADRV_KERNEL_HAS_METADATA => info.has_metadata.into(),
            _ => return Err(Failure::unknown("a kernel's number", key)),
        })
    })
}

/// Sets a number for later launches with this handle, by one of HSADRV_KERNEL_*.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_kernel_set(
    kernel: *mut hsadrv_kernel_t,
    key: u32,
    value: u64,
) -> hsadrv_status_t {
    guard(|| {
        shared!(kernel);
        let too_large = |_| Failure::invalid(format_args!("{value} does not fit 32 bits"));
        match key {
            HSADRV_KERNEL_STACK_SIZE => {
                kernel.set(Some(value.try_into().map_err(too_large)?), None)
            }
            HSADRV_KERNEL_HAS_HOST_SERVICES => kernel.set(None, Some(boundary::truth(value)?)),
            _ => Err(Failure::unknown("a kernel's setting", key)),
        }
    })
}

/// Gets text, by one of HSADRV_KERNEL_*.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsadrv_kernel_get_text(
    kernel: Option<&hsadrv_kernel_t>,
    key: u32,
    text: *mut c_char,
    capacity: usize,
    length: Option<&mut usize>,
) -> hsadrv_status_t {
    let find = || {
        required!(kernel);
        let info = kernel.current().info();
        Ok(match key {
            HSADRV_KERNEL_NAME => &info.name,
            HSADRV_KERNEL_SYMBOL => &info.symbol,
            HSADRV_KERNEL_KIND => &info.kind,
            _ => return Err(Failure::unknown("a kernel's text", key)),
        })
    };
    // SAFETY: the caller gives that much room.
    unsafe { Text { text, capacity, length }.answer(find) }
}
