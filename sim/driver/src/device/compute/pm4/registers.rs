//! A die's compute registers. Any packet before a buffer may have changed them, so a buffer starts
//! with none that it can rely on.

use super::chip::Chip;
use super::command::{Refusal, Word};

/// Offsets as `SET_SH_REG` has them.
const FIRST: u32 = 0x200;
const COUNT: usize = 0x50;

/// An offset, and the name after `COMPUTE_`.
pub type Register = (u32, &'static str);

pub const START: [Register; 3] = [(0x204, "START_X"), (0x205, "START_Y"), (0x206, "START_Z")];
pub const NUM_THREAD: [Register; 3] =
    [(0x207, "NUM_THREAD_X"), (0x208, "NUM_THREAD_Y"), (0x209, "NUM_THREAD_Z")];
pub const PROGRAM: [Register; 2] = [(0x20c, "PGM_LO"), (0x20d, "PGM_HI")];
pub const SCRATCH_BASE: [Register; 2] =
    [(0x210, "DISPATCH_SCRATCH_BASE_LO"), (0x211, "DISPATCH_SCRATCH_BASE_HI")];
pub const RESOURCE_LIMITS: Register = (0x215, "RESOURCE_LIMITS");
pub const TMPRING_SIZE: Register = (0x218, "TMPRING_SIZE");
const USER_DATA: u32 = 0x240;

pub fn resources(chip: &Chip) -> [Register; 3] {
    let third = if chip.generation == 9 { 0x22d } else { 0x228 };
    [(0x212, "PGM_RSRC1"), (0x213, "PGM_RSRC2"), (third, "PGM_RSRC3")]
}

/// Those that no dispatch reads here steer only speed or profilers. The rest are the driver's.
fn is_a_clients(chip: &Chip, offset: u32) -> bool {
    match offset {
        0x204..=0x213 | 0x215..=0x21e | USER_DATA..0x250 => true,
        0x22c | 0x22d if chip.generation == 9 => true,
        0x222 | 0x224..=0x228 | 0x22a => chip.generation >= 10,
        0x22b..=0x22f => chip.generation >= 11,
        0x223 => chip.generation >= 12,
        _ => false,
    }
}

pub struct Registers([Option<u32>; COUNT]);

impl Registers {
    pub const UNSET: Self = Self([None; COUNT]);

    pub fn set(&mut self, chip: &Chip, first: u32, values: &[u32]) -> Result<(), Refusal> {
        for (offset, &value) in (first..=u32::MAX).zip(values) {
            if !is_a_clients(chip, offset) {
                return Err(format!("register {offset:#x} is not one that a dispatch sets"));
            }
            self.0[(offset - FIRST) as usize] = Some(value);
        }
        Ok(())
    }

    pub fn get<const N: usize>(&self, registers: [Register; N]) -> Result<[Word; N], Refusal> {
        let mut words = [Word(0); N];
        for (word, (offset, name)) in words.iter_mut().zip(registers) {
            word.0 = self.0[(offset - FIRST) as usize].ok_or_else(|| unset(name))?;
        }
        Ok(words)
    }

    /// The user data, of which the first `needed` words must have been set.
    pub fn user_data(&self, needed: usize) -> Result<[u32; 16], Refusal> {
        const JUNK: u32 = 0xbaad_f00d;
        let words = &self.0[(USER_DATA - FIRST) as usize..];
        match words[..needed].iter().position(Option::is_none) {
            Some(index) => Err(unset(&format!("USER_DATA_{index}"))),
            None => Ok(std::array::from_fn(|index| words[index].unwrap_or(JUNK))),
        }
    }

    /// An address in units of 256 bytes.
    pub fn address(&self, halves: [Register; 2]) -> Result<u64, Refusal> {
        let [low, high] = self.get(halves)?;
        Ok(u64::from(low.0) << 8 | u64::from(high.bits(0..=7)) << 40)
    }
}

fn unset(name: &str) -> Refusal {
    format!(
        "the dispatch uses COMPUTE_{name}, which this buffer has not set. On a GPU it has \
         whatever an earlier packet left there"
    )
}
