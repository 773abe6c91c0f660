//! Where in its memory a new block lies.

use std::ops::Range;

use super::Request;
use crate::pools::{Allocation, Placement, Protection};

/// How a new block lies in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fit {
    /// In a slab if it is small.
    Packed,
    /// In an allocation of its own.
    Alone,
    /// At the very end of its own allocation, where an overrun meets the driver's guard page.
    AtEnd,
    /// As near the end of its own memory as the protection's margin allows.
    Protected(Protection),
}

impl Fit {
    /// The request with at least the alignment that is promised for such a block.
    pub(super) fn align(self, request: Request) -> Request {
        let least = match self {
            Self::Protected(_) => Protection::MIN_ALIGNMENT,
            _ => Placement::MIN_ALIGNMENT,
        };
        Request { alignment: request.alignment.max(least), ..request }
    }

    /// The bytes that an allocation needs for the block, whichever page it starts at.
    pub(super) fn room(self, Request { bytes, alignment }: Request) -> usize {
        let size = (bytes + self.margin()).next_multiple_of(alignment.min(Allocation::ALIGNMENT));
        (size + self.margin()).saturating_add(alignment.saturating_sub(Allocation::ALIGNMENT))
    }

    /// The addresses of the block in `memory`, which has room for it.
    pub(super) fn place(self, request: Request, memory: &Range<usize>) -> Range<usize> {
        let Request { bytes, alignment } = request;
        let last_start = (memory.end - self.margin() - bytes) / alignment * alignment;
        match self {
            Self::Packed | Self::Alone => memory.start.next_multiple_of(alignment)..memory.end,
            Self::AtEnd => last_start..memory.end,
            Self::Protected(_) => last_start..last_start + bytes,
        }
    }

    fn margin(self) -> usize {
        if let Self::Protected(protection) = self { protection.margin() } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PAGE: usize = Allocation::ALIGNMENT;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::with_cases(2000)
        })]

        #[test]
        fn a_block_and_its_margins_lie_in_its_memory(
            bytes in 1..3 * PAGE,
            shift in 0..16u32,
            page in 1..64usize,
        ) {
            for fit in [Fit::Alone, Fit::AtEnd, Fit::Protected(Protection::Canaries)] {
                let request = fit.align(Request { bytes, alignment: 1 << shift });
                let memory = page * PAGE..page * PAGE + fit.room(request).next_multiple_of(PAGE);
                let block = fit.place(request, &memory);
                prop_assert!(block.start.is_multiple_of(request.alignment) && block.len() >= bytes);
                prop_assert!(memory.start + fit.margin() <= block.start);
                prop_assert!(block.end + fit.margin() <= memory.end);
            }
        }
    }
}
