//! The code of one translation unit, which may be put on the GPU only when it is first used.

use std::sync::OnceLock;

use super::Externals;
use super::executable::Executable;
use crate::Result;
use crate::dispatch::code_object::{Image, UnverifiedBundle};
use crate::hsa::get_or_make;
use crate::pools::Allocator;

pub(super) struct Unit {
    executable: OnceLock<Executable>,
    /// `None` if it was loaded from the start.
    deferred: Option<Source>,
}

/// A code object that has been checked, except perhaps against its bundle's digest.
pub(super) struct Source {
    pub(super) image: Image,
    pub(super) unverified: Option<UnverifiedBundle>,
}

impl Source {
    /// # Safety
    ///
    /// As for [`Module::load`](crate::Module::load).
    pub(super) unsafe fn load(
        &self,
        allocator: &Allocator,
        externals: &Externals,
    ) -> Result<Executable> {
        self.unverified.iter().try_for_each(UnverifiedBundle::verify)?;
        let (gpu, timeout) = (allocator.agent(), allocator.timeout());
        // SAFETY: the bytes are in bounds, and the caller vouches for the rest.
        unsafe { Executable::load(gpu, self.image.clone(), externals, timeout) }
    }
}

impl Unit {
    pub(super) fn loaded(executable: Executable) -> Self {
        Self { executable: executable.into(), deferred: None }
    }

    /// # Safety
    ///
    /// As for [`Source::load`]. The code needs no externals.
    pub(super) unsafe fn deferred(source: Source) -> Self {
        Self { executable: OnceLock::new(), deferred: Some(source) }
    }

    /// Loads the code if nobody has. Of threads that do so at once, all but one drop their copy.
    pub(super) fn executable(&self, allocator: &Allocator) -> Result<&Executable> {
        get_or_make(&self.executable, || {
            let source = self.deferred.as_ref().expect("a unit is loaded or deferred");
            // SAFETY: the promise made to `deferred`.
            unsafe { source.load(allocator, &Externals::new()) }
        })
    }
}
