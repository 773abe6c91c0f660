//! Two ways to add to a list of work or of those who wait for it.

use std::sync::Arc;

/// Adds `item`. A list that is full first drops what is no longer `wanted`, so that it seldom grows.
pub(crate) fn push_pruning<T>(list: &mut Vec<T>, item: T, wanted: impl FnMut(&T) -> bool) {
    if list.len() == list.capacity() {
        list.retain(wanted);
    }
    list.push(item);
}

/// Adds `item` unless `set` already has the same object.
pub(super) fn add_distinct<T>(set: &mut (impl AsRef<[Arc<T>]> + Extend<Arc<T>>), item: Arc<T>) {
    if !set.as_ref().iter().any(|known| Arc::ptr_eq(known, &item)) {
        set.extend([item]);
    }
}
