//! PM4, the commands of a GPU's packet processor. One vendor [`packet`] runs a buffer of them.
//!
//! A buffer is [`Chip::begin`], any number of [dispatches](Program::dispatch) and
//! [barriers](Chip::barrier), and [`Chip::end`]. It must lie in executable memory, and stay
//! unchanged while it runs. Dispatches overlap unless a barrier stands between them.
//!
//! AMD does not document PM4 for users. No GPU has run what this module encodes.

mod chip;
mod program;

pub use self::chip::{Chip, Meetings};
pub use self::program::{Launch, Program, Unsupported};
use crate::Packet;

const DISPATCH_DIRECT: u32 = 0x15;
const ATOMIC_MEM: u32 = 0x1e;
const PRED_EXEC: u32 = 0x23;
const WRITE_DATA: u32 = 0x37;
const WAIT_REG_MEM: u32 = 0x3c;
const INDIRECT_BUFFER: u32 = 0x3f;
const EVENT_WRITE: u32 = 0x46;
const ACQUIRE_MEM: u32 = 0x58;
const SET_SH_REG: u32 = 0x76;

/// The most words in one buffer.
pub const MOST_WORDS: usize = (1 << 20) - 1;

/// The AQL packet that runs the buffer of `words` 32-bit words at `address`. Like any new packet,
/// it has the barrier bit and system-scope fences.
///
/// # Panics
///
/// If there are no words, or more than [`MOST_WORDS`].
pub fn packet(address: u64, words: usize) -> Packet {
    const FORMAT: u16 = 1;
    const VALID: u32 = 1 << 23;
    const UNUSED_WORDS: u64 = 10;
    assert!((1..=MOST_WORDS).contains(&words), "a PM4 buffer cannot have {words} words");
    let size = u64::from(words as u32 | VALID) | UNUSED_WORDS << 32;
    Packet::vendor(FORMAT, header(INDIRECT_BUFFER, 3), [address, size, 0, 0, 0, 0])
}

const fn header(opcode: u32, body_words: usize) -> u32 {
    3 << 30 | (body_words as u32 - 1) << 16 | opcode << 8
}

fn command<const N: usize>(out: &mut impl Extend<u32>, opcode: u32, body: [u32; N]) {
    out.extend([header(opcode, N)]);
    out.extend(body);
}

/// Sets consecutive registers, from the one at offset `first` on.
fn set_registers(out: &mut impl Extend<u32>, first: u32, values: &[u32]) {
    if !values.is_empty() {
        out.extend([header(SET_SH_REG, 1 + values.len()), first]);
        out.extend(values.iter().copied());
    }
}

const fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}
