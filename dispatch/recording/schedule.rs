//! Decides in which order a run's launches go to the GPU, and which of them wait.

use hsa_aql::Scope;

use crate::dispatch::LaunchOptions;
use crate::dispatch::kernel::HeldLaunch;
use crate::dispatch::queue::{Overlap, StreamOrder};
use crate::sync::Access;

/// One launch's turn.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    /// Its place in the run, as it was recorded.
    pub(super) index: usize,
    /// Whether it waits for all turns before it.
    pub(super) has_barrier: bool,
    pub(super) options: LaunchOptions,
}

type Recorded<'a> = (&'a HeldLaunch, LaunchOptions);

/// The order of the recording, in which only independent launches overlap.
pub(super) fn in_order(launches: &[Recorded<'_>], overlap: &mut Overlap) -> Vec<Turn> {
    overlap.end_group();
    let turn = |(index, &(launch, options)): (usize, &Recorded<'_>)| {
        let overlaps = options.is_independent && {
            let (footprint, id, is_dataflow) = (launch.footprint(), index as u64, false);
            !overlap
                .join_out_of_line(footprint, 0..id, StreamOrder { after: id, is_dataflow }, options)
                .0
        };
        Turn { index, has_barrier: !overlaps, options }
    };
    launches.iter().enumerate().map(turn).collect()
}

/// Moves each launch to just behind the last one that it conflicts with. Launches of the same depth
/// then share a barrier.
pub(super) fn in_dataflow_order(launches: &[Recorded<'_>]) -> Vec<Turn> {
    let depths = depths(launches);
    let mut order = Vec::from_iter(0..launches.len());
    order.sort_by_key(|&index| depths[index]);
    let groups = order.chunk_by(|&one, &other| depths[one] == depths[other]);
    let turns = groups.flat_map(|group| {
        // The first launch acquires for them all.
        let widest = group.iter().map(|&index| launches[index].1.acquire).max();
        let widest = widest.unwrap_or(Scope::None);
        group.iter().map(move |&index| {
            let ((launch, options), has_barrier) = (launches[index], index == group[0]);
            let writes = launch.buffers().iter().any(|used| used.access == Access::Write);
            let options = options.narrowed(false, writes || launch.is_opaque());
            let options = options.acquire(if has_barrier { widest } else { Scope::None });
            Turn { index, has_barrier, options }
        })
    });
    turns.collect()
}

/// The greatest depths at which some bytes have been used.
#[derive(Clone, Copy, Default)]
struct Cell {
    written: u32,
    used: u32,
}

/// For each launch, the length of the longest chain of conflicts that ends with it.
fn depths(launches: &[Recorded<'_>]) -> Vec<u32> {
    // The ends of all ranges cut memory into cells.
    let ranges = launches.iter().flat_map(|(launch, _)| launch.buffers()).map(|used| used.range());
    let mut ends = Vec::from_iter(ranges.flat_map(|range| [range.start, range.end]));
    ends.sort_unstable();
    ends.dedup();
    let mut cells = vec![Cell::default(); ends.len()];
    let cell_at = |address| ends.partition_point(|&end| end < address);
    // Later launches are deeper than the last opaque one.
    let (mut floor, mut deepest, mut uses) = (0, 0, Vec::new());
    let depth_of = |(launch, _): &Recorded<'_>| {
        if launch.is_opaque() {
            deepest += 1;
            floor = deepest;
            return deepest;
        }
        uses.clear();
        uses.extend(launch.buffers().iter().map(|used| {
            (cell_at(used.address)..cell_at(used.range().end), used.access == Access::Write)
        }));
        let conflicts = uses.iter().flat_map(|(range, is_written)| {
            cells[range.clone()]
                .iter()
                .map(move |it| if *is_written { it.used } else { it.written })
        });
        let depth = 1 + conflicts.fold(floor, u32::max);
        for (range, is_written) in &uses {
            for cell in &mut cells[range.clone()] {
                cell.used = cell.used.max(depth);
                cell.written = if *is_written { depth } else { cell.written };
            }
        }
        deepest = deepest.max(depth);
        depth
    };
    launches.iter().map(depth_of).collect()
}
