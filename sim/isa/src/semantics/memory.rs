//! What memory instructions do at an address, wherever it is.

use half::f16;

use super::bits::pack;
use super::packed::brain_floats;
use super::real::{max, min, quiet};
use super::value::{Flushed, Input, Output};
use crate::Scope;

/// What each lane does with memory.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Access {
    /// It fills a whole register, or only `half` of it.
    Load {
        bytes: usize,
        signed: bool,
        half: Option<Half>,
    },
    /// A load whose values go to group memory, side by side from the address in M0.
    LoadToGroup {
        bytes: usize,
        signed: bool,
    },
    /// Every 16 lanes load 8 bytes each, which in their order make rows of 16 elements. Each lane
    /// then gets a column.
    LoadTransposed {
        element_bits: usize,
    },
    /// Each lane loads 8 elements of this size, and every 8 lanes transpose theirs. For single
    /// bytes, the lanes that go together are two runs of 4, which are 8 lanes apart.
    LoadSquares {
        element_bytes: usize,
    },
    Store {
        bytes: usize,
        from: Half,
    },
    Atomic(Atomic),
}

impl Access {
    pub(crate) const fn bytes(&self) -> usize {
        match *self {
            Self::Load { bytes, .. }
            | Self::LoadToGroup { bytes, .. }
            | Self::Store { bytes, .. } => bytes,
            Self::LoadTransposed { .. } => 8,
            Self::LoadSquares { element_bytes } => 8 * element_bytes,
            Self::Atomic(atomic) => atomic.bytes,
        }
    }

    /// The registers that one value takes.
    pub(crate) const fn words(&self) -> usize {
        self.bytes().div_ceil(4)
    }
}

/// A half of a register, by its first bit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Half {
    Low = 0,
    High = 16,
}

/// An indivisible change of a value in memory.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Atomic {
    pub(crate) bytes: usize,
    /// How many values the lane supplies.
    pub(crate) operands: usize,
    /// The new value, from the old one and the operands.
    pub(crate) change: fn([u64; 3]) -> u64,
}

/// An operation on the caches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fence {
    Acquire(Scope),
    Release(Scope),
}

impl Fence {
    pub(crate) fn within(self, scope: Scope) -> Self {
        match self {
            Self::Acquire(_) => Self::Acquire(scope),
            Self::Release(_) => Self::Release(scope),
        }
    }
}

/// An instruction of the scalar memory format.
#[derive(Debug, Clone, Copy)]
pub(crate) enum ScalarMemory {
    Load { words: usize },
    NarrowLoad { bytes: usize, signed: bool },
    BufferLoad { words: usize },
    Clock,
    Prefetch { base_words: usize },
    Fence(Fence),
}

/// An instruction of the group memory format.
#[derive(Debug, Clone, Copy)]
pub(crate) enum GroupMemory {
    Single(Access),
    /// An atomic that returns the old value.
    Returning(Access),
    /// Two accesses, whose offsets count in this many elements.
    Pair(Access, u32),
    Swizzle,
    Permute,
    BackwardPermute,
    SetGlobalBarrier,
    GlobalBarrier,
}

pub(crate) const fn load(bytes: usize) -> Access {
    Access::Load { bytes, signed: false, half: None }
}

pub(crate) const fn load_signed(bytes: usize) -> Access {
    Access::Load { bytes, signed: true, half: None }
}

pub(crate) const fn load_into(half: Half, bytes: usize) -> Access {
    Access::Load { bytes, signed: false, half: Some(half) }
}

pub(crate) const fn load_signed_into(half: Half, bytes: usize) -> Access {
    Access::Load { bytes, signed: true, half: Some(half) }
}

pub(crate) const fn load_to_group(bytes: usize, signed: bool) -> Access {
    Access::LoadToGroup { bytes, signed }
}

pub(crate) const fn load_transposed(element_bits: usize) -> Access {
    Access::LoadTransposed { element_bits }
}

pub(crate) const fn load_squares(element_bytes: usize) -> Access {
    Access::LoadSquares { element_bytes }
}

pub(crate) const fn store(bytes: usize) -> Access {
    Access::Store { bytes, from: Half::Low }
}

pub(crate) const fn store_high(bytes: usize) -> Access {
    Access::Store { bytes, from: Half::High }
}

macro_rules! atomics {
    ($($name:ident($old:ident, $($operand:ident),*): $type:ty = $body:expr;)*) => {$(
        pub(crate) const $name: Access = Access::Atomic(Atomic {
            bytes: <$type as Input>::TYPE.bits as usize / 8,
            operands: [$(stringify!($operand)),*].len(),
            change: |[$old, $($operand,)* ..]| {
                let [$old, $($operand),*] = [$old, $($operand),*].map(<$type as Input>::decode);
                <$type as Output>::encode($body, false).0
            },
        });
    )*};
}

atomics! {
    swap_b32(_old, new): u32 = new;
    cmpswap_b32(old, new, expected): u32 = if old == expected { new } else { old };
    cmpswap_f32(old, new, expected): f32 = if old == expected { new } else { old };
    cmpst_b32(old, expected, new): u32 = if old == expected { new } else { old };
    cmpst_f32(old, expected, new): f32 = if old == expected { new } else { old };
    add_u32(old, a): u32 = old.wrapping_add(a);
    sub_u32(old, a): u32 = old.wrapping_sub(a);
    rsub_u32(old, a): u32 = a.wrapping_sub(old);
    inc_u32(old, limit): u32 = if old >= limit { 0 } else { old + 1 };
    dec_u32(old, limit): u32 = if old == 0 || old > limit { limit } else { old - 1 };
    min_i32(old, a): i32 = old.min(a);
    min_u32(old, a): u32 = old.min(a);
    max_i32(old, a): i32 = old.max(a);
    max_u32(old, a): u32 = old.max(a);
    and_b32(old, a): u32 = old & a;
    or_b32(old, a): u32 = old | a;
    xor_b32(old, a): u32 = old ^ a;
    mskor_b32(old, clear, set): u32 = old & !clear | set;
    add_f32(old, a): f32 = old + a;
    min_f32(old, a): f32 = min(old, a);
    max_f32(old, a): f32 = max(old, a);

    swap_b64(_old, new): u64 = new;
    cmpswap_b64(old, new, expected): u64 = if old == expected { new } else { old };
    cmpswap_f64(old, new, expected): f64 = if old == expected { new } else { old };
    cmpst_b64(old, expected, new): u64 = if old == expected { new } else { old };
    cmpst_f64(old, expected, new): f64 = if old == expected { new } else { old };
    add_u64(old, a): u64 = old.wrapping_add(a);
    sub_u64(old, a): u64 = old.wrapping_sub(a);
    rsub_u64(old, a): u64 = a.wrapping_sub(old);
    inc_u64(old, limit): u64 = if old >= limit { 0 } else { old + 1 };
    dec_u64(old, limit): u64 = if old == 0 || old > limit { limit } else { old - 1 };
    min_i64(old, a): i64 = old.min(a);
    min_u64(old, a): u64 = old.min(a);
    max_i64(old, a): i64 = old.max(a);
    max_u64(old, a): u64 = old.max(a);
    and_b64(old, a): u64 = old & a;
    or_b64(old, a): u64 = old | a;
    xor_b64(old, a): u64 = old ^ a;
    mskor_b64(old, clear, set): u64 = old & !clear | set;
    add_f64(old, a): f64 = old + a;
    min_f64(old, a): f64 = min(old, a);
    max_f64(old, a): f64 = max(old, a);

    min_num_f32(old, a): f32 = min(quiet(old), quiet(a));
    max_num_f32(old, a): f32 = max(quiet(old), quiet(a));
    min_num_f64(old, a): f64 = min(quiet(old), quiet(a));
    max_num_f64(old, a): f64 = max(quiet(old), quiet(a));
    csub_u32(old, a): u32 = old.saturating_sub(a);
    cond_sub_u32(old, a): u32 = old.checked_sub(a).unwrap_or(old);
    add_flushed_f32(old, a): Flushed = old + a;
    pk_add_f16(old, a): [f16; 2] = [old[0] + a[0], old[1] + a[1]];
    pk_add_bf16(old, a): u32 = {
        let [old, a] = [old, a].map(brain_floats);
        pack((old[0] + a[0]).to_bits(), (old[1] + a[1]).to_bits())
    };
}
