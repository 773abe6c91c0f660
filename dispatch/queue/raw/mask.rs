//! Masks of compute units: what a GPU takes, and what `HSA_CU_MASK` allows.

use std::collections::BTreeSet;
use std::env;

use crate::Result;
use crate::agents::Agent;
use crate::dispatch::MaskError;

/// What a GPU's masks must agree with.
pub(super) struct MaskRules {
    units: usize,
    dies: usize,
    is_paired: bool,
    allowed: Option<BTreeSet<usize>>,
}

impl MaskRules {
    pub(super) fn of(gpu: &Agent) -> Result<Self> {
        Ok(Self {
            units: gpu.compute_units()? as usize,
            // A ROCr without this attribute supports no GPU with several dies.
            dies: gpu.compute_dies().unwrap_or(1) as usize,
            is_paired: gpu.name()?.starts_with("gfx1"),
            allowed: allowed_by_environment(gpu)?,
        })
    }

    pub(super) fn words(&self) -> usize {
        self.units.div_ceil(32)
    }

    /// The mask of a new queue.
    pub(super) fn initial(&self) -> Vec<u32> {
        let skips = env::var_os("HSA_CU_MASK_SKIP_INIT").is_some_and(|value| value == "1");
        let mut mask = vec![0; self.words()];
        for unit in (0..self.units).filter(|&unit| skips || self.allows(unit)) {
            mask[unit / 32] |= 1 << (unit % 32);
        }
        mask
    }

    pub(super) fn check(&self, mask: &[u32]) -> Result<(), MaskError> {
        let has =
            |unit: usize| mask.get(unit / 32).is_some_and(|word| word >> (unit % 32) & 1 != 0);
        let last = mask.iter().rposition(|&word| word != 0).ok_or(MaskError::Empty)?;
        let highest = 32 * last + mask[last].ilog2() as usize;
        if highest >= self.units {
            return Err(MaskError::NoSuchUnit { unit: highest, units: self.units });
        }
        let chosen = (0..=highest).filter(|&unit| has(unit));
        for unit in chosen.clone() {
            if !self.allows(unit) {
                return Err(MaskError::Withheld { unit });
            }
            if self.is_paired && !has(unit ^ 1) {
                return Err(MaskError::SplitPair { unit });
            }
        }
        match (0..self.dies).find(|&die| chosen.clone().all(|unit| unit % self.dies != die)) {
            Some(die) => Err(MaskError::IdleDie { die, dies: self.dies }),
            None => Ok(()),
        }
    }

    fn allows(&self, unit: usize) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| allowed.contains(&unit))
    }
}

/// The units that `HSA_CU_MASK` leaves the process on `gpu`, if it names that GPU.
///
/// ROCr cuts each mask down to these units and applies the rest, even if no unit is left. ROCr 7
/// does not report the cut, and fails an assertion when asked for the resulting mask.
pub(in crate::dispatch::queue) fn allowed_by_environment(
    gpu: &Agent,
) -> Result<Option<BTreeSet<usize>>> {
    let Some(text) = env::var_os("HSA_CU_MASK") else { return Ok(None) };
    let gpus: Vec<_> = Agent::all(gpu.instance())?.into_iter().filter(Agent::is_gpu).collect();
    let most_units = gpus.iter().filter_map(|gpu| gpu.compute_units().ok()).max().unwrap_or(0);
    let index = gpus.iter().position(|other| other == gpu);
    let text = text.to_string_lossy();
    Ok(index.and_then(|index| parse(&text, index, gpus.len(), most_units as usize)))
}

/// Reads sets such as `0,2-3:0-15; 1:0xff`. Like ROCr, it stops at the first set that is malformed
/// or repeats a GPU, and drops the numbers above `max_gpu` and `max_unit`.
fn parse(text: &str, gpu: usize, max_gpu: usize, max_unit: usize) -> Option<BTreeSet<usize>> {
    let text = text.split_whitespace().collect::<String>().to_ascii_lowercase();
    let mut seen = BTreeSet::new();
    for set in text.split(';') {
        let (gpus, units) = set.split_once(':')?;
        let units = match units.strip_prefix("0x") {
            Some(digits) => set_bits(digits, max_unit)?,
            None => list(units, max_unit)?,
        };
        let gpus = list(gpus, max_gpu)?;
        if units.is_empty() || gpus.is_empty() || !seen.is_disjoint(&gpus) {
            return None;
        }
        if gpus.contains(&gpu) {
            return Some(units);
        }
        seen.extend(gpus);
    }
    None
}

fn list(text: &str, max: usize) -> Option<BTreeSet<usize>> {
    let mut numbers = BTreeSet::new();
    for range in text.split_terminator(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last) = (first.parse().ok()?, last.parse().ok()?);
        if last < first || !(first..=max.min(last)).all(|number| numbers.insert(number)) {
            return None;
        }
    }
    Some(numbers)
}

/// ROCr keeps the whole word that has bit `max`.
fn set_bits(digits: &str, max: usize) -> Option<BTreeSet<usize>> {
    let digits: Vec<_> =
        digits.chars().rev().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    let has = |bit: &usize| digits.get(bit / 4).is_some_and(|digit| digit >> (bit % 4) & 1 != 0);
    Some((0..=max | 31).filter(has).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variable_is_read_as_rocr_reads_it() {
        let of_second = |text| parse(text, 1, 2, 40).map(Vec::from_iter);
        assert_eq!(of_second("0:0-7; 1 : 2, 4-5"), Some(vec![2, 4, 5]));
        assert_eq!(of_second("0-9:0X10000000a;junk"), Some(vec![1, 3, 32]));
        assert_eq!(of_second("1:39-4000000000"), Some(vec![39, 40]));
        for ignored in
            ["", "0:1", "1:0x0", "1:0xg", "1:3-2", "1:2,1-3", "1:50", "x;1:2", "0:1;0-1:2"]
        {
            assert_eq!(of_second(ignored), None, "{ignored}");
        }
    }
}
