//! Gathers C's arguments into lists whose memory is kept from one launch to the next.

use std::mem;

use hsa::{Address, ArgumentList, BufferList};

use super::argument::{Borrowed, hsadrv_argument_t};
use crate::boundary::{Failure, Outcome};
use crate::status::HSADRV_ERROR_LAUNCH;

/// The lists' lifetimes mean nothing: they are emptied before each use, and what is left in them
/// meanwhile is never looked at.
#[derive(Default)]
pub(crate) struct Lists {
    arguments: ArgumentList<'static>,
    declared: BufferList<'static>,
}

impl Lists {
    /// With room for nearly any kernel's arguments, so that its first launch does not allocate.
    pub(crate) fn roomy() -> Self {
        const ARGUMENTS: usize = 64;
        const VALUE_BYTES: usize = 4096;
        let mut lists = Self::default();
        lists.arguments.push_bytes(&[0; VALUE_BYTES]);
        for _ in 1..ARGUMENTS {
            lists.arguments.push(Address::NULL);
        }
        lists
    }

    /// # Safety
    ///
    /// As for [`hsadrv_argument_t::borrow`], until the result is last used.
    #[inline(always)]
    pub(super) unsafe fn gather(
        &mut self,
        arguments: &[hsadrv_argument_t],
        declared: &[hsadrv_argument_t],
        kernarg_size: usize,
    ) -> Outcome<(&mut ArgumentList<'static>, &mut BufferList<'static>)> {
        let Self { arguments: list, declared: buffers } = self;
        *list = mem::take(list).recycle();
        *buffers = mem::take(buffers).recycle();
        for (index, argument) in arguments.iter().enumerate() {
            let locate = |failure: Failure| failure.at("arguments", index);
            // SAFETY: the caller's promise.
            match unsafe { argument.borrow() }.map_err(locate)? {
                // The list would copy it before the launch could refuse it.
                Borrowed::Value(bytes) if bytes.len() > kernarg_size => {
                    return Err(locate(oversized(bytes.len(), kernarg_size)));
                }
                Borrowed::Value(bytes) => list.push_bytes(bytes),
                Borrowed::Reads(part) => list.push(part),
                Borrowed::Writes(part) => list.push(part),
                Borrowed::Variable(variable) => list.push(variable),
                Borrowed::Address(address) => list.push(address),
                Borrowed::GroupMemory(memory) => list.push(memory),
            };
        }
        for (index, buffer) in declared.iter().enumerate() {
            let locate = |failure: Failure| failure.at("declared", index);
            // SAFETY: the caller's promise.
            match unsafe { buffer.borrow() }.map_err(locate)? {
                Borrowed::Reads(part) => buffers.push(part),
                Borrowed::Writes(part) => buffers.push(part),
                Borrowed::Variable(variable) => buffers.push(variable),
                _ => return Err(locate(Failure::invalid("it is no buffer or variable"))),
            };
        }
        Ok((list, buffers))
    }
}

#[cold]
fn oversized(size: usize, most: usize) -> Failure {
    let message = format_args!("a value of {size} bytes is more than all {most} of the kernel's");
    Failure::new(HSADRV_ERROR_LAUNCH, message)
}
