//! Moves a source between lanes.

use crate::instruction::{Pattern, Shuffle};
use crate::wave::{MAX_LANES, Wave, lanes};

/// Rearranges `values`, and returns the lanes that go on with the instruction.
pub(super) fn apply(wave: &Wave, shuffle: &Shuffle, values: &mut [u64; MAX_LANES]) -> u64 {
    let before = *values;
    let readable = if shuffle.reads_inactive { u64::MAX } else { wave.exec() };
    let mut active = wave.exec() & shuffle.enabled;
    for lane in lanes(active) {
        let origin = origin(wave, shuffle.pattern, lane as u32);
        match origin.filter(|&origin| readable >> origin & 1 != 0) {
            Some(origin) => values[lane] = before[origin as usize],
            None if shuffle.zero_fill => values[lane] = 0,
            None => active &= !(1 << lane),
        }
    }
    active
}

/// The lane that `lane` reads, if there is one.
fn origin(wave: &Wave, pattern: Pattern, lane: u32) -> Option<u32> {
    let in_group = |lane: u32, group: u32, place: u32| lane - lane % group + place % group;
    let addressed = |lane: u32, addresses: usize, offset: u32, group| {
        in_group(lane, group, wave.vectors[addresses][lane as usize].wrapping_add(offset) / 4)
    };
    Some(match pattern {
        Pattern::Listed { bits, list } => {
            in_group(lane, 1 << bits, list >> (lane % (1 << bits) * bits))
        }
        Pattern::Shift { group, by, wraps } => {
            let place = (lane % group).wrapping_add_signed(by);
            (wraps || place < group).then(|| in_group(lane, group, place))?
        }
        Pattern::Bitwise { and, xor } => lane & and ^ xor,
        Pattern::Broadcast { group } => in_group(lane, group, 0).checked_sub(1)?,
        Pattern::Rows { lists, crossed } => {
            let list = wave.uniform(lists[lane as usize / 8 % 2], false) as u32;
            in_group(lane ^ if crossed { 16 } else { 0 }, 16, list >> (lane % 8 * 4))
        }
        Pattern::InRows { origins, crossed } => {
            in_group(lane ^ if crossed { 16 } else { 0 }, 16, wave.vectors[origins][lane as usize])
        }
        Pattern::Gather { addresses, offset, group } => addressed(lane, addresses, offset, group),
        // Of several lanes that send to one, the highest wins.
        Pattern::Scatter { addresses, offset, group } => (lanes(wave.exec()).map(|at| at as u32))
            .filter(|&sender| addressed(sender, addresses, offset, group) == lane)
            .last()?,
    })
}
