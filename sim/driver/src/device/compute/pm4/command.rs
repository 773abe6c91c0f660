//! PM4 commands as a compute queue's firmware reads them.

use std::ops::RangeInclusive;

use super::access::{Atomic, Poll, Source, Target};
use super::buffer::Span;
use super::chip::Chip;
use super::flush::Flush;

pub const NOP: u32 = 0x10;
const DISPATCH_DIRECT: u32 = 0x15;
const ATOMIC_MEM: u32 = 0x1e;
const PRED_EXEC: u32 = 0x23;
const WRITE_DATA: u32 = 0x37;
const WAIT_REG_MEM: u32 = 0x3c;
pub const INDIRECT_BUFFER: u32 = 0x3f;
const COPY_DATA: u32 = 0x40;
const EVENT_WRITE: u32 = 0x46;
const RELEASE_MEM: u32 = 0x49;
const DMA_DATA: u32 = 0x50;
const ACQUIRE_MEM: u32 = 0x58;
const SET_SH_REG: u32 = 0x76;
const WAIT_REG_MEM64: u32 = 0x93;

/// Events, each with the index that it must have in its second byte.
const CS_PARTIAL_FLUSH: u32 = 0x407;
const END_OF_PIPE_EVENTS: [u32; 4] = [0x504, 0x514, 0x528, 0x62f];

/// Why the simulator will not run a command.
pub type Refusal = String;

pub fn require(holds: bool, reason: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(reason.into()) }
}

#[derive(Clone, Copy)]
pub struct Word(pub u32);

impl Word {
    pub fn bit(self, place: u32) -> bool {
        self.0 >> place & 1 != 0
    }

    pub fn bits(self, places: RangeInclusive<u32>) -> u32 {
        self.0 << (31 - places.end()) >> (31 - places.end() + places.start())
    }
}

pub fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

pub enum Command {
    Nothing,
    SetRegisters {
        first: u32,
        values: Vec<u32>,
    },
    Dispatch {
        dimensions: [u32; 3],
        initiator: Word,
    },
    /// Waits until this die's earlier dispatches have ended.
    Drain,
    Flush(Flush),
    Release(Release),
    Poll(Poll),
    Copy {
        to: Target,
        from: Source,
    },
    Atomic(Atomic),
    /// Only the dies with a bit in `dies` run the next so many words.
    OnDies {
        dies: Word,
        words: u32,
    },
    /// The buffer goes on in another, and does not come back.
    Chain(Span),
}

/// What happens once the earlier dispatches have ended. Later commands do not wait for it.
pub struct Release {
    pub flush: Flush,
    pub write: Option<(Target, Source)>,
    pub interrupt: Option<u32>,
}

/// The opcode of the command with this header, and its length in words.
pub fn measure(header: Word) -> Result<(u32, u32), Refusal> {
    const NO_BODY: u32 = 0x3fff;
    require(header.bits(30..=31) == 3, "it is not of type 3")?;
    require(!header.bit(0), "a compute queue has no predicate")?;
    Ok(match (header.bits(8..=15), header.bits(16..=29)) {
        (NOP, NO_BODY) => (NOP, 1),
        (opcode, count) => (opcode, count + 2),
    })
}

impl Command {
    pub fn parse(chip: &Chip, header: Word, body: &[u32]) -> Result<Self, Refusal> {
        Ok(match (header.bits(8..=15), body) {
            (SET_SH_REG, &[first, ref values @ ..]) if !values.is_empty() => {
                Self::SetRegisters { first, values: values.into() }
            }
            (DISPATCH_DIRECT, &[x, y, z, initiator]) => {
                Self::Dispatch { dimensions: [x, y, z], initiator: Word(initiator) }
            }
            (EVENT_WRITE, &[event]) => {
                require(event == CS_PARTIAL_FLUSH, "only the event CS_PARTIAL_FLUSH is modelled")?;
                Self::Drain
            }
            (ACQUIRE_MEM, _) => Self::Flush(Flush::of_acquire(chip, body)?),
            (RELEASE_MEM, &[event, control, low, high, first, second, context]) => {
                let data = (join(low, high), [first, second]);
                Self::Release(Release::parse(chip, Word(event), Word(control), data, context)?)
            }
            // This is how a client flushes the host data path, which holds nothing here.
            (WAIT_REG_MEM, &[control, _, _, _, _, _]) if Word(control).bits(4..=7) == 0b100 => {
                Self::Nothing
            }
            (WAIT_REG_MEM, &[control, low, high, value, mask, _]) => {
                Self::Poll(Poll::new(Word(control), join(low, high), 4, value.into(), mask.into())?)
            }
            (WAIT_REG_MEM64, &[control, low, high, a, b, c, d, _]) => {
                Self::Poll(Poll::new(Word(control), join(low, high), 8, join(a, b), join(c, d))?)
            }
            (WRITE_DATA, &[control, low, high, ref words @ ..]) => {
                require(!Word(control).bit(16), "writes to one address are not modelled")?;
                let to = Target::selected(Word(control).bits(8..=11), join(low, high), 4)?;
                Self::Copy { to, from: Source::Words(words.into()) }
            }
            (COPY_DATA, &[control, first, second, low, high]) => {
                let size = if Word(control).bit(16) { 8 } else { 4 };
                let to = Target::selected(Word(control).bits(8..=11), join(low, high), size)?;
                let from = Source::selected(Word(control).bits(0..=3), [first, second], size)?;
                Self::Copy { to, from }
            }
            (DMA_DATA, &[control, first, second, low, high, command]) => {
                let is_memory = |places| matches!(Word(control).bits(places), 0 | 3);
                let is_plain = is_memory(20..=21) && is_memory(29..=30) && command >> 26 & 15 == 0;
                require(
                    is_plain && Word(control).bit(31),
                    "only copies with CP_SYNC are modelled",
                )?;
                let size = Word(command).bits(0..=25) as usize;
                let to = Target { address: join(low, high), is_cached: true };
                Self::Copy { to, from: Source::Memory { address: join(first, second), size } }
            }
            (ATOMIC_MEM, &[control, low, high, a, b, c, d, _]) => {
                Self::Atomic(Atomic::new(Word(control), join(low, high), join(a, b), join(c, d))?)
            }
            (PRED_EXEC, &[control]) => {
                require(chip.is_made_of_dies(), "only MI300 and its successors have PRED_EXEC")?;
                Self::OnDies { dies: Word(control >> 24), words: Word(control).bits(0..=13) }
            }
            (INDIRECT_BUFFER, &[low, high, control]) => {
                require(Word(control).bit(20), "a compute queue's buffer can chain, but not call")?;
                let span = Span::of_jump([header.0, low, high, control]);
                Self::Chain(span.ok_or("its buffer is empty, misaligned or not marked valid")?)
            }
            _ => return Err("that opcode is not modelled, or has another length".into()),
        })
    }
}

impl Release {
    fn parse(
        chip: &Chip,
        event: Word,
        control: Word,
        (address, data): (u64, [u32; 2]),
        context: u32,
    ) -> Result<Self, Refusal> {
        require(END_OF_PIPE_EVENTS.contains(&(event.0 & 0xf3f)), "its event is not modelled")?;
        require(!control.bit(17), "its destination is not modelled")?;
        let to = |size| Target::aligned(address, size, control.bit(16));
        let write = match control.bits(29..=31) {
            0 => None,
            1 => Some((to(4)?, Source::Words(data[..1].into()))),
            2 => Some((to(8)?, Source::Words(data.into()))),
            3 => Some((to(8)?, Source::Clock { size: 8 })),
            _ => return Err("its source of data is not modelled".into()),
        };
        let interrupt = match control.bits(24..=26) {
            0 | 3 => None,
            1 | 2 | 4 => Some(context),
            _ => return Err("its kind of interrupt is not modelled".into()),
        };
        Ok(Self { flush: Flush::of_release(chip, event)?, write, interrupt })
    }
}
