//! The kernel descriptor, which the GPU reads. It describes a kernel where the metadata does not.

use super::processor::generation;
use super::{KernelInfo, LaunchFacts};
use crate::agents::Target;
use crate::hsa::format_as;

pub(super) const SUFFIX: &str = ".kd";
pub(super) const SIZE: usize = 64;

const GROUP_SEGMENT: usize = 0;
const PRIVATE_SEGMENT: usize = 4;
const KERNARG_SIZE: usize = 8;
const RESOURCES: usize = 48;
const PROPERTIES: usize = 56;

/// The alignment that HSA gives every kernel's arguments.
const KERNARG_ALIGNMENT: u32 = 16;
/// The hardware's limit.
const MAX_WORKGROUP: u32 = 1024;

/// A descriptor as its file has it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct DescriptorBytes(pub(crate) [u8; SIZE]);

format_as!(Debug for DescriptorBytes, |_| "..");

#[derive(Clone, Copy)]
pub(super) struct Descriptor<'a> {
    pub(super) symbol: &'a str,
    /// Its address in the code object.
    pub(super) address: u64,
    pub(super) bytes: &'a [u8; SIZE],
}

impl Descriptor<'_> {
    fn word(&self, offset: usize) -> u32 {
        u32::from_le_bytes(self.bytes.as_chunks().0[offset / 4])
    }

    pub(super) fn kernarg_size(&self) -> u32 {
        self.word(KERNARG_SIZE)
    }

    pub(super) fn launch_facts(&self) -> LaunchFacts {
        let properties = self.word(PROPERTIES);
        LaunchFacts {
            group_segment_size: self.word(GROUP_SEGMENT),
            private_segment_size: self.word(PRIVATE_SEGMENT),
            uses_dynamic_stack: properties >> 11 & 1 == 1,
            max_workgroup_size: MAX_WORKGROUP,
            required_workgroup: None,
            uniform_workgroups: false,
            wavefront_size: if properties >> 10 & 1 == 1 { 32 } else { 64 },
        }
    }

    /// The kernel, as far as `facts` and its descriptor tell.
    pub(super) fn kernel(&self, name: &str, facts: &LaunchFacts, target: &Target) -> KernelInfo {
        let resources = self.word(RESOURCES);
        let (is_rdna, is_narrow) = (generation(target) >= 10, facts.wavefront_size == 32);
        let processor = target.processor();
        let has_large_blocks =
            ["gfx90a", "gfx94", "gfx95", "gfx9-4"].iter().any(|it| processor.starts_with(it));
        let vector_block = if is_narrow || has_large_blocks { 8 } else { 4 };
        KernelInfo {
            name: name.into(),
            symbol: self.symbol.into(),
            kind: "normal".into(),
            has_metadata: false,
            arguments: Vec::new(),
            kernarg_size: self.kernarg_size(),
            kernarg_alignment: KERNARG_ALIGNMENT,
            group_segment_size: facts.group_segment_size,
            private_segment_size: facts.private_segment_size,
            uses_dynamic_stack: facts.uses_dynamic_stack,
            max_workgroup_size: facts.max_workgroup_size,
            required_workgroup: facts.required_workgroup,
            uniform_workgroups: facts.uniform_workgroups,
            wavefront_size: facts.wavefront_size,
            // From gfx10 on every wavefront has all of them, and the field is unused.
            scalar_registers: if is_rdna { 0 } else { ((resources >> 6 & 0xf) + 1) * 8 },
            vector_registers: ((resources & 0x3f) + 1) * vector_block,
            accumulation_registers: 0,
            spilled_scalar_registers: 0,
            spilled_vector_registers: 0,
            workgroup_processor_mode: is_rdna && resources >> 29 & 1 == 1,
            descriptor: DescriptorBytes(*self.bytes),
        }
    }
}
