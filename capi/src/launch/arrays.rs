//! C's arrays of arguments, which the library reads where they are.

use hsa::error::LaunchError;
use hsa::{
    Argument, ArgumentForm, ArgumentPointers, ArgumentWriter, Arguments, Buffers, Error, Kernel,
};

use super::argument::{Receiver, hsadrv_argument_t};
use super::hsadrv_launch_t;
use crate::boundary::{Failure, Outcome, slice};

#[derive(Clone, Copy)]
pub(crate) struct Arrays<'a> {
    launch: &'a hsadrv_launch_t,
    parameters: Option<ArgumentPointers<'a>>,
}

impl<'a> Arrays<'a> {
    /// # Safety
    ///
    /// Each array is null or as long as the launch says. Its elements are as
    /// [`hsadrv_argument_t::give`] asks, for `'a`. Any `parameters` are those of `kernel`.
    #[inline(always)]
    pub(super) unsafe fn new(launch: &'a hsadrv_launch_t, kernel: &Kernel) -> Outcome<Self> {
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
        let count = kernel.argument_count();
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
        // SAFETY: the promise made to `new`.
        let is_tracked =
            |it: &hsadrv_argument_t| unsafe { it.give(IsTracked).ok_or_else(|| it.refusal()) };
        for (index, argument) in self.arguments().enumerate() {
            is_tracked(argument).map_err(|failure| failure.at("arguments", index))?;
        }
        for (index, buffer) in self.declared().enumerate() {
            let locate = |failure: Failure| failure.at("declared", index);
            if !is_tracked(buffer).map_err(locate)? {
                return Err(locate(Failure::invalid("it is no buffer or variable")));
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
            unsafe { argument.give(Put(writer)) }.ok_or_else(withdraw)??;
        }
        for buffer in self.declared() {
            // SAFETY: as above.
            unsafe { buffer.give(Declare(writer)) }.ok_or_else(withdraw)??;
        }
        Ok(())
    }
}

/// [`Arrays::explain`] finds the reason.
#[cold]
fn withdraw() -> Box<LaunchError> {
    LaunchError::Withdrawn.into()
}

struct Put<'a, 'b>(&'a mut ArgumentWriter<'b>);

impl Receiver for Put<'_, '_> {
    type Output = Result<(), Box<LaunchError>>;

    #[inline(always)]
    fn take(self, argument: impl Argument) -> Self::Output {
        self.0.put(&argument)
    }
}

struct Declare<'a, 'b>(&'a mut ArgumentWriter<'b>);

impl Receiver for Declare<'_, '_> {
    type Output = Result<(), Box<LaunchError>>;

    #[inline(always)]
    fn take(self, _: impl Argument) -> Self::Output {
        Err(withdraw())
    }

    #[inline(always)]
    fn take_tracked(self, buffer: impl Argument + Buffers) -> Self::Output {
        self.0.declare(&buffer)
    }
}

struct IsTracked;

impl Receiver for IsTracked {
    type Output = bool;

    fn take(self, _: impl Argument) -> bool {
        false
    }

    fn take_tracked(self, _: impl Argument + Buffers) -> bool {
        true
    }
}
