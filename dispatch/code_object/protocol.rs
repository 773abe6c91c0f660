//! Which of AMD's two hostcall protocols a code object was linked with. Its metadata does not say.

use super::elf::Elf;

/// A private variable that only the phased protocol has.
pub(super) const PHASED_SYMBOL: &[u8] = b"last_signal_time";

/// How wavefronts hand their calls to the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    /// On a lock-free stack.
    Stacked,
    /// By flipping a packet's phase: device libraries built with `USE_NEW_HOSTCALL_IMPL`.
    Phased,
}

/// The protocol of code that lacks [`PHASED_SYMBOL`], perhaps because it is stripped.
///
/// Stacks need a 64-bit compare-and-swap, and phases a 64-bit swap. Every word is tried as an
/// instruction, so none is missed, and code with stacks is never taken for phased.
pub(super) fn from_instructions(elf: &Elf<'_>, generation: u32) -> Protocol {
    // The encoding of flat and global instructions, the place of their opcode, and the opcode of
    // the swap. That of the compare-and-swap is the next.
    let (encoding, shift, mask, swap) = match generation {
        8 | 9 => (0b110111, 18, 0x7f, 96),
        10 => (0b110111, 18, 0x7f, 80),
        11 => (0b110111, 18, 0x7f, 65),
        12 => (0b111011, 14, 0xff, 65),
        _ => return Protocol::Stacked,
    };
    let words = elf.machine_code().flat_map(|code| code.as_chunks().0);
    let mut protocol = Protocol::Stacked;
    for word in words.map(|&word| u32::from_le_bytes(word)).filter(|word| word >> 26 == encoding) {
        match (word >> shift & mask).wrapping_sub(swap) {
            0 => protocol = Protocol::Phased,
            1 => return Protocol::Stacked,
            _ => {}
        }
    }
    protocol
}
