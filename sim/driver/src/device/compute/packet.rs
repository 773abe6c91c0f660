//! AQL packets as the packet processor reads them.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use hsa_sim_isa::Scope;

use super::error::QueueError;
use super::pm4;
use crate::device::bus::Bus;

pub const SIZE: u64 = 64;
pub type Words = [u32; 16];

const VENDOR: u8 = 0;
pub const INVALID: u8 = 1;
const KERNEL_DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

const VENDOR_PM4: u8 = 1;
const VENDOR_BARRIER_VALUE: u8 = 2;

/// A PM4 packet counts the words that follow its jump and this count.
const WORDS_AFTER_JUMP: u32 = 10;
/// The most words in ROCr's cache flush.
const LONGEST_FLUSH: u32 = 8;

const MAX_WORKGROUP: u64 = 1024;
/// Every GPU has at least this much for a workgroup.
const LEAST_GROUP_MEMORY: u32 = 64 << 10;
const DESCRIPTOR_ALIGNMENT: u64 = 64;

pub struct Packet {
    /// Whether it waits for every packet before it.
    pub barrier: bool,
    /// A fence of workgroup scope is none.
    pub acquire: Scope,
    pub release: Scope,
    pub completion: u64,
    pub body: Body,
}

pub enum Body {
    Dispatch(KernelDispatch),
    Wait(Wait),
    Commands(pm4::Span),
}

/// What a barrier packet waits for. A handle of 0 stands for no signal.
#[derive(Clone, Copy)]
pub enum Wait {
    All([u64; 5]),
    Any([u64; 5]),
    Value { signal: u64, mask: i64, comparison: Comparison, value: i64 },
}

#[derive(Clone, Copy)]
pub struct Comparison {
    pub holds: fn(&i64, &i64) -> bool,
    sign: &'static str,
}

const COMPARISONS: [Comparison; 4] = [
    Comparison { holds: i64::eq, sign: "==" },
    Comparison { holds: i64::ne, sign: "!=" },
    Comparison { holds: i64::lt, sign: "<" },
    Comparison { holds: i64::ge, sign: ">=" },
];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct KernelDispatch {
    header: u16,
    setup: u16,
    pub workgroup: [u16; 3],
    reserved: u16,
    pub grid: [u32; 3],
    pub private_segment_size: u32,
    pub group_segment_size: u32,
    pub kernel_object: u64,
    pub kernarg_address: u64,
    unused: u64,
    pub completion: u64,
}

/// Whether the packet that starts with `header` waits for every packet before it.
pub fn has_barrier_bit(header: u32) -> bool {
    header >> 8 & 1 != 0
}

/// The scopes of the acquire and the release in `header`.
#[inline]
fn fences(header: u32) -> Result<[Scope; 2], QueueError> {
    let scope = |shift: u32| {
        let scopes = [Scope::Workgroup, Scope::Agent, Scope::System];
        scopes.get((header >> shift & 3) as usize).copied().ok_or(QueueError::FORMAT)
    };
    Ok([scope(9)?, scope(11)?])
}

/// Whether these are a well-formed dispatch with no completion signal.
#[inline]
pub fn is_silent_dispatch(words: Words) -> bool {
    let dispatch: KernelDispatch = bytemuck::cast(words);
    dispatch.header as u8 == KERNEL_DISPATCH
        && dispatch.completion == 0
        && dispatch.group_segment_size <= LEAST_GROUP_MEMORY
        && dispatch.check().is_ok()
        && fences(words[0]).is_ok()
}

/// The packet as a dispatch, if it has that type.
pub fn as_dispatch(words: Words) -> Option<KernelDispatch> {
    (words[0] as u8 == KERNEL_DISPATCH).then(|| bytemuck::cast(words))
}

/// Whether it is one of the packets that ROCr makes for itself: its cache flush, or the dispatch of
/// a kernel that it keeps in host memory.
pub fn is_rocrs(bus: &mut Bus<'_>, words: Words) -> bool {
    let [kind, _, format, _] = words[0].to_le_bytes();
    let code = as_dispatch(words).and_then(|it| bus.locate(it.kernel_object, 1, false).ok());
    let is_flush = (kind, format) == (VENDOR, VENDOR_PM4)
        && !has_barrier_bit(words[0])
        && words[4] & 0xf_ffff <= LONGEST_FLUSH;
    is_flush || code.is_some_and(|code| !code.is_device_memory)
}

impl Packet {
    pub fn parse(words: Words, knows_barrier_value: bool) -> Result<Self, QueueError> {
        let [kind, _, format, _] = words[0].to_le_bytes();
        let [_, a, b, c, d, e, _, completion]: [u64; 8] = bytemuck::cast(words);
        let body = match (kind, format) {
            (KERNEL_DISPATCH, _) => {
                Body::Dispatch(bytemuck::cast::<_, KernelDispatch>(words).check()?)
            }
            (BARRIER_AND, _) => Body::Wait(Wait::All([a, b, c, d, e])),
            (BARRIER_OR, _) => Body::Wait(Wait::Any([a, b, c, d, e])),
            (VENDOR, VENDOR_PM4) => {
                let [_, header, low, high, control, words_left, ..] = words;
                let span = pm4::Span::of_jump([header, low, high, control]);
                let span = span.filter(|_| words_left == WORDS_AFTER_JUMP);
                Body::Commands(span.ok_or(QueueError::VENDOR)?)
            }
            (VENDOR, VENDOR_BARRIER_VALUE) if knows_barrier_value => {
                let comparison = *COMPARISONS.get(d as u32 as usize).ok_or(QueueError::VENDOR)?;
                Body::Wait(Wait::Value { signal: a, value: b as i64, mask: c as i64, comparison })
            }
            (VENDOR, _) => return Err(QueueError::VENDOR),
            _ => return Err(QueueError::FORMAT),
        };
        let barrier = has_barrier_bit(words[0]);
        let [acquire, release] = fences(words[0])?;
        Ok(Self { barrier, acquire, release, completion, body })
    }
}

impl KernelDispatch {
    pub fn workgroup_items(&self) -> u64 {
        self.workgroup.into_iter().map(u64::from).product()
    }

    #[inline]
    fn check(self) -> Result<Self, QueueError> {
        if self.setup & 3 == 0 || self.grid.contains(&0) {
            Err(QueueError::DIMENSIONS)
        } else if !(1..=MAX_WORKGROUP).contains(&self.workgroup_items()) {
            Err(QueueError::WORKGROUP)
        } else if self.kernel_object == 0
            || !self.kernel_object.is_multiple_of(DESCRIPTOR_ALIGNMENT)
        {
            Err(QueueError::CODE)
        } else {
            Ok(self)
        }
    }
}

impl fmt::Display for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |scope| match scope {
            Scope::Workgroup => "none",
            Scope::Agent => "agent",
            Scope::System => "system",
        };
        let Self { barrier, acquire, release, completion, body } = self;
        let (barrier, acquire, release) = (u8::from(*barrier), name(*acquire), name(*release));
        write!(
            f,
            "{body} barrier={barrier} acquire={acquire} release={release} signal={completion:#x}"
        )
    }
}

impl fmt::Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |signals: &[u64; 5]| {
            let signals = signals.iter().filter(|&&handle| handle != 0);
            signals.map(|handle| format!("{handle:#x}")).collect::<Vec<_>>().join(",")
        };
        match self {
            Self::Dispatch(dispatch) => {
                let ([x, y, z], [width, height, depth]) = (dispatch.grid, dispatch.workgroup);
                write!(
                    f,
                    "dispatch grid={x}x{y}x{z} workgroup={width}x{height}x{depth} group={} \
                     private={} object={:#x} kernargs={:#x}",
                    dispatch.group_segment_size,
                    dispatch.private_segment_size,
                    dispatch.kernel_object,
                    dispatch.kernarg_address,
                )
            }
            Self::Wait(Wait::All(signals)) => write!(f, "barrier-and on=[{}]", list(signals)),
            Self::Wait(Wait::Any(signals)) => write!(f, "barrier-or on=[{}]", list(signals)),
            Self::Wait(Wait::Value { signal, mask, comparison, value }) => {
                write!(f, "barrier-value on=[{signal:#x}&{mask:#x}{}{value}]", comparison.sign)
            }
            Self::Commands(pm4::Span { address, words }) => {
                write!(f, "pm4 at={address:#x} words={words}")
            }
        }
    }
}
