//! The retired memory of one store that comes back when its work finishes.

use std::collections::HashMap;

use super::timeout::kernels_before;
use super::{Completion, Store, retired};
use crate::Error;

/// What was retired at one moment, but for memory whose work has failed.
pub(crate) struct Forecast(Vec<Piece>);

/// The memory of one allocation.
struct Piece {
    work: Vec<Completion>,
    bytes: usize,
    /// Whether other blocks keep the allocation, so that the work only opens gaps in it.
    is_kept: bool,
}

impl Forecast {
    pub(crate) fn of(store: &Store) -> Self {
        let (mut pieces, mut shared) = (Vec::new(), HashMap::new());
        for (work, memory) in retired::memory_of(store) {
            let bytes = memory.bytes;
            match memory.sharers {
                _ if work.iter().any(has_failed) => {}
                None => pieces.push(Piece { work, bytes, is_kept: false }),
                Some(sharers) => {
                    let (index, count) =
                        shared.entry(sharers.as_ptr().addr()).or_insert_with(|| {
                            pieces.push(Piece { work: Vec::new(), bytes, is_kept: true });
                            (pieces.len() - 1, 0)
                        });
                    *count += 1;
                    pieces[*index].work.extend(work);
                    pieces[*index].is_kept = *count < sharers.strong_count();
                }
            }
        }
        Self(pieces)
    }

    /// Leaves out the allocations that stay, unless a gap in one could hold a `block` of that size.
    pub(crate) fn serving(mut self, block: Option<usize>) -> Self {
        self.0.retain(|piece| !piece.is_kept || block.is_some_and(|size| size <= piece.bytes / 2));
        self
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.0.iter().map(|piece| piece.bytes as u64).sum()
    }

    /// Whether the work on `bytes` of the memory has finished, or some work has failed.
    pub(crate) fn is_due(&self, bytes: u64) -> bool {
        let finished = self.0.iter().filter(|piece| piece.work.iter().all(Completion::is_finished));
        finished.map(|piece| piece.bytes as u64).sum::<u64>() >= bytes
            || self.work().any(has_failed)
    }

    /// Has a timeout name the kernels that hold the memory up.
    pub(crate) fn explain(&self, error: Error) -> Error {
        error.behind(|| kernels_before(self.work()))
    }

    fn work(&self) -> impl Iterator<Item = &Completion> {
        self.0.iter().flat_map(|piece| &piece.work)
    }
}

fn has_failed(work: &Completion) -> bool {
    matches!(work.outcome(), Some(Err(_))) && !work.is_finished()
}
