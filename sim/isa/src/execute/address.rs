//! Finds where each lane's access goes.

use super::Problem;
use crate::aperture::{
    APERTURE_SIZE, PRIVATE_APERTURE, SHARED_APERTURE, WAVE_SCRATCH, is_canonical,
};
use crate::buffer::Buffer;
use crate::instruction::{Address, BufferAddress, Transfer};
use crate::processor::Family;
use crate::wave::{FLAT_SCRATCH, MAX_LANES, Row, Wave, lanes};

/// An address or an offset for each lane, and a mask for each memory that says which lanes go
/// there. An active lane in none of them is out of range: it reads zeros and writes nothing.
#[derive(Debug)]
pub(super) struct LaneAddresses {
    pub(super) addresses: [u64; MAX_LANES],
    pub(super) global: u64,
    pub(super) group: u64,
    pub(super) private: u64,
    /// The lanes whose access runs over the end of a buffer. Its words before the end still count.
    pub(super) cut: u64,
    /// How many bytes count, for those lanes.
    pub(super) kept: [u8; MAX_LANES],
    /// The lowest address of an access that was beyond the workgroup's memory.
    pub(super) beyond_group: Option<u32>,
}

#[derive(Debug, Clone, Copy)]
enum LaneAddress {
    Global(u64),
    Cut(u64, u8),
    Group(u32),
    BeyondGroup(u32),
    Private(u32),
    Nowhere,
}

impl LaneAddresses {
    pub(super) const EMPTY: Self = Self {
        addresses: [0; MAX_LANES],
        global: 0,
        group: 0,
        private: 0,
        cut: 0,
        kept: [0; MAX_LANES],
        beyond_group: None,
    };

    pub(super) fn resolve(
        &mut self,
        wave: &Wave,
        family: Family,
        group_memory_size: usize,
        transfer: &Transfer,
    ) -> Result<(), Problem> {
        let (offset, bytes) = (transfer.offset, transfer.access.bytes());
        let global =
            |address: u64| Ok(LaneAddress::Global(address.wrapping_add_signed(offset.into())));
        let group = |address: u32| {
            let address = address.wrapping_add_signed(offset);
            (address as usize + bytes <= group_memory_size).then_some(LaneAddress::Group(address))
        };
        let has_scratch_base = wave.scalar(FLAT_SCRATCH, true) == WAVE_SCRATCH;
        let private = |address: u32| match has_scratch_base {
            true => Ok(LaneAddress::Private(address.wrapping_add_signed(offset))),
            false => Err(Problem::ApertureViolation),
        };
        match transfer.address {
            // The aperture is chosen before the offset is added.
            Address::Flat(pair) => self.fill(wave, |lane| {
                let address = wave.vector(pair, true, lane);
                match address - address % APERTURE_SIZE {
                    SHARED_APERTURE => group(address as u32).ok_or(Problem::ApertureViolation),
                    PRIVATE_APERTURE => private(address as u32),
                    _ => global(address),
                }
            }),
            Address::Global(pair) => self.fill(wave, |lane| global(wave.vector(pair, true, lane))),
            Address::Based { base, vector } => {
                let (base, offsets) = (wave.scalar(base, true), &wave.vectors[vector]);
                self.fill(wave, |lane| global(base.wrapping_add(offsets[lane].into())))
            }
            Address::Scratch { scalar, vector } => {
                let (base, offsets) = (wave.uniform(scalar, false) as u32, row(wave, vector));
                self.fill(wave, |lane| private(base.wrapping_add(offsets[lane])))
            }
            Address::Group(register) => {
                let addresses = &wave.vectors[register];
                let beyond =
                    |address: u32| LaneAddress::BeyondGroup(address.wrapping_add_signed(offset));
                self.fill(
                    wave,
                    |lane| Ok(group(addresses[lane]).unwrap_or(beyond(addresses[lane]))),
                )
            }
            Address::Buffer(address) => self.resolve_in_buffer(wave, family, address, transfer),
        }
    }

    fn resolve_in_buffer(
        &mut self,
        wave: &Wave,
        family: Family,
        address: BufferAddress,
        transfer: &Transfer,
    ) -> Result<(), Problem> {
        let buffer = Buffer::in_registers(&wave.scalars[address.descriptor..]);
        let skipped = wave.uniform(address.scalar, false);
        let base = buffer.base() + skipped;
        let offsets = row(wave, address.vector);
        let offset = |lane: usize| offsets[lane].wrapping_add_signed(transfer.offset);
        if buffer.is_scratch(wave.size as u32) && address.index.is_none() {
            let frame = frame(base, wave.size as u32);
            let private = |lane| Some(LaneAddress::Private(frame?.wrapping_add(offset(lane))));
            return self.fill(wave, |lane| private(lane).ok_or(Problem::ApertureViolation));
        }
        self.fill(wave, |lane| {
            let index = address.index.map(|register| wave.vectors[register][lane]);
            let record = base + u64::from(index.unwrap_or(0)) * buffer.stride();
            let first = u64::from(offset(lane));
            let last = first + transfer.access.bytes() as u64 - 1;
            match [first, last].map(|byte| buffer.holds(family, index, skipped, byte)) {
                [true, true] if buffer.is_linear() => Ok(LaneAddress::Global(record + first)),
                [false, false] => Ok(LaneAddress::Nowhere),
                [true, false] if buffer.is_linear() => {
                    let ends = (first + 3..last).step_by(4);
                    let words =
                        ends.filter(|&end| buffer.holds(family, index, skipped, end)).count();
                    Ok(LaneAddress::Cut(record + first, 4 * words as u8))
                }
                _ => Err(Problem::Unknown),
            }
        })
    }

    #[inline]
    fn fill(
        &mut self,
        wave: &Wave,
        place: impl Fn(usize) -> Result<LaneAddress, Problem>,
    ) -> Result<(), Problem> {
        let [mut global, mut group, mut private] = [0; 3];
        (self.cut, self.beyond_group) = (0, None);
        for lane in lanes(wave.exec()) {
            self.addresses[lane] = match place(lane)? {
                LaneAddress::Global(address) => {
                    global |= 1 << lane;
                    canonical(address)?
                }
                LaneAddress::Group(offset) => {
                    group |= 1 << lane;
                    offset.into()
                }
                LaneAddress::Private(offset) => {
                    private |= 1 << lane;
                    offset.into()
                }
                LaneAddress::Cut(address, kept) => {
                    self.cut |= u64::from(kept != 0) << lane;
                    self.kept[lane] = kept;
                    canonical(address)?
                }
                LaneAddress::BeyondGroup(offset) => {
                    self.beyond_group = Some(self.beyond_group.map_or(offset, |it| it.min(offset)));
                    0
                }
                LaneAddress::Nowhere => 0,
            };
        }
        (self.global, self.group, self.private) = (global, group, private);
        Ok(())
    }
}

#[inline]
pub(super) fn canonical(address: u64) -> Result<u64, Problem> {
    if is_canonical(address) { Ok(address) } else { Err(Problem::ApertureViolation) }
}

/// A vector register, or zeros if there is none.
fn row(wave: &Wave, register: Option<usize>) -> &Row {
    register.map_or(&[0; MAX_LANES], |register| &wave.vectors[register])
}

/// Where `base` is in each lane's private memory. A scalar offset counts the bytes of all lanes.
fn frame(base: u64, lanes: u32) -> Option<u32> {
    let offset = u32::try_from(base.checked_sub(WAVE_SCRATCH)?).ok()?;
    offset.is_multiple_of(4 * lanes).then_some(offset / lanes)
}
