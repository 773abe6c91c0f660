//! The two ways in which a cache keeps nothing: switched off, and in debug mode.

use super::{Fit, Heap, MemoryCache, Side};
use crate::Result;
use crate::pools::Protection;

impl MemoryCache {
    /// Whether blocks are reused. They are, unless `HSA_DISABLE_FRAGMENT_ALLOCATOR=1` is set or
    /// [debug mode](Self::set_debug_mode) is on.
    pub fn is_enabled(&self) -> bool {
        self.state.lock().caches(Side::Device)
    }

    /// Switches reuse on or off.
    ///
    /// While it is off, each new buffer has an allocation to itself, and lies as near its end as
    /// alignment allows. It is freed as soon as its work has finished. In device memory it takes at
    /// least 4 MiB, or a page with `HSA_DISABLE_FRAGMENT_ALLOCATOR=1`. To find bad accesses, [debug
    /// mode](Self::set_debug_mode) does more.
    pub fn set_enabled(&self, is_enabled: bool) {
        self.state.lock().switch(is_enabled);
        if !is_enabled {
            self.trim();
        }
    }

    /// Whether new buffers are protected. They are from the start if `HSA_DRIVER_DEBUG=1` is set.
    pub fn is_debug_mode(&self) -> bool {
        self.state.lock().protects(Side::Device)
    }

    /// Switches the memory half of debug mode on or off. Buffers that exist stay as they are.
    ///
    /// While it is on, nothing is cached and each new buffer has a [`Protection`]. It is aligned to
    /// only [16 bytes](Protection::MIN_ALIGNMENT), unless its type or its placement asks for more.
    /// Its addresses stay unused for a while after it is freed, so that a stale pointer faults.
    /// Only launches in debug mode check canaries.
    pub fn set_debug_mode(&self, is_on: bool) {
        self.state.lock().switch_debug_mode(is_on);
        if is_on {
            self.trim();
        }
    }

    /// The protection that a new buffer of `heap` gets.
    pub(crate) fn protection(&self, heap: &Heap) -> Result<Option<Protection>> {
        // Kernel arguments are the library's own, and need their alignment.
        if !self.state.lock().protects(heap.side) || heap.pool.is_kernarg() {
            return Ok(None);
        }
        Ok(Some(if heap.can_fence()? { Protection::GuardPages } else { Protection::Canaries }))
    }

    /// The fit of a new block of `heap`: `wanted`, unless the cache is off or in debug mode.
    pub(super) fn fit_for(&self, heap: &Heap, wanted: Fit) -> Result<Fit> {
        Ok(match self.protection(heap)? {
            // Only an allocation can be exported.
            Some(_) if wanted == Fit::Alone => Fit::Protected(Protection::Canaries),
            Some(protection) => Fit::Protected(protection),
            None if self.state.lock().caches(heap.side) => wanted,
            None => Fit::AtEnd,
        })
    }
}
