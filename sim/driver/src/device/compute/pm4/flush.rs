//! The cache bits of `ACQUIRE_MEM` and `RELEASE_MEM`. Each does only what it names, on one die.

use std::ops::Range;

use super::chip::Chip;
use super::command::{Refusal, Word, join, require};
use crate::device::bus::Bus;
use crate::device::queue::Turn;

/// The unit of a range's start and size.
const GRANULE: u64 = 256;

pub struct Flush {
    /// Which of the scalar, vector and shader array caches lose their lines.
    near: [bool; 3],
    invalidates_l2: bool,
    writes_back_l2: bool,
    /// The start and size that bound the first three, and the L2, unless they are flushed whole.
    ranges: [Option<(u64, u64)>; 2],
}

impl Flush {
    /// From the words after the header.
    pub fn of_acquire(chip: &Chip, body: &[u32]) -> Result<Self, Refusal> {
        let length = if chip.generation >= 10 { 7 } else { 6 };
        require(body.len() == length, "ACQUIRE_MEM has 7 words on gfx9, and 8 from gfx10 on")?;
        let [size, start] = [(body[1], body[2] & 0xff), (body[3], body[4] & 0xff_ffff)]
            .map(|(low, high)| join(low, high) * GRANULE);
        // Drivers fill the size's high word in several ways to mean everything.
        let range = (body[1] != u32::MAX).then_some((start, size));
        let Some(&control) = body.get(6) else {
            return Ok(Self::of_bits(Word(body[0]), [27, 22, 0, 23, 18], [range; 2]));
        };
        let ranges = [2..=3, 11..=12].map(|places| match Word(control).bits(places) {
            0 => Ok(None),
            2 => Ok(range),
            _ => Err("that kind of range is not modelled"),
        });
        require(!Word(control).bit(13), "GL2_DISCARD is not modelled")?;
        Ok(Self::of_bits(Word(control), [7, 8, 9, 14, 15], [ranges[0]?, ranges[1]?]))
    }

    pub fn of_release(chip: &Chip, event: Word) -> Result<Self, Refusal> {
        let places = match chip.generation {
            ..=9 => [0, 16, 0, 17, 15],
            10 => [0, 14, 15, 20, 21],
            _ => [30, 14, 15, 20, 21],
        };
        let is_whole = chip.generation <= 9 || event.bits(17..=19) == 0;
        require(is_whole, "GL2_RANGE and GL2_DISCARD are not modelled")?;
        Ok(Self::of_bits(event, places, [None; 2]))
    }

    /// `places` has the bit for each action in the order of the fields, or 0 if there is none.
    fn of_bits(control: Word, places: [u32; 5], ranges: [Option<(u64, u64)>; 2]) -> Self {
        let [scalar, vector, array, invalidates_l2, writes_back_l2] =
            places.map(|place| place != 0 && control.bit(place));
        Self { near: [scalar, vector, array], invalidates_l2, writes_back_l2, ranges }
    }

    pub fn perform(&self, Turn { bus, caches, .. }: &mut Turn<'_>, die: u32) {
        let (die, [near, far]) = (die as usize, self.ranges);
        in_range(bus, far, |range| {
            if self.writes_back_l2 {
                caches.write_back_l2(die, range.clone());
            }
            if self.invalidates_l2 {
                caches.invalidate_l2(die, range);
            }
        });
        in_range(bus, near, |range| caches.invalidate_near(die, self.near, range));
    }
}

/// Calls `flush` with the addresses in this process. A range counts up to its first unmapped page.
fn in_range(bus: &mut Bus<'_>, range: Option<(u64, u64)>, mut flush: impl FnMut(Range<usize>)) {
    match range {
        None => flush(0..usize::MAX),
        Some((start, size)) => {
            _ = bus.pieces(start, size as usize, false, |place, _| flush(place.addresses()));
        }
    }
}
