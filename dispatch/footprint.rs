//! The modules and buffers that some launches use.

use std::convert::Infallible;

use crate::dispatch::kernel::{Launch, Resource};
use crate::dispatch::{Arguments, Module};
use crate::pools::Held;
use crate::sync::Access;

/// One launch, or several that are submitted together.
pub(crate) trait Footprint {
    fn try_each_resource<E>(
        &self,
        visit: impl FnMut(Resource<'_>) -> Result<(), E>,
    ) -> Result<(), E>;

    fn for_each_resource(&self, mut visit: impl FnMut(Resource<'_>)) {
        let Ok(()) = self.try_each_resource(|used| {
            visit(used);
            Ok::<(), Infallible>(())
        });
    }
}

impl<A: Arguments> Footprint for Launch<'_, A> {
    fn try_each_resource<E>(
        &self,
        visit: impl FnMut(Resource<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        Launch::try_each_resource(self, visit)
    }
}

impl<'a> Resource<'a> {
    #[inline(always)]
    pub(crate) fn module(module: &'a Module) -> Self {
        Self { uses: module.uses(), block: None, range: 0..0, access: Access::Read }
    }

    pub(crate) fn held(held: &'a Held, access: Access) -> Self {
        let block = held.block();
        // SAFETY: only a replay records it, whose caller lends the buffer for this access.
        Self { uses: unsafe { block.uses() }, block: Some(block), range: held.addresses(), access }
    }
}
