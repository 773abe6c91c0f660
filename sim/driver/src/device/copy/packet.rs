//! The copy engine's packets that ROCr writes.

use std::fmt;

use crate::device::bus::Bus;
use crate::device::halt::Halt;

const NOP: u32 = 0;
const COPY: u32 = 1;
const FENCE: u32 = 5;
const TRAP: u32 = 6;
const POLL: u32 = 8;
const ATOMIC: u32 = 10;
const FILL: u32 = 11;
const TIMESTAMP: u32 = 13;
const CACHE_CONTROL: u32 = 17;

const COPY_LINEAR: u32 = 0;
const COPY_WINDOW: u32 = 4;
const TIMESTAMP_GLOBAL: u32 = 2;
const ATOMIC_ADD_64: u32 = 47;
const FILL_WORDS: u32 = 2;
/// The top four bits of a poll that waits for a word of memory to equal a value.
const POLL_MEMORY_EQUAL: u32 = 0b1011;

#[derive(Clone, Copy)]
pub enum Packet {
    Nothing,
    Copy {
        to: u64,
        from: u64,
        size: usize,
    },
    /// A box that is `width` bytes wide.
    CopyWindow {
        to: Window,
        from: Window,
        width: usize,
        rows: u64,
        slices: u64,
    },
    Fill {
        to: u64,
        value: u32,
        words: usize,
    },
    Store {
        address: u64,
        value: u32,
    },
    Interrupt {
        event: u32,
    },
    Poll {
        address: u64,
        wanted: u32,
        mask: u32,
    },
    Add {
        address: u64,
        addend: u64,
    },
    Timestamp {
        address: u64,
    },
    /// From gfx10 on, a copy engine can flush the kernels' caches.
    Flush {
        writes_back: bool,
        invalidates: bool,
    },
}

/// One end of a pitched copy, in bytes.
#[derive(Clone, Copy)]
pub struct Window {
    corner: u64,
    row_pitch: u64,
    slice_pitch: u64,
}

/// The masks of a pitched copy's fields, and the bit at which a row's pitch starts.
#[derive(Clone, Copy)]
pub struct BoxFields {
    xy: u32,
    z: u32,
    pitch_start: u32,
    slice: u32,
}

impl BoxFields {
    pub fn of(target_version: u32) -> Self {
        match target_version {
            ..120_000 => Self { xy: 0x3fff, z: 0x7ff, pitch_start: 13, slice: 0xfff_ffff },
            _ => Self { xy: 0xffff, z: 0x3fff, pitch_start: 16, slice: u32::MAX },
        }
    }
}

impl Window {
    /// The packet counts in elements of `1 << shift` bytes.
    fn parse([low, high, xy, z_and_pitch, slice]: [u32; 5], shift: u32, fields: BoxFields) -> Self {
        let bytes = |elements: u64| elements << shift;
        let base = u64::from(low) | u64::from(high) << 32;
        let window = Self {
            corner: base.wrapping_add(bytes((xy & fields.xy).into())),
            row_pitch: bytes(u64::from(z_and_pitch >> fields.pitch_start) + 1),
            slice_pitch: bytes(u64::from(slice & fields.slice) + 1),
        };
        let (y, z) = (xy >> 16 & fields.xy, z_and_pitch & fields.z);
        Self { corner: window.row(y.into(), z.into()), ..window }
    }

    pub fn row(&self, row: u64, slice: u64) -> u64 {
        self.corner.wrapping_add(row * self.row_pitch + slice * self.slice_pitch)
    }
}

impl Packet {
    /// Where a copy or a fill starts to write.
    pub fn destination(&self) -> Option<u64> {
        match *self {
            Self::Copy { to, .. } | Self::Fill { to, .. } => Some(to),
            Self::CopyWindow { to, .. } => Some(to.corner),
            _ => None,
        }
    }

    /// The packet at `address`, and its length in words.
    pub fn read(bus: &mut Bus<'_>, address: u64, fields: BoxFields) -> Result<(Self, u64), Halt> {
        let word = |index: u64| address + 4 * index;
        let header: u32 = bus.load(address)?;
        Ok(match (header & 0xff, header >> 8 & 0xff) {
            (NOP, _) => (Self::Nothing, 1 + u64::from(header >> 16 & 0x3fff)),
            (COPY, COPY_LINEAR) => {
                let size = (bus.load::<u32>(word(1))? & 0x3fff_ffff) as usize + 1;
                let [from, to] = bus.load(word(3))?;
                (Self::Copy { to, from, size }, 7)
            }
            (COPY, COPY_WINDOW) => {
                let shift = header >> 29;
                let ends: [[u32; 5]; 2] = bus.load(word(1))?;
                let [from, to] = ends.map(|words| Window::parse(words, shift, fields));
                let [xy, z]: [u32; 2] = bus.load(word(11))?;
                let width = ((xy & fields.xy) as usize + 1) << shift;
                let (rows, slices) =
                    (u64::from(xy >> 16 & fields.xy) + 1, u64::from(z & fields.z) + 1);
                (Self::CopyWindow { to, from, width, rows, slices }, 13)
            }
            (FILL, _) if header >> 30 == FILL_WORDS => {
                let [value, last_byte]: [u32; 2] = bus.load(word(3))?;
                let words = (last_byte & 0x3f_ffff) as usize / 4 + 1;
                (Self::Fill { to: bus.load(word(1))?, value, words }, 5)
            }
            (FENCE, _) => {
                (Self::Store { address: bus.load(word(1))?, value: bus.load(word(3))? }, 4)
            }
            (TRAP, _) => (Self::Interrupt { event: bus.load::<u32>(word(1))? & 0xfff_ffff }, 2),
            // A poll of a register is how ROCr flushes the host data path, which holds nothing
            // here.
            (POLL, _) if header >> 31 == 0 => (Self::Nothing, 6),
            (POLL, _) if header >> 28 == POLL_MEMORY_EQUAL => {
                let [wanted, mask] = bus.load(word(3))?;
                (Self::Poll { address: bus.load(word(1))?, wanted, mask }, 6)
            }
            (ATOMIC, _) if header >> 25 == ATOMIC_ADD_64 => {
                let [address, addend] = bus.load(word(1))?;
                (Self::Add { address, addend }, 8)
            }
            (TIMESTAMP, TIMESTAMP_GLOBAL) => (Self::Timestamp { address: bus.load(word(1))? }, 3),
            (CACHE_CONTROL, _) => {
                let control: u32 = bus.load(word(2))?;
                (
                    Self::Flush {
                        writes_back: control >> 31 != 0,
                        invalidates: control >> 30 & 1 != 0,
                    },
                    5,
                )
            }
            _ => {
                return Err(Halt::NotModelled(format!(
                    "copy engine packet {header:#010x} at {address:#x} is not modelled"
                )));
            }
        })
    }
}

impl fmt::Display for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Nothing => write!(f, "nop"),
            Self::Copy { to, from, size } => {
                write!(f, "copy bytes={size} from={from:#x} to={to:#x}")
            }
            Self::CopyWindow { to, from, width, rows, slices } => {
                let (from, to) = (from.corner, to.corner);
                write!(f, "copy bytes={width}x{rows}x{slices} from={from:#x} to={to:#x}")
            }
            Self::Fill { to, value, words } => {
                write!(f, "fill words={words} value={value:#x} to={to:#x}")
            }
            Self::Store { address, value } => write!(f, "store value={value:#x} to={address:#x}"),
            Self::Interrupt { event } => write!(f, "interrupt event={event}"),
            Self::Poll { address, wanted, mask } => {
                write!(f, "poll on=[{address:#x}&{mask:#x}=={wanted}]")
            }
            Self::Add { address, addend } => {
                write!(f, "add value={} to={address:#x}", addend as i64)
            }
            Self::Timestamp { address } => write!(f, "timestamp to={address:#x}"),
            Self::Flush { writes_back, invalidates } => {
                write!(
                    f,
                    "flush write-back={} invalidate={}",
                    u8::from(writes_back),
                    u8::from(invalidates)
                )
            }
        }
    }
}
