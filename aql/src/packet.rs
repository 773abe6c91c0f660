//! The four packets of the HSA specification. Addresses and signal handles are plain numbers.

/// The type of a slot that the packet processor must not take. Type 0 is a live vendor packet.
pub(crate) const INVALID: u32 = 1;
const VENDOR: u32 = 0;
const KERNEL_DISPATCH: u32 = 2;
const BARRIER_AND: u32 = 3;
const AGENT_DISPATCH: u32 = 4;
const BARRIER_OR: u32 = 5;

const BARRIER_SHIFT: u32 = 8;
const ACQUIRE_SHIFT: u32 = 9;
const RELEASE_SHIFT: u32 = 11;

/// How far a packet's memory fence reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// No fence.
    None = 0,
    /// Other work on the same agent.
    Agent = 1,
    /// The host, copy engines and other agents too.
    System = 2,
}

/// The 64 bytes of any packet.
///
/// A new packet is the safe default: it has the barrier bit, system-scope fences on both sides and
/// no completion signal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Packet {
    /// The header and the 16 bits after it, which are published together.
    pub(crate) first: u32,
    pub(crate) second: u32,
    /// Bytes 8 to 63. The last element is the completion signal.
    pub(crate) rest: [u64; 7],
}

const _: () = assert!(size_of::<Packet>() == 64);

impl Packet {
    #[inline]
    const fn new(kind: u32, setup: u16, second: u32, body: [u64; 6]) -> Self {
        let [a, b, c, d, e, f] = body;
        let packet =
            Self { first: kind | (setup as u32) << 16, second, rest: [a, b, c, d, e, f, 0] };
        packet.barrier(true).acquire(Scope::System).release(Scope::System)
    }

    pub(crate) const fn vendor(format: u16, second: u32, body: [u64; 6]) -> Self {
        Self::new(VENDOR, format, second, body)
    }

    /// A packet from its sixteen 32-bit words, such as a vendor's own.
    pub fn from_words(words: [u32; 16]) -> Self {
        let rest = core::array::from_fn(|index| pair(words[2 + 2 * index], words[3 + 2 * index]));
        Self { first: words[0], second: words[1], rest }
    }

    /// The packet as sixteen 32-bit words.
    pub fn words(&self) -> [u32; 16] {
        core::array::from_fn(|index| match index {
            0 => self.first,
            1 => self.second,
            _ => (self.rest[index / 2 - 1] >> (index % 2 * 32)) as u32,
        })
    }

    /// Sets the barrier bit: whether the packet waits for all earlier packets on its queue. Without
    /// it, packets overlap and finish in any order.
    #[inline]
    pub const fn barrier(self, waits: bool) -> Self {
        self.with_field(BARRIER_SHIFT, 1, waits as u32)
    }

    /// Sets the scope of the acquire fence: whose earlier writes the packet sees.
    #[inline]
    pub const fn acquire(self, scope: Scope) -> Self {
        self.with_field(ACQUIRE_SHIFT, 3, scope as u32)
    }

    /// Sets the scope of the release fence: who sees the packet's writes when it completes.
    #[inline]
    pub const fn release(self, scope: Scope) -> Self {
        self.with_field(RELEASE_SHIFT, 3, scope as u32)
    }

    /// Sets the handle of the signal that is decremented when the packet completes, or 0 for none.
    #[inline]
    pub const fn completion(mut self, signal: u64) -> Self {
        self.rest[6] = signal;
        self
    }

    #[inline]
    const fn with_field(mut self, shift: u32, mask: u32, value: u32) -> Self {
        self.first = self.first & !(mask << shift) | value << shift;
        self
    }
}

#[inline]
const fn pair(low: u32, high: u32) -> u64 {
    low as u64 | (high as u64) << 32
}

/// Runs a kernel. The specification fixes these fields, so they are public.
#[doc(alias = "hsa_kernel_dispatch_packet_t")]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KernelDispatch {
    /// How many dimensions are in use: 1, 2 or 3. The others have size 1.
    pub dimensions: u16,
    /// The size of a workgroup, in work-items.
    pub workgroup: [u16; 3],
    /// The size of the grid, in work-items and not in workgroups.
    pub grid: [u32; 3],
    /// Bytes of scratch memory for each work-item.
    pub private_segment_size: u32,
    /// Bytes of group memory for each workgroup, fixed and dynamic together.
    pub group_segment_size: u32,
    /// The address of the kernel's descriptor.
    pub kernel_object: u64,
    /// The address of its arguments.
    pub kernarg_address: u64,
}

impl From<KernelDispatch> for Packet {
    #[inline]
    fn from(dispatch: KernelDispatch) -> Self {
        let ([x, y, z], grid) = (dispatch.workgroup.map(u32::from), dispatch.grid);
        let body = [
            pair(z, grid[0]),
            pair(grid[1], grid[2]),
            pair(dispatch.private_segment_size, dispatch.group_segment_size),
            dispatch.kernel_object,
            dispatch.kernarg_address,
            0,
        ];
        Self::new(KERNEL_DISPATCH, dispatch.dimensions, x | y << 16, body)
    }
}

/// Asks an agent to run a function of its own. GPUs do not take these; queues that software serves
/// do.
#[doc(alias = "hsa_agent_dispatch_packet_t")]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AgentDispatch {
    /// Which function, as the queue's owner numbers them.
    pub function: u16,
    /// Where the result goes.
    pub return_address: u64,
    /// The arguments.
    pub arguments: [u64; 4],
}

impl From<AgentDispatch> for Packet {
    fn from(dispatch: AgentDispatch) -> Self {
        let [a, b, c, d] = dispatch.arguments;
        Self::new(AGENT_DISPATCH, dispatch.function, 0, [dispatch.return_address, a, b, c, d, 0])
    }
}

macro_rules! barrier_packet {
    ($(#[$meta:meta])* $name:ident = $kind:ident) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        pub struct $name {
            /// The signals' handles. A handle of 0 is ignored.
            pub dependencies: [u64; 5],
        }

        impl $name {
            /// A barrier on up to five signals. More do not compile.
            pub fn new<const N: usize>(signals: [u64; N]) -> Self {
                const { assert!(N <= 5, "a barrier packet holds five signals") };
                let mut dependencies = [0; 5];
                dependencies[..N].copy_from_slice(&signals);
                Self { dependencies }
            }
        }

        impl From<$name> for Packet {
            #[inline]
            fn from(barrier: $name) -> Self {
                let [a, b, c, d, e] = barrier.dependencies;
                Self::new($kind, 0, 0, [a, b, c, d, e, 0])
            }
        }
    };
}

barrier_packet! {
    /// Holds its queue until each of its signals has been seen at 0.
    #[doc(alias = "hsa_barrier_and_packet_t")]
    BarrierAnd = BARRIER_AND
}

barrier_packet! {
    /// Holds its queue until one of its signals is 0. With no signal it holds the queue forever.
    #[doc(alias = "hsa_barrier_or_packet_t")]
    BarrierOr = BARRIER_OR
}
