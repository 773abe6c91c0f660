//! C's arrays of arguments, which the library reads where they are.

use hsa::error::LaunchError;
use hsa::{ArgumentForm, ArgumentPointers, ArgumentWriter, Arguments, Error, ValueBytes};

use super::argument::{Borrowed, hsadrv_argument_t};
use super::hsadrv_launch_t;
use crate::boundary::{Failure, Outcome, slice};

#[derive(Clone, Copy)]
pub(super) struct Arrays<'a> {
    launch: &'a hsadrv_launch_t,
    parameters: Option<ArgumentPointers<'a>>,
}

impl<'a> Arrays<'a> {
    /// # Safety
    ///
    /// Each array is null or as long as the launch says. Its elements are as
    /// [`hsadrv_argument_t::borrow`] asks, for `'a`. Any `parameters` are those of a kernel
    /// that has `count`.
    #[inline(always)]
    pub(super) unsafe fn new(launch: &'a hsadrv_launch_t, count: usize) -> Outcome<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            slice(launch.arguments, launch.argument_count, "arguments")?;
            slice(launch.declared, launch.declared_count, "declared")?;
            slice(launch.packed.cast::<u8>(), launch.packed_size, "packed")?;
        }
        if launch.packed_size > 0 && launch.argument_count > 0 {
            return Err(Failure::invalid("give `arguments` or `packed`, not both"));
        }
        if launch.parameters.is_null() {
            return Ok(Self { launch, parameters: None });
        }
        if launch.packed_size > 0 || launch.argument_count > 0 {
            return Err(Failure::invalid("give `parameters` with no `arguments` and no `packed`"));
        }
        // SAFETY: the caller's promise.
        let pointers =
            unsafe { ArgumentPointers::new(slice(launch.parameters.cast(), count, "parameters")?) };
        Ok(Self { launch, parameters: Some(pointers) })
    }

    #[inline(always)]
    fn arguments(self) -> impl Iterator<Item = &'a hsadrv_argument_t> {
        // SAFETY: `new` has checked the array.
        (0..self.launch.argument_count)
            .map(move |index| unsafe { &*self.launch.arguments.add(index) })
    }

    #[inline(always)]
    fn declared(self) -> impl Iterator<Item = &'a hsadrv_argument_t> {
        // SAFETY: `new` has checked the array.
        (0..self.launch.declared_count)
            .map(move |index| unsafe { &*self.launch.declared.add(index) })
    }

    /// The failure for a launch that gave `error`. An element that is no argument at all comes
    /// first.
    #[cold]
    pub(super) fn explain(self, error: Error) -> Failure {
        self.check().err().unwrap_or_else(|| error.into())
    }

    fn check(self) -> Outcome {
        for (index, argument) in self.arguments().enumerate() {
            // SAFETY: the promise made to `new`.
            unsafe { argument.borrow() }.map_err(|failure| failure.at("arguments", index))?;
        }
        for (index, buffer) in self.declared().enumerate() {
            let locate = |failure: Failure| failure.at("declared", index);
            // SAFETY: the promise made to `new`.
            match unsafe { buffer.borrow() }.map_err(locate)? {
                Borrowed::Reads(_) | Borrowed::Writes(_) | Borrowed::Variable(_) => {}
                _ => return Err(locate(Failure::invalid("it is no buffer or variable"))),
            }
        }
        Ok(())
    }
}

// SAFETY: the caller of `new` lends the buffers, and nothing here submits, waits or drops.
unsafe impl Arguments for Arrays<'_> {
    #[inline(always)]
    fn form(&self) -> ArgumentForm<'_> {
        if let Some(parameters) = &self.parameters {
            return parameters.form();
        }
        match self.launch.packed_size {
            0 => ArgumentForm::Separate(self.launch.argument_count),
            // SAFETY: `new` has checked the array.
            size => ArgumentForm::Packed(unsafe {
                std::slice::from_raw_parts(self.launch.packed.cast(), size)
            }),
        }
    }

    #[inline(always)]
    fn write_to(&self, writer: &mut ArgumentWriter<'_>) -> Result<(), Box<LaunchError>> {
        if let Some(parameters) = &self.parameters {
            parameters.write_to(writer)?;
        }
        for argument in self.arguments() {
            // SAFETY: the promise made to `new`.
            match unsafe { argument.borrow() }.map_err(withdraw)? {
                Borrowed::Value(bytes) => writer.put(&ValueBytes(bytes)),
                Borrowed::Reads(range) => writer.put(&range),
                Borrowed::Writes(range) => writer.put(&range),
                Borrowed::Variable(variable) => writer.put(&variable),
                Borrowed::Address(address) => writer.put(&address),
                Borrowed::GroupMemory(memory) => writer.put(&memory),
            }?;
        }
        for buffer in self.declared() {
            // SAFETY: as above.
            match unsafe { buffer.borrow() }.map_err(withdraw)? {
                Borrowed::Reads(range) => writer.declare(&range),
                Borrowed::Writes(range) => writer.declare(&range),
                Borrowed::Variable(variable) => writer.declare(&variable),
                _ => Err(LaunchError::Withdrawn.into()),
            }?;
        }
        Ok(())
    }
}

/// [`Arrays::explain`] finds the failure again.
#[cold]
fn withdraw(_: Failure) -> Box<LaunchError> {
    LaunchError::Withdrawn.into()
}
