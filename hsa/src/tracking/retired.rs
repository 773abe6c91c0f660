//! Resources that were dropped while the device still used them.

use std::sync::Mutex;

use super::{Access, Completion, Uses};
use crate::lock;

/// Keeps resources until their work finishes. If it never does, they leak: that is the safe
/// failure.
#[derive(Default)]
pub(crate) struct Retired(Mutex<Vec<(Uses, Box<dyn Send>)>>);

impl Retired {
    pub(crate) fn add(&self, uses: Uses, resource: impl Send + 'static) {
        if is_idle(&uses) {
            return drop(resource);
        }
        // Nobody may ever wait for this work, and an open tick does not finish by itself.
        uses.work().iter().for_each(Completion::close);

        lock(&self.0).push((uses, Box::new(resource)));
    }

    /// The work that holds resources back, oldest first.
    pub(crate) fn work(&self) -> Vec<Completion> {
        lock(&self.0).iter().flat_map(|(uses, _)| uses.work()).collect()
    }

    pub(crate) fn sweep(&self) {
        let finished: Vec<_> = lock(&self.0).extract_if(.., |(uses, _)| is_idle(uses)).collect();
        // After the lock is released, since a resource's drop may retire another.
        drop(finished);
    }
}

fn is_idle(uses: &Uses) -> bool {
    uses.conflict(Access::Write).is_none()
}
