//! The hidden arguments and the packet, as a kernel sees them.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, ensure};
use hsa::sys::hsa_queue_t;
use hsa::{Extent, Grid, Kernel, Queue, QueueOptions};

use super::Pair;

/// Places in the kernels' `Sight`, which starts with the hidden arguments.
const PLACES: [(&str, Range<usize>); 9] = [
    ("packet dimensions", 258..260),
    ("packet workgroup", 260..266),
    ("packet reserved", 266..268),
    ("packet grid", 268..280),
    ("packet private size", 280..284),
    ("packet group size", 284..288),
    ("packet address", 288..296),
    ("dynamic group memory's offset", 296..300),
    ("arguments' misalignment", 300..304),
];
const SIGHT_SIZE: usize = 304;

/// All that need no service of the host's: 6 in version 4, and 20 from version 5 on.
const HIDDEN_COUNTS: [usize; 2] = [6, 20];

/// A grid, its workgroup, and the group memory that is added.
const SHAPES: [(&[u32], &[u32], u32); 7] = [
    (&[1], &[1], 0),
    (&[512], &[256], 4096),
    (&[1000], &[192], 1),
    (&[10], &[256], 0),
    (&[24, 10], &[8, 2], 0),
    (&[25, 11], &[8, 4], 1001),
    (&[9, 14, 23], &[4, 3, 5], 60_000),
];

/// Each kernel with the stack size that is set for it. The default must be tried first. Sizes are
/// multiples of 16, to which only later HIPs round them.
const KERNELS: [(&str, Option<u32>); 4] = [
    ("observe", None),
    ("observe_with_stack", None),
    ("observe_with_stack", Some(5008)),
    ("observe_with_stack", Some(16)),
];

const HIP_DEFAULT_STACK: u32 = 1024;

type Sight = BTreeMap<String, Vec<u8>>;

/// Returns how many values it compared.
pub fn compare(pair: &Pair<'_>) -> Result<usize> {
    let (mut queue, mut compared) = (pair.gpu.queue_with(&QueueOptions::new().slots(64))?, 0);
    soil(pair, &mut queue)?;
    for (name, stack) in KERNELS {
        let mut kernel = pair.ours.kernel(name)?;
        if let Some(bytes) = stack {
            pair.hip.set_stack_size(bytes)?;
            kernel = kernel.with_stack_size(bytes)?;
        }
        for (grid, workgroup, bytes) in SHAPES {
            let [full_grid, full_workgroup] = [grid, workgroup].map(in_three_dimensions);
            let shape = (full_grid, full_workgroup, bytes);
            // SAFETY: the kernel writes one `Sight`.
            let theirs = unsafe { pair.hip.run((&pair.theirs, name), shape, &[0; SIGHT_SIZE])? };
            let mut theirs = read(pair, &kernel, &theirs)?;
            // HIP's grids all have three dimensions. Ours may have fewer, and then say so.
            for dimensions in [3, grid.len()] {
                let grid = Grid::items(extent(&full_grid[..dimensions]))
                    .workgroup(extent(workgroup))
                    .group_memory(bytes);
                let mut out = pair.gpu.zeros::<u8>(SIGHT_SIZE)?;
                // SAFETY: as above.
                unsafe { queue.launch(&kernel, grid, (&mut out,))? };
                for (what, ours) in read(pair, &kernel, &out.to_vec()?)? {
                    let theirs = theirs.entry(what.clone()).or_default();
                    if dimensions < 3 && ["hidden_grid_dims", "packet dimensions"].contains(&&*what)
                    {
                        theirs[0] = dimensions as u8;
                    }
                    ensure!(
                        ours == *theirs,
                        "{name}, {grid:?}: {what} is {ours:?}, not {theirs:?}"
                    );
                    compared += 1;
                }
            }
        }
    }
    pair.hip.set_stack_size(HIP_DEFAULT_STACK)?;
    Ok(compared)
}

/// Leaves no zero in the queue's argument ring, where an argument that is not filled would find it.
fn soil(pair: &Pair<'_>, queue: &mut Queue) -> Result<()> {
    let kernel = pair.ours.kernel("ignore")?;
    // SAFETY: the kernel does nothing.
    (0..16).try_for_each(|_| unsafe { queue.launch(&kernel, Grid::items(1), ([!0u32; 1024],)) })?;
    Ok(())
}

fn in_three_dimensions(size: &[u32]) -> [u32; 3] {
    std::array::from_fn(|axis| size.get(axis).copied().unwrap_or(1))
}

fn extent(size: &[u32]) -> Extent {
    let [x, y, z] = in_three_dimensions(size).map(|n| n as usize);
    [x.into(), [x, y].into(), [x, y, z].into()][size.len() - 1]
}

/// Names each value. Addresses differ between the two sides, so they are checked and left out.
fn read(pair: &Pair<'_>, kernel: &Kernel, bytes: &[u8]) -> Result<Sight> {
    let arguments = &kernel.info().arguments;
    let hidden = arguments.iter().filter(|it| it.is_hidden() && it.kind != "hidden_none");
    let mut sight = Sight::from_iter(hidden.map(|argument| {
        let start = (argument.offset - arguments[0].size) as usize;
        (argument.kind.clone(), bytes[start..][..argument.size as usize].to_vec())
    }));
    let expected = HIDDEN_COUNTS[usize::from(pair.version > 4)];
    ensure!(sight.len() == expected, "the kernel has other hidden arguments: {:?}", sight.keys());
    sight.extend(PLACES.map(|(what, place)| (what.into(), bytes[place].to_vec())));

    let mut address = |what| Some(u64::from_le_bytes(sight.remove(what)?.try_into().ok()?));
    if let (Some(packet), Some(queue)) = (address("packet address"), address("hidden_queue_ptr")) {
        ensure!(queue != 0 && queue != u64::MAX, "hidden_queue_ptr was not filled");
        // SAFETY: both sides keep their queues. A wrong address only fails the comparison sooner.
        let hsa_queue_t { base_address, size, .. } = unsafe { *(queue as *const hsa_queue_t) };
        let ring = base_address.addr() as u64..base_address.addr() as u64 + 64 * u64::from(size);
        ensure!(ring.contains(&packet), "hidden_queue_ptr is not the queue that has the packet");
    }
    Ok(sight)
}
