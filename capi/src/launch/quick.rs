//! Writes C's arguments straight to the queue, for a launch that needs nothing else.
//!
//! It refuses nothing itself. What it does not take goes the usual way, which says what is wrong.

use hsa::{Grid, Kernel, Queue, ValueBytes};
use hsa_dispatch::{Draft, Form, NotQuick};

use super::{
    Borrowed, HSADRV_LAUNCH_GROUPS, HSADRV_LAUNCH_NON_BLOCKING, hsadrv_argument_t, hsadrv_launch_t,
};
use crate::boundary::{Failure, slice};

impl From<Failure> for NotQuick {
    #[cold]
    fn from(_: Failure) -> Self {
        Self
    }
}

/// # Safety
///
/// As for [`submit`](super::submit).
#[inline(always)]
pub(crate) unsafe fn submit_if_quick(
    queue: &mut Queue,
    launch: *const hsadrv_launch_t,
) -> Result<(), NotQuick> {
    // SAFETY: the caller vouches for the struct, for all that it points to, and for the kernel.
    unsafe {
        // Until its size is known, only that may be read.
        if launch.is_null() || launch.cast::<u32>().read() as usize != size_of::<hsadrv_launch_t>()
        {
            return Err(NotQuick);
        }
        let launch = &*launch;
        if launch.flags & !(HSADRV_LAUNCH_GROUPS | HSADRV_LAUNCH_NON_BLOCKING) != 0 {
            return Err(NotQuick);
        }
        let kernel = &launch.kernel.as_ref().ok_or(NotQuick)?.kernel;
        // Compiled apart, a row needs a third of the checks and divisions.
        match launch.dimensions {
            1 => submit(queue, kernel, launch.shape(1)?, launch),
            dimensions => submit(queue, kernel, launch.shape(dimensions)?, launch),
        }
    }
}

#[inline(always)]
unsafe fn submit(
    queue: &mut Queue,
    kernel: &Kernel,
    grid: Grid,
    launch: &hsadrv_launch_t,
) -> Result<(), NotQuick> {
    // SAFETY: as for `submit_if_quick`. Each argument is put in its turn.
    unsafe {
        let arguments = slice(launch.arguments, launch.argument_count, "arguments")?;
        let declared = slice(launch.declared, launch.declared_count, "declared")?;
        let form = match (slice(launch.packed.cast(), launch.packed_size, "packed")?, arguments) {
            ([], _) => Form::Separate(arguments.len()),
            (packed, []) => Form::Packed(packed),
            _ => return Err(NotQuick),
        };
        queue.launch_if_quick(
            kernel,
            grid,
            form,
            #[inline(always)]
            |draft| fill(draft, arguments, declared),
        )
    }
}

/// # Safety
///
/// As for [`hsadrv_argument_t::borrow`]. The launch was given the count of `arguments`.
#[inline(always)]
unsafe fn fill(
    draft: &mut Draft<'_>,
    arguments: &[hsadrv_argument_t],
    declared: &[hsadrv_argument_t],
) -> Result<(), NotQuick> {
    // SAFETY: the caller's promise. Each borrow ends before the next is made.
    unsafe {
        for (index, argument) in arguments.iter().enumerate() {
            match argument.borrow()? {
                // A copy of a size that is not a constant takes a call.
                Borrowed::Value(bytes) => match bytes.len() {
                    4 => draft.put(index, ValueBytes(&bytes[..4])),
                    8 => draft.put(index, ValueBytes(&bytes[..8])),
                    _ => draft.put(index, ValueBytes(bytes)),
                },
                Borrowed::Reads(part) => draft.put(index, part),
                Borrowed::Writes(part) => draft.put(index, part),
                Borrowed::Variable(variable) => draft.put(index, variable),
                Borrowed::Address(address) => draft.put(index, address),
                Borrowed::GroupMemory(memory) => draft.put(index, memory),
            }?;
        }
        declared.iter().try_for_each(|buffer| match buffer.borrow()? {
            Borrowed::Reads(part) => draft.declare(part),
            Borrowed::Writes(part) => draft.declare(part),
            Borrowed::Variable(variable) => draft.declare(variable),
            _ => Err(NotQuick),
        })
    }
}
