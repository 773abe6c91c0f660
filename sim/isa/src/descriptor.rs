//! The 64 bytes that a dispatch packet's `kernel_object` points to.

use crate::wave::Wave;
use crate::{Dispatch, Fault, Platform};

/// How to start a kernel.
#[derive(Debug, Clone, Copy)]
pub struct Descriptor {
    pub(crate) entry: u64,
    resources1: u32,
    resources2: u32,
    /// A bit for each value that goes into the first scalar registers.
    properties: u32,
}

impl Descriptor {
    /// Reads the descriptor at `address`.
    pub fn read(memory: &mut dyn Platform, address: u64) -> Result<Self, Fault> {
        let mut bytes = [0; 64];
        memory.fetch(address, &mut bytes)?;
        let word = |at: usize| {
            u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
        };
        let entry = address.wrapping_add(u64::from(word(16)) | u64::from(word(20)) << 32);
        Ok(Self { entry, resources1: word(48), resources2: word(52), properties: word(56) })
    }

    /// Whether the kernel is given the address of its own packet.
    pub fn reads_packet(&self) -> bool {
        self.properties & 0b10 != 0
    }

    /// Work-items in a wave.
    pub fn wave_size(&self) -> u32 {
        if self.properties >> 10 & 1 != 0 { 32 } else { 64 }
    }

    pub(crate) fn vector_registers(&self) -> usize {
        ((self.resources1 & 63) as usize + 1) * 8
    }

    /// Whether floats round to nearest and keep their denormals, which is all that is modelled.
    pub(crate) fn has_ieee_floats(&self) -> bool {
        self.resources1 >> 12 & 0xff == 0xf0
    }

    /// Sets the scalar registers that a wave starts with. Like old firmware it preloads no
    /// arguments, and leaves that to the kernel's own prologue.
    pub(crate) fn initialise(&self, wave: &mut Wave, dispatch: &Dispatch, group: [u32; 3]) {
        // Scratch memory is not modelled: its registers get 0, and its instructions are unknown.
        let user_values = [
            (4, 0),
            (2, dispatch.packet_address),
            (2, dispatch.queue_address),
            (2, dispatch.kernarg_address),
            (2, dispatch.packet_id),
            (2, 0),
            (1, dispatch.private_segment_size.into()),
        ];
        let mut next = 0;
        for (bit, (words, value)) in user_values.into_iter().enumerate() {
            if self.properties >> bit & 1 != 0 {
                let value = [value as u32, (value >> 32) as u32, 0, 0];
                wave.scalars[next..next + words].copy_from_slice(&value[..words]);
                next += words;
            }
        }
        let user_count = (self.resources2 >> 1 & 31) as usize;
        let wanted = (0..3).filter(|axis| self.resources2 >> (7 + axis) & 1 != 0);
        for (register, axis) in (user_count..).zip(wanted) {
            wave.scalars[register] = group[axis];
        }
    }

    /// A work-item's first vector register: the coordinates that the kernel asks for, ten bits
    /// each.
    pub(crate) fn pack_item(&self, item: [u32; 3]) -> u32 {
        let axes = (self.resources2 >> 11 & 3) as usize + 1;
        (item.iter().take(axes).zip([0, 10, 20]))
            .map(|(coordinate, shift)| coordinate << shift)
            .sum()
    }
}
