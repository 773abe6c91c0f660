//! Per-agent singletons.

use std::sync::{Arc, Mutex, Weak};

use crate::agents::Agent;
use crate::hsa::lock;

/// Finds an agent's `T` for as long as anyone else holds it. A `T` must keep its agent.
#[derive(Debug)]
pub(crate) struct PerAgent<T>(Mutex<Vec<(u64, Weak<T>)>>);

impl<T> PerAgent<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// The `T` of `agent`, made if needed. If two threads race to make it, one result is dropped.
    ///
    /// Making or dropping a `T` can release other objects, so neither happens under the lock.
    pub(crate) fn get_or_make<E>(
        &self,
        agent: &Agent,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let handle = agent.raw().handle;
        let find = |all: &[(u64, Weak<T>)]| {
            all.iter().filter(|(owner, _)| *owner == handle).find_map(|(_, it)| it.upgrade())
        };
        if let Some(known) = find(&lock(&self.0)) {
            return Ok(known);
        }
        let made = Arc::new(make()?);
        let mut all = lock(&self.0);
        let known = find(&all);
        if known.is_none() {
            all.retain(|(_, it)| it.strong_count() > 0);
            all.push((handle, Arc::downgrade(&made)));
        }
        drop(all);
        Ok(known.unwrap_or(made))
    }
}
