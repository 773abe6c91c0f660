//! How a kernel's waves start: from the 64 bytes that a dispatch packet's `kernel_object` points
//! to, or from the registers that PM4 commands have set.

use crate::aperture::{SCRATCH_BASE, WAVE_OFFSET, WAVE_SCRATCH};
use crate::buffer::Buffer;
use crate::decode::Target;
use crate::grid::{Position, count_up};
use crate::mode::Mode;
use crate::processor::Family;
use crate::wave::{EXEC, FLAT_SCRATCH, MODE, TTMP, Wave, lanes};
use crate::{Dispatch, Fault, Platform, Processor, Scope};

const MAX_WORKGROUP_ITEMS: u32 = 1024;
/// The bit of the properties for waves of 32.
const WAVE32: u32 = 10;

/// Firmware that preloads arguments skips this much code, which is for firmware that does not. Some
/// compilers make it a trap.
const FALLBACK_PROLOGUE: u64 = 256;

/// How to start a kernel.
#[derive(Debug, Clone, Copy)]
pub struct Descriptor {
    entry: u64,
    resources1: u32,
    resources2: u32,
    resources3: u32,
    /// A bit for each value that goes into the first scalar registers, the wave's size, and which
    /// words of the arguments follow those values.
    properties: u32,
    /// The first scalar registers, where no firmware fills them from `properties`.
    user_data: Option<[u32; 16]>,
}

impl Descriptor {
    /// From the program's address, its three resource registers, and the user data registers.
    pub fn from_registers(
        entry: u64,
        [resources1, resources2, resources3]: [u32; 3],
        is_wave32: bool,
        user_data: [u32; 16],
    ) -> Self {
        let (properties, user_data) = (u32::from(is_wave32) << WAVE32, Some(user_data));
        Self { entry, resources1, resources2, resources3, properties, user_data }
    }

    /// Reads the descriptor at `address`.
    pub fn read(memory: &mut dyn Platform, address: u64) -> Result<Self, Fault> {
        let mut bytes = [0; 64];
        memory.fetch(address, &mut bytes)?;
        let word = |at: usize| u32::from_le_bytes(bytes.as_chunks().0[at / 4]);
        Ok(Self {
            entry: address.wrapping_add(u64::from(word(16)) | u64::from(word(20)) << 32),
            resources3: word(44),
            resources1: word(48),
            resources2: word(52),
            properties: word(56),
            user_data: None,
        })
    }

    /// The address of the kernel's code.
    pub fn entry(&self) -> u64 {
        self.entry
    }

    /// Whether the kernel is given the address of its own packet.
    pub fn reads_packet(&self) -> bool {
        self.properties & 0b10 != 0
    }

    /// Work-items in a wave.
    pub fn wave_size(&self) -> u32 {
        if self.properties >> WAVE32 & 1 != 0 { 32 } else { 64 }
    }

    /// Whether the registers of a compute unit hold a workgroup of this many work-items. Hardware
    /// raises a queue error for one that they do not.
    pub fn fits(&self, processor: Processor, workgroup_items: u32) -> bool {
        let waves = workgroup_items.div_ceil(self.target(processor).wave_size);
        workgroup_items <= MAX_WORKGROUP_ITEMS && waves <= self.waves_per_unit(processor)
    }

    /// How many waves' registers fit in the SIMDs that one workgroup may use.
    pub(crate) fn waves_per_unit(&self, processor: Processor) -> u32 {
        let target = self.target(processor);
        let (registers, granule) = processor.register_file(target.wave_size);
        let has_four = processor.family() == Family::Gfx9 || self.spans_two_units(processor);
        let simds = if has_four { 4 } else { 2 };
        simds * (registers / (target.vector_registers as u32).next_multiple_of(granule))
    }

    /// Whether a workgroup spreads over a pair of compute units.
    pub(crate) fn spans_two_units(&self, processor: Processor) -> bool {
        processor.family() != Family::Gfx9 && self.resources1 >> 29 & 1 != 0
    }

    pub(crate) fn target(&self, processor: Processor) -> Target {
        let is_gfx9 = processor.family() == Family::Gfx9;
        let wave_size = if is_gfx9 { 64 } else { self.wave_size() };
        let granule = if is_gfx9 || wave_size == 32 { 8 } else { 4 };
        Target {
            processor,
            wave_size,
            vector_registers: ((self.resources1 & 63) as usize + 1) * granule,
            first_accumulator: ((self.resources3 & 63) as usize + 1) * 4,
        }
    }

    /// The words of the arguments that waves start with.
    pub(crate) fn preload(
        &self,
        memory: &mut dyn Platform,
        dispatch: &Dispatch,
    ) -> Result<Vec<u32>, Fault> {
        let (count, first) = (self.properties >> 16 & 0x7f, self.properties >> 23);
        let mut words = vec![[0; 4]; count as usize];
        if count != 0 {
            let address = dispatch.kernarg_address.wrapping_add(4 * u64::from(first));
            memory.read(address, words.as_flattened_mut(), Scope::Workgroup)?;
        }
        Ok(words.into_iter().map(u32::from_le_bytes).collect())
    }

    /// The waves of a workgroup, as they start.
    pub(crate) fn waves(
        &self,
        target: Target,
        dispatch: &Dispatch,
        position: Position,
        preloaded: &[u32],
    ) -> impl Iterator<Item = Wave> {
        let items: u32 = position.size.iter().product();
        let count = items.div_ceil(target.wave_size);
        let entry =
            self.entry.wrapping_add(if preloaded.is_empty() { 0 } else { FALLBACK_PROLOGUE });
        (0..count).map(move |index| {
            let (size, first) = (target.wave_size as usize, index * target.wave_size);
            let mut wave =
                Wave::new(size, entry, target.vector_registers, dispatch.private_segment_size);
            let active = (items - first).min(target.wave_size);
            wave.set_scalar(EXEC, true, u64::MAX >> (64 - active));
            wave.scalars[MODE] = self.mode(target.processor).0;
            self.set_user_scalars(&mut wave, dispatch, preloaded);
            self.set_system_scalars(&mut wave, target.processor, position.id, [index, count]);
            self.set_item_ids(&mut wave, target.processor, position.size, first);
            wave
        })
    }

    fn mode(&self, processor: Processor) -> Mode {
        let bit = |place: u32| self.resources1 >> place & 1;
        // gfx12 has neither switch: it always clamps NaNs, and takes signalling ones as quiet.
        let (clamps_nan, ieee) =
            if processor.family() == Family::Gfx12 { (1, 0) } else { (bit(21), bit(23)) };
        Mode(
            self.resources1 >> 12 & 0xff
                | clamps_nan << Mode::CLAMPS_NAN
                | ieee << Mode::IEEE
                | bit(26) << Mode::F16_SATURATES
                | (self.resources2 >> 24 & 0x7f) << Mode::EXCEPTIONS,
        )
    }

    fn user_scalars(&self) -> usize {
        (self.resources2 >> 1 & 31) as usize
    }

    fn set_user_scalars(&self, wave: &mut Wave, dispatch: &Dispatch, preloaded: &[u32]) {
        if let Some(words) = &self.user_data {
            let count = self.user_scalars().min(words.len());
            return wave.scalars[..count].copy_from_slice(&words[..count]);
        }
        let pair = |value: u64| [value as u32, (value >> 32) as u32];
        let values: [&[u32]; 7] = [
            &Buffer::scratch(wave.size as u32).0,
            &pair(dispatch.packet_address),
            &pair(dispatch.queue_address),
            &pair(dispatch.kernarg_address),
            &pair(dispatch.packet_id),
            &pair(SCRATCH_BASE),
            &[dispatch.private_segment_size.next_multiple_of(4)],
        ];
        let wanted = (0..).zip(values).filter(|(bit, _)| self.properties >> bit & 1 != 0);
        let words = wanted.flat_map(|(_, words)| words).chain(preloaded);
        wave.scalars.iter_mut().zip(words).for_each(|(register, word)| *register = *word);
    }

    fn set_system_scalars(
        &self,
        wave: &mut Wave,
        processor: Processor,
        group: [u32; 3],
        [index, count]: [u32; 2],
    ) {
        let wants = |bit: u32| self.resources2 >> bit & 1 != 0;
        let place = if processor.family() == Family::Gfx9 { 0 } else { index << 20 };
        // gfx12 puts the ids among the trap handler's registers.
        let has_fixed_ids = processor.family() == Family::Gfx12;
        if has_fixed_ids {
            let ids = [group[2] << 16 | group[1] & 0xffff, index << 25, group[0]];
            wave.scalars[TTMP + 7..][..3].copy_from_slice(&ids);
        }
        let values = [
            (wants(7) && !has_fixed_ids, group[0]),
            (wants(8) && !has_fixed_ids, group[1]),
            (wants(9) && !has_fixed_ids, group[2]),
            (wants(10), u32::from(index == 0) << 31 | place | count),
            (wants(0) && !processor.sets_scratch_base(), WAVE_OFFSET),
        ];
        let first = self.user_scalars();
        for (register, (_, value)) in (first..).zip(values.iter().filter(|(wanted, _)| *wanted)) {
            wave.scalars[register] = *value;
        }
        if wants(0) && processor.sets_scratch_base() {
            wave.set_scalar(FLAT_SCRATCH, true, WAVE_SCRATCH);
        }
    }

    fn set_item_ids(&self, wave: &mut Wave, processor: Processor, size: [u32; 3], first: u32) {
        let axes = ((self.resources2 >> 11 & 3) as usize + 1).min(3);
        let mut id = [first % size[0], first / size[0] % size[1], first / (size[0] * size[1])];
        for lane in lanes(wave.exec()) {
            if processor.packs_item_ids() {
                wave.vectors[0][lane] = (0..axes).map(|axis| id[axis] << (10 * axis)).sum();
            } else {
                (0..axes).for_each(|axis| wave.vectors[axis][lane] = id[axis]);
            }
            count_up(&mut id, size);
        }
    }
}
