//! Keeps the addresses of freed buffers from being used again, so that a stale pointer faults.
//!
//! The system would give them to the very next allocation. The placeholder mappings use no memory.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;

use crate::hsa::{lock, platform};
use crate::sync::REMEMBERED_BUFFERS;

/// Under a hundredth of a process's addresses.
const MOST_BYTES: usize = 1 << 40;

static QUARANTINE: Mutex<Quarantine> = Mutex::new(Quarantine { held: VecDeque::new(), bytes: 0 });

struct Quarantine {
    /// The oldest come first.
    held: VecDeque<Placeholder>,
    bytes: usize,
}

/// A mapping of ours that allows no access.
struct Placeholder(Range<usize>);

/// Reserves pages that ROCr has just given up, unless another thread has already mapped them.
pub(super) fn keep_unused(pages: Range<usize>) {
    let Some(placeholder) = Placeholder::new(pages) else { return };
    let mut quarantine = lock(&QUARANTINE);
    quarantine.bytes += placeholder.0.len();
    quarantine.held.push_back(placeholder);
    while (quarantine.held.len() > REMEMBERED_BUFFERS || quarantine.bytes > MOST_BYTES)
        && let Some(oldest) = quarantine.held.pop_front()
    {
        quarantine.bytes -= oldest.0.len();
    }
}

impl Placeholder {
    fn new(pages: Range<usize>) -> Option<Self> {
        platform::reserve_at(pages.clone()).map(Self).filter(|placeholder| placeholder.0 == pages)
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing can have used it.
        unsafe { platform::unmap(self.0.clone()) };
    }
}

#[cfg(test)]
mod tests {
    use memmap2::MmapMut;

    use super::*;

    const PAGE: usize = 4096;

    /// Pages that nothing has, far below where the system puts new mappings.
    fn pages(index: usize, count: usize) -> Range<usize> {
        let start = (1 << 44) + index * PAGE;
        start..start + count * PAGE
    }

    #[test]
    fn free_addresses_are_held_until_a_limit_pushes_them_out() {
        let is_held = |index| Placeholder::new(pages(index, 1)).is_none();
        (0..REMEMBERED_BUFFERS).for_each(|index| keep_unused(pages(index, 1)));
        assert!(is_held(0));
        keep_unused(pages(REMEMBERED_BUFFERS, 1));
        assert!(!is_held(0) && is_held(1));
        keep_unused(pages(2 * REMEMBERED_BUFFERS, MOST_BYTES / PAGE));
        assert!(!is_held(REMEMBERED_BUFFERS) && is_held(2 * REMEMBERED_BUFFERS));

        let mut taken = MmapMut::map_anon(PAGE).unwrap();
        taken[0] = 7;
        keep_unused(taken.as_ptr().addr()..taken.as_ptr().addr() + PAGE);
        assert_eq!(taken[0], 7);
    }
}
