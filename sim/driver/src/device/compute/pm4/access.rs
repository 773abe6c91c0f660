//! The commands that read and write memory themselves. Before gfx12 they go through the L2. On
//! gfx12 they pass it by, and leave it stale.

use hsa_sim_isa::{Fault, Platform, Scope};

use super::super::unit::Unit;
use super::chip::Chip;
use super::command::{Refusal, Word, join, require};
use crate::device::bus::HostRange;
use crate::device::queue::Turn;
use crate::gpu_clock;
use crate::memory::Caches;

fn unit<'a, 'b>(turn: &'a mut Turn<'b>, chip: &Chip) -> Unit<'a, 'b> {
    Unit { turn, cache: (!chip.is_kind && chip.generation < 12).then_some(Caches::PROCESSOR) }
}

fn require_aligned(address: u64, size: usize) -> Result<(), Refusal> {
    require(address.is_multiple_of(size as u64), "its address is not aligned")
}

pub struct Target {
    pub address: u64,
    /// Whether the data stays in the L2 until that is written back.
    pub is_cached: bool,
}

impl Target {
    pub fn aligned(address: u64, size: usize, is_cached: bool) -> Result<Self, Refusal> {
        require_aligned(address, size).map(|()| Self { address, is_cached })
    }

    pub fn selected(selector: u32, address: u64, size: usize) -> Result<Self, Refusal> {
        const L2: u32 = 2;
        const MEMORY: u32 = 5;
        require(matches!(selector, L2 | MEMORY), "only writes to memory are modelled")?;
        Self::aligned(address, size, selector == L2)
    }

    pub fn write(&self, turn: &mut Turn<'_>, chip: &Chip, from: &Source) -> Result<(), Fault> {
        let mut unit = unit(turn, chip);
        let bytes = match *from {
            Source::Words(ref words) => bytemuck::cast_slice(words).to_vec(),
            Source::Clock { size } => gpu_clock().to_le_bytes()[..size].to_vec(),
            Source::Memory { address, size } => {
                let mut bytes = vec![0; size];
                unit.read(address, &mut bytes, Scope::System).map(|()| bytes)?
            }
        };
        unit.write(self.address, &bytes, Scope::System)?;
        if !self.is_cached && unit.cache.is_some() {
            let Turn { bus, caches, .. } = turn;
            let write_back = |place: HostRange, _| caches.write_back_l2(0, place.addresses());
            bus.pieces(self.address, bytes.len(), true, write_back)?;
        }
        Ok(())
    }
}

pub enum Source {
    Words(Vec<u32>),
    Clock { size: usize },
    Memory { address: u64, size: usize },
}

impl Source {
    pub fn selected(selector: u32, words: [u32; 2], size: usize) -> Result<Self, Refusal> {
        let address = join(words[0], words[1]);
        match selector {
            1 | 2 => require_aligned(address, size).map(|()| Self::Memory { address, size }),
            5 => Ok(Self::Words(words[..size / 4].into())),
            9 => Ok(Self::Clock { size }),
            _ => Err("its source of data is not modelled".into()),
        }
    }
}

/// A wait for a word of memory.
pub struct Poll {
    address: u64,
    size: usize,
    holds: fn(&u64, &u64) -> bool,
    value: u64,
    mask: u64,
}

impl Poll {
    pub fn new(
        control: Word,
        address: u64,
        size: usize,
        value: u64,
        mask: u64,
    ) -> Result<Self, Refusal> {
        const COMPARISONS: [fn(&u64, &u64) -> bool; 7] =
            [|_, _| true, u64::lt, u64::le, u64::eq, u64::ne, u64::ge, u64::gt];
        require(control.bits(4..=7) == 1, "only plain waits on memory are modelled")?;
        require_aligned(address, size)?;
        let holds = *COMPARISONS.get(control.bits(0..=2) as usize).ok_or("it has no comparison")?;
        Ok(Self { address, size, holds, value, mask })
    }

    pub fn is_over(&self, turn: &mut Turn<'_>, chip: &Chip) -> Result<bool, Fault> {
        let mut word = [0; 8];
        unit(turn, chip).read(self.address, &mut word[..self.size], Scope::System)?;
        Ok((self.holds)(&(u64::from_le_bytes(word) & self.mask), &self.value))
    }
}

/// A narrow one works on the high halves of its values, so that signs and carries need no care.
pub struct Atomic {
    address: u64,
    size: usize,
    /// The new value, from the old one, the operand and the one to compare with.
    change: fn(u64, u64, u64) -> u64,
    operand: u64,
    expected: u64,
    /// Whether it is tried until the old value is the expected one.
    repeats: bool,
}

impl Atomic {
    pub fn new(control: Word, address: u64, operand: u64, expected: u64) -> Result<Self, Refusal> {
        const COMPARE_AND_SWAP: u32 = 8;
        let (operation, size) = (control.bits(0..=4), if control.bit(5) { 8 } else { 4 });
        let change: fn(u64, u64, u64) -> u64 = match operation {
            7 => |_, new, _| new,
            COMPARE_AND_SWAP => |old, new, expected| if old == expected { new } else { old },
            15 => |old, a, _| old.wrapping_add(a),
            16 => |old, a, _| old.wrapping_sub(a),
            17 => |old, a, _| (old as i64).min(a as i64) as u64,
            18 => |old, a, _| old.min(a),
            19 => |old, a, _| (old as i64).max(a as i64) as u64,
            20 => |old, a, _| old.max(a),
            21 => |old, a, _| old & a,
            22 => |old, a, _| old | a,
            23 => |old, a, _| old ^ a,
            _ => return Err("its operation is not modelled".into()),
        };
        let repeats = control.bits(8..=11) == 1 && operation == COMPARE_AND_SWAP;
        require(repeats || control.bits(8..=11) == 0, "its mode is not modelled")?;
        require_aligned(address, size)?;
        Ok(Self { address, size, change, operand, expected, repeats })
    }

    /// Returns whether it is done.
    pub fn perform(&self, turn: &mut Turn<'_>, chip: &Chip) -> Result<bool, Fault> {
        let spare = 64 - 8 * self.size;
        let (operand, expected) = (self.operand << spare, self.expected << spare);
        let change = |old: u64| (self.change)(old << spare, operand, expected) >> spare;
        let old = unit(turn, chip).update(self.address, self.size, &change)?;
        Ok(!self.repeats || old << spare == expected)
    }
}
