//! Sets a kernel's registers from its descriptor, as firmware does for a dispatch packet.

use super::{Chip, DISPATCH_DIRECT, command, halves, set_registers};
use crate::KernelDispatch;

const NUM_THREAD_X: u32 = 0x207;
const PGM_LO: u32 = 0x20c;
const PGM_RSRC1: u32 = 0x212;
const USER_DATA_0: u32 = 0x240;
const USER_DATA_WORDS: usize = 16;

/// The fields of `COMPUTE_PGM_RSRC2`.
const SCRATCH_EN: u32 = 1;
const LDS_SIZE_SHIFT: u32 = 15;
const LDS_SIZE: u32 = 0x1ff << LDS_SIZE_SHIFT;

/// The bits of a descriptor's properties. The first four each ask for a value in the user data.
const PACKET_POINTER: u32 = 1 << 1;
const QUEUE_POINTER: u32 = 1 << 2;
const ARGUMENTS_POINTER: u32 = 1 << 3;
const PRIVATE_SIZE: u32 = 1 << 6;
const WAVE32: u32 = 1 << 10;
const DYNAMIC_STACK: u32 = 1 << 11;

/// `COMPUTE_SHADER_EN`, `FORCE_START_AT_000` and `USE_THREAD_DIMENSIONS`.
const INITIATOR: u32 = 1 | 1 << 2 | 1 << 5;
const CS_W32_EN: u32 = 1 << 15;

/// A kernel that preloads arguments starts with so many bytes of code that loads them instead.
const PRELOAD_PROLOGUE: u64 = 256;

/// What a kernel's descriptor says of its registers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Program {
    entry_offset: u64,
    resources: [u32; 3],
    properties: u32,
}

/// Why a kernel cannot be started by PM4 commands, and needs a dispatch packet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unsupported {
    /// It has scratch memory, which ROCr provides only when a dispatch packet asks.
    Scratch,
    /// It asks for a value that only firmware has, such as its packet's id.
    FirmwareValue,
}

/// One dispatch of a [`Program`].
#[derive(Debug, Clone, Copy)]
pub struct Launch<'a> {
    /// What a dispatch packet would say.
    pub dispatch: KernelDispatch,
    /// The bytes at its `kernarg_address`, from which arguments are preloaded.
    pub arguments: &'a [u8],
    /// The address of such a packet, if the program [reads it](Program::reads_packet).
    pub packet: u64,
    /// The address of the queue, if the program [reads that](Program::reads_queue).
    pub queue: u64,
}

impl Program {
    /// Reads a kernel descriptor of code object version 3 or later.
    pub fn new(descriptor: &[u8; 64]) -> Result<Self, Unsupported> {
        const KNOWN: u32 =
            PACKET_POINTER | QUEUE_POINTER | ARGUMENTS_POINTER | PRIVATE_SIZE | WAVE32;
        let word = |offset: usize| u32::from_le_bytes(descriptor.as_chunks().0[offset / 4]);
        let this = Self {
            entry_offset: u64::from(word(16)) | u64::from(word(20)) << 32,
            resources: [word(48), word(52), word(44)],
            properties: word(56),
        };
        if word(4) != 0 || this.resources[1] & SCRATCH_EN != 0 || this.has(DYNAMIC_STACK) {
            return Err(Unsupported::Scratch);
        }
        // An offset of 0 awaits a relocation, which only the loaded descriptor has had.
        let is_known = this.properties & 0xffff & !KNOWN == 0
            && this.user_words() <= USER_DATA_WORDS
            && this.entry_offset != 0;
        if is_known { Ok(this) } else { Err(Unsupported::FirmwareValue) }
    }

    /// Whether the kernel is given the address of its dispatch packet.
    pub fn reads_packet(&self) -> bool {
        self.has(PACKET_POINTER)
    }

    /// Whether the kernel is given the address of its queue.
    pub fn reads_queue(&self) -> bool {
        self.has(QUEUE_POINTER)
    }

    /// How many words each of its dispatches takes, so that one can be rewritten in place.
    pub fn dispatch_words(&self) -> usize {
        21 + if self.user_words() == 0 { 0 } else { 2 + self.user_words() }
    }

    /// Appends the commands that set the kernel's registers and start it.
    pub fn dispatch(&self, out: &mut impl Extend<u32>, chip: Chip, launch: &Launch<'_>) {
        let (family, dispatch) = (chip.family, &launch.dispatch);
        let skipped = if self.preloaded().is_empty() { 0 } else { PRELOAD_PROLOGUE };
        let entry = dispatch.kernel_object.wrapping_add(self.entry_offset).wrapping_add(skipped);
        let ([first, second, third], added) = (self.resources, family.added_resources);
        let granules = dispatch.group_segment_size.div_ceil(family.group_granule);
        let second = second & !LDS_SIZE | granules << LDS_SIZE_SHIFT & LDS_SIZE;
        set_registers(out, PGM_LO, &halves(entry >> 8));
        set_registers(out, PGM_RSRC1, &[first | added[0], second | added[1]]);
        set_registers(out, family.third_resources, &[third]);
        set_registers(out, NUM_THREAD_X, &dispatch.workgroup.map(u32::from));
        set_registers(out, USER_DATA_0, &self.user_data(launch)[..self.user_words()]);
        let [x, y, z] = dispatch.grid;
        let initiator = INITIATOR | if self.has(WAVE32) { CS_W32_EN } else { 0 };
        command(out, DISPATCH_DIRECT, [x, y, z, initiator]);
    }

    fn user_data(&self, launch: &Launch<'_>) -> [u32; USER_DATA_WORDS] {
        let pointers = [
            (PACKET_POINTER, launch.packet),
            (QUEUE_POINTER, launch.queue),
            (ARGUMENTS_POINTER, launch.dispatch.kernarg_address),
        ];
        let pointers = pointers.into_iter().filter(|&(bit, _)| self.has(bit));
        let arguments = launch.arguments.as_chunks().0;
        let argument = |index: usize| arguments.get(index).map_or(0, |&it| u32::from_le_bytes(it));
        let mut words = (pointers.flat_map(|(_, address)| halves(address)))
            .chain(self.has(PRIVATE_SIZE).then_some(0))
            .chain(self.preloaded().map(argument));
        core::array::from_fn(|_| words.next().unwrap_or(0))
    }

    fn has(&self, property: u32) -> bool {
        self.properties & property != 0
    }

    fn user_words(&self) -> usize {
        (self.resources[1] >> 1 & 0x1f) as usize
    }

    /// The words of the arguments that the kernel finds in its registers.
    fn preloaded(&self) -> core::ops::Range<usize> {
        let (count, first) =
            ((self.properties >> 16 & 0x7f) as usize, (self.properties >> 23) as usize);
        first..first + count
    }
}
